//! Dead letters: those that are owed, where the written ones are, and taking them back.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tierlog_protocol::{Offset, PartitionId};

use super::progress::{Run, State};
use super::{Progress, Reason};

/// A redrive waits for the workers while the unfinished offsets lie in so many separate runs.
pub const MAX_RUNS_TO_REDRIVE: usize = 10_000;
/// Beyond this, new letters join even a closed place. Only if their partition has none is the oldest
/// forgotten, which takes as many changes of topic or partition count.
const MAX_PLACES: usize = 64;

/// A record whose letter is still to be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Doomed {
    pub offset: Offset,
    pub deliveries: u16,
    pub reason: Reason,
}

/// A place in a dead-letter topic with letters that have not been redriven. No two places overlap.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Letters {
    pub partition: PartitionId,
    /// Those of other groups and partitions may lie between.
    pub offsets: Range<Offset>,
    pub count: u64,
    /// The queue's log has since lost its offsets from here on, so they now belong to other records.
    pub cut: Option<Offset>,
    /// Later letters get a place of their own.
    is_closed: bool,
}

impl Letters {
    pub fn new(partition: PartitionId, offsets: Range<Offset>, count: u64) -> Self {
        Self { partition, offsets, count, cut: None, is_closed: false }
    }
}

impl Progress {
    /// In order of offset.
    pub fn doomed(&self) -> impl Iterator<Item = Doomed> {
        let runs = self.open.iter().filter_map(|(offsets, run)| match run.state {
            State::Doomed(reason) => Some((offsets, run.deliveries, reason)),
            _ => None,
        });
        runs.flat_map(|(offsets, deliveries, reason)| {
            let each = std::iter::successors(Some(offsets.start), |&it| Some(it + 1));
            let each = each.take_while(|it| *it < offsets.end);
            each.map(move |offset| Doomed { offset, deliveries, reason })
        })
    }

    pub fn letters(&self) -> &[Letters] {
        &self.letters
    }

    /// Finishes `doomed`. Without `written`, they count as dropped. Returns whether there were any.
    pub fn bury(&mut self, doomed: &[Doomed], written: Option<Letters>) -> bool {
        doomed.iter().for_each(|it| self.open.remove(it.offset..it.offset + 1));
        match written {
            Some(letters) => self.note(letters),
            None => self.dropped += doomed.len() as u64,
        }
        !doomed.is_empty()
    }

    /// For when letters may have been written without being noted. They will be written again, and a
    /// place that held both would have their records revived twice. Returns whether any was open.
    pub fn close_letters(&mut self) -> bool {
        let was_open = |it: &mut Letters| !std::mem::replace(&mut it.is_closed, true);
        self.letters.iter_mut().map(was_open).filter(|&it| it).count() > 0
    }

    pub(super) fn cut_letters(&mut self, end: Offset) {
        self.close_letters();
        self.letters.iter_mut().for_each(|it| it.cut = Some(it.cut.unwrap_or(end).min(end)));
    }

    fn note(&mut self, mut new: Letters) {
        // A dead-letter topic that has lost its tail gives out earlier offsets again.
        self.letters.retain_mut(|old| {
            if old.partition == new.partition {
                old.offsets.end = old.offsets.end.min(new.offsets.start);
                new.count += if old.offsets.is_empty() { old.count } else { 0 };
            }
            !old.offsets.is_empty()
        });
        let is_full = self.letters.len() >= MAX_PLACES;
        let last = self.letters.iter_mut().rfind(|it| it.partition == new.partition);
        match last.filter(|it| is_full || !it.is_closed) {
            Some(old) => (old.offsets.end, old.count) = (new.offsets.end, old.count + new.count),
            None => self.letters.push(new),
        }
        self.letters.drain(..self.letters.len().saturating_sub(MAX_PLACES));
    }

    pub fn has_room_to_redrive(&self) -> bool {
        self.open.len() < MAX_RUNS_TO_REDRIVE
    }

    /// Moves past `read`, and gives the records at `sources` all their attempts anew. Both happen or
    /// neither, so a redrive that is repeated revives nothing twice.
    ///
    /// `None` if `read` does not begin where the last redrive stopped. Otherwise, how many letters
    /// turn out to be missing from the dead-letter topic.
    pub fn redrive(&mut self, read: &Letters, sources: &[Offset]) -> Option<u64> {
        let is_next =
            |it: &Letters| (it.partition, it.offsets.start) == (read.partition, read.offsets.start);
        let place = self.letters.iter().position(is_next)?;
        for &offset in sources {
            if offset < self.next && !self.open.contains_key(&offset) {
                self.open.insert(offset..offset + 1, Run::FRESH);
            }
        }
        let letters = &mut self.letters[place];
        letters.offsets.start = read.offsets.end;
        letters.count = letters.count.saturating_sub(read.count);
        Some(if letters.offsets.is_empty() { self.letters.remove(place).count } else { 0 })
    }
}
