//! From what was used in a month, or in part of one, to the lines of its bill.

use std::time::Duration;

use rust_decimal::prelude::FromPrimitive;
use schemars::JsonSchema;
use serde::Serialize;
use tierlog_billing::text::HOUR;
use tierlog_billing::{Decimal, Exact, Month, Sheet};
use tierlog_storage::StorageClass;

use crate::scenario::Cluster;
use crate::used::{Objects, Used};
use crate::{MONTH, ORIGIN, Simulation};

pub const EXACT_PLACES: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// The quantity is what the simulated broker did.
    Counted,
    Formula,
}

impl Basis {
    pub fn name(self) -> &'static str {
        if self == Self::Counted { "counted" } else { "formula" }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(rename = "CostLine")]
pub struct Line {
    /// Stays the same from release to release, as the title need not.
    pub item: &'static str,
    /// The storage class, if not the bucket's usual one.
    pub class: Option<&'static str>,
    pub title: String,
    pub quantity: Decimal,
    pub unit: String,
    pub amount: Decimal,
    /// Before rounding, for ranking and for scaling a short run to a month.
    #[serde(skip)]
    pub(crate) exact: Decimal,
    pub basis: Basis,
}

/// Prices quantities by one sheet.
#[derive(Clone, Copy)]
struct Till<'a> {
    sheet: &'a Sheet,
    class: Option<StorageClass>,
    basis: Basis,
}

/// The same lines for any `used`, in the same order.
pub fn lines(simulation: &Simulation, used: &Used) -> Vec<Line> {
    let scenario = &simulation.script.scenario;
    let base = Till { sheet: scenario.prices.base(), class: None, basis: Basis::Counted };
    let in_other_classes: i128 = used.classes.iter().skip(1).map(|objects| objects.byte_ms).sum();
    let mut lines = Vec::new();
    for (&class, objects) in simulation.classes.iter().zip(&used.classes) {
        let rest = used.totals.remote_byte_ms as i128 - in_other_classes;
        let byte_ms = if class.is_some() { objects.byte_ms } else { rest };
        let till = Till { sheet: scenario.prices.of(class), class, ..base };
        lines.extend(till.objects(&Objects { byte_ms, ..*objects }));
    }
    let (upkeep, sheet) = (used.totals.requests, base.sheet);
    let deletes = upkeep.delete + used.classes.iter().map(|objects| objects.deletes).sum::<u64>();
    lines.extend([
        base.requests("manifest_puts", "PUT, manifests", upkeep.put, sheet.put),
        base.requests("ownership_gets", "GET, ownership checks", upkeep.get, sheet.get),
        base.requests("lists", "LIST, sweeps", upkeep.list, sheet.list),
        base.requests("deletes", "DELETE", deletes, sheet.delete),
    ]);
    lines.extend(Till { basis: Basis::Formula, ..base }.cluster(scenario.cluster, used));
    lines
}

pub fn sum(lines: &[Line]) -> Decimal {
    lines.iter().map(|line| line.amount).fold(Decimal::ZERO, Decimal::saturating_add)
}

/// What this byte-time of each class costs.
pub fn storage(simulation: &Simulation, byte_ms: impl Iterator<Item = u128>) -> Decimal {
    let lines = simulation.classes.iter().zip(byte_ms).map(|(&class, byte_ms)| {
        let sheet = simulation.script.scenario.prices.of(class);
        Till { sheet, class, basis: Basis::Counted }.storage("storage", "", 0, byte_ms)
    });
    sum(&lines.collect::<Vec<_>>())
}

pub fn revenue(simulation: &Simulation, used: &Used) -> Option<Decimal> {
    let share = Exact::ratio(used.ms.into(), MONTH.as_millis());
    Some(simulation.script.scenario.plan.as_ref()?.quote(&used.totals, Month::of(ORIGIN), share))
}

