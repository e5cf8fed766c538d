//! The subscriptions and assignments that classic consumers embed in JoinGroup and SyncGroup.

use std::collections::{BTreeMap, BTreeSet};

use bytes::{BufMut, Bytes};
use tierlog_protocol::{PartitionId, TopicId};

use super::Partitions;
use crate::groups::Step;
use crate::wire::{Reader, Writer};
use crate::{FormatError, Text};

/// A `ConsumerProtocolSubscription`.
pub struct Subscription {
    pub topics: BTreeSet<Text>,
    /// Empty for an eager consumer, which gives up everything before it joins.
    pub owned: Partitions,
    pub rack: Option<Text>,
}

impl Subscription {
    /// v1 adds the owned partitions, v2 their generation, and v3 the rack.
    pub fn read(step: &Step, metadata: &[u8]) -> Result<Self, FormatError> {
        let mut fields = Reader::new(metadata);
        let version = fields.i16()?;
        let topics = (0..fields.count()?).map(|_| fields.text()).collect::<Result<_, _>>()?;
        let _user_data = fields.nullable_bytes()?;
        let owned = if version >= 1 { partitions(step, &mut fields)? } else { Partitions::new() };
        let rack =
            if version >= 3 { fields.i32().and_then(|_| fields.nullable_text())? } else { None };
        Ok(Self { topics, owned, rack: rack.filter(|rack| !rack.is_empty()) })
    }
}

/// `None` unless it is a `ConsumerProtocolAssignment` without user data, which only the client's
/// own assignor could keep up.
pub fn read_assignment(step: &Step, assignment: &[u8]) -> Option<Partitions> {
    let (partitions, mut rest) = split_assignment(step, assignment)?;
    (assignment.is_empty() || rest.nullable_bytes().ok()?.is_none_or(<[u8]>::is_empty))
        .then_some(partitions)
}

/// The partitions of any `ConsumerProtocolAssignment`.
pub fn assigned_in(step: &Step, assignment: &[u8]) -> Option<Partitions> {
    split_assignment(step, assignment).map(|(partitions, _)| partitions)
}

fn split_assignment<'a>(step: &Step, assignment: &'a [u8]) -> Option<(Partitions, Reader<'a>)> {
    let mut fields = Reader::new(assignment);
    if assignment.is_empty() {
        return Some((Partitions::new(), fields));
    }
    let _version = fields.i16().ok()?;
    Some((partitions(step, &mut fields).ok()?, fields))
}

/// Every version has the same fields, so this writes the one that every client reads.
pub fn write_assignment(partitions: &Partitions, names: &BTreeMap<TopicId, &Text>) -> Bytes {
    let mut topics = BTreeMap::<&Text, Vec<u32>>::new();
    for partition in partitions {
        if let Some(name) = names.get(&partition.topic) {
            topics.entry(name).or_default().push(partition.index);
        }
    }
    let mut out = vec![0, 0];
    out.put_count(topics.len());
    for (name, indexes) in topics {
        out.put_text(name);
        out.put_count(indexes.len());
        indexes.into_iter().for_each(|index| out.put_u32(index));
    }
    out.put_i32(-1);
    out.into()
}

/// Leaves out the partitions that do not exist.
fn partitions(step: &Step, fields: &mut Reader) -> Result<Partitions, FormatError> {
    let mut partitions = Partitions::new();
    for _ in 0..fields.count()? {
        let topic = step.topic(fields.str()?);
        for _ in 0..fields.count()? {
            let index = fields.count()?;
            let topic = topic.filter(|topic| index < topic.partitions);
            partitions.extend(topic.map(|topic| PartitionId { topic: topic.id, index }));
        }
    }
    Ok(partitions)
}
