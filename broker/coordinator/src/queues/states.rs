//! The share coordinator, which keeps each [`Progress`] in `__share_group_state`.
//!
//! A record holds a partition's whole state, so compaction alone bounds the topic. Only the leader
//! that claimed a partition last may save it.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::BufMut;
use serde::{Deserialize, Serialize};
use tierlog_protocol::{ErrorCode, LeaderEpoch, Moment, Offset, PartitionId, TopicId};
use uuid::Uuid;

use super::{Letters, Progress};
use crate::groups::GroupId;
use crate::wire::{Reader, Writer};
use crate::{FormatError, Machine, Record, Text};

const VERSION: i16 = 0;
/// Kafka's keys are 0 and 1, and its tools should pass these by.
const KEY: i16 = 1000;

type Step = crate::Step<StateRecord>;

/// One opening of a partition by its leader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub epoch: LeaderEpoch,
    /// Random.
    pub token: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Stored {
    claim: Option<Claim>,
    /// Counts the changes under the claim, so that a save which was delayed undoes no later one.
    revision: u64,
    /// `None` until a leader or an operator has chosen where to start.
    progress: Option<Progress>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StateRecord(GroupId, PartitionId, Option<Stored>);

/// The groups of one partition of `__share_group_state`.
#[derive(Debug)]
pub struct ShareStates {
    groups: BTreeMap<GroupId, BTreeMap<PartitionId, Stored>>,
    size: usize,
    max_size: usize,
}

impl ShareStates {
    /// It holds at most `max_size` pairs of a group and a partition.
    pub fn new(max_size: usize) -> Self {
        Self { groups: BTreeMap::new(), size: 0, max_size }
    }

    pub fn has(&self, group: &str, partition: PartitionId) -> bool {
        self.get(group, partition).is_some()
    }

    pub fn read(&self, group: &str) -> Vec<(PartitionId, Progress)> {
        let stored = self.groups.get(group).into_iter().flatten();
        stored.filter_map(|(&id, it)| Some((id, it.progress.clone()?))).collect()
    }

    /// For each group, how many of the offsets that are `going` it has yet to finish or to redrive.
    pub fn would_miss(
        &self,
        going: &BTreeMap<PartitionId, Range<Offset>>,
    ) -> impl Iterator<Item = (&GroupId, u64)> {
        let letters = |it: &Letters| {
            let going = going.get(&it.partition)?;
            let overlap = going.end.min(it.offsets.end).since(going.start.max(it.offsets.start));
            Some(overlap.min(it.count))
        };
        let missed = move |(id, stored): (_, &Stored)| {
            let progress = stored.progress.as_ref()?;
            let records = going.get(id).map_or(0, |going| {
                let mut progress = progress.clone();
                progress.follow_start(going.start);
                progress.pass_over(Offset::ZERO..going.end)
            });
            Some(records + progress.letters().iter().filter_map(letters).sum::<u64>())
        };
        self.groups.iter().map(move |(group, all)| (group, all.iter().filter_map(missed).sum()))
    }

    /// Shuts out every earlier claim, and returns what was last saved.
    pub fn claim(
        &self,
        step: &mut Step,
        (group, partition): (&str, PartitionId),
        claim: Claim,
    ) -> Result<Option<Progress>, ErrorCode> {
        let old = self.get(group, partition);
        if old.and_then(|it| it.claim).is_some_and(|it| claim.epoch < it.epoch) {
            return Err(ErrorCode::FencedLeaderEpoch);
        }
        self.require_room(usize::from(old.is_none()))?;
        let progress = old.and_then(|it| it.progress.clone());
        let stored = Stored { claim: Some(claim), revision: 0, progress: progress.clone() };
        step.write(StateRecord(Text::clipped(group), partition, Some(stored)));
        Ok(progress)
    }

    pub fn save(
        &self,
        step: &mut Step,
        (group, partition): (&str, PartitionId),
        (claim, revision): (Claim, u64),
        progress: Progress,
    ) -> Result<(), ErrorCode> {
        let old = self.get(group, partition).filter(|it| it.claim == Some(claim));
        if old.ok_or(ErrorCode::FencedStateEpoch)?.revision < revision {
            let stored = Stored { claim: Some(claim), revision, progress: Some(progress) };
            step.write(StateRecord(Text::clipped(group), partition, Some(stored)));
        }
        Ok(())
    }

    /// Voids the partitions' claims, and has each begin afresh at its offset.
    pub fn seek(
        &self,
        step: &mut Step,
        group: &str,
        offsets: &[(PartitionId, Offset)],
    ) -> Result<(), ErrorCode> {
        self.require_room(offsets.iter().filter(|(id, _)| !self.has(group, *id)).count())?;
        let group = Text::clipped(group);
        for &(id, offset) in offsets {
            let old = self.get(&group, id).cloned().unwrap_or_default();
            let mut progress = old.progress.unwrap_or_default();
            progress.seek(offset);
            // The epoch stays, to keep a deposed leader out.
            let claim = old.claim.map(|it| Claim { token: it.token.wrapping_add(1), ..it });
            let stored = Stored { claim, revision: 0, progress: Some(progress) };
            step.write(StateRecord(group.clone(), id, Some(stored)));
        }
        Ok(())
    }

    /// Forgets the group's partitions in the topics that are `doomed`.
    pub fn erase(&self, step: &mut Step, group: &str, doomed: impl Fn(TopicId) -> bool) {
        let Some((group, partitions)) = self.groups.get_key_value(group) else { return };
        for &id in partitions.keys().filter(|id| doomed(id.topic)) {
            step.write(StateRecord(group.clone(), id, None));
        }
    }

    fn get(&self, group: &str, partition: PartitionId) -> Option<&Stored> {
        self.groups.get(group)?.get(&partition)
    }

    fn require_room(&self, added: usize) -> Result<(), ErrorCode> {
        let has_room = added == 0 || self.size + added <= self.max_size;
        has_room.then_some(()).ok_or(ErrorCode::PolicyViolation)
    }
}

impl Machine for ShareStates {
    type Record = StateRecord;

    fn apply(&mut self, StateRecord(group, partition, stored): StateRecord) {
        let partitions = self.groups.entry(group.clone()).or_default();
        self.size -= partitions.len();
        match stored {
            Some(stored) => partitions.insert(partition, stored),
            None => partitions.remove(&partition),
        };
        self.size += partitions.len();
        if partitions.is_empty() {
            self.groups.remove(&group);
        }
    }

    fn resume(&mut self, _: &mut Step) {}

    fn next_deadline(&self) -> Option<Moment> {
        None
    }

    fn expire(&mut self, _: &mut Step) {}

    fn forget_deleted_topics(&mut self, step: &mut Step) {
        if self.groups.is_empty() {
            return;
        }
        let topics = step.topics().clone();
        let ids = topics.names().filter_map(|name| Some(topics.find(name)?.id));
        let ids = std::collections::BTreeSet::from_iter(ids);
        self.groups.keys().for_each(|group| self.erase(step, group, |id| !ids.contains(&id)));
    }
}

impl Record for StateRecord {
    fn key(&self) -> Vec<u8> {
        let (Self(group, partition, _), mut out) = (self, Vec::new());
        out.put_i16(KEY);
        out.put_text(group);
        out.put_slice(partition.topic.0.as_bytes());
        out.put_u32(partition.index);
        out
    }

    fn value(&self) -> Option<Vec<u8>> {
        let version = || VERSION.to_be_bytes().to_vec();
        // Only a lock cannot be encoded, and none is saved. An empty value is refused, unlike a tombstone.
        self.2.as_ref().map(|it| postcard::to_extend(it, version()).unwrap_or_default())
    }

    fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Self, FormatError> {
        let mut key = Reader::new(key);
        key.version("a share group's key", KEY)?;
        let (group, topic) = (key.text()?, TopicId(Uuid::from_bytes(key.array()?)));
        let stored = value.map(|value| {
            Reader::new(value).version("a share group's state", VERSION)?;
            postcard::from_bytes(&value[2..]).map_err(|_| FormatError::Malformed)
        });
        Ok(Self(group, PartitionId { topic, index: key.count()? }, stored.transpose()?))
    }
}
