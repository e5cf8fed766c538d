//! How much a cold read downloads at once.
//!
//! Large GETs are cheap and reading ahead is fast, but only while the cache can hold each reader's
//! chunks until they are read. With more readers than that, each chunk would be paid for many times.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tierlog_protocol::{Moment, PartitionId};

use super::footer::CHECKED_BYTES;

/// At this size a replay costs 128 requests a GiB.
pub const MAX_CHUNK_BYTES: usize = 8 * CHECKED_BYTES;
const MAX_AHEAD: usize = 8;
/// A partition counts as being read for about this long after its last cold read.
const MEMORY: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stride {
    /// One GET.
    pub chunk_bytes: usize,
    /// How many chunks beyond the one in hand are downloaded.
    pub ahead: usize,
}

/// The partitions that are being read from the bucket.
#[derive(Debug)]
pub struct Readers {
    cache_bytes: usize,
    /// When the list was last pruned, and when each partition was last read.
    recent: Mutex<(Moment, HashMap<PartitionId, Moment>)>,
}

impl Readers {
    pub fn new(cache_bytes: usize) -> Self {
        Self { cache_bytes, recent: Mutex::default() }
    }

    pub fn stride(&self, partition: PartitionId, now: Moment) -> Stride {
        let (pruned, last_reads) = &mut *self.recent.lock();
        if now.since(*pruned) >= MEMORY {
            last_reads.retain(|_, last| now.since(*last) < MEMORY);
            *pruned = now;
        }
        last_reads.insert(partition, now);
        let share = (self.cache_bytes / last_reads.len()).max(CHECKED_BYTES);
        let chunk_bytes = MAX_CHUNK_BYTES.min(1 << share.ilog2());
        Stride { chunk_bytes, ahead: MAX_AHEAD.min(share / chunk_bytes - 1) }
    }
}

#[cfg(test)]
mod tests {
    use tierlog_protocol::TopicId;

    use super::*;

    #[test]
    fn strides_shrink_so_that_every_readers_chunks_fit_and_grow_back() {
        let (readers, topic) = (Readers::new(96 << 20), TopicId::random());
        let stride = |index, now| {
            let Stride { chunk_bytes, ahead } = readers.stride(PartitionId { topic, index }, now);
            (chunk_bytes >> 20, ahead)
        };
        let strides: Vec<_> = (0..200).map(|index| stride(index, Moment::ZERO)).collect();
        let with = |count: usize| strides[count - 1];
        assert_eq!(
            [4, 6, 12, 13, 48, 200].map(with),
            [(8, 2), (8, 1), (8, 0), (4, 0), (2, 0), (1, 0)]
        );
        assert_eq!(stride(0, Moment::ZERO + MEMORY), (8, 8));
    }
}
