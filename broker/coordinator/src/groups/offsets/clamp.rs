//! Moves offsets back to the end of logs that have lost their tail.

use tierlog_protocol::Offset;

use super::Committed;
use crate::groups::record::OffsetKey;
use crate::groups::{GroupRecord, Groups, Step};

impl Groups {
    /// New records will reuse the lost offsets, and a group that stayed ahead would skip them.
    /// Returns how many offsets moved.
    pub fn clamp_offsets(
        &self,
        step: &mut Step,
        end_of: impl Fn(&str, i32) -> Option<Offset>,
    ) -> usize {
        let mut moved = 0;
        for (id, group) in &self.groups {
            for (topic, partition, committed) in group.offsets.iter() {
                let end = end_of(topic, partition).map(Offset::get);
                let Some(offset) = end.filter(|&end| end < committed.offset) else { continue };
                let key = OffsetKey { group: id.clone(), topic: topic.clone(), partition };
                let clamped = Committed { offset, leader_epoch: None, ..committed.clone() };
                step.write(GroupRecord::Offset(key, Some(clamped)));
                moved += 1;
            }
        }
        moved
    }
}
