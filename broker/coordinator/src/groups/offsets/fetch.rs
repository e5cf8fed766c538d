//! OffsetFetch: reading offsets back. A group that does not exist simply has none.
//!
//! An offset of a deleted topic is hidden at once, without waiting for its tombstone.

use super::Committed;
use crate::Text;
use crate::groups::{Groups, Step};

impl Groups {
    pub fn offset(&self, step: &Step, group: &str, topic: &str, index: i32) -> Option<&Committed> {
        let committed = self.groups.get(group)?.offsets.get(topic, index)?;
        committed.belongs_to(step.topic(topic)).then_some(committed)
    }

    /// All of a group's offsets, ordered by topic and partition.
    pub fn offsets(&self, step: &Step, group: &str) -> Vec<(&Text, i32, &Committed)> {
        let offsets = self.groups.get(group).into_iter().flat_map(|group| group.offsets.iter());
        offsets.filter(|(topic, _, committed)| committed.belongs_to(step.topic(topic))).collect()
    }
}
