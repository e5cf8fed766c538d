//! One group's progress through one partition, and the offsets that it has missed there.

use std::ops::Range;
use std::time::Duration;

use tierlog_protocol::{Moment, Offset};
use tierlog_storage::Next;

use super::Cause;
use super::pace::{Pace, Rates, Reading};
use super::resets::{MAX_RESETS, Reset};

pub type Missed = Vec<(Cause, Range<Offset>)>;

/// A group and a partition at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Look<'a> {
    pub at: Moment,
    pub committed: Offset,
    pub committed_at: Moment,
    /// Its reader's last commit in any partition. A reader may turn to one partition at a time.
    pub reader_committed_at: Moment,
    pub start: Offset,
    pub end: Offset,
    pub appended_bytes: u64,
    pub has_reader: bool,
    /// Those of clients with its reader's id.
    pub resets: &'a [Reset],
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
    /// The resets that lie ahead of the group, and so may turn out to be its own.
    suspects: Vec<Reset>,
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
            suspects: Vec::new(),
            consumed: 0,
            pace: Pace::default(),
        }
    }

    /// Takes in a look, and returns the offsets that are newly known to be missed.
    pub fn advance(&mut self, look: &Look, window: Duration) -> Missed {
        let before = self.committed;
        if look.committed != before {
            (self.committed, self.needed_from) = (look.committed, look.committed);
            self.next = Next { offset: look.committed, appended: None };
        }
        let missed = self.missed(look, before, window);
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

    /// Whether records that it has not committed are gone.
    pub fn is_overtaken(&self, look: &Look) -> bool {
        self.needed_from < look.start
    }

    fn missed(&mut self, look: &Look, before: Offset, window: Duration) -> Missed {
        self.suspects.retain(|old| !look.resets.iter().any(|new| new.is_same(old)));
        self.suspects.extend(look.resets.iter().filter(|it| before <= it.wanted));
        self.suspects.sort_by_key(|it| it.wanted);
        self.suspects.truncate(MAX_RESETS);

        let mut missed = Missed::new();
        for reset in &self.suspects {
            // A group that had those records would commit among them, and not stop short or leap over.
            let stops_there = [self.committed, self.needed_from].contains(&reset.wanted);
            let resumed = reset.resumed.unwrap_or(reset.start);
            if stops_there || resumed <= self.committed {
                missed.extend(missed_in(reset));
                self.needed_from = self.needed_from.max(resumed);
            }
        }
        self.suspects.retain(|it| self.committed <= it.wanted);
        if missed.iter().any(|(_, offsets)| self.reported < offsets.end) {
            // It is reading again, after whatever held it up.
            self.pace.forget();
        }
        // A reader that is still committing may well hold the records already. Its fetch will tell.
        if !look.has_reader || look.at.since(look.committed_at) > window {
            missed.push((Cause::Removed, self.needed_from..look.start));
        }
        news(missed, &mut self.reported)
    }
}

pub fn missed_in(&Reset { wanted, start, resumed, .. }: &Reset) -> [(Cause, Range<Offset>); 2] {
    [(Cause::Removed, wanted..start), (Cause::Skipped, start..resumed.unwrap_or(start))]
}

/// Leaves out what is before `reported`, and moves that on.
pub fn news(mut missed: Missed, reported: &mut Offset) -> Missed {
    missed.retain_mut(|(_, range)| {
        range.start = range.start.max(*reported);
        let is_news = range.start < range.end;
        *reported = if is_news { range.end } else { *reported };
        is_news
    });
    missed
}
