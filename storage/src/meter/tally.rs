//! The arithmetic of metering, with time passed in.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tierlog_protocol::Moment;

use super::Usage;

/// What a partition holds at one moment, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Levels {
    pub exists: bool,
    /// All that ever passed the high watermark.
    pub appended: u64,
    pub retained: u64,
    pub local: u64,
    pub remote: u64,
}

impl Levels {
    /// The partition was deleted. Its objects stay on the operator's bill until they are gone.
    pub fn end(&mut self) {
        (self.exists, self.retained, self.local) = (false, 0, 0);
    }
}

/// One partition's usage: the open period so far, and the closed ones that the ledger lacks.
///
/// A time before the latest one seen counts as that one, so nothing is ever integrated twice.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    period: Duration,
    at: Moment,
    levels: Levels,
    open: Usage,
    closed: VecDeque<Run>,
}

/// Consecutive periods with the same usage, so that a month of downtime is one entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Run {
    start: Moment,
    end: Moment,
    usage: Usage,
}

impl Tally {
    /// The tally of an empty partition that was made at `since`.
    pub fn new(period: Duration, since: Moment) -> Self {
        let levels = Levels { exists: true, ..Levels::default() };
        Self { period, at: since, levels, open: Usage::default(), closed: VecDeque::new() }
    }

    pub fn levels(&self) -> Levels {
        self.levels
    }

    /// The start of the open period, with its usage so far.
    pub fn open(&self) -> (Moment, Usage) {
        (self.at.floor(self.period), self.open)
    }

    /// The start and usage of each closed period, oldest first.
    pub fn closed(&self) -> impl Iterator<Item = (Moment, Usage)> {
        self.closed.iter().flat_map(|run| {
            let starts = std::iter::successors(Some(run.start), |&start| Some(start + self.period));
            starts.take_while(|&start| start < run.end).map(|start| (start, run.usage))
        })
    }

    /// Whether the partition is gone, and has nothing left to report.
    pub fn is_spent(&self) -> bool {
        !self.levels.exists
            && self.levels.remote == 0
            && self.open == Usage::default()
            && self.closed.is_empty()
    }

    pub fn set(&mut self, now: Moment, levels: Levels) {
        self.advance(now);
        let appended = levels.appended.saturating_sub(self.levels.appended);
        let rest_of_period = (self.open().0 + self.period).since(self.at);
        self.open.bytes_in += appended;
        self.open.fresh_byte_ms += u128::from(appended) * rest_of_period.as_millis();
        self.levels = levels;
    }

    /// Moves to the `found` levels after a crash, which hid when they changed. Every doubt goes the
    /// tenant's way: removals count from `unchanged_until`, and appends from the last of them.
    pub fn catch_up(&mut self, found: Levels, unchanged_until: Moment, last_append: Moment) {
        let appended = found.appended.saturating_sub(self.levels.appended);
        let retained = self.levels.retained.min(found.retained.saturating_sub(appended));
        self.set(unchanged_until, Levels { retained, ..self.levels });
        self.set(if appended > 0 { last_append } else { unchanged_until }, found);
    }

    /// Integrates the levels up to `now`, closing each period that ends by then.
    pub fn advance(&mut self, now: Moment) {
        if now <= self.at {
            return;
        }
        let (open_start, now_start) = (self.open().0, now.floor(self.period));
        if open_start < now_start {
            let open_end = open_start + self.period;
            self.integrate(open_end);
            self.close(open_start, open_end);
            self.integrate(open_end + self.period);
            self.close(open_end, now_start);
            self.at = now_start;
        }
        self.integrate(now);
    }

    pub(super) fn open_at(&mut self, now: Moment) -> &mut Usage {
        self.advance(now);
        &mut self.open
    }

    pub(super) fn forget_before(&mut self, end: Moment) {
        self.closed.retain_mut(|run| {
            run.start = run.start.max(end);
            run.start < run.end
        });
    }

    fn integrate(&mut self, until: Moment) {
        let span = until.since(self.at).as_millis();
        self.open.retained_byte_ms += u128::from(self.levels.retained) * span;
        self.open.local_byte_ms += u128::from(self.levels.local) * span;
        self.open.remote_byte_ms += u128::from(self.levels.remote) * span;
        self.open.partition_ms += if self.levels.exists { span as u64 } else { 0 };
        self.at = until;
    }

    /// Gives the open usage to each period in `start..end`.
    fn close(&mut self, start: Moment, end: Moment) {
        let usage = std::mem::take(&mut self.open);
        if start < end && usage != Usage::default() {
            self.closed.push_back(Run { start, end, usage });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD: Duration = Duration::from_millis(100);

    fn holding(appended: u64, retained: u64) -> Levels {
        Levels { exists: true, appended, retained, ..Levels::default() }
    }

    /// (start, R, N, M) of each closed period.
    fn books(tally: &Tally) -> Vec<(i64, u128, u64, u128)> {
        let row = |(start, usage): (Moment, Usage)| {
            (start.millis(), usage.retained_byte_ms, usage.bytes_in, usage.fresh_byte_ms)
        };
        tally.closed().map(row).collect()
    }

    #[test]
    fn usage_is_split_exactly_at_the_ends_of_periods() {
        let at = Moment::from_millis;
        let mut tally = Tally::new(PERIOD, at(110));
        tally.set(at(170), holding(10, 10));
        tally.set(at(400), holding(15, 15));
        tally.set(at(440), holding(15, 5));
        tally.set(at(420), holding(15, 4));
        tally.advance(at(510));

        assert_eq!(
            books(&tally),
            [(100, 300, 10, 300), (200, 1000, 0, 0), (300, 1000, 0, 0), (400, 840, 5, 500)]
        );
        assert_eq!((tally.open().0, tally.open().1.retained_byte_ms), (at(500), 40));
        assert_eq!(tally.closed().map(|(_, usage)| usage.partition_ms).sum::<u64>(), 390);

        tally.forget_before(at(300));
        assert_eq!(books(&tally), [(300, 1000, 0, 0), (400, 840, 5, 500)]);
    }

    #[test]
    fn after_a_crash_removals_count_early_and_appends_late() {
        let at = Moment::from_millis;
        let mut tally = Tally::new(PERIOD, at(0));
        tally.set(at(0), holding(10, 10));
        // Unseen: 4 bytes were removed and 7 appended, between 20 and 30.
        tally.catch_up(holding(17, 13), at(20), at(30));
        tally.advance(at(100));
        assert_eq!(books(&tally), [(0, 10 * 20 + 6 * 10 + 13 * 70, 17, 10 * 100 + 7 * 70)]);
    }
}
