//! Tells an idempotent producer's next batch from a retry, and both from a gap.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use tierlog_protocol::batch::{Header, ProducerId, ProducerStamp, Sequence};
use tierlog_protocol::{Moment, Offset};

/// As many batches as a client may have in flight.
const REMEMBERED_BATCHES: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SequenceError {
    #[error("the producer's epoch {sent} is older than its current epoch {current}")]
    StaleEpoch { sent: i16, current: i16 },
    #[error("the producer sent sequence {}, and the next is {}", .sent.0, .expected.0)]
    OutOfOrder { sent: Sequence, expected: Sequence },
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

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Producers(BTreeMap<ProducerId, Producer>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Producer {
    epoch: i16,
    /// By the broker's clock, since a client's timestamps can be anything.
    last_seen: Moment,
    /// The first and last sequence of each recent batch, oldest first.
    recent: VecDeque<(Sequence, Sequence, Written)>,
}

impl Producers {
    /// `Ok(Some(_))` is a retry of a batch that is already in the log.
    pub fn check(&self, sent: ProducerStamp) -> Result<Option<Written>, SequenceError> {
        // A producer that was never seen, or was forgotten, may begin anywhere.
        let Some(known) = self.0.get(&sent.id) else { return Ok(None) };
        if sent.epoch < known.epoch {
            return Err(SequenceError::StaleEpoch { sent: sent.epoch, current: known.epoch });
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

    pub fn record(&mut self, now: Moment, sent: ProducerStamp, written: Written) {
        let producer = self.0.entry(sent.id).or_default();
        if producer.epoch != sent.epoch {
            producer.recent.clear();
        }
        if producer.recent.len() == REMEMBERED_BATCHES {
            producer.recent.pop_front();
        }
        producer.recent.push_back((sent.first, sent.last, written));
        (producer.epoch, producer.last_seen) = (sent.epoch, now);
    }

    /// Forgets the producers last seen at or before `cutoff`, and returns when the next was seen.
    pub fn expire(&mut self, cutoff: Moment) -> Option<Moment> {
        self.0.retain(|_, producer| cutoff < producer.last_seen);
        self.0.values().map(|producer| producer.last_seen).min()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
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
                    producers.record(Moment::ZERO, sent, written);
                    end = written.end;
                    "appended".to_owned()
                }
                Err(SequenceError::StaleEpoch { .. }) => "stale".to_owned(),
                Err(SequenceError::OutOfOrder { expected, .. }) => {
                    format!("expected {}", expected.0)
                }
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
    fn sequences_wrap_within_a_batch_and_between_batches() {
        assert_eq!(check(&[(0, i32::MAX), (0, 1)]), "appended");
        assert_eq!(check(&[(0, i32::MAX - 1), (0, 0)]), "appended");
        assert_eq!(check(&[(0, i32::MAX), (0, 1), (0, i32::MAX)]), "retry of 0");
    }
}
