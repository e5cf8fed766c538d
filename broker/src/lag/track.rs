//! One group's progress through one partition, and the offsets that it has missed there.

use std::ops::Range;
use std::time::Duration;

use tierlog_protocol::{Moment, Offset};
use tierlog_storage::Next;

use super::Cause;
use super::pace::{Pace, Rates, Reading};
use super::resets::Reset;

/// A group and a partition at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Look {
    pub at: Moment,
    pub committed: Offset,
    pub committed_at: Moment,
    /// Its reader's last commit in any partition. A reader may turn to one partition at a time.
    pub reader_committed_at: Moment,
    pub start: Offset,
    pub end: Offset,
    pub appended_bytes: u64,
    pub has_reader: bool,
    /// That of its reader.
    pub reset: Option<Reset>,
}

#[derive(Debug)]
pub struct Track {
    committed: Offset,
    /// The first record at or after `committed` that the log had when it was last looked for.
    pub next: Next,
    /// The end of the markers at `committed`, which are no loss.
    needed_from: Offset,
    /// Every missed offset before this has been reported.
    reported: Offset,
    /// The commit before the last one, and until when a reset may still be about that.
    earlier: (Offset, Moment),
    consumed: u64,
    pub pace: Pace,
}

impl Track {
    pub fn new(committed: Offset, reported: Offset) -> Self {
        Self {
            committed,
            next: Next { offset: committed, appended: None },
            needed_from: committed,
            reported,
            earlier: (committed, Moment::MIN),
            consumed: 0,
            pace: Pace::default(),
        }
    }

    /// Takes in a look, and returns the offsets that are newly known to be missed.
    pub fn advance(&mut self, look: &Look, window: Duration) -> Vec<(Cause, Range<Offset>)> {
        let before = self.committed;
        if look.committed != before {
            (self.committed, self.needed_from) = (look.committed, look.committed);
            self.next = Next { offset: look.committed, appended: None };
            self.earlier = (before, look.at);
        }
        let missed = self.missed(look, window);
        self.consumed += look.committed.min(look.end).since(before.max(self.reported));
        if self.next.offset < look.start {
            self.next = Next { offset: look.start, appended: None };
        }
        missed
    }

    pub fn found(&mut self, next: Next) {
        if self.needed_from == self.next.offset {
            self.needed_from = next.offset;
        }
        self.next = next;
    }

    pub fn rates(&mut self, look: &Look, window: Duration) -> Option<Rates> {
        let &Look { at, end, appended_bytes, reader_committed_at: committed_at, .. } = look;
        let consumed = self.consumed;
        self.pace.note(Reading { at, end, appended_bytes, consumed, committed_at }, window)
    }

    fn missed(&mut self, look: &Look, window: Duration) -> Vec<(Cause, Range<Offset>)> {
        let (earlier, until) = self.earlier;
        // Clients of other groups may have the same id, but are not where this group was.
        let is_own =
            |it: &Reset| self.committed <= it.wanted || (it.at <= until && earlier <= it.wanted);
        let mut ranges = Vec::new();
        if let Some(Reset { wanted, start, resumed, .. }) = look.reset.filter(is_own) {
            ranges.push((Cause::Removed, wanted..start));
            ranges.extend(resumed.map(|resumed| (Cause::Skipped, start..resumed)));
            self.needed_from = self.needed_from.max(resumed.unwrap_or(start));
        }
        // A reader that is still committing may well hold the records already. Its fetch will tell.
        if !look.has_reader || look.at.since(look.committed_at) > window {
            ranges.push((Cause::Removed, self.needed_from..look.start));
        }
        ranges.retain_mut(|(_, range)| {
            range.start = range.start.max(self.reported);
            let is_news = range.start < range.end;
            self.reported = if is_news { range.end } else { self.reported };
            is_news
        });
        ranges
    }
}
