//! The transactions that were aborted, which `read_committed` consumers are told to skip.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use tierlog_protocol::Offset;
use tierlog_protocol::batch::ProducerId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Aborted {
    pub producer: ProducerId,
    pub first: Offset,
    pub marker: Offset,
    /// No transaction that ends later began before this, so a search can stop here.
    pub(crate) stable: Offset,
}

/// In the order of their markers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Aborts(pub VecDeque<Aborted>);

impl Aborts {
    /// Those whose markers are at or after `offset`.
    pub fn marked_from(&self, offset: Offset) -> impl Iterator<Item = Aborted> {
        self.0.range(self.0.partition_point(|aborted| aborted.marker < offset)..).copied()
    }

    /// Those with a batch or a marker in `range`, or on both sides of it.
    pub fn overlapping(&self, range: Range<Offset>) -> Self {
        let mut found = VecDeque::new();
        for aborted in self.marked_from(range.start) {
            found.extend((aborted.first < range.end).then_some(aborted));
            if range.end <= aborted.stable {
                break;
            }
        }
        Self(found)
    }

    /// Puts `others` in the place of those whose markers are in `range`.
    pub fn replace(&mut self, range: Range<Offset>, mut others: Self) {
        let mut later =
            self.0.split_off(self.0.partition_point(|aborted| aborted.marker < range.end));
        self.0.truncate(self.0.partition_point(|aborted| aborted.marker < range.start));
        self.0.append(&mut others.0);
        self.0.append(&mut later);
    }

    pub fn forget_before(&mut self, offset: Offset) {
        self.0.drain(..self.0.partition_point(|aborted| aborted.marker < offset));
    }
}