impl Till<'_> {
    fn objects(self, objects: &Objects) -> [Line; 7] {
        let (sheet, held) = (self.sheet, objects.byte_ms.max(0) as u128);
        let padding = objects.padding_byte_ms as u128;
        [
            self.storage("storage", "Bucket storage", 0, held),
            self.storage("min_size", "Minimum size fee", held, padding),
            self.storage(
                "min_duration",
                "Minimum duration fee",
                held + padding,
                objects.early_byte_ms,
            ),
            self.requests("segment_puts", "PUT, segments", objects.puts, sheet.put),
            self.requests("read_gets", "GET, reads", objects.gets, sheet.get),
            self.traffic("retrieval", "Retrieval", objects.retrieved.into(), sheet.retrieval),
            self.traffic("upload", "Upload", objects.uploaded.into(), sheet.upload),
        ]
    }

    /// Leaders and clients are spread evenly over the zones, and replicas as widely as they can be.
    fn cluster(self, cluster: Cluster, used: &Used) -> [Line; 5] {
        let Cluster { replicas, zones, .. } = cluster;
        let (sheet, totals) = (self.sheet, &used.totals);
        let price = sheet.cross_zone.unwrap_or_default();
        let crossing = |bytes: u64, is_local| {
            u128::from(bytes) * u128::from(if is_local { 0 } else { zones - 1 }) / u128::from(zones)
        };
        let copied = u128::from(totals.bytes_in) * u128::from(replicas - replicas.div_ceil(zones));
        let headroom = Decimal::from_f64(1.0 + cluster.disk_headroom).unwrap_or(Decimal::ONE);
        let disk_ms = u128::from(used.disk_peak) * u128::from(replicas * used.ms);
        let disks = Exact::ratio(disk_ms, self.gigabyte_month()) * headroom;
        let hours = Exact::ratio(totals.node_ms.into(), HOUR.as_millis());
        let broker_price = cluster.broker_price.unwrap_or_default();
        [
            self.line(
                "disk",
                "Disks, at their peak",
                &disks,
                self.unit("-months"),
                disks.clone() * sheet.disk,
            ),
            self.traffic("zone_replication", "Cross-zone, replicas", copied, price),
            self.traffic(
                "zone_producers",
                "Cross-zone, producers",
                crossing(totals.bytes_in, cluster.local_producers),
                price,
            ),
            self.traffic(
                "zone_consumers",
                "Cross-zone, consumers",
                crossing(totals.bytes_out, cluster.local_consumers),
                price,
            ),
            self.line(
                "brokers",
                "Brokers",
                &hours,
                "broker-hours".into(),
                hours.clone() * broker_price,
            ),
        ]
    }

    /// The sheet's tiers go on from the `earlier` byte-time.
    fn storage(self, item: &'static str, title: &str, earlier: u128, byte_ms: u128) -> Line {
        let unit = self.gigabyte_month();
        let portions = self.sheet.storage.split(earlier..earlier + byte_ms, unit);
        let amount = portions.map(|it| Exact::ratio(it.quantity, unit) * it.price()).sum();
        self.line(item, title, &Exact::ratio(byte_ms, unit), self.unit("-months"), amount)
    }

    fn requests(self, item: &'static str, title: &str, count: u64, price: Decimal) -> Line {
        let amount = Exact::ratio(count.into(), 1000) * price;
        let line = self.line(item, title, &Exact::default(), "requests".into(), amount);
        Line { quantity: count.into(), ..line }
    }

    fn traffic(self, item: &'static str, title: &str, bytes: u128, price: Decimal) -> Line {
        let quantity = Exact::ratio(bytes, self.sheet.units.unit.bytes());
        self.line(item, title, &quantity, self.unit(""), quantity.clone() * price)
    }

    fn line(
        self,
        item: &'static str,
        title: &str,
        quantity: &Exact,
        unit: String,
        amount: Exact,
    ) -> Line {
        let class = self.class.map(StorageClass::name);
        let title = class.map_or(title.into(), |class| format!("{title} ({class})"));
        let (exact, amount) = (amount.round(EXACT_PLACES), self.sheet.units.currency.round(amount));
        Line {
            item,
            class,
            title,
            quantity: quantity.round(2),
            unit,
            amount,
            exact,
            basis: self.basis,
        }
    }

    fn unit(self, suffix: &str) -> String {
        format!("{}{suffix}", self.sheet.units.unit.name())
    }

    fn gigabyte_month(self) -> u128 {
        let month: Duration = self.sheet.units.month.length(Month::of(ORIGIN));
        self.sheet.units.unit.bytes() * month.as_millis()
    }
}
