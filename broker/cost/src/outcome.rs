//! What a simulation found: the bill of each month, the curve, and the data at risk.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use tierlog_billing::plan::Currency;
use tierlog_billing::text::string;
use tierlog_billing::{Decimal, Exact};
use tierlog_storage::meter::Requests;

use crate::bill::{self, Line};
use crate::books::Books;
use crate::used::Used;
use crate::{MONTH, Simulation, notes};

const MAX_POINTS: usize = 400;
/// Shown even at zero, since their absence would be a finding.
const ALWAYS: [&str; 4] = ["storage", "disk", "zone_replication", "brokers"];

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Outcome {
    pub name: String,
    pub seed: u64,
    pub warm_up_ms: u64,
    /// The name, region and date of each sheet that was used.
    pub sheets: Vec<String>,
    pub currency: Currency,
    /// The sum of the months.
    pub total: Bill,
    /// The total's cost for each 730 hours.
    pub monthly_cost: Decimal,
    /// Fees for minimum duration that the run has committed to, and that fall due after it.
    pub owed: Decimal,
    /// Of 730 hours each, but for the last.
    pub months: Vec<Bill>,
    pub counts: Counts,
    /// With every replica.
    pub disk_peak_bytes: u64,
    /// The most that was ever only on brokers' disks, and the age of the oldest byte that was.
    pub at_risk_bytes: u64,
    pub at_risk_ms: u64,
    pub curve: Vec<Point>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "CostBill")]
pub struct Bill {
    pub duration_ms: u64,
    pub lines: Vec<Line>,
    pub cost: Decimal,
    /// Under the scenario's plan, if it has one.
    pub revenue: Option<Decimal>,
    pub margin: Option<Decimal>,
}

/// What the ledger of a broker with one replica would show.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Counts {
    #[serde(with = "string")]
    #[schemars(with = "String")]
    pub retained_byte_ms: u128,
    #[serde(with = "string")]
    #[schemars(with = "String")]
    pub local_byte_ms: u128,
    #[serde(with = "string")]
    #[schemars(with = "String")]
    pub remote_byte_ms: u128,
    pub bytes_in: u64,
    pub bytes_out: u64,
    pub cold_bytes_out: u64,
    pub requests: Requests,
    /// The objects of segments that were put.
    pub uploads: u64,
}

/// One step of the curve, which ends at `at_ms`.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Point {
    pub at_ms: u64,
    /// Means.
    pub bytes_in_per_second: u64,
    pub retained_bytes: u64,
    pub bucket_bytes: u64,
    /// Peaks.
    pub disk_bytes: u64,
    pub at_risk_bytes: u64,
    pub puts: u64,
    pub gets: u64,
    /// Since the warm-up's end.
    pub cost: Decimal,
}

impl Outcome {
    pub(crate) fn new(simulation: &Simulation, books: &Books, periods: &[Used]) -> Self {
        let scenario = &simulation.script.scenario;
        let (whole, currency) = (Used::sum(periods), scenario.prices.base().units.currency);
        let months = periods.chunks(periods_per_month(simulation)).map(Used::sum);
        let mut months: Vec<_> = months.map(|used| Bill::new(simulation, &used)).collect();
        let mut total = Bill::sum(&months);
        let is_shown: Vec<_> = total.lines.iter().map(is_shown).collect();
        for bill in months.iter_mut().chain([&mut total]) {
            let mut is_shown = is_shown.iter();
            bill.lines.retain(|_| is_shown.next() == Some(&true));
        }
        // In a steady state it differs from zero only by where the run happens to end.
        let owed = Some(bill::storage(simulation, books.owed_byte_ms()));
        let owed = owed
            .filter(|&it| total.cost / Decimal::ONE_THOUSAND < it)
            .unwrap_or(currency.round(Decimal::ZERO));
        let sheets = simulation.classes.iter().map(|&class| scenario.prices.of(class));
        Self {
            name: scenario.name.clone(),
            seed: scenario.seed,
            warm_up_ms: scenario.warm_up.as_millis() as u64,
            sheets: sheets
                .map(|it| format!("{} in {}, as of {}", it.name, it.region, it.date))
                .collect(),
            currency,
            monthly_cost: total
                .lines
                .iter()
                .map(|line| monthly(currency, line.exact, scenario.duration))
                .fold(Decimal::ZERO, Decimal::saturating_add),
            owed,
            total,
            months,
            counts: Counts::of(&whole),
            disk_peak_bytes: whole.disk_peak * scenario.cluster.replicas,
            at_risk_bytes: whole.risk_peak,
            at_risk_ms: books.oldest_at_risk.as_millis() as u64,
            curve: curve(simulation, periods),
            notes: notes::of(simulation, books, owed),
        }
    }

