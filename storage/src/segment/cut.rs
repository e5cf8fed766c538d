//! Finds the whole batches that a read asks for, within a segment in either tier.

use std::ops::Range;

use tierlog_protocol::batch::{self, BatchError, HEADER_BYTES, Header};

use super::Summary;
use super::index::Index;
use crate::Read;

/// Two starts of batches, from the index, that spare a read from walking most headers.
#[derive(Clone, Copy, Debug)]
pub struct Landmarks {
    /// At or shortly before the first batch wanted.
    pub from: usize,
    /// At or shortly before the end of the last batch wanted.
    near_end: usize,
}

/// What a window of a segment holds for a read. Positions count from the segment's start.
#[derive(Debug, PartialEq, Eq)]
pub enum Cut {
    Batches(Range<usize>),
    /// The window must reach at least this far.
    Short(usize),
}

impl Landmarks {
    /// `window_end` gives the end of the window that will start at a position.
    pub fn find(
        index: Index<'_>,
        segment: &Summary,
        read: Read,
        window_end: impl FnOnce(usize) -> usize,
    ) -> Self {
        let from = index.by_offset(read.offset.since(segment.base())).position;
        let limit = from.saturating_add(read.max_bytes).min(window_end(from));
        Self { from, near_end: index.by_position(limit).position }
    }

    /// `window` starts at `self.from`.
    pub fn cut(self, window: &[u8], read: Read) -> Result<Cut, BatchError> {
        let window_end = self.from + window.len();
        let header_at = |position: usize| Header::parse(&window[position - self.from..]);

        let mut start = self.from;
        let first = loop {
            if start + HEADER_BYTES > window_end {
                return Ok(Cut::Short(start + HEADER_BYTES));
            }
            match header_at(start)? {
                header if header.end_offset() > read.offset => break header.size(),
                header => start += header.size(),
            }
        };
        if first > read.max_bytes && !read.at_least_one {
            return Ok(Cut::Batches(start..start));
        }
        if start + first > window_end {
            return Ok(Cut::Short(start + first));
        }

        let limit = start.saturating_add(read.max_bytes).min(window_end);
        let mut end = (start + first).max(self.near_end);
        while end + HEADER_BYTES <= limit {
            match end + header_at(end)?.size() {
                next if next <= limit => end = next,
                _ => break,
            }
        }
        Ok(Cut::Batches(start..end))
    }
}

/// Checks whole batches of `segment`, which may have decayed since they were written. The error
/// comes with the bad batch's position in `batches`.
pub fn verify(batches: &[u8], segment: &Summary) -> Result<(), (usize, BatchError)> {
    let (mut position, mut floor) = (0, segment.base());
    for batch in batch::split(batches) {
        let header = batch
            .and_then(|batch| batch.verify().map(|()| batch.header))
            .map_err(|cause| (position, cause))?;
        if header.base_offset() < floor || segment.end.offset < header.end_offset() {
            return Err((position, BatchError::Invalid("the batch's offset is out of place")));
        }
        (position, floor) = (position + header.size(), header.end_offset());
    }
    Ok(())
}
