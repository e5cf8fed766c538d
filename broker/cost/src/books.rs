//! Adds up what partitions use, period by period.
//!
//! Every sum is of integers, so the result does not depend on which thread played which partition.

use std::time::Duration;

use tierlog_billing::{Plan, Row, Totals, Window};
use tierlog_protocol::Moment;
use tierlog_storage::StorageClass;
use tierlog_storage::meter::{Period, Tally};
use tierlog_storage::twin::{Effect, Object, Served, Twin};

use crate::ORIGIN;
use crate::peaks::Peaks;
use crate::script::{Script, Timeline};
use crate::used::{Objects, Used};

#[derive(Debug)]
pub struct Books {
    timeline: Timeline,
    /// The period that is being written.
    page: usize,
    totals: Vec<Totals>,
    shelves: Vec<Shelf>,
    pub peaks: Peaks,
    pub oldest_at_risk: Duration,
    /// What expired before a lagging consumer came to it.
    pub missed_bytes: u64,
}

/// The objects of one class, which the meter does not tell apart.
#[derive(Debug)]
struct Shelf {
    class: Option<StorageClass>,
    min_bytes: u64,
    min_duration: Duration,
    /// By how much the byte-time that is still to be charged for deleting early has grown.
    owed_byte_ms: i128,
    /// Each period's byte-time is only that of its own changes, until [`Books::finish`].
    periods: Vec<(Objects, [i64; 2])>,
}

impl Books {
    pub fn new(script: &Script, classes: &[Option<StorageClass>]) -> Self {
        let timeline = script.timeline;
        let shelf = |&class| {
            let sheet = script.scenario.prices.of(class);
            let periods = vec![Default::default(); timeline.periods()];
            Shelf {
                class,
                min_bytes: sheet.min_bytes,
                min_duration: sheet.min_duration,
                owed_byte_ms: 0,
                periods,
            }
        };
        Self {
            timeline,
            page: 0,
            totals: vec![Totals::default(); timeline.periods()],
            shelves: classes.iter().map(shelf).collect(),
            peaks: Peaks::new(timeline),
            oldest_at_risk: Duration::ZERO,
            missed_bytes: 0,
        }
    }

    pub fn turn_to(&mut self, at: Moment) {
        self.page = self.timeline.period_of(at);
    }

    pub fn note(&mut self, now: Moment, effect: Effect) {
        let page = self.page;
        match effect {
            Effect::Upkeep(requests) => self.totals[page].requests += requests,
            Effect::Get { class, count, bytes } => {
                let objects = &mut self.shelf(class).periods[page].0;
                (objects.gets, objects.retrieved) =
                    (objects.gets + count, objects.retrieved + bytes);
            }
            Effect::Put(object) => {
                let objects = self.hold(now, object, 1);
                (objects.puts, objects.uploaded) =
                    (objects.puts + 1, objects.uploaded + object.bytes);
            }
            Effect::Delete(object) => {
                let Shelf { min_bytes, min_duration, .. } = *self.shelf(object.class);
                let objects = self.hold(now, object, -1);
                objects.deletes += 1;
                if !min_duration.is_zero() {
                    let early = min_duration.saturating_sub(now.since(object.created));
                    objects.early_byte_ms +=
                        u128::from(object.bytes.max(min_bytes)) * early.as_millis();
                }
            }
        }
    }

    pub fn served(&mut self, served: Served, consumers: u64) {
        let totals = &mut self.totals[self.page];
        totals.bytes_out += served.bytes * consumers;
        totals.cold_bytes_out += served.cold_bytes * consumers;
        self.missed_bytes += served.missed_bytes;
    }

    pub fn at_risk(&mut self, now: Moment, since: Moment) {
        if ORIGIN <= now {
            self.oldest_at_risk = self.oldest_at_risk.max(now.since(since));
        }
    }

    /// Counts in or out the fees that a twin's objects will incur when retention deletes them.
    pub fn owe(&mut self, now: Moment, twin: &Twin, sign: i128) {
        let Some(retention) = twin.config().retention.age else { return };
        for object in twin.objects() {
            let (life, shelf) =
                (retention.max(now.since(object.created)), self.shelf(object.class));
            let early = shelf.min_duration.saturating_sub(life).as_millis() as i128;
            shelf.owed_byte_ms += sign * early * i128::from(object.bytes.max(shelf.min_bytes));
        }
    }

    pub fn owed_byte_ms(&self) -> impl Iterator<Item = u128> {
        self.shelves.iter().map(|shelf| shelf.owed_byte_ms.max(0) as u128)
    }

