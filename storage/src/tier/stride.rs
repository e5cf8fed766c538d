//! How much a cold read downloads at once.
//!
//! Large GETs are cheap and reading ahead is fast, but only while the cache can hold each reader's
//! chunks until they are read. With more readers than that, each chunk would be paid for many times.
//!
//! Consumers that replay a partition together share its downloads only while they stay close. So
//! reading ahead counts from the last of them, and one that pulls away has to wait for its GETs.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use parking_lot::Mutex;
use tierlog_protocol::{Moment, PartitionId};

use super::footer::CHECKED_BYTES;

/// At this size a replay costs 128 requests a GiB.
pub const MAX_CHUNK_BYTES: usize = 8 * CHECKED_BYTES;
const MAX_AHEAD: usize = 16;
/// A partition counts as being read for about this long after its last cold read.
const MEMORY: Duration = Duration::from_secs(10);
/// A consumer that has not come back for this long is not waited for.
const PAUSE: Duration = Duration::from_millis(500);
const MAX_PLACES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stride {
    /// One GET.
    pub chunk_bytes: usize,
    /// How many chunks beyond the one in hand are downloaded.
    pub ahead: usize,
}

impl Stride {
    /// For each of `readers` partitions that share `bytes` of the cache.
    pub fn among(readers: usize, bytes: usize) -> Self {
        let share = (bytes / readers.max(1)).max(CHECKED_BYTES);
        let chunk_bytes = MAX_CHUNK_BYTES.min(1 << share.ilog2());
        Self { chunk_bytes, ahead: MAX_AHEAD.min(share / chunk_bytes - 1) }
    }
}

/// Chunks have seven eighths of the cache. Half of that is for new entries, which readers share out.
pub fn readers_part(cache_bytes: u64) -> usize {
    cache_bytes as usize / 16 * 7
}

/// A small or a merged object is one chunk, footers and all.
pub fn is_read_whole(segment_bytes: usize) -> bool {
    segment_bytes <= CHECKED_BYTES
}

/// A partition that is being read.
#[derive(Debug, Default)]
struct Reading {
    last: Moment,
    /// Where each consumer's last read ended, in bytes of the log, and when.
    places: Vec<(u64, Moment)>,
}

/// The partitions that are being read from the bucket.
#[derive(Debug)]
pub struct Readers {
    cache_bytes: usize,
    /// When the list was last pruned, and the list.
    recent: Mutex<(Moment, HashMap<PartitionId, Reading>)>,
}

impl Readers {
    pub fn new(cache_bytes: usize) -> Self {
        Self { cache_bytes, recent: Mutex::default() }
    }

    pub fn stride(&self, partition: PartitionId, now: Moment) -> Stride {
        let (pruned, readings) = &mut *self.recent.lock();
        if now.since(*pruned) >= MEMORY {
            readings.retain(|_, reading| now.since(reading.last) < MEMORY);
            *pruned = now;
        }
        readings.entry(partition).or_default().last = now;
        Stride::among(readings.len(), self.cache_bytes)
    }

    /// Notes that a consumer has read these `bytes` of the log. Returns how far it is ahead of the
    /// last one that may yet find them in the cache.
    pub fn lead(&self, partition: PartitionId, bytes: Range<u64>, now: Moment) -> usize {
        let readings = &mut self.recent.lock().1;
        // Chunks that have been read last as long again in the cache's other half.
        let reach = (2 * self.cache_bytes / readings.len().max(1)) as u64;
        let places = &mut readings.entry(partition).or_default().places;
        let is_own = |place| (bytes.start..=bytes.end).contains(&place);
        places.retain(|&(place, at)| !is_own(place) && now.since(at) < PAUSE);
        let leads = places.iter().filter_map(|(place, _)| bytes.start.checked_sub(*place));
        let lead = leads.filter(|&lead| lead <= reach).max().unwrap_or(0);
        if places.len() < MAX_PLACES {
            places.push((bytes.end, now));
        }
        lead as usize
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
        assert_eq!(stride(0, Moment::ZERO + MEMORY), (8, 11));
    }

    #[test]
    fn a_lead_counts_from_the_last_consumer_that_is_near_and_still_reading() {
        let (readers, partition) =
            (Readers::new(100), PartitionId { topic: TopicId::random(), index: 0 });
        let (now, later) = (Moment::ZERO, Moment::ZERO + PAUSE);
        let reads = [
            ("the first", 0..10, now, 0),
            ("never ahead of itself", 10..20, now, 0),
            ("nor when it reads the same again", 10..30, now, 0),
            ("a second", 50..60, now, 20),
            ("a third", 90..100, now, 60),
            ("the first moves up", 30..40, now, 0),
            ("the first is out of reach", 250..260, now, 190),
            ("the others have stopped", 260..270, later, 0),
        ];
        for (case, bytes, at, lead) in reads {
            assert_eq!(readers.lead(partition, bytes, at), lead, "{case}");
        }
    }
}
