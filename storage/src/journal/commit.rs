//! The bytes of one commit: an envelope, padded to whole blocks.
//!
//! ```text
//! envelope of (Stamp | Entry | data | Entry | data ...)
//! ```

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use tierlog_protocol::{Moment, Offset, PartitionId};

use crate::fault::Fault;
use crate::format::{self, Format};
use crate::mark::{Bounds, Mark};

pub const FORMAT: Format = Format { magic: *b"TLJC", version: 1 };

/// More than any encoded [`Stamp`] or [`Entry`] takes.
const MAX_HEAD_BYTES: usize = 96;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stamp {
    /// Drawn at each start. It voids older runs' commits, and no client can guess it to forge one.
    pub run: u64,
    pub sequence: u64,
    pub at: Moment,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Entry {
    /// `length` bytes follow, which belong at `position` in a segment's file. They may be any part
    /// of a batch, so that no batch is too large for the journal.
    Write { partition: PartitionId, segment: Offset, position: u64, length: usize },
    /// The log's start has moved, which voids earlier writes to the segments before it.
    Trim { partition: PartitionId, bounds: Bounds },
    /// An append whose bytes are not here, because its log's own files were synced up to `end`.
    Synced { partition: PartitionId, segment: Offset, end: Mark },
}

/// A commit being put together in a buffer of at least one block.
pub struct Draft<'a> {
    buffer: &'a mut [u8],
    used: usize,
}

impl<'a> Draft<'a> {
    pub fn new(buffer: &'a mut [u8], stamp: Stamp) -> Self {
        let mut draft = Self { buffer, used: format::HEADER_BYTES };
        draft.put(&stamp);
        draft
    }

    /// How much data fits behind one more entry; `None` if the commit is full.
    pub fn room(&self) -> Option<usize> {
        (self.buffer.len() - self.used).checked_sub(MAX_HEAD_BYTES).filter(|&room| room > 0)
    }

    pub fn push(&mut self, entry: Entry, data: [&[u8]; 2]) {
        self.put(&entry);
        for part in data {
            self.buffer[self.used..][..part.len()].copy_from_slice(part);
            self.used += part.len();
        }
    }

    /// Returns the commit's size.
    pub fn seal(self) -> usize {
        FORMAT.seal(&mut self.buffer[..self.used]);
        self.used
    }

    fn put(&mut self, head: &impl Serialize) {
        let encoded = postcard::to_slice(head, &mut self.buffer[self.used..]);
        self.used += encoded.expect("there is room for a head").len();
    }
}

/// A commit that was read back whole.
pub struct Commit<'a> {
    pub stamp: Stamp,
    pub entries: Vec<(Entry, &'a [u8])>,
}

impl<'a> Commit<'a> {
    pub fn decode(mut bytes: &'a [u8], place: impl Display) -> Result<Self, Fault> {
        let payload = FORMAT.open(&mut bytes, &place)?;
        Self::parse(payload).ok_or_else(|| Fault::damaged(place, "an entry is malformed"))
    }

    fn parse(payload: &'a [u8]) -> Option<Self> {
        let (stamp, mut rest) = postcard::take_from_bytes(payload).ok()?;
        let mut entries = Vec::new();
        while !rest.is_empty() {
            let entry;
            (entry, rest) = postcard::take_from_bytes(rest).ok()?;
            let length = if let Entry::Write { length, .. } = entry { length } else { 0 };
            entries.push((entry, rest.split_off(..length)?));
        }
        Some(Self { stamp, entries })
    }
}