    /// Takes in a partition's meter. Each of `consumers` has read all that arrived.
    pub fn close(&mut self, mut tally: Tally, consumers: u64, plan: Option<&Plan>) {
        let Timeline { end, period, .. } = self.timeline;
        tally.advance(end);
        let mut window = Window::default();
        let mut row = Row { period_ms: period.as_millis() as u64, ..Row::default() };
        let last = self.totals.len() - 1;
        for (page, Period { start, usage, levels }) in
            tally.closed().chain([tally.open()]).enumerate()
        {
            let totals = &mut self.totals[page.min(last)];
            totals.retained_byte_ms += usage.retained_byte_ms;
            totals.local_byte_ms += usage.local_byte_ms;
            totals.remote_byte_ms += usage.remote_byte_ms;
            totals.partition_ms += usage.partition_ms;
            totals.bytes_in += usage.bytes_in;
            totals.bytes_out += usage.bytes_in * consumers;
            if let Some(plan) = plan {
                (row.period_start, row.bytes_in, row.fresh_byte_ms) =
                    (start, usage.bytes_in, usage.fresh_byte_ms);
                let included = window.included(
                    plan.window(levels.compacted),
                    &row,
                    end.since(start).min(period),
                );
                totals.billable_byte_ms += usage.retained_byte_ms.saturating_sub(included.byte_ms);
                window.push(&row, plan.longest_window());
            }
        }
    }

    #[must_use]
    pub fn absorb(mut self, other: Self) -> Self {
        self.totals.iter_mut().zip(other.totals).for_each(|(own, other)| *own += other);
        for (own, other) in self.shelves.iter_mut().zip(other.shelves) {
            own.owed_byte_ms += other.owed_byte_ms;
            for (own, (objects, change)) in own.periods.iter_mut().zip(other.periods) {
                own.0 += &objects;
                own.1 = [own.1[0] + change[0], own.1[1] + change[1]];
            }
        }
        self.peaks.absorb(&other.peaks);
        self.oldest_at_risk = self.oldest_at_risk.max(other.oldest_at_risk);
        self.missed_bytes += other.missed_bytes;
        self
    }

    /// Each period after the warm-up.
    pub fn finish(&self, script: &Script) -> Vec<Used> {
        let mut levels = vec![[0i64; 2]; self.shelves.len()];
        let periods = self.peaks.find(script).into_iter().enumerate().map(
            |(page, [disk_peak, risk_peak])| {
                let ms =
                    self.end_of(page).since(self.timeline.period_start(page)).as_millis() as u64;
                let classes = self.shelves.iter().zip(&mut levels).map(|(shelf, level)| {
                    let (mut objects, change) = shelf.periods[page];
                    objects.byte_ms += i128::from(level[0]) * i128::from(ms);
                    objects.padding_byte_ms += i128::from(level[1]) * i128::from(ms);
                    *level = [level[0] + change[0], level[1] + change[1]];
                    objects
                });
                let totals =
                    Totals { node_ms: ms * script.scenario.cluster.brokers, ..self.totals[page] };
                Used { ms, totals, classes: classes.collect(), disk_peak, risk_peak }
            },
        );
        periods.collect::<Vec<_>>().split_off(self.timeline.period_of(ORIGIN))
    }

    fn end_of(&self, page: usize) -> Moment {
        self.timeline.period_start(page + 1).min(self.timeline.end)
    }

    fn shelf(&mut self, class: Option<StorageClass>) -> &mut Shelf {
        let place = self.shelves.iter().position(|shelf| shelf.class == class);
        &mut self.shelves[place.unwrap_or(0)]
    }

    /// Counts an object in or out from `now` on. The usual class holds whatever the meter has
    /// beyond the others, so it needs counting only for a minimum size.
    fn hold(&mut self, now: Moment, object: Object, sign: i64) -> &mut Objects {
        let is_counted = object.class.is_some() || self.shelves[0].min_bytes > 0;
        let rest = if is_counted { self.end_of(self.page).millis() - now.millis() } else { 0 };
        let (page, shelf) = (self.page, self.shelf(object.class));
        let (objects, change) = &mut shelf.periods[page];
        if is_counted {
            let [bytes, padding] = [object.bytes, shelf.min_bytes.saturating_sub(object.bytes)]
                .map(|it| it as i64 * sign);
            objects.byte_ms += i128::from(bytes) * i128::from(rest);
            objects.padding_byte_ms += i128::from(padding) * i128::from(rest);
            *change = [change[0] + bytes, change[1] + padding];
        }
        objects
    }
}
