//! A plan: what an account pays for each meter.

mod file;
mod tariff;
mod units;

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::fields::MAX_FILE_BYTES;
use crate::terms::Calendar;
use crate::{Decimal, Exact, Invalid, Month, Totals};
pub use tariff::{Portion, Tariff, Tier};
pub use units::{Currency, MonthRule, Per, Unit, Units};

pub const EXAMPLE: &str = include_str!("../../plans/standard.toml");

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Meter {
    #[serde(rename = "stream.retained_gb_hours")]
    Retention,
    #[serde(rename = "stream.throughput_bytes.in")]
    BytesIn,
    #[serde(rename = "stream.throughput_bytes.out")]
    BytesOut,
    #[serde(rename = "stream.partition_seconds")]
    Partitions,
    #[serde(rename = "stream.capacity_unit_seconds")]
    Capacity,
    #[serde(rename = "broker.node_seconds")]
    Nodes,
    #[serde(rename = "queue.requests")]
    QueueRequests,
}

impl Meter {
    fn title(self) -> &'static str {
        match self {
            Self::Retention => "Retention",
            Self::BytesIn => "Bytes in",
            Self::BytesOut => "Bytes out",
            Self::Partitions => "Partitions",
            Self::Capacity => "Produce capacity",
            Self::Nodes => "Brokers",
            Self::QueueRequests => "Queue requests",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub name: String,
    /// Who sends the invoice.
    pub issuer: String,
    #[serde(flatten)]
    pub units: Units,
    /// The least that a whole month costs.
    pub floor: Decimal,
    pub window_ms: u64,
    pub compacted_window_ms: u64,
    /// A meter that is not here is free.
    pub meters: BTreeMap<Meter, Tariff>,
}

impl Plan {
    /// The plan of every account that was given no other.
    pub const DEFAULT: &str = "default";

    pub fn window(&self, is_compacted: bool) -> Duration {
        Duration::from_millis(if is_compacted { self.compacted_window_ms } else { self.window_ms })
    }

    pub fn longest_window(&self) -> Duration {
        self.window(false).max(self.window(true))
    }

    /// The meter's name for people, with the window if it has one.
    pub fn title(&self, meter: Meter) -> String {
        match (self.window(false), meter.title()) {
            (window, title) if meter != Meter::Retention || window.is_zero() => title.into(),
            (window, title) if self.window_ms.is_multiple_of(3_600_000) => {
                format!("{title} beyond {}h", window.as_secs() / 3600)
            }
            (window, title) => format!("{title} beyond {}", humantime::format_duration(window)),
        }
    }

    pub fn require_whole_periods(&self, period: Duration) -> Result<(), Invalid> {
        Calendar::require_whole(period, self.window(false))?;
        Calendar::require_whole(period, self.window(true))
    }

    /// What an account would pay that used `totals` in this `share` of a month.
    pub fn quote(&self, totals: &Totals, month: Month, share: Exact) -> Decimal {
        let currency = self.units.currency;
        let lines = self.meters.iter().flat_map(|(&meter, tariff)| {
            let (unit, _) = self.priced_unit(meter, tariff.per, month);
            tariff.split(0..totals.of(meter), unit).map(move |it| currency.round(it.amount(unit)))
        });
        lines.fold(Decimal::ZERO, Decimal::saturating_add).max(currency.round(share * self.floor))
    }

    /// How many of the meter's smallest units its price is for, and what to call that many.
    pub fn priced_unit(&self, meter: Meter, per: Per, month: Month) -> (u128, String) {
        let (bytes, unit) = (self.units.unit.bytes(), self.units.unit.name());
        let (count, span) = per.measure(self.units.month, month);
        match meter {
            Meter::Retention => (bytes * count, format!("{unit}-{span}")),
            Meter::BytesIn | Meter::BytesOut => (bytes, unit.into()),
            Meter::Partitions => (count, format!("partition-{span}")),
            Meter::Capacity => (count, format!("unit-{span}")),
            Meter::Nodes => (count, format!("node-{span}")),
            Meter::QueueRequests => (count, format!("{span} requests")),
        }
    }
}
