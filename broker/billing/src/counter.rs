//! Takes the ledger's rows in order, drops the repeats, and finds what is billable in the rest.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use tierlog_protocol::{Moment, Offset};

use crate::row::{Key, Kind};
use crate::window::{Included, Window};
use crate::{Row, Terms};

/// A row, with where it came from and what a [`Counter`] made of it.
#[derive(Clone, Debug)]
pub struct Entry {
    pub row: Row,
    /// Its offset and its value in the ledger, unless it is still in a meter.
    pub stored: Option<(Offset, Bytes)>,
    pub(crate) included: Included,
}

impl Entry {
    pub fn new(row: Row, stored: Option<(Offset, Bytes)>) -> Self {
        Self { row, stored, included: Included::default() }
    }

    pub fn billable_byte_ms(&self) -> u128 {
        self.row.retained_byte_ms.saturating_sub(self.included.byte_ms)
    }
}

/// Where each row's included window comes from.
#[derive(Clone, Debug)]
pub enum Windows {
    /// This one, for every topic that is not compacted.
    Fixed(Duration),
    /// The plan of the row's account, in the row's period.
    ByPlan(Arc<Terms>),
}

impl Windows {
    fn longest(&self) -> Duration {
        match self {
            Self::Fixed(window) => *window,
            Self::ByPlan(terms) => terms.longest_window(),
        }
    }

    fn of(&self, row: &Row) -> Duration {
        match (self, &row.account) {
            (Self::Fixed(window), _) if !row.compacted => *window,
            (Self::ByPlan(terms), Some(account)) => {
                let plan = terms.plan_of(account, row.period_start);
                plan.map(|plan| plan.window(row.compacted)).unwrap_or_default()
            }
            _ => Duration::ZERO,
        }
    }
}

/// Its memory grows with the partitions and the window, and not with the rows.
#[derive(Debug)]
pub struct Counter {
    range: Range<Moment>,
    now: Moment,
    windows: Windows,
    longest: Duration,
    subjects: HashMap<Key, Progress>,
}

#[derive(Debug, Default)]
struct Progress {
    /// A subject's rows come in order of period, so one that is not later than this is a repeat.
    latest: Option<Moment>,
    window: Window,
}

impl Counter {
    /// Counts the periods that start in `range`.
    pub fn new(range: Range<Moment>, now: Moment, windows: Windows) -> Self {
        Self { range, now, longest: windows.longest(), windows, subjects: HashMap::default() }
    }

    /// The periods whose rows it must be given: the range, and a window before it.
    pub fn needs(&self) -> Range<Moment> {
        self.range.start - self.longest..self.range.end
    }

    /// Whether the entry counts: of two rows with one id, only the first does.
    pub fn count(&mut self, entry: &mut Entry) -> bool {
        let row = &entry.row;
        if !self.needs().contains(&row.period_start) {
            return false;
        }
        let progress = self.subjects.entry(row.key()).or_default();
        if Some(row.period_start) <= progress.latest {
            return false;
        }
        progress.latest = Some(row.period_start);
        if row.kind == Kind::Partition {
            let end = if entry.stored.is_some() { Moment::MAX } else { self.now };
            let elapsed = end.min(row.period_end()).since(row.period_start);
            entry.included = progress.window.included(self.windows.of(row), row, elapsed);
            progress.window.push(row, self.longest);
        }
        self.range.start <= row.period_start
    }
}
