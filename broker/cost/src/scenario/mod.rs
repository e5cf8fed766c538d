//! A scenario: a workload, the settings that it runs under, and the prices.
//!
//! Its times count from the end of the warm-up.

pub mod settings;
mod topic;
pub(crate) mod units;

use std::ops::Range;
use std::time::Duration;

use tierlog_billing::fields::Fields;
use tierlog_billing::{Decimal, Invalid, Plan, Sheet, text};
use tierlog_settings::Overrides;

use crate::Prices;
pub use topic::{Burst, Change, Lagging, Repeat, Replay, Topic};

pub const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_TOPICS: usize = 1000;
const SECOND: Duration = Duration::from_secs(1);

macro_rules! examples {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../../scenarios/", $name, ".toml")))),+] };
}

/// The scenarios that come with Tierlog. The first explains every key.
pub const EXAMPLES: [(&str, &str); 8] = examples!(
    "starter",
    "many-partitions",
    "clickstream",
    "changelog",
    "archive",
    "calibrate-steady",
    "calibrate-skewed",
    "calibrate-replay"
);

/// Reads a file that a scenario names.
pub type Load<'a> = &'a dyn Fn(&str) -> Result<Vec<u8>, Invalid>;

#[derive(Clone, Debug)]
pub struct Scenario {
    pub name: String,
    pub duration: Duration,
    /// How long the workload has already run when the bill begins.
    pub warm_up: Duration,
    pub seed: u64,
    pub prices: Prices,
    pub plan: Option<Plan>,
    pub cluster: Cluster,
    /// The broker's, and the defaults for topics.
    pub settings: Overrides,
    pub topics: Vec<Topic>,
    pub outages: Vec<Range<Duration>>,
}

/// What formulas add to the one copy that is simulated.
#[derive(Clone, Copy, Debug)]
pub struct Cluster {
    pub brokers: u64,
    /// For one broker and hour.
    pub broker_price: Option<Decimal>,
    pub replicas: u64,
    pub zones: u64,
    /// Whether clients talk only to brokers in their own zone.
    pub local_producers: bool,
    pub local_consumers: bool,
    /// The share by which disks are larger than their peak.
    pub disk_headroom: f64,
}

impl Scenario {
    pub fn parse(bytes: &[u8], load: Load<'_>) -> Result<Self, Invalid> {
        let mut file = Fields::parse_within(bytes, MAX_FILE_BYTES)?;
        let label = |text: &str| text::label("", text, 128).ok().map(str::to_owned);
        let name = file.get("name", "a name of up to 128 characters", label)?;
        let duration = units::need_span(&mut file, "duration", SECOND)?;
        let prices = read_prices(&mut file, load)?;
        let settings = settings::read(&mut file, &prices, false)?;
        let scenario = Self {
            name: name.unwrap_or("Scenario".into()),
            duration,
            warm_up: units::span(&mut file, "warm_up", Duration::ZERO)?.unwrap_or_default(),
            seed: units::count(&mut file, "seed", 0..=u64::MAX)?.unwrap_or(1),
            plan: read_plan(&mut file, load)?,
            cluster: Cluster::read(file.table("cluster")?.unwrap_or_default())?,
            topics: read_topics(&mut file, duration, &prices, &settings)?,
            settings,
            outages: each(&mut file, "outage", |outage| {
                let at = moment(outage, duration)?;
                Ok(at..at + units::need_span(outage, "lasts", SECOND)?)
            })?,
            prices,
        };
        file.finish().map(|()| scenario)
    }
}

impl Cluster {
    fn read(mut fields: Fields) -> Result<Self, Invalid> {
        let replicas = units::count(&mut fields, "replicas", 1..=10)?.unwrap_or(1);
        let zones = units::count(&mut fields, "zones", 1..=10)?.unwrap_or(1);
        let least = replicas.max(zones);
        let cluster = Self {
            brokers: units::count(&mut fields, "brokers", least..=10_000)?.unwrap_or(least),
            broker_price: fields.number("broker_price")?,
            replicas,
            zones,
            local_producers: fields.switch("local_producers")?,
            local_consumers: fields.switch("local_consumers")?,
            disk_headroom: units::percentage(&mut fields, "disk_headroom", 0.0..=1000.0)?,
        };
        fields.finish().map(|()| cluster)
    }
}

fn read_prices(file: &mut Fields, load: Load<'_>) -> Result<Prices, Invalid> {
    let text = |text: &str| Some(text.to_owned());
    let name = file.get("sheet", "a price sheet's name or file", text)?;
    let sheet = Prices::find(name.as_deref().unwrap_or(Sheet::DEFAULT), load);
    let sheet = sheet.map_err(|error| file.place("sheet", error))?;
    let others = file.list("class_sheets", "a price sheet's file", text)?.unwrap_or_default();
    let others: Result<_, _> = others.iter().map(|name| Prices::find(name, load)).collect();
    let others = others.map_err(|error| file.place("class_sheets", error))?;
    Prices::new(sheet, others).map_err(|error| file.place("sheet", error))
}

fn read_plan(file: &mut Fields, load: Load<'_>) -> Result<Option<Plan>, Invalid> {
    let path = file.get("plan", "a plan's file", |text| Some(text.to_owned()))?;
    let read = |path: String| {
        let parsed = Plan::parse(&load(&path)?);
        parsed.map(|(plan, _)| plan).map_err(|error| Invalid(format!("{path}: {error}")))
    };
    path.map(read).transpose().map_err(|error| file.place("plan", error))
}

fn read_topics(
    file: &mut Fields,
    duration: Duration,
    prices: &Prices,
    defaults: &Overrides,
) -> Result<Vec<Topic>, Invalid> {
    let mut names = std::collections::HashSet::new();
    let topics = each(file, "topic", |fields| {
        let topic = Topic::read(fields, duration, prices, defaults)?;
        match names.insert(topic.name.clone()) {
            false => Err(fields.refuse("name", "is that of an earlier topic: choose another")),
            _ if names.len() > MAX_TOPICS => Err(fields
                .place("", format!("there may be {MAX_TOPICS} topics: join those that are alike"))),
            _ => Ok(topic),
        }
    })?;
    file.require("topic", (!topics.is_empty()).then_some(topics), "at least one [[topic]]")
}

/// Reads the whole of each table in the list at `key`.
pub(crate) fn each<T>(
    parent: &mut Fields,
    key: &'static str,
    mut read: impl FnMut(&mut Fields) -> Result<T, Invalid>,
) -> Result<Vec<T>, Invalid> {
    let whole = |mut fields| read(&mut fields).and_then(|item| fields.finish().map(|()| item));
    parent.tables(key)?.unwrap_or_default().into_iter().map(whole).collect()
}

/// The key `at`. What would happen only after the end is a mistake.
fn moment(fields: &mut Fields, duration: Duration) -> Result<Duration, Invalid> {
    let at = units::need_span(fields, "at", Duration::ZERO)?;
    let reason =
        || format!("is not before the end: give less than {}", crate::spell::span(duration));
    if at < duration { Ok(at) } else { Err(fields.refuse("at", reason())) }
}
