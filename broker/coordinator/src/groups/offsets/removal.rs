//! The three ways in which an offset goes: on request, with age, and with its topic.

use std::collections::BTreeSet;
use std::time::Duration;

use tierlog_protocol::{ErrorCode, Moment};

use super::Committed;
use crate::Text;
use crate::groups::{Group, GroupRecord, GroupState, Groups, Step};

impl Groups {
    /// OffsetDelete. Returns an outcome for each partition, in the order given.
    pub fn delete_offsets(
        &self,
        step: &mut Step,
        group: &str,
        partitions: &[(&str, i32)],
    ) -> Result<Vec<Result<(), ErrorCode>>, ErrorCode> {
        if group.is_empty() {
            return Err(ErrorCode::InvalidGroupId);
        }
        let (id, group) = self.groups.get_key_value(group).ok_or(ErrorCode::GroupIdNotFound)?;
        let in_use = group.topics_in_use().ok_or(ErrorCode::NonEmptyGroup)?;

        let mut doomed = BTreeSet::new();
        let outcomes = partitions.iter().map(|&(topic, partition)| {
            if !step.topic(topic).is_some_and(|topic| topic.has_partition(partition)) {
                return Err(ErrorCode::UnknownTopicOrPartition);
            }
            if in_use.contains(topic) {
                return Err(ErrorCode::GroupSubscribedToTopic);
            }
            doomed.insert((topic, partition));
            Ok(())
        });
        let outcomes = outcomes.collect();
        for (topic, partition) in group.offsets.partitions() {
            if doomed.contains(&(&**topic, partition)) {
                step.write(GroupRecord::offset_tombstone(id, topic, partition));
            }
        }
        Ok(outcomes)
    }

    /// Drops the offsets that have outlived their retention, and the groups left with nothing.
    pub(in crate::groups) fn sweep(&self, step: &mut Step) {
        for (id, group) in &self.groups {
            let expired = group.expire_offsets(step, self.config.offsets_retention);
            if expired == group.offsets.partitions().count() && group.is_deserted() {
                tracing::info!(group = ?id, "forgetting a group with no members and no offsets");
                group.erase(step);
            }
        }
    }

    pub(in crate::groups) fn drop_orphaned_offsets(&self, step: &mut Step) {
        for group in self.groups.values() {
            group.drop_offsets(step, |step, topic, it| !it.belongs_to(step.topic(topic)));
        }
    }
}

impl Group {
    /// Returns how many offsets expired. None does while members may still want it.
    fn expire_offsets(&self, step: &mut Step, retention: Duration) -> usize {
        if !matches!(self.state(), GroupState::Empty | GroupState::Stable) {
            return 0;
        }
        let Some(in_use) = self.topics_in_use() else { return 0 };
        let empty_since = self.empty_since().unwrap_or(Moment::MIN);
        self.drop_offsets(step, |step, topic, committed| {
            let by_default = committed.committed_at.max(empty_since) + retention;
            committed.expires_at.unwrap_or(by_default) <= step.now() && !in_use.contains(topic)
        })
    }

    /// Writes a tombstone for each offset that is `doomed`, and returns how many. It spares those
    /// that an open transaction has committed, which the tombstone would undo too.
    fn drop_offsets(
        &self,
        step: &mut Step,
        doomed: impl Fn(&Step, &Text, &Committed) -> bool,
    ) -> usize {
        let mut dropped = 0;
        for (topic, partition, committed) in self.offsets.iter() {
            if doomed(step, topic, committed) && !self.offsets.is_pending(topic, partition) {
                step.write(GroupRecord::offset_tombstone(self.classic.id(), topic, partition));
                dropped += 1;
            }
        }
        dropped
    }
}
