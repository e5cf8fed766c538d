//! Tells an idempotent producer's next batch from a retry, and both from a gap. Also knows
//! which producers have a transaction open.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};
use tierlog_protocol::batch::{Header, Marker, ProducerId, ProducerStamp, Sequence};
use tierlog_protocol::{LeaderEpoch, Moment, Offset};

use crate::mark::Mark;

/// As many batches as a client may have in flight.
const REMEMBERED_BATCHES: usize = 5;

/// In one partition. Each segment's sidecar lists them all.
const MAX_PRODUCERS: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SequenceError {
    #[error("the producer's epoch {sent} is older than its current epoch {current}")]
    StaleEpoch { sent: i16, current: i16 },
    #[error("the producer sent sequence {}, and the next is {}", .sent.0, .expected.0)]
    OutOfOrder { sent: Sequence, expected: Sequence },
    #[error("the producer has a transaction open, and the batch is not part of it")]
    TransactionOpen,
    #[error("the producer's transaction ended before the batch could be appended")]
    TransactionEnded,
    #[error("the coordinator's epoch {sent} is older than the last one seen, {current}")]
    StaleCoordinator { sent: i32, current: i32 },
}

/// Where a batch went, which is what a retry of it is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Written {
    pub base: Offset,
    pub end: Offset,
    pub max_timestamp: Moment,
}

impl Written {
    pub fn of(batch: Header<'_>) -> Self {
        Self {
            base: batch.base_offset(),
            end: batch.end_offset(),
            max_timestamp: batch.max_timestamp(),
        }
    }
}

/// Taken before a coordinator is asked about a transactional batch, and shown when it is appended.
#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    pub(crate) epoch: LeaderEpoch,
    pub(crate) log_end: Offset,
    pub(crate) is_open: bool,
}

impl Ticket {
    /// Whether the batch would open a transaction here, which its coordinator must then know of.
    pub fn needs_verification(self) -> bool {
        !self.is_open
    }
}

