//! One topic of a scenario: what is written to it, and who reads it.

use std::f64::consts::TAU;
use std::sync::Arc;
use std::time::Duration;

use tierlog_billing::Invalid;
use tierlog_billing::fields::Fields;
use tierlog_settings::Overrides;

use super::{SECOND, each, moment, settings, units};
use crate::Prices;

const MAX_PARTITIONS: u64 = 100_000;
const MAX_BATCH_BYTES: u64 = 100 << 20;
const MAX_CONSUMERS: u64 = 1000;
const MAX_LAGGING: usize = 100;
const MAX_STAGES: usize = 100;
const NAME: &str = "a topic's name: up to 249 letters, digits, dots, dashes and underscores";

#[derive(Clone, Debug)]
pub struct Topic {
    pub name: String,
    /// Each partition's share of the rate. They add up to 1.
    pub shares: Arc<[f64]>,
    /// In bytes a second as they are stored, over a whole day.
    pub rate: f64,
    /// The factor for each hour of the day. Their mean is 1.
    pub hourly: [f64; 24],
    /// By which share the rate grows in a month.
    pub growth: f64,
    pub record_bytes: u64,
    /// `None` lets each partition's rate decide.
    pub batch_bytes: Option<u64>,
    pub keys: Option<u64>,
    /// How many groups read each record as it arrives.
    pub consumers: u64,
    pub settings: Overrides,
    pub lagging: Vec<Lagging>,
    pub replays: Vec<Replay>,
    pub bursts: Vec<Burst>,
    /// In order of time.
    pub changes: Vec<Change>,
}

/// Groups that stay the same time behind, and so share their downloads.
#[derive(Clone, Copy, Debug)]
pub struct Lagging {
    pub lag: Duration,
    pub count: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Repeat {
    pub at: Duration,
    pub every: Option<Duration>,
}

#[derive(Clone, Copy, Debug)]
pub struct Replay {
    pub when: Repeat,
    /// How far back it begins. `None` is the log's start.
    pub reach: Option<Duration>,
    /// How much history it reads from there. `None` is up to the present.
    pub span: Option<Duration>,
    /// How many partitions it reads at once.
    pub parallel: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Burst {
    pub when: Repeat,
    pub lasts: Duration,
    pub times: f64,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub at: Duration,
    pub rate: Option<f64>,
    pub settings: Overrides,
}

impl Repeat {
    pub fn count(self, duration: Duration) -> u64 {
        let rest = duration.saturating_sub(self.at).as_millis();
        self.every.map_or(1, |every| rest.div_ceil(every.as_millis()) as u64)
    }

    pub fn times(self, duration: Duration) -> impl Iterator<Item = Duration> {
        let times = std::iter::successors(Some(self.at), move |&at| Some(at + self.every?));
        times.take_while(move |&at| at < duration)
    }

