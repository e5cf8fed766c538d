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
use crate::plan;
use files::Stem;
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
    pub cleaned: Option<Cleaned>,
}

/// What compaction made of a segment. Its marks stay those of the bytes that were appended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cleaned {
    /// Above that of every segment that it replaced.
    pub generation: u32,
    pub size: usize,
    /// The records from here on have not been compared with those before them.
    pub until: Offset,
    /// When the next of its tombstones or markers may go.
    pub horizon: Moment,
}

impl Summary {
    pub fn empty(start: Mark) -> Self {
        Self {
            start,
            end: start,
            max_timestamp: Moment::MIN,
            first_append: Moment::MAX,
            last_append: Moment::MIN,
            cleaned: None,
        }
    }

    pub fn base(&self) -> Offset {
        self.start.offset
    }

    pub fn size(&self) -> usize {
        self.cleaned.map_or(self.span() as usize, |cleaned| cleaned.size)
    }

    /// The bytes that were appended in its range.
    pub fn span(&self) -> u64 {
        self.end.bytes_since(self.start)
    }

    /// The bytes that compaction saved. A rewrite can also add a few.
    pub fn saved(&self) -> i64 {
        self.span() as i64 - self.size() as i64
    }

    pub fn stem(&self) -> Stem {
        let cleaned =
            |Cleaned { generation, .. }| Stem { base: self.base(), generation, span: self.span() };
        self.cleaned.map_or(Stem::plain(self.base()), cleaned)
    }

    /// Whether a broker could have written it. A checksum rules out only accidents.
    pub fn is_possible(&self) -> bool {
        let Self { start, end, .. } = self;
        (Offset::ZERO <= start.offset && start.offset <= end.offset)
            && (start.bytes <= end.bytes && end.bytes <= i64::MAX as u64)
            && self.size() <= u32::MAX as usize
    }

    pub fn is_empty(&self) -> bool {
        self.start == self.end
    }

    /// As in Kafka, a segment's age is that of its newest record, if its records have timestamps.
    pub fn newest(&self) -> Moment {
        if self.max_timestamp < Moment::ZERO { self.last_append } else { self.max_timestamp }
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
        let near = batch.end_offset().since(self.summary.base()) <= u32::MAX.into();
        (near || self.summary.is_empty()) && plan::room(&self.summary, max_bytes, batch.size()) > 0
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
        stem: Stem,
        at: Moment,
        history: &mut History,
    ) -> Result<(), BatchError> {
        if stem.is_cleaned() {
            // Whatever was open before it has ended, though its marker may be gone.
            history.producers.end_transactions();
        }
        for batch in batch::split(file.get(self.summary.size()..).ok_or(BatchError::Truncated)?) {
            let batch = batch?;
            batch.verify()?;
            // The checksum covers neither the offset nor the epoch.
            let (base, expected) = (batch.header.base_offset(), self.summary.end.offset);
            let in_place = (base == expected || (stem.is_cleaned() && base > expected))
                && batch.header.leader_epoch() >= history.epochs.latest();
            if !in_place {
                return Err(BatchError::Invalid("the batch does not follow the one before it"));
            }
            history.apply(at, batch, self.summary.end);
            self.push(at, batch.header);
        }
        if stem.is_cleaned() {
            self.finish_cleaning(stem, stem.base, Moment::MAX);
        }
        Ok(())
    }

    /// Turns a segment that was put together from what compaction kept into the one that `stem` names.
    pub fn finish_cleaning(&mut self, stem: Stem, until: Offset, horizon: Moment) {
        let summary = &mut self.summary;
        summary.cleaned =
            Some(Cleaned { generation: stem.generation, size: summary.size(), until, horizon });
        summary.end.bytes = summary.start.bytes + stem.span;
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
