//! OffsetFetch: reading offsets back.

use super::{Committed, Offsets};
use crate::Text;
use crate::groups::{Groups, Step};

/// A group's offsets as clients see them: one of a deleted topic is hidden at once, without waiting
/// for its tombstone.
#[derive(Clone, Copy)]
pub struct OffsetsView<'a> {
    offsets: Option<&'a Offsets>,
    step: &'a Step,
}

impl Groups {
    /// A group that does not exist simply has no offsets.
    pub fn offsets<'a>(&'a self, step: &'a Step, group: &str) -> OffsetsView<'a> {
        OffsetsView { offsets: self.groups.get(group).map(|group| &group.offsets), step }
    }
}

impl<'a> OffsetsView<'a> {
    pub fn get(self, topic: &str, partition: i32) -> Option<&'a Committed> {
        self.offsets?.get(topic, partition).filter(|it| it.belongs_to(self.step.topic(topic)))
    }

    /// Whether an open transaction may yet change the offset.
    pub fn is_pending(self, topic: &str, partition: i32) -> bool {
        self.offsets.is_some_and(|offsets| offsets.is_pending(topic, partition))
    }

    /// In order of topic and partition.
    pub fn iter(self) -> impl Iterator<Item = (&'a Text, i32, &'a Committed)> {
        let stored = self.offsets.into_iter().flat_map(Offsets::iter);
        stored.filter(|(topic, _, committed)| committed.belongs_to(self.step.topic(topic)))
    }
}