    fn read(fields: &mut Fields, duration: Duration) -> Result<Self, Invalid> {
        Ok(Self { at: moment(fields, duration)?, every: units::span(fields, "every", SECOND)? })
    }
}

impl Topic {
    pub(super) fn read(
        fields: &mut Fields,
        duration: Duration,
        prices: &Prices,
        defaults: &Overrides,
    ) -> Result<Self, Invalid> {
        let is_legal = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        let name = fields.need("name", NAME, |name| {
            ((1..=249).contains(&name.len()) && name.chars().all(is_legal)).then(|| name.to_owned())
        })?;
        let shares = read_shares(fields)?;
        let partitions = shares.len() as u64;
        let record_bytes = units::size(fields, "record_size", 1..=MAX_BATCH_BYTES)?.unwrap_or(1024);
        let mut topic = Self {
            name,
            shares: shares.into(),
            rate: units::need_rate(fields, "rate", record_bytes)?,
            hourly: read_hourly(fields)?,
            growth: units::percentage(fields, "growth", -99.0..=1000.0)?,
            record_bytes,
            batch_bytes: units::size(fields, "batch_size", record_bytes.max(80)..=MAX_BATCH_BYTES)?,
            keys: units::count(fields, "keys", 1..=1_000_000_000_000)?,
            consumers: units::count(fields, "consumers", 0..=MAX_CONSUMERS)?.unwrap_or(1),
            settings: settings::read(fields, prices, true)?,
            lagging: each(fields, "lagging", |it| {
                let count = units::count(it, "count", 1..=MAX_CONSUMERS)?.unwrap_or(1);
                Ok(Lagging { lag: units::need_span(it, "lag", SECOND)?, count })
            })?,
            replays: each(fields, "replay", |it| {
                let parallel = units::count(it, "parallel", 1..=partitions)?.unwrap_or(partitions);
                let (when, reach) =
                    (Repeat::read(it, duration)?, units::span(it, "reach", SECOND)?);
                let span = units::span(it, "span", SECOND)?;
                if span.is_some() && reach.is_none() {
                    return Err(it.refuse("span", "counts from where reach begins: give reach too"));
                }
                Ok(Replay { when, reach, span, parallel: parallel as usize })
            })?,
            bursts: each(fields, "burst", |it| read_burst(it, duration))?,
            changes: each(fields, "change", |it| {
                let (at, rate) = (moment(it, duration)?, units::rate(it, "rate", record_bytes)?);
                let settings = settings::read(it, prices, true)?;
                let changed = (rate.is_some() || !settings.is_empty()).then_some(Change {
                    at,
                    rate,
                    settings,
                });
                it.require("settings", changed, "other settings, another rate, or both")
            })?,
        };
        if topic.lagging.len() > MAX_LAGGING {
            return Err(
                fields.refuse("lagging", format!("may be given {MAX_LAGGING} times: use count"))
            );
        }
        let changes =
            topic.changes.iter().map(|change| &change.settings).filter(|it| !it.is_empty());
        if changes.clone().count() > MAX_STAGES {
            return Err(fields.refuse("change", format!("may change settings {MAX_STAGES} times")));
        }
        const POLICY: &str = "cleanup.policy";
        let first = topic.settings.get(POLICY).or(defaults.get(POLICY));
        if changes.filter_map(|it| it.get(POLICY)).chain(first).any(|it| it.contains("compact")) {
            fields.require(
                "keys",
                topic.keys,
                "how many different ones this compacted topic has",
            )?;
        }
        topic.changes.sort_by_key(|change| change.at);
        Ok(topic)
    }
}

fn read_shares(fields: &mut Fields) -> Result<Vec<f64>, Invalid> {
    let partitions = units::count(fields, "partitions", 1..=MAX_PARTITIONS)?;
    let skew = units::factor(fields, "skew", 5.0)?;
    let Some(shares) = weights(fields, "shares")? else {
        let zipf =
            (1..=partitions.unwrap_or(1)).map(|rank| (rank as f64).powf(-skew.unwrap_or(0.0)));
        return Ok(normalise(zipf.collect()));
    };
    let expected = partitions.unwrap_or(MAX_PARTITIONS.min(shares.len() as u64));
    match shares.len() as u64 {
        _ if skew.is_some() => Err(fields.refuse("shares", "cannot stand beside skew: remove one")),
        count if count == expected => Ok(shares),
        count => Err(fields.refuse("shares", format!("has {count} numbers: give {expected}"))),
    }
}

fn read_hourly(fields: &mut Fields) -> Result<[f64; 24], Invalid> {
    let swing = units::percentage(fields, "daily_swing", 0.0..=100.0)?;
    let peak = units::count(fields, "daily_peak", 0..=23)?.unwrap_or(14) as f64;
    match weights(fields, "hourly")? {
        None => {
            Ok(std::array::from_fn(|hour| 1.0 + swing * ((hour as f64 - peak) / 24.0 * TAU).cos()))
        }
        Some(_) if swing > 0.0 => {
            Err(fields.refuse("hourly", "cannot stand beside daily_swing: remove one"))
        }
        Some(shares) if shares.len() == 24 => Ok(std::array::from_fn(|hour| 24.0 * shares[hour])),
        Some(shares) => {
            Err(fields.refuse("hourly", format!("has {} numbers: give 24", shares.len())))
        }
    }
}

fn read_burst(fields: &mut Fields, duration: Duration) -> Result<Burst, Invalid> {
    let (when, lasts) =
        (Repeat::read(fields, duration)?, units::need_span(fields, "lasts", SECOND)?);
    if when.every.is_some_and(|every| every < lasts) {
        return Err(fields.refuse("lasts", "is longer than every: shorten it"));
    }
    let times = units::factor(fields, "times", 1e6)?;
    Ok(Burst {
        when,
        lasts,
        times: fields.require("times", times, "the rate's factor, such as 5")?,
    })
}

fn weights(fields: &mut Fields, key: &'static str) -> Result<Option<Vec<f64>>, Invalid> {
    match fields.list(key, "a number of 0 or more", units::weight)? {
        Some(weights) if weights.iter().all(|&weight| weight == 0.0) => {
            Err(fields.refuse(key, "has no number above 0: give at least one"))
        }
        weights => Ok(weights.map(normalise)),
    }
}

fn normalise(weights: Vec<f64>) -> Vec<f64> {
    let sum: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| weight / sum).collect()
}
