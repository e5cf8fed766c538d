//! The same workload on managed services. Their lines are all formulas over what was simulated.

mod service;

use std::time::Duration;

use rust_decimal::prelude::FromPrimitive;
use serde::Serialize;
use tierlog_billing::plan::Currency;
use tierlog_billing::{Decimal, Exact};
use tierlog_protocol::Moment;

use crate::bill::EXACT_PLACES;
use crate::flow::millis;
use crate::outcome::{monthly, periods_per_month};
use crate::script::Script;
use crate::used::Used;
use crate::{MONTH, ORIGIN, Outcome, Progress, Simulation, spell};
pub use service::{BUILT_IN, Service};
use service::{Capacity, Charge, Meter};

#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub name: String,
    pub duration_ms: u64,
    /// Tierlog's is first.
    pub offers: Vec<Offer>,
    /// About Tierlog's.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Offer {
    pub service: String,
    pub prices: String,
    pub currency: Currency,
    pub cost: Decimal,
    pub monthly_cost: Decimal,
    /// What a month costs with the same topics and no traffic.
    pub floor: Decimal,
    /// Whether it can keep the data as the scenario does.
    pub holds_retention: bool,
    /// If not, the costs are lower bounds.
    pub is_complete: bool,
    pub items: Vec<Item>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Item {
    pub title: String,
    /// `None` if the price is not known.
    pub amount: Option<Decimal>,
}

/// One month's workload, or an idle one.
struct Demand<'a> {
    script: &'a Script,
    hours: f64,
    /// Each topic's bytes, and its highest rate in a second.
    written: Vec<(f64, f64)>,
    read: f64,
    retained_byte_months: f64,
    retained_peak: f64,
}

pub fn compare(
    simulation: &Simulation,
    services: &[Service],
    progress: Progress<'_>,
) -> Comparison {
    let (script, (books, periods)) = (&simulation.script, simulation.play(progress));
    let outcome = Outcome::new(simulation, &books, &periods);
    let months = periods.chunks(periods_per_month(simulation)).zip(0..);
    let months: Vec<_> = months
        .map(|(periods, number)| Demand::of(script, ORIGIN + MONTH * number, periods))
        .collect();
    let others = services.iter().map(|service| offer(script, service, &months));
    Comparison {
        name: outcome.name.clone(),
        duration_ms: outcome.total.duration_ms,
        offers: [own_offer(&outcome)].into_iter().chain(others).collect(),
        notes: outcome.notes,
    }
}

fn own_offer(outcome: &Outcome) -> Offer {
    let lines = || outcome.total.lines.iter();
    Offer {
        service: "Tierlog".into(),
        prices: outcome.sheets.join("; "),
        currency: outcome.currency,
        cost: outcome.total.cost,
        monthly_cost: outcome.monthly_cost,
        floor: outcome.monthly(lines().filter(|it| it.item == "brokers").map(|it| it.exact).sum()),
        holds_retention: true,
        is_complete: lines().any(|line| line.item == "brokers" && !line.amount.is_zero()),
        items: lines()
            .map(|it| Item { title: it.title.clone(), amount: Some(it.amount) })
            .collect(),
        notes: vec!["You run it, and that work is not priced.".into()],
    }
}

