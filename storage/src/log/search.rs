//! Walks and searches a log's records, across both tiers.

use std::ops::Range;
use std::sync::Arc;

use tierlog_protocol::batch::{self, Batch, BatchError};
use tierlog_protocol::{LeaderEpoch, Moment, Offset};

use super::read::Wait;
use super::{Log, Read, ReadError};
use crate::fault::{Fault, blocking};
use crate::segment::Summary;
use crate::segment::index::Index;

const STRIDE_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Found {
    pub offset: Offset,
    pub timestamp: Moment,
    pub epoch: Option<LeaderEpoch>,
}

impl Log {
    /// Calls `visit` with each readable batch that overlaps `range`, until it returns something.
    /// What retention removes meanwhile is skipped.
    pub async fn find_map<T>(
        self: &Arc<Self>,
        range: Range<Offset>,
        mut visit: impl FnMut(Batch<'_>) -> Result<Option<T>, BatchError>,
    ) -> Result<Option<T>, Fault> {
        let mut offset = range.start;
        while offset < range.end {
            let records = match self.read(Read::at(offset, STRIDE_BYTES)).await {
                Ok(fetched) if !fetched.records.is_empty() => fetched.records,
                Err(ReadError::OutOfRange { log, .. }) if offset < log.start => {
                    offset = log.start;
                    continue;
                }
                Err(ReadError::Fault(fault)) => return Err(fault),
                _ => break,
            };
            for batch in batch::split(&records) {
                let damaged = |cause| {
                    Fault::damaged(format!("partition {} at offset {offset}", self.id), cause)
                };
                let batch = batch.map_err(damaged)?;
                if range.end <= batch.header.base_offset() {
                    return Ok(None);
                }
                if let Some(found) = visit(batch).map_err(damaged)? {
                    return Ok(Some(found));
                }
                offset = batch.header.end_offset();
            }
            tokio::task::yield_now().await;
        }
        Ok(None)
    }

    /// The first readable record whose timestamp is at or after `time`.
    pub async fn first_at_or_after(self: &Arc<Self>, time: Moment) -> Result<Option<Found>, Fault> {
        let (readable, segments) = self.readable_segments().await?;
        for segment in segments.iter().filter(|segment| time <= segment.max_timestamp) {
            let from = self.first_candidate(*segment, time).await?.max(readable.start);
            let search = |batch: Batch<'_>| match batch.header.max_timestamp() {
                newest if newest < time => Ok(None),
                _ => batch.find_map(|record| {
                    let (offset, timestamp, epoch) =
                        (record.offset, record.timestamp, batch.header.leader_epoch());
                    (from <= offset && time <= timestamp).then_some(Found {
                        offset,
                        timestamp,
                        epoch,
                    })
                }),
            };
            if let Some(found) =
                self.find_map(from..segment.end.offset.min(readable.end), search).await?
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// The first of the readable records that have the greatest timestamp.
    pub async fn newest_record(self: &Arc<Self>) -> Result<Option<Found>, Fault> {
        let (readable, segments) = self.readable_segments().await?;
        let (whole, partial): (Vec<_>, Vec<_>) = segments.into_iter().partition(|segment| {
            readable.start <= segment.base() && segment.end.offset <= readable.end
        });
        let mut newest =
            whole.iter().map(|segment| segment.max_timestamp).max().unwrap_or(Moment::MIN);

        for segment in partial {
            let range = segment.base().max(readable.start)..segment.end.offset.min(readable.end);
            let note = |batch: Batch<'_>| {
                if readable.start <= batch.header.base_offset() {
                    newest = newest.max(batch.header.max_timestamp());
                    return Ok(None::<()>);
                }
                batch.find_map(|record| {
                    newest = if readable.contains(&record.offset) {
                        newest.max(record.timestamp)
                    } else {
                        newest
                    };
                    None
                })
            };
            self.find_map(range, note).await?;
        }
        self.first_at_or_after(newest.max(Moment::ZERO)).await
    }

    /// The offsets that consumers may read, and the segments that overlap them.
    async fn readable_segments(self: &Arc<Self>) -> Result<(Range<Offset>, Vec<Summary>), Fault> {
        if self.state.lock().only_in_bucket().is_none() {
            self.manifest().await?;
        }
        let state = self.state.lock();
        state.require_serving()?;
        let readable = state.bounds.start.offset..state.high_watermark.offset;
        let segments = state.only_in_bucket().ok_or(Fault::Closed)?.chain(state.local().copied());
        let overlaps = |segment: &Summary| {
            readable.start < segment.end.offset && segment.base() < readable.end
        };
        let segments = segments.filter(overlaps).collect();
        Ok((readable, segments))
    }

    /// An offset in `segment` before which every record is older than `time`.
    async fn first_candidate(
        self: &Arc<Self>,
        segment: Summary,
        time: Moment,
    ) -> Result<Offset, Fault> {
        let lookup = move |index: Index<'_>| index.by_time(time).offsets;
        let log = self.clone();
        let skipped = if segment.start < self.state.lock().bounds.local_start {
            self.remote_index(segment).await?.map(|index| lookup(Index(&index)))
        } else {
            // Without the index the search is only slower, and its reads report what is wrong.
            blocking(move || log.with_index(&segment, Wait::ForDisk, lookup))
                .await
                .unwrap_or_default()
        };
        Ok(segment.base() + skipped.unwrap_or(0))
    }
}