/// A producer, as operators are shown it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProducerState {
    pub id: ProducerId,
    pub epoch: i16,
    pub last_sequence: Option<Sequence>,
    pub last_timestamp: Moment,
    pub coordinator_epoch: Option<i32>,
    pub transaction_start: Option<Offset>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Producers {
    by_id: BTreeMap<ProducerId, Producer>,
    /// The start of each open transaction.
    open: BTreeSet<Mark>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Producer {
    epoch: i16,
    /// By the broker's clock, since a client's timestamps can be anything.
    last_seen: Moment,
    last_timestamp: Moment,
    /// The first and last sequence of each recent batch, oldest first.
    recent: VecDeque<(Sequence, Sequence, Written)>,
    transaction: Option<Mark>,
    /// The last marker's offset, and its coordinator's epoch.
    marked: Option<(Offset, i32)>,
}

impl Producer {
    fn require_current(&self, sent: i16) -> Result<(), SequenceError> {
        (self.epoch <= sent)
            .then_some(())
            .ok_or(SequenceError::StaleEpoch { sent, current: self.epoch })
    }

    fn last_offsets(&self) -> impl Iterator<Item = Offset> {
        let batch = self.recent.back().map(|(.., written)| written.base);
        batch.into_iter().chain(self.marked.map(|(offset, _)| offset))
    }

    fn see(&mut self, now: Moment, epoch: i16, timestamp: Moment) {
        if self.epoch != epoch {
            self.recent.clear();
        }
        (self.epoch, self.last_seen, self.last_timestamp) = (epoch, now, timestamp);
    }
}

impl Producers {
    /// `Ok(Some(_))` is a retry of a batch that is already in the log.
    pub fn check(&self, sent: ProducerStamp) -> Result<Option<Written>, SequenceError> {
        // A producer that was never seen, or was forgotten, may begin anywhere.
        let Some(known) = self.by_id.get(&sent.id) else { return Ok(None) };
        known.require_current(sent.epoch)?;
        if !is_sequenced(sent) {
            return Ok(None);
        }
        let mut expected = Sequence(0);
        for &(first, last, written) in known.recent.iter().filter(|_| sent.epoch == known.epoch) {
            if (first, last) == (sent.first, sent.last) {
                return Ok(Some(written));
            }
            expected = last.after(1);
        }
        let gap = SequenceError::OutOfOrder { sent: sent.first, expected };
        (sent.first == expected).then_some(None).ok_or(gap)
    }

    /// Checks that a batch which is no retry fits its producer's transaction, or its lack of one.
    pub fn check_transaction(
        &self,
        id: ProducerId,
        transactional: bool,
        ticket: Option<Ticket>,
    ) -> Result<(), SequenceError> {
        let Some(known) = self.by_id.get(&id) else { return Ok(()) };
        if known.transaction.is_some() && !transactional {
            return Err(SequenceError::TransactionOpen);
        }
        // Otherwise a late batch would open a transaction that no coordinator will ever end.
        match ticket.zip(known.marked) {
            Some((ticket, (marker, _))) if ticket.log_end <= marker => {
                Err(SequenceError::TransactionEnded)
            }
            _ => Ok(()),
        }
    }

    /// `bumps_epoch` says that each of this producer's transactions ends in a higher epoch. A marker
    /// in the epoch of an open transaction is then a late one, of the transaction before.
    pub fn check_marker(&self, marker: Marker, bumps_epoch: bool) -> Result<(), SequenceError> {
        let Some(known) = self.by_id.get(&marker.producer) else { return Ok(()) };
        known.require_current(marker.epoch)?;
        if bumps_epoch
            && known.transaction.is_some()
            && marker.epoch == known.epoch
            && marker.epoch < i16::MAX
        {
            return Err(SequenceError::StaleEpoch { sent: marker.epoch, current: known.epoch });
        }
        match known.marked {
            Some((_, current)) if marker.coordinator_epoch < current => {
                Err(SequenceError::StaleCoordinator { sent: marker.coordinator_epoch, current })
            }
            _ => Ok(()),
        }
    }

    /// A batch was refused for a fault. If it was a producer's first, the ones in flight behind it
    /// must not be taken for those of a producer that was forgotten.
    pub fn expect(&mut self, now: Moment, sent: ProducerStamp) {
        if sent.first == Sequence(0) && !self.by_id.contains_key(&sent.id) {
            self.admit(sent.id).see(now, sent.epoch, Moment::from_millis(-1));
        }
    }

    /// `transaction` is the batch's place in the log, if it is transactional.
    pub fn record(
        &mut self,
        now: Moment,
        sent: ProducerStamp,
        written: Written,
        transaction: Option<Mark>,
    ) {
        let producer = self.admit(sent.id);
        producer.see(now, sent.epoch, written.max_timestamp);
        if is_sequenced(sent) {
            if producer.recent.len() == REMEMBERED_BATCHES {
                producer.recent.pop_front();
            }
            // Many producers send one batch, and are never seen again.
            producer.recent.reserve_exact(1);
            producer.recent.push_back((sent.first, sent.last, written));
        }
        if producer.transaction.is_none() {
            producer.transaction = transaction;
            self.open.extend(transaction);
        }
    }

    /// Returns the start of the transaction that the marker ends, if one was open.
    pub fn record_marker(&mut self, now: Moment, marker: Marker, written: Written) -> Option<Mark> {
        let producer = self.admit(marker.producer);
        producer.see(now, marker.epoch, written.max_timestamp);
        producer.marked = Some((written.base, marker.coordinator_epoch));
        producer.transaction.take().inspect(|start| _ = self.open.remove(start))
    }

    pub fn end_transactions(&mut self) {
        self.open.clear();
        self.by_id.values_mut().for_each(|producer| producer.transaction = None);
    }

    /// The first offset of each producer's last batch and last marker, from which its state can be rebuilt.
    pub fn last_batches(&self) -> impl Iterator<Item = Offset> {
        self.by_id.values().flat_map(Producer::last_offsets)
    }

    pub fn is_in_transaction(&self, sent: ProducerStamp) -> bool {
        self.by_id
            .get(&sent.id)
            .is_some_and(|known| known.epoch == sent.epoch && known.transaction.is_some())
    }

    /// The start of the oldest open transaction.
    pub fn first_open(&self) -> Option<Mark> {
        self.open.first().copied()
    }

    pub fn states(&self) -> impl Iterator<Item = ProducerState> {
        self.by_id.iter().map(|(&id, producer)| ProducerState {
            id,
            epoch: producer.epoch,
            last_sequence: producer.recent.back().map(|&(_, last, _)| last),
            last_timestamp: producer.last_timestamp,
            coordinator_epoch: producer.marked.map(|(_, epoch)| epoch),
            transaction_start: producer.transaction.map(|start| start.offset),
        })
    }

    /// Forgets the producers last seen at or before `cutoff`, unless they have a transaction open.
    /// Returns when the next to be forgotten was seen, at the earliest.
    pub fn expire(&mut self, cutoff: Moment, now: Moment) -> Option<Moment> {
        let seen = |producer: &Producer| {
            if producer.transaction.is_some() { now } else { producer.last_seen }
        };
        self.by_id
            .retain(|_, producer| producer.transaction.is_some() || cutoff < producer.last_seen);
        self.by_id.values().map(seen).min()
    }

    /// Forgets those that wrote longest ago until `count` are left, sparing open transactions.
    pub fn keep_newest(&mut self, count: usize) {
        let idle = self.by_id.iter().filter(|(_, producer)| producer.transaction.is_none());
        // Offsets, unlike the times of arrival, are the same when the log is replayed.
        let mut idle =
            Vec::from_iter(idle.map(|(&id, producer)| (producer.last_offsets().max(), id)));
        idle.sort_unstable();
        idle.truncate(self.by_id.len().saturating_sub(count));
        idle.iter().for_each(|(_, id)| _ = self.by_id.remove(id));
    }

    pub fn count(&self) -> usize {
        self.by_id.len()
    }

    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    fn admit(&mut self, id: ProducerId) -> &mut Producer {
        if self.by_id.len() - self.open.len() >= MAX_PRODUCERS && !self.by_id.contains_key(&id) {
            self.keep_newest(self.open.len() + MAX_PRODUCERS / 10 * 9);
        }
        self.by_id.entry(id).or_default()
    }
}

/// What a coordinator writes on a producer's behalf is not.
fn is_sequenced(sent: ProducerStamp) -> bool {
    sent.first.0 >= 0
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays batches of two records, given as (epoch, first sequence), and describes the last.
    fn check(batches: &[(i16, i32)]) -> String {
        let (mut producers, mut end, mut outcome) =
            (Producers::default(), Offset::ZERO, String::new());
        for &(epoch, first) in batches {
            let first = Sequence(first);
            let sent = ProducerStamp { id: ProducerId(7), epoch, first, last: first.after(1) };
            outcome = match producers.check(sent) {
                Ok(Some(original)) => format!("retry of {}", original.base),
                Ok(None) => {
                    let written = Written { base: end, end: end + 2, max_timestamp: Moment::ZERO };
                    producers.record(Moment::ZERO, sent, written, None);
                    end = written.end;
                    "appended".to_owned()
                }
                Err(SequenceError::StaleEpoch { .. }) => "stale".to_owned(),
                Err(SequenceError::OutOfOrder { expected, .. }) => {
                    format!("expected {}", expected.0)
                }
                Err(other) => other.to_string(),
            };
        }
        outcome
    }

    #[test]
    fn the_last_five_batches_are_recognised_as_retries() {
        let six = [(0, 0), (0, 2), (0, 4), (0, 6), (0, 8), (0, 10)];
        assert_eq!(check(&[&six[..], &[(0, 2)]].concat()), "retry of 2");
        assert_eq!(check(&[&six[..], &[(0, 0)]].concat()), "expected 12");
    }

    #[test]
    fn only_an_unknown_producer_may_begin_anywhere() {
        assert_eq!(check(&[(3, 40)]), "appended");
        assert_eq!(check(&[(3, 40), (3, 43)]), "expected 42");
        assert_eq!(check(&[(3, 40), (4, 42)]), "expected 0");
        assert_eq!(check(&[(3, 0), (4, 0)]), "appended");
        assert_eq!(check(&[(3, 0), (4, 0), (3, 2)]), "stale");
    }

    #[test]
    fn a_full_partition_forgets_the_producers_that_wrote_longest_ago() {
        let (mut producers, first) = (Producers::default(), Sequence(0));
        let stamp = |id: i64| ProducerStamp { id: ProducerId(-id), epoch: 0, first, last: first };
        for id in 0..=MAX_PRODUCERS as i64 + 1 {
            let base = Offset::new(id).unwrap();
            let written = Written { base, end: base + 1, max_timestamp: Moment::ZERO };
            producers.record(Moment::ZERO, stamp(id), written, (id == 0).then(Mark::default));
        }
        let is_known = |id| producers.check(stamp(id)).unwrap().is_some();
        assert_eq!([0, 1, 10_000, 10_001, 100_001].map(is_known), [true, false, false, true, true]);
        assert_eq!(producers.count(), 90_002);
    }

    #[test]
    fn sequences_wrap_within_a_batch_and_between_batches() {
        assert_eq!(check(&[(0, i32::MAX), (0, 1)]), "appended");
        assert_eq!(check(&[(0, i32::MAX - 1), (0, 0)]), "appended");
        assert_eq!(check(&[(0, i32::MAX), (0, 1), (0, i32::MAX)]), "retry of 0");
    }
}
