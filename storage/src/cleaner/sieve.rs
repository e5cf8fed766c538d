//! What a round keeps of each batch.
//!
//! | Batch | Becomes |
//! |---|---|
//! | Data | Its records that no later one supersedes. A tombstone lasts until its horizon. |
//! | Data of an aborted transaction | Nothing |
//! | Data with nothing left, if it ends a segment or is its producer's last | An empty batch |
//! | A marker | Itself while any batch of its transaction remains, and then until its horizon |

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use tierlog_protocol::batch::{Batch, BatchError, Header, ProducerId, Record, ValidBatch};
use tierlog_protocol::{Moment, Offset};

use super::Keys;
use crate::history::Aborted;

/// Tells the batches of aborted transactions from the rest.
#[derive(Debug, Default)]
pub struct Outcomes(BTreeMap<(ProducerId, Offset), Offset>);

impl Outcomes {
    pub fn new(aborted: impl Iterator<Item = Aborted>) -> Self {
        Self(aborted.map(|aborted| ((aborted.producer, aborted.marker), aborted.first)).collect())
    }

    /// Whether the batch's records count: it is no marker, and was not aborted.
    pub fn counts(&self, batch: Header<'_>) -> bool {
        let Some(producer) = transaction_of(batch) else { return true };
        let next_abort = self.0.range((producer, batch.base_offset())..).next();
        !batch.is_control()
            && next_abort.is_none_or(|(&(other, _), &first)| {
                other != producer || batch.base_offset() < first
            })
    }
}

#[derive(Debug)]
pub enum Kept {
    Whole,
    Part(ValidBatch),
    Nothing,
}

/// Give it every batch of a round, in order.
#[derive(Debug)]
pub struct Sieve {
    pub keys: Keys,
    /// For the segment that is being read.
    pub outcomes: Outcomes,
    /// From the log's start to the end of what `keys` covers. Batches outside are left alone.
    pub range: Range<Offset>,
    /// The first offsets of the batches from which live producers' state can be rebuilt.
    pub producers_last: HashSet<Offset>,
    pub now: Moment,
    /// The horizon for what has none yet. `None` if the round cannot see the log's older records,
    /// and so must keep the tombstones and markers that bear on them.
    pub horizon: Option<Moment>,
    /// The producers whose current transaction has kept a batch.
    pub with_data: HashSet<ProducerId>,
}

impl Sieve {
    /// Notes the keys of a batch's records from `from` on. Returns the first that did not fit.
    pub fn note(&mut self, batch: Batch<'_>, from: Offset) -> Result<Option<Offset>, BatchError> {
        let from = from.max(self.range.start);
        if batch.header.end_offset() <= from || !self.outcomes.counts(batch.header) {
            return Ok(None);
        }
        batch.find_map(|record| {
            let key = record.key.filter(|_| from <= record.offset)?;
            (!self.keys.note(key, record.offset)).then_some(record.offset)
        })
    }

    /// Also returns when the batch should be looked at again.
    pub fn sift(
        &mut self,
        batch: Batch<'_>,
        ends_segment: bool,
    ) -> Result<(Kept, Moment), BatchError> {
        let header = batch.header;
        let is_pinned = ends_segment || self.producers_last.contains(&header.base_offset());
        let has_data = header.is_control()
            && transaction_of(header).is_some_and(|id| self.with_data.remove(&id));
        let sifted = match header {
            _ if header.end_offset() <= self.range.start
                || self.range.end <= header.base_offset() =>
            {
                (Kept::Whole, Moment::MAX)
            }
            _ if header.is_control() && (has_data || is_pinned) => (Kept::Whole, Moment::MAX),
            _ => self.sift_records(batch, is_pinned)?,
        };
        if !header.is_control() && !matches!(sifted.0, Kept::Nothing) {
            self.with_data.extend(transaction_of(header));
        }
        Ok(sifted)
    }

    /// A marker that gets here has no data left, and so is like a tombstone.
    fn sift_records(
        &self,
        batch: Batch<'_>,
        is_pinned: bool,
    ) -> Result<(Kept, Moment), BatchError> {
        let header = batch.header;
        let fresh = self.horizon.filter(|_| header.end_offset() <= self.range.end);
        let has_expired =
            fresh.and(header.delete_horizon()).is_some_and(|horizon| horizon <= self.now);
        let (is_marker, counts) = (header.is_control(), self.outcomes.counts(header));
        let deletes = |record: &Record<'_>| is_marker || record.value.is_none();
        let is_latest = |record: &Record<'_>| {
            counts && record.key.is_some_and(|key| !self.keys.supersedes(key, record.offset))
        };
        let keep = |record: &Record<'_>| {
            (is_marker || is_latest(record)) && !(has_expired && deletes(record))
        };

        let (mut count, mut keeps_deletion) = (0, false);
        batch.for_each(|record| {
            if keep(&record) {
                (count, keeps_deletion) = (count + 1, keeps_deletion || deletes(&record));
            }
        })?;
        let horizon = header.delete_horizon().or(fresh).filter(|_| keeps_deletion);
        let kept = match count {
            0 if !is_pinned => Kept::Nothing,
            _ if count == header.record_count() && horizon == header.delete_horizon() => {
                Kept::Whole
            }
            _ => Kept::Part(batch.retain(horizon, keep)?),
        };
        Ok((kept, fresh.and(horizon).unwrap_or(Moment::MAX)))
    }
}

fn transaction_of(batch: Header<'_>) -> Option<ProducerId> {
    batch.producer().filter(|_| batch.is_transactional()).map(|producer| producer.id)
}
