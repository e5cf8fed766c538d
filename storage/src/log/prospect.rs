//! What lies ahead of a reader: how old its next record is, and when retention will take that.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tierlog_protocol::{Moment, Offset, batch};

use super::{Local, Log, Read, ReadError, State};
use crate::plan::{self, Due};
use crate::segment::Summary;

/// Room for the markers of many transactions in a row.
const PROBE_BYTES: usize = 4096;

/// Where a reader finds its next record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Next {
    /// Past any markers and empty batches.
    pub offset: Offset,
    /// About when the record there was appended. `None` if none was found.
    pub appended: Option<Moment>,
}

impl Log {
    /// It never asks the bucket. There, it takes a segment to have been filled at an even pace.
    pub async fn next_record(self: &Arc<Self>, offset: Offset) -> Result<Next, ReadError> {
        let segment = self.state.lock().segment_at(offset);
        let Local::Read(fetched) = self.read_local(Read::at(offset, PROBE_BYTES), None).await?
        else {
            return Ok(Next { offset, appended: segment.map(|it| interpolate(&it, offset)) });
        };
        let mut next = Next { offset, appended: None };
        for header in batch::split(&fetched.records).flatten().map(|batch| batch.header) {
            if !header.is_control() && header.record_count() > 0 {
                // A producer may date its records as it likes.
                let within =
                    |it: Summary| header.max_timestamp().max(it.first_append).min(it.last_append);
                return Ok(Next { appended: segment.map(within), ..next });
            }
            next.offset = header.end_offset();
        }
        Ok(next)
    }

    /// When retention may remove `offset`, at the earliest.
    pub fn expiry_of(&self, offset: Offset) -> Option<Due> {
        let state = self.state.lock();
        let segment = state.segment_at(offset)?;
        Some(plan::expiry(&state.config, state.end().bytes_since(segment.end), &segment))
    }
}

impl State {
    fn segment_at(&self, offset: Offset) -> Option<Summary> {
        if offset < self.bounds.local_start.offset {
            return Some(self.manifest.as_ref()?.segments_from(offset).next()?.summary);
        }
        let segment = self.sealed_at(offset).map_or(self.active.summary, |sealed| sealed.summary);
        (offset < segment.end.offset).then_some(segment)
    }
}

fn interpolate(segment: &Summary, offset: Offset) -> Moment {
    let (before, all) = (offset.since(segment.base()), segment.end.offset.since(segment.base()));
    let filling = segment.last_append.since(segment.first_append);
    segment.first_append + filling.mul_f64(before.min(all) as f64 / all.max(1) as f64)
}
