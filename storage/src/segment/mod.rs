//! A run of batches in one file, `<base offset>.log`, in Kafka's own format.

pub mod cut;
pub mod files;
pub mod index;
pub mod sidecar;

use serde::{Deserialize, Serialize};
use tierlog_protocol::batch::{self, BatchError, Header};
use tierlog_protocol::{Moment, Offset};

use crate::history::History;
use crate::mark::Mark;
use index::IndexBuilder;

/// All that plans and manifests know of a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub start: Mark,
    pub end: Mark,
    /// The greatest timestamp of any record; negative if none has one.
    pub max_timestamp: Moment,
    /// The first and the last append, by the broker's clock.
    pub first_append: Moment,
    pub last_append: Moment,
}

impl Summary {
    pub fn empty(start: Mark) -> Self {
        Self {
            start,
            end: start,
            max_timestamp: Moment::MIN,
            first_append: Moment::MAX,
            last_append: Moment::MIN,
        }
    }

    pub fn base(&self) -> Offset {
        self.start.offset
    }

    pub fn size(&self) -> usize {
        self.end.bytes_since(self.start) as usize
    }

    pub fn is_empty(&self) -> bool {
        self.start == self.end
    }

    pub fn note_append(&mut self, at: Moment) {
        self.first_append = self.first_append.min(at);
        self.last_append = self.last_append.max(at);
    }
}

/// A segment that grows, with its index in memory.
#[derive(Clone, Debug)]
pub struct Active {
    pub summary: Summary,
    pub index: IndexBuilder,
}

impl Active {
    pub fn new(start: Mark) -> Self {
        Self { summary: Summary::empty(start), index: IndexBuilder::default() }
    }

    /// Whether `batch` fits beneath `max_bytes`, and within the index's 32-bit distances.
    pub fn has_room(&self, batch: Header<'_>, max_bytes: u32) -> bool {
        let small = self.summary.size() + batch.size() <= max_bytes as usize;
        let near = batch.end_offset().since(self.summary.base()) <= u32::MAX.into();
        self.summary.is_empty() || (small && near)
    }

    /// Accounts for a batch that now follows the others in the file.
    pub fn push(&mut self, at: Moment, batch: Header<'_>) {
        self.index.note(&self.summary);
        let summary = &mut self.summary;
        summary.end =
            Mark { offset: batch.end_offset(), bytes: summary.end.bytes + batch.size() as u64 };
        summary.max_timestamp = summary.max_timestamp.max(batch.max_timestamp());
        summary.note_append(at);
    }

    /// Accounts for the batches of `file` that it does not cover yet, up to the first bad one.
    pub fn scan(
        &mut self,
        file: &[u8],
        at: Moment,
        history: &mut History,
    ) -> Result<(), BatchError> {
        for batch in batch::split(file.get(self.summary.size()..).ok_or(BatchError::Truncated)?) {
            let batch = batch?;
            batch.verify()?;
            // The checksum covers neither the offset nor the epoch.
            let in_place = batch.header.base_offset() == self.summary.end.offset
                && batch.header.leader_epoch() >= history.epochs.latest();
            if !in_place {
                return Err(BatchError::Invalid("the batch does not follow the one before it"));
            }
            history.apply(at, batch, self.summary.end);
            self.push(at, batch.header);
        }
        Ok(())
    }
}

/// A segment that will not change again.
#[derive(Debug)]
pub struct Sealed {
    pub summary: Summary,
    /// The contents of its sidecar, until they are on disk.
    pub unsaved: Option<sidecar::Sidecar>,
}

impl Sealed {
    /// `history` is the log's, as of the segment's end.
    pub fn new(segment: &Active, history: &History) -> Self {
        Self { summary: segment.summary, unsaved: Some(sidecar::Sidecar::of(segment, history)) }
    }
}
