//! One group's way through one partition.

use std::ops::Range;
use std::time::Duration;

use rangemap::RangeMap;
use serde::{Deserialize, Serialize};
use tierlog_protocol::{LeaderEpoch, Moment, Offset};

use super::Letters;
use crate::Text;

/// Every offset before `next` is finished, unless it is in `open`. So the size depends on what is
/// unfinished, and not on how far apart that lies.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The leader epoch whose log the offsets refer to. `None` if an operator chose them.
    pub epoch: Option<LeaderEpoch>,
    /// Nothing from here on has been delivered.
    pub(super) next: Offset,
    pub(super) open: RangeMap<Offset, Run>,
    pub(super) letters: Vec<Letters>,
    /// Offsets that were given up without a dead letter.
    pub dropped: u64,
    /// Offsets that left the log before they were finished.
    pub missed: u64,
}

/// What neighbouring offsets have in common.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Run {
    pub deliveries: u16,
    pub state: State,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum State {
    Waiting,
    /// It is finished once its dead letter is written.
    Doomed(Reason),
    /// Soft state.
    #[serde(skip)]
    Held {
        by: Text,
        until: Moment,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Reason {
    Rejected,
    Exhausted,
}

/// A group's settings, as they are at one step.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub lock: Duration,
    pub attempts: u16,
    /// No more is acquired while so many offsets are held or doomed.
    pub max_locks: u64,
    pub renews: bool,
    pub has_dead_letters: bool,
}

/// How many of the offsets that were handed out are in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub waiting: u64,
    pub held: u64,
    pub doomed: u64,
}

impl Run {
    pub const FRESH: Self = Self { deliveries: 0, state: State::Waiting };
}

impl Progress {
    pub fn starting_at(next: Offset) -> Self {
        Self { next, ..Self::default() }
    }

    /// The first offset that is not finished.
    pub fn start(&self) -> Offset {
        self.open.first_range_value().map_or(self.next, |(offsets, _)| offsets.start)
    }

    pub fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        for (offsets, run) in self.open.iter() {
            *match run.state {
                State::Waiting => &mut tally.waiting,
                State::Held { .. } => &mut tally.held,
                State::Doomed(_) => &mut tally.doomed,
            } += length(offsets);
        }
        tally
    }

    /// The first offset that has never been handed out.
    pub fn next(&self) -> Offset {
        self.next
    }

    /// What outlives the leader. A delivery that its death cuts short does not count as an attempt.
    #[must_use]
    pub fn durable(&self) -> Self {
        let unlocked = |(offsets, run): (&Range<Offset>, &Run)| match run.state {
            State::Held { .. } => {
                (offsets.clone(), Run { deliveries: run.deliveries - 1, state: State::Waiting })
            }
            _ => (offsets.clone(), run.clone()),
        };
        let open = self.open.iter().map(unlocked).collect();
        Self { open, letters: self.letters.clone(), ..*self }
    }

    /// The log now begins at `start`. A worker may still finish what it holds, and what is doomed
    /// still gets its letter. Returns whether anything was missed.
    pub fn follow_start(&mut self, start: Offset) -> bool {
        let missed = self.pass_over(Offset::ZERO..start);
        self.missed += missed;
        missed > 0
    }

    /// The log has lost its offsets from `end` on, and will give them to other records.
    pub fn follow_end(&mut self, end: Offset) {
        if end < self.next {
            self.cut_letters(end);
            self.rewind(end);
        }
    }

    /// Begins afresh at `offset`. Dead letters stay, as do those that are still to be written.
    pub(super) fn seek(&mut self, offset: Offset) {
        self.rewind(offset);
        self.pass_over(Offset::ZERO..offset);
        self.epoch = None;
    }

    fn rewind(&mut self, offset: Offset) {
        if offset < self.next {
            self.open.remove(offset..self.next);
            self.next = offset;
        }
    }

    /// Finishes whatever waits in `offsets`, which begin no later than `next`. Returns how much did.
    pub(super) fn pass_over(&mut self, offsets: Range<Offset>) -> u64 {
        let waiting = self.runs(&offsets, |state| *state == State::Waiting);
        let mut passed = offsets.end.since(self.next);
        for (offsets, _) in waiting {
            passed += length(&offsets);
            self.open.remove(offsets);
        }
        self.next = self.next.max(offsets.end);
        passed
    }

    /// The parts of `offsets` that are open, in a state that is `wanted`.
    pub(super) fn runs(
        &self,
        offsets: &Range<Offset>,
        wanted: impl Fn(&State) -> bool,
    ) -> Vec<(Range<Offset>, Run)> {
        let runs = self.open.overlapping(offsets).filter(|(_, run)| wanted(&run.state));
        let clip = |it: &Range<Offset>| it.start.max(offsets.start)..it.end.min(offsets.end);
        let clipped = runs.map(|(it, run)| (clip(it), run.clone()));
        clipped.filter(|(offsets, _)| !offsets.is_empty()).collect()
    }

    pub(super) fn all_runs(&self, wanted: impl Fn(&State) -> bool) -> Vec<(Range<Offset>, Run)> {
        self.runs(&(Offset::ZERO..self.next), wanted)
    }
}

pub(super) fn length(offsets: &Range<Offset>) -> u64 {
    offsets.end.since(offsets.start)
}