    /// What choices are ranked by.
    pub(crate) fn commitment(&self) -> Decimal {
        self.total.lines.iter().map(|line| line.exact).fold(self.owed, Decimal::saturating_add)
    }

    /// An amount of the whole run, for each 730 hours.
    pub fn monthly(&self, amount: Decimal) -> Decimal {
        monthly(self.currency, amount, Duration::from_millis(self.total.duration_ms))
    }
}

pub(crate) fn monthly(currency: Currency, amount: Decimal, duration: Duration) -> Decimal {
    currency.round(Exact::ratio(MONTH.as_millis(), duration.as_millis()) * amount)
}

pub(crate) fn periods_per_month(simulation: &Simulation) -> usize {
    (MONTH.as_millis() / simulation.script.timeline.period.as_millis()) as usize
}

fn is_shown(line: &Line) -> bool {
    let is_fee = matches!(line.item, "retrieval" | "upload");
    ALWAYS.contains(&line.item) || !line.exact.is_zero() || !(is_fee || line.quantity.is_zero())
}

impl Bill {
    fn new(simulation: &Simulation, used: &Used) -> Self {
        Self::of(used.ms, bill::lines(simulation, used), bill::revenue(simulation, used))
    }

    fn of(duration_ms: u64, lines: Vec<Line>, revenue: Option<Decimal>) -> Self {
        let cost = bill::sum(&lines);
        Self {
            duration_ms,
            lines,
            cost,
            revenue,
            margin: revenue.map(|it| it.saturating_sub(cost)),
        }
    }

    fn sum(months: &[Self]) -> Self {
        let mut lines = months[0].lines.clone();
        for (line, more) in months[1..].iter().flat_map(|month| month.lines.iter().enumerate()) {
            lines[line].quantity = lines[line].quantity.saturating_add(more.quantity);
            lines[line].amount = lines[line].amount.saturating_add(more.amount);
            lines[line].exact = lines[line].exact.saturating_add(more.exact);
        }
        let revenue =
            months.iter().filter_map(|month| month.revenue).reduce(Decimal::saturating_add);
        Self::of(months.iter().map(|month| month.duration_ms).sum(), lines, revenue)
    }
}

impl Counts {
    fn of(used: &Used) -> Self {
        let (totals, mut requests) = (used.totals, used.totals.requests);
        for it in &used.classes {
            requests += Requests { put: it.puts, get: it.gets, list: 0, delete: it.deletes };
        }
        Self {
            retained_byte_ms: totals.retained_byte_ms,
            local_byte_ms: totals.local_byte_ms,
            remote_byte_ms: totals.remote_byte_ms,
            bytes_in: totals.bytes_in,
            bytes_out: totals.bytes_out,
            cold_bytes_out: totals.cold_bytes_out,
            uploads: requests.put - totals.requests.put,
            requests,
        }
    }
}

fn curve(simulation: &Simulation, periods: &[Used]) -> Vec<Point> {
    // Steps that divide a day, or are whole days, keep a daily cycle from beating against them.
    let mut steps = [1, 2, 3, 4, 6, 12].into_iter().chain((1..).map(|days| 24 * days));
    let step = steps.find(|&step| periods.len() <= step * MAX_POINTS).unwrap_or(1);
    let cost = |used: &Used| bill::sum(&bill::lines(simulation, used));
    let (mut month, mut closed, mut at_ms) = (Used::default(), Decimal::ZERO, 0);
    let points = periods.chunks(step).map(|periods| {
        for period in periods {
            if u128::from(month.ms) == MONTH.as_millis() {
                closed = closed.saturating_add(cost(&std::mem::take(&mut month)));
            }
            month += period;
        }
        let used = Used::sum(periods);
        let requests = Counts::of(&used).requests;
        at_ms += used.ms;
        Point {
            at_ms,
            bytes_in_per_second: used.mean(u128::from(used.totals.bytes_in) * 1000),
            retained_bytes: used.mean(used.totals.retained_byte_ms),
            bucket_bytes: used.mean(used.totals.remote_byte_ms),
            disk_bytes: used.disk_peak * simulation.script.scenario.cluster.replicas,
            at_risk_bytes: used.risk_peak,
            puts: requests.put,
            gets: requests.get,
            cost: closed.saturating_add(cost(&month)),
        }
    });
    points.collect()
}