fn offer(script: &Script, service: &Service, months: &[Demand<'_>]) -> Offer {
    let (retention, currency) = (retention(script), service.units.currency);
    let charges =
        || service.charges.iter().filter(|it| it.beyond.is_none_or(|age| age < retention));
    let amount = |charge, months: &[Demand<'_>]| {
        let amounts = months.iter().map(|month| month.amount(service, charge));
        amounts.reduce(|sum, more| Some(sum?.saturating_add(more?))).flatten()
    };
    let sum = |months, round: &dyn Fn(Decimal) -> Decimal| {
        let amounts = charges().filter_map(|charge| amount(charge, months)).map(round);
        amounts.fold(currency.round(Decimal::ZERO), Decimal::saturating_add)
    };
    let to_cents = |amount| currency.round(amount);
    let idle = [Demand::of(script, script.timeline.end, &[])];

    let too_long = service.max_retention.filter(|&limit| limit < retention);
    let mut stages = script.parts.iter().flat_map(|part| &part.stages);
    let lacks_compaction = !service.compacts && stages.any(|it| it.config.compaction.is_some());
    let unknown = || charges().filter(|charge| charge.price.is_none());
    let mut notes = Vec::from_iter(
        too_long.map(|it| format!("It keeps data for {} at most.", spell::span(it))),
    );
    notes.extend(lacks_compaction.then(|| "It does not compact.".into()));
    notes.extend(unknown().map(|charge| format!("{}: the price is not known.", charge.name)));
    notes.extend(service.note.clone());
    Offer {
        service: service.name.clone(),
        prices: format!("{}, as of {}", service.region, service.date),
        currency,
        cost: sum(months, &to_cents),
        monthly_cost: sum(months, &|it| monthly(currency, it, script.scenario.duration)),
        floor: sum(&idle, &to_cents),
        holds_retention: too_long.is_none() && !lacks_compaction,
        is_complete: unknown().next().is_none(),
        items: charges()
            .map(|it| Item { title: it.name.clone(), amount: amount(it, months).map(to_cents) })
            .collect(),
        notes,
    }
}

/// The longest that any topic keeps a record.
fn retention(script: &Script) -> Duration {
    let stages =
        script.parts.iter().enumerate().flat_map(|(place, part)| {
            part.stages.iter().map(move |stage| script.keeps(place, stage))
        });
    stages.max().unwrap_or_default()
}

impl<'a> Demand<'a> {
    /// Without `periods`, it is a whole month that is idle.
    fn of(script: &'a Script, start: Moment, periods: &[Used]) -> Self {
        let used = Used::sum(periods);
        let end = start + Duration::from_millis(used.ms);
        let written = script.parts.iter().map(|part| &part.flow).map(|flow| match used.ms {
            0 => (0.0, 0.0),
            _ => (flow.bytes_by(end) - flow.bytes_by(start), flow.peak(start, end)),
        });
        let peak = periods.iter().map(|period| period.mean(period.totals.retained_byte_ms)).max();
        Self {
            script,
            hours: if periods.is_empty() { millis(MONTH) } else { used.ms as f64 } / 3_600_000.0,
            written: written.collect(),
            read: used.totals.bytes_out as f64,
            retained_byte_months: used.totals.retained_byte_ms as f64 / millis(MONTH),
            retained_peak: peak.unwrap_or(0) as f64,
        }
    }

    fn amount(&self, service: &Service, charge: &Charge) -> Option<Decimal> {
        let billed = (self.quantity(service, charge.meter) - charge.free as f64).max(0.0);
        let billed = Decimal::from_f64(billed / charge.per as f64).unwrap_or(Decimal::MAX);
        Some((Exact::from(billed) * charge.price?).round(EXACT_PLACES))
    }

    fn quantity(&self, service: &Service, meter: Meter) -> f64 {
        let (scenario, gigabyte) = (&self.script.scenario, service.units.unit.bytes() as f64);
        let at_least = |count: u64| count.max(service.min_replicas) as f64;
        match meter {
            Meter::ClusterHours => self.hours,
            Meter::BrokerHours => self.hours * at_least(scenario.cluster.brokers),
            Meter::TopicHours => self.hours * scenario.topics.len() as f64,
            Meter::PartitionHours => self.hours * self.script.partitions().count() as f64,
            Meter::UnitHours => self.hours * service.capacity.map_or(0.0, |it| self.units(it)),
            Meter::Storage => self.retained_byte_months / gigabyte,
            Meter::Disks => {
                let bytes = self.retained_peak * (1.0 + scenario.cluster.disk_headroom);
                bytes / gigabyte * at_least(scenario.cluster.replicas) * self.hours / 730.0
            }
            Meter::Gigabytes { written, read, min_bytes } => {
                self.per_record(written, read, |bytes| bytes.max(min_bytes)) / gigabyte
            }
            Meter::Requests { written, read, max_bytes } => {
                self.per_record(written, read, |bytes| bytes.div_ceil(max_bytes))
            }
        }
    }

    /// The sum of what each record counts for by its size. Reads have the same mix as writes.
    fn per_record(&self, written: u64, read: u64, count: impl Fn(u64) -> u64) -> f64 {
        let topics = self.script.scenario.topics.iter().zip(&self.written);
        let per_byte = |record_bytes| count(record_bytes) as f64 / record_bytes as f64;
        let counted: f64 =
            topics.map(|(topic, (bytes, _))| bytes * per_byte(topic.record_bytes)).sum();
        let bytes: f64 = self.written.iter().map(|(bytes, _)| bytes).sum();
        let first = per_byte(self.script.scenario.topics[0].record_bytes);
        counted * written as f64
            + self.read * read as f64 * if bytes > 0.0 { counted / bytes } else { first }
    }

    /// Enough for the month's peak, with every group but replays reading.
    fn units(&self, capacity: Capacity) -> f64 {
        let needs =
            self.script.scenario.topics.iter().zip(&self.written).map(|(topic, &(_, peak))| {
                let groups = topic.consumers + topic.lagging.iter().map(|it| it.count).sum::<u64>();
                let by_records = peak / topic.record_bytes as f64 / capacity.records_in;
                (peak / capacity.bytes_in)
                    .max(by_records)
                    .max(peak * groups as f64 / capacity.bytes_out)
            });
        // Rounding must not make a rate that just fits need another unit.
        let whole = |need: f64| (need - 1e-9).ceil().max(1.0);
        if capacity.per_topic { needs.map(whole).sum() } else { whole(needs.sum()) }
    }
}
