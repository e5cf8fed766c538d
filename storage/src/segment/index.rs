//! A segment's sparse index, by offset and by time at once. Its bytes are the same in memory, on
//! disk and in the bucket.
//!
//! An entry marks where a batch begins, and sums up what precedes it in the segment:
//!
//! ```text
//! offsets before: u32 | bytes before: u32 | greatest timestamp before: i64
//! ```
//!
//! All three rise from entry to entry, whatever the order of timestamps, so each can be searched.

use bytes::{Buf, BufMut};
use tierlog_protocol::Moment;

use super::Summary;

/// Every batch begins less than this many bytes after an entry, or after the segment's start.
pub const INTERVAL_BYTES: usize = 4096;
pub const ENTRY_BYTES: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    pub offsets: u32,
    pub position: usize,
    newest: Moment,
}

impl Entry {
    fn decode(bytes: &[u8; ENTRY_BYTES]) -> Self {
        let mut bytes = &bytes[..];
        let (offsets, position) = (bytes.get_u32_le(), bytes.get_u32_le() as usize);
        Self { offsets, position, newest: Moment::from_millis(bytes.get_i64_le()) }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Index<'a>(pub &'a [u8]);

impl Index<'_> {
    /// Where to start looking for the record that has `offsets` before it in the segment.
    pub fn by_offset(self, offsets: u64) -> Entry {
        self.last_where(|entry| u64::from(entry.offsets) <= offsets)
    }

    /// Where to start looking for the first record at or after `time`.
    pub fn by_time(self, time: Moment) -> Entry {
        self.last_where(|entry| entry.newest < time)
    }

    /// The last known start of a batch at or before `position`.
    pub fn by_position(self, position: usize) -> Entry {
        self.last_where(|entry| entry.position <= position)
    }

    pub fn lies_within(self, size: usize) -> bool {
        let (entries, rest) = self.0.as_chunks();
        rest.is_empty() && entries.iter().all(|entry| Entry::decode(entry).position <= size)
    }

    fn last_where(self, holds: impl Fn(Entry) -> bool) -> Entry {
        let (entries, _) = self.0.as_chunks();
        let count = entries.partition_point(|entry| holds(Entry::decode(entry)));
        entries[..count].last().map(Entry::decode).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default)]
pub struct IndexBuilder(pub Vec<u8>);

impl IndexBuilder {
    /// Call before each batch, with the segment as it is without that batch.
    pub fn note(&mut self, before: &Summary) {
        let last = self.0.last_chunk().map(Entry::decode).unwrap_or_default();
        if before.size() - last.position >= INTERVAL_BYTES {
            self.0.put_u32_le(before.end.offset.since(before.base()) as u32);
            self.0.put_u32_le(before.size() as u32);
            self.0.put_i64_le(before.max_timestamp.millis());
        }
    }
}
