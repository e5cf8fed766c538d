//! The arithmetic of metering, with time passed in.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tierlog_protocol::{Moment, Offset};

use super::removal::{Reason, Removal, Removals};
use super::{Reading, Share, Usage};

/// What a partition holds at one moment, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Levels {
    pub exists: bool,
    pub compacted: bool,
    /// The log's start and its high watermark, unless they are not known.
    pub offsets: Option<(Offset, Offset)>,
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
        self.offsets = self.offsets.map(|(_, high)| (high, high));
    }
}

/// Of their bytes alone.
impl std::iter::Sum for Levels {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, it| Self {
            appended: sum.appended + it.appended,
            retained: sum.retained + it.retained,
            local: sum.local + it.local,
            remote: sum.remote + it.remote,
            ..sum
        })
    }
}

/// One period's usage, and the levels at its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Period {
    pub start: Moment,
    pub usage: Usage,
    pub levels: Levels,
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
    pub(super) removals: Removals,
}

/// Consecutive periods with the same usage, so that a month of downtime is one entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Run {
    first: Period,
    end: Moment,
}

impl Tally {
    /// The tally of an empty partition that was made at `since`.
    pub fn new(period: Duration, since: Moment) -> Self {
        let offsets = Some(Default::default());
        Self::holding(period, since, Levels { exists: true, offsets, ..Levels::default() })
    }

    /// The tally of a partition that had these levels at `since`.
    pub fn holding(period: Duration, since: Moment, levels: Levels) -> Self {
        let (open, closed, removals) = Default::default();
        Self { period, at: since, levels, open, closed, removals }
    }

    pub fn levels(&self) -> Levels {
        self.levels
    }

    /// The time up to which it has counted.
    pub fn at(&self) -> Moment {
        self.at
    }

    /// The open period, so far.
    pub fn open(&self) -> Period {
        Period { start: self.at.floor(self.period), usage: self.open, levels: self.levels }
    }

    /// Oldest first.
    pub fn closed(&self) -> impl Iterator<Item = Period> {
        self.closed.iter().flat_map(|run| {
            let next = |&last: &Period| Some(Period { start: last.start + self.period, ..last });
            std::iter::successors(Some(run.first), next).take_while(|it| it.start < run.end)
        })
    }

    pub fn removals(&self) -> &[Removal] {
        self.removals.list()
    }

    /// Whether it holds anything that the ledger or the audit topic lacks, the open period aside.
    pub fn has_news(&self) -> bool {
        !self.closed.is_empty() || !self.removals().is_empty()
    }

    /// Whether the partition is gone, and has nothing left to report.
    pub fn is_spent(&self) -> bool {
        !self.levels.exists
            && self.levels.remote == 0
            && self.open == Usage::default()
            && !self.has_news()
    }

    pub fn set(&mut self, now: Moment, levels: Levels) {
        self.set_for(Reason::Unrecorded, now, levels);
    }

    /// `reason` is why the log's start has moved, if it has.
    pub(super) fn set_for(&mut self, reason: Reason, now: Moment, levels: Levels) {
        self.advance(now);
        let old = std::mem::replace(&mut self.levels, levels);
        let appended = levels.appended.saturating_sub(old.appended);
        let rest_of_period = (self.at.floor(self.period) + self.period).since(self.at);
        self.open.bytes_in += appended;
        self.open.fresh_byte_ms += u128::from(appended) * rest_of_period.as_millis();

        if let (Some((start, _)), Some((end, _))) = (old.offsets, levels.offsets)
            && start < end
        {
            let bytes = (old.retained + appended).saturating_sub(levels.retained);
            let records = end.since(start);
            self.removals.push(Removal { at: self.at, reason, start, end, records, bytes });
        }
    }

    /// Moves to the `found` levels after a crash, which hid when they changed. Every doubt goes the
    /// tenant's way: removals count from `unchanged_until`, and appends from the last of them.
    pub fn catch_up(&mut self, found: Levels, unchanged_until: Moment, last_append: Moment) {
        let appended = found.appended.saturating_sub(self.levels.appended);
        let retained = self.levels.retained.min(found.retained.saturating_sub(appended));
        self.set(unchanged_until, Levels { retained, offsets: found.offsets, ..self.levels });
        self.set(if appended > 0 { last_append } else { unchanged_until }, found);
    }

    /// Returns all that it has counted by `now`, and counts afresh.
    pub(super) fn restart(&mut self, now: Moment) -> Self {
        self.advance(now);
        std::mem::replace(self, Self::holding(self.period, self.at, self.levels))
    }

    /// A reading that begins at or after this tally's time is added exactly. Of one that overlaps
    /// what was counted already, only the last levels can be used.
    pub(super) fn absorb(&mut self, reading: &Reading, share: Share) {
        let Reading { since, tally, .. } = reading;
        let [before, after] = [reading.before, tally.levels].map(|it| share.of_levels(it));
        let periods = || tally.closed().chain([tally.open()]);
        let removals = if share == Share::Partition { tally.removals() } else { &[] };
        if self.at <= *since && self.levels.appended <= before.appended {
            match share {
                Share::Partition => self.catch_up(before, self.at, *since),
                Share::Replica | Share::Whole => self.set(*since, before),
            }
            self.advance(*since);
            for period in periods() {
                self.skip_to(period.start);
                self.open.add(share.of_usage(period.usage));
                self.levels = share.of_levels(period.levels);
            }
            self.skip_to(tally.at);
        } else {
            if !removals.is_empty() {
                self.levels.offsets = after.offsets;
            }
            self.catch_up(after, self.at, tally.at);
            periods().for_each(|period| self.open.add(share.of_usage(period.usage).counts()));
        }
        removals.iter().for_each(|removal| self.removals.push(*removal));
    }

    /// Moves on to `time` without integrating.
    fn skip_to(&mut self, time: Moment) {
        let open_start = self.at.floor(self.period);
        if open_start < time.floor(self.period) {
            self.close(open_start, open_start + self.period);
        }
        self.at = self.at.max(time);
    }

    /// Integrates the levels up to `now`, closing each period that ends by then.
    pub fn advance(&mut self, now: Moment) {
        if now <= self.at {
            return;
        }
        let (open_start, now_start) = (self.at.floor(self.period), now.floor(self.period));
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

    /// Drops the closed periods before `end`, which the ledger has.
    pub fn forget_before(&mut self, end: Moment) {
        self.closed.retain_mut(|run| {
            run.first.start = run.first.start.max(end);
            run.first.start < run.end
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
            self.closed.push_back(Run { first: Period { start, usage, levels: self.levels }, end });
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
        let row = |Period { start, usage, .. }| {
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
        assert_eq!((tally.open().start, tally.open().usage.retained_byte_ms), (at(500), 40));
        assert_eq!(tally.closed().map(|period| period.usage.partition_ms).sum::<u64>(), 390);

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
