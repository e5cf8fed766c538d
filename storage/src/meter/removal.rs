//! Records that left a log, and why. They wait in its tally until the audit topic has them.

use serde::{Deserialize, Serialize};
use tierlog_protocol::{Moment, Offset};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    RetentionTime,
    RetentionSize,
    DeleteRecords,
    Compaction,
    TopicDeleted,
    /// The log's start moved just before a crash, which took the reason along.
    Unrecorded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Removal {
    pub at: Moment,
    pub reason: Reason,
    /// The offsets among which the records were.
    pub start: Offset,
    pub end: Offset,
    pub records: u64,
    pub bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Removals {
    list: Vec<Removal>,
    /// This many have been handed out. They must not change, since a crash may repeat them.
    fixed: usize,
}

impl Removals {
    /// Those of one reason add up between checkpoints, which bounds their number.
    pub fn push(&mut self, new: Removal) {
        match self.list[self.fixed..].iter_mut().find(|old| old.reason == new.reason) {
            Some(old) => {
                (old.at, old.start, old.end) =
                    (new.at, old.start.min(new.start), old.end.max(new.end));
                (old.records, old.bytes) = (old.records + new.records, old.bytes + new.bytes);
            }
            None => self.list.push(new),
        }
    }

    pub fn list(&self) -> &[Removal] {
        &self.list
    }

    pub fn fix(&mut self) {
        self.fixed = self.list.len();
    }

    pub fn forget_fixed(&mut self) {
        self.list.drain(..std::mem::take(&mut self.fixed));
    }
}
