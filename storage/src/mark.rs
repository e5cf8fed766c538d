//! Places in a log, counted in records and in bytes at once.

use serde::{Deserialize, Serialize};
use tierlog_protocol::Offset;

/// An offset, with the bytes that the partition was given before the batch that holds it.
///
/// The bytes between two marks are a subtraction, whichever tiers they lie in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mark {
    pub offset: Offset,
    pub bytes: u64,
}

impl Mark {
    pub fn bytes_since(self, earlier: Self) -> u64 {
        self.bytes.saturating_sub(earlier.bytes)
    }
}

/// Where a log begins. Neither mark ever moves back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bounds {
    /// The first record that consumers may read. It may lie inside a batch.
    pub start: Mark,
    /// The start of the first segment on disk. What lies from `start` up to here is in the bucket.
    pub local_start: Mark,
}

impl Bounds {
    #[must_use]
    pub fn max(self, other: Self) -> Self {
        Self {
            start: self.start.max(other.start),
            local_start: self.local_start.max(other.local_start),
        }
    }
}
