//! The ways in which a delivery ends: by the worker's word, by its leaving, or with time.

use std::ops::Range;

use tierlog_protocol::{ErrorCode, Moment, Offset};

use super::progress::{Run, State, length};
use super::{Progress, Reason, Rules};
use crate::{Rejection, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The batch had no record at the offset.
    Gap,
    Accept,
    Release,
    Reject,
    Renew,
}

impl Progress {
    /// Takes all of `verdicts`, which do not overlap, or none. As in Kafka, offsets before the first
    /// unfinished one are not looked at, unless a redrive could bring them back.
    pub fn acknowledge(
        &mut self,
        (now, rules): (Moment, &Rules),
        member: &Text,
        verdicts: &[(Range<Offset>, Verdict)],
    ) -> Result<(), Rejection> {
        let start = if self.letters.is_empty() { self.start() } else { Offset::ZERO };
        for (offsets, verdict) in verdicts.iter().filter(|(offsets, _)| start < offsets.end) {
            self.vet(rules, member, offsets.start.max(start)..offsets.end, *verdict)?;
        }
        for (offsets, verdict) in verdicts {
            for (offsets, Run { deliveries, .. }) in self.runs(offsets, held_by(member)) {
                match verdict {
                    Verdict::Gap | Verdict::Accept => self.open.remove(offsets),
                    Verdict::Release => self.give_back(rules, offsets, deliveries),
                    Verdict::Reject => self.give_up(rules, offsets, deliveries, Reason::Rejected),
                    Verdict::Renew => {
                        let state = State::Held { by: member.clone(), until: now + rules.lock };
                        self.open.insert(offsets, Run { deliveries, state });
                    }
                }
            }
        }
        Ok(())
    }

    /// Returns whether `member` held anything.
    pub fn release_all(&mut self, rules: &Rules, member: &Text) -> bool {
        self.give_back_all(rules, held_by(member))
    }

    /// When [`Self::expire`] should next be called.
    pub fn next_deadline(&self) -> Option<Moment> {
        let lapses = self.open.iter().filter_map(|(_, run)| match run.state {
            State::Held { until, .. } => Some(until),
            _ => None,
        });
        lapses.min()
    }

    /// Returns whether any lock has lapsed.
    pub fn expire(&mut self, now: Moment, rules: &Rules) -> bool {
        self.give_back_all(rules, |it| matches!(it, State::Held { until, .. } if *until <= now))
    }

    fn vet(
        &self,
        rules: &Rules,
        member: &Text,
        offsets: Range<Offset>,
        verdict: Verdict,
    ) -> Result<(), Rejection> {
        let refuse = |code, flaw: &str| {
            let (first, last) = (offsets.start, offsets.end.get() - 1);
            Err(Rejection::new(code, format!("Of the offsets {first} to {last}, {flaw}.")))
        };
        let held = self.runs(&offsets, held_by(member));
        if self.next < offsets.end && !self.open.is_empty() {
            refuse(ErrorCode::InvalidRequest, "some were never delivered")
        } else if held.iter().map(|(it, _)| length(it)).sum::<u64>() < length(&offsets) {
            refuse(
                ErrorCode::InvalidRecordState,
                "some are not locked for this member, or no longer",
            )
        } else if verdict == Verdict::Renew && !rules.renews {
            let flaw = "none can be renewed while share.renew.acknowledge.enable is false";
            refuse(ErrorCode::InvalidRecordState, flaw)
        } else {
            Ok(())
        }
    }

    fn give_back_all(&mut self, rules: &Rules, wanted: impl Fn(&State) -> bool) -> bool {
        let runs = self.all_runs(wanted);
        let any = !runs.is_empty();
        runs.into_iter().for_each(|(offsets, run)| self.give_back(rules, offsets, run.deliveries));
        any
    }

    fn give_back(&mut self, rules: &Rules, offsets: Range<Offset>, deliveries: u16) {
        if deliveries < rules.attempts {
            self.open.insert(offsets, Run { deliveries, state: State::Waiting });
        } else {
            self.give_up(rules, offsets, deliveries, Reason::Exhausted);
        }
    }

    fn give_up(&mut self, rules: &Rules, offsets: Range<Offset>, deliveries: u16, reason: Reason) {
        if rules.has_dead_letters {
            self.open.insert(offsets, Run { deliveries, state: State::Doomed(reason) });
        } else {
            self.dropped += length(&offsets);
            self.open.remove(offsets);
        }
    }
}

fn held_by(member: &Text) -> impl Fn(&State) -> bool {
    move |state| matches!(state, State::Held { by, .. } if by == member)
}
