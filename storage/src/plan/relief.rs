//! What leaves the disk ahead of its time, when the budget runs short.

use std::cmp::Reverse;

use crate::mark::Mark;
use crate::segment::Summary;

/// What one log could give up.
#[derive(Debug, Default)]
pub struct Holding {
    /// Its segments that are in the bucket too, oldest first.
    pub uploaded: Vec<Summary>,
    /// The size of its active segment, if sealing that would let it be uploaded.
    pub active_bytes: u64,
    /// All that it has on disk, if that can leave.
    pub movable_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Relief {
    pub evict_before: Mark,
    pub seal: bool,
}

/// Evicts the oldest segments of any log until `excess` bytes are gone, and seals the largest active
/// ones until the rest fit in `active_limit`. Returns a relief for each holding.
pub fn relieve(mut excess: u64, active_limit: u64, holdings: &[Holding]) -> Vec<Relief> {
    let mut reliefs = vec![Relief::default(); holdings.len()];
    let numbered = || holdings.iter().enumerate();

    let mut uploaded: Vec<_> = numbered()
        .flat_map(|(log, holding)| holding.uploaded.iter().map(move |segment| (log, segment)))
        .collect();
    uploaded.sort_by_key(|(_, segment)| segment.last_append);
    for (log, segment) in uploaded {
        if excess == 0 {
            break;
        }
        excess = excess.saturating_sub(segment.size() as u64);
        reliefs[log].evict_before = reliefs[log].evict_before.max(segment.end);
    }

    let mut active: Vec<_> = numbered().map(|(log, holding)| (log, holding.active_bytes)).collect();
    let mut unsealed: u64 = active.iter().map(|(_, bytes)| bytes).sum();
    active.sort_by_key(|&(_, bytes)| Reverse(bytes));
    for (log, bytes) in active {
        if unsealed <= active_limit {
            break;
        }
        (reliefs[log].seal, unsealed) = (true, unsealed - bytes);
    }
    reliefs
}
