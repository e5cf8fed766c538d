//! Handing records to a worker.

use std::ops::Range;

use tierlog_protocol::{Moment, Offset};

use super::progress::{Run, State, length};
use super::{Progress, Rules};
use crate::Text;

/// How far past a worker's wish the end of a batch may take it. This bounds the state.
const MAX_OVERSHOOT: u64 = 10_000;

/// The offsets of one batch, or of a part of one that has no gap.
#[derive(Clone, Debug)]
pub struct Stretch {
    pub offsets: Range<Offset>,
    /// It is not a marker, aborted, or emptied by compaction.
    pub is_work: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Appetite<'a> {
    pub member: &'a Text,
    pub records: u64,
    /// Whether to stop there even within a batch.
    pub is_exact: bool,
    /// Whether the response has no records from other partitions.
    pub is_empty_handed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Acquired {
    pub offsets: Range<Offset>,
    /// This one included.
    pub deliveries: u16,
}

impl Acquired {
    pub fn count(&self) -> u64 {
        length(&self.offsets)
    }

    /// A last attempt is made alone, so that a record which kills its worker takes no other with it.
    pub fn is_last_attempt(&self, rules: &Rules) -> bool {
        self.deliveries >= rules.attempts
    }
}

impl Progress {
    /// Where to read from. `None` while too many records are locked.
    pub fn first_waiting(&self, rules: &Rules) -> Option<Offset> {
        let again = self.open.iter().find(|(_, run)| run.state == State::Waiting);
        (self.room(rules) > 0).then(|| again.map_or(self.next, |(offsets, _)| offsets.start))
    }

    /// Locks what waits in `batches`, which a read at `from` gave. That was once [`Self::first_waiting`],
    /// and other workers may have come between. No batch in the midst of what is acquired is of no use.
    pub fn acquire(
        &mut self,
        (now, rules): (Moment, &Rules),
        appetite: Appetite<'_>,
        mut from: Offset,
        batches: impl IntoIterator<Item = Stretch>,
    ) -> Vec<Acquired> {
        let (wanted, mut taken) = (appetite.records.min(self.room(rules)), 0);
        let most = wanted + if appetite.is_exact { 0 } else { MAX_OVERSHOOT };
        let (until, mut acquired) = (now + rules.lock, Vec::<Acquired>::new());
        'batches: for Stretch { offsets, is_work } in batches {
            if self.next < from {
                break; // The last batch was taken only in part.
            }
            self.pass_over(from..from.max(if is_work { offsets.start } else { offsets.end }));
            from = offsets.end;
            if !is_work {
                continue;
            }
            let offers = self.offers(&offsets);
            if taken >= wanted || (offers.is_empty() && taken > 0) {
                break;
            }
            for mut offer in offers {
                let is_last = offer.is_last_attempt(rules);
                if taken == most || (is_last && (taken > 0 || !appetite.is_empty_handed)) {
                    break 'batches;
                }
                let count = if is_last { 1 } else { offer.count().min(most - taken) };
                offer.offsets.end = offer.offsets.start + count as u32;
                (taken, self.next) = (taken + count, self.next.max(offer.offsets.end));
                let state = State::Held { by: appetite.member.clone(), until };
                self.open
                    .insert(offer.offsets.clone(), Run { deliveries: offer.deliveries, state });
                join(&mut acquired, offer);
                if is_last {
                    break 'batches;
                }
            }
        }
        acquired
    }

    fn room(&self, rules: &Rules) -> u64 {
        let tally = self.tally();
        rules.max_locks.saturating_sub(tally.held + tally.doomed)
    }

    /// What waits in `batch`, as it would be delivered.
    fn offers(&self, batch: &Range<Offset>) -> Vec<Acquired> {
        let mut waiting = self.runs(batch, |state| *state == State::Waiting);
        waiting.extend((self.next < batch.end).then_some((self.next..batch.end, Run::FRESH)));
        let offer = |(offsets, run): (_, Run)| Acquired { offsets, deliveries: run.deliveries + 1 };
        waiting.into_iter().map(offer).collect()
    }
}

fn join(acquired: &mut Vec<Acquired>, more: Acquired) {
    match acquired.last_mut() {
        Some(last)
            if (last.offsets.end, last.deliveries) == (more.offsets.start, more.deliveries) =>
        {
            last.offsets.end = more.offsets.end;
        }
        _ => acquired.push(more),
    }
}
