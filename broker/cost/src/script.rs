//! A scenario worked out: when each batch arrives, and what else happens when.
//!
//! The simulator and a calibration with real bytes both play it.

use std::time::Duration;

use tierlog_billing::text::HOUR;
use tierlog_billing::{Invalid, invalid};
use tierlog_protocol::Moment;
use tierlog_settings::{Overrides, Settings, Sources, check_topic_overrides};
use tierlog_storage::LogConfig;
use tierlog_storage::twin::{Cache, Payload};

use crate::flow::{Flow, Piece};
use crate::scenario::settings::{BROKER_KEYS, CLASS};
use crate::scenario::{Lagging, Scenario, Topic};
use crate::{ORIGIN, size};

/// Unless told otherwise, a producer sends what a tenth of a second brings, up to Kafka's batch size.
const LINGER_SECONDS: f64 = 0.1;
const FULL_BATCH_BYTES: f64 = 16_384.0;
const MIN_BATCH_BYTES: u64 = 80;

#[derive(Clone, Copy, Debug)]
pub struct Timeline {
    /// When the warm-up begins.
    pub start: Moment,
    pub end: Moment,
    /// The meter's: an hour, or less if that would leave the curve few points.
    pub period: Duration,
}

impl Timeline {
    pub fn of(scenario: &Scenario) -> Self {
        let whole = scenario.warm_up + scenario.duration;
        let is_fine = |period: &Duration| *period * 48 <= whole;
        let period = [HOUR, Duration::from_mins(1)].into_iter().find(is_fine);
        let (start, end) = (ORIGIN - scenario.warm_up, ORIGIN + scenario.duration);
        Self { start, end, period: period.unwrap_or(Duration::from_secs(1)) }
    }

    pub fn periods(self) -> usize {
        self.period_of(self.end - Duration::from_millis(1)) + 1
    }

    pub fn period_of(self, at: Moment) -> usize {
        (at.since(self.start.floor(self.period)).as_millis() / self.period.as_millis()) as usize
    }

    pub fn period_start(self, number: usize) -> Moment {
        self.start.floor(self.period) + self.period * number as u32
    }

    pub fn period_starts(self) -> impl Iterator<Item = Moment> {
        (0..self.periods()).map(move |number| self.period_start(number))
    }
}

#[derive(Debug)]
pub struct Script {
    pub scenario: Scenario,
    pub timeline: Timeline,
    pub settings: Settings,
    /// As lagging consumers find it.
    pub cache: Cache,
    /// One for each of the scenario's topics.
    pub parts: Vec<Part>,
}

/// What happens to one topic.
#[derive(Debug)]
pub struct Part {
    pub(crate) flow: Flow,
    /// The first begins with the warm-up.
    pub stages: Vec<Stage>,
    /// In order of time.
    pub cues: Vec<(Moment, Cue)>,
}

/// A topic's settings from some time on.
#[derive(Debug)]
pub struct Stage {
    pub from: Moment,
    pub overrides: Overrides,
    pub config: LogConfig,
}

#[derive(Clone, Copy, Debug)]
pub enum Cue {
    /// The stage in this place begins.
    Stage(usize),
    Outage(bool),
    /// A consumer reads all that arrived between these times.
    Replay {
        since: Moment,
        until: Moment,
        cache: Cache,
    },
}

/// One partition's share of its topic's flow, in whole batches.
#[derive(Clone, Copy, Debug)]
pub struct Feed<'a> {
    pub payload: Payload,
    pub(crate) flow: &'a Flow,
    /// Batches for each of the topic's bytes, and the part of a batch that is there at the start.
    pub(crate) scale: f64,
    pub(crate) phase: f64,
}

impl Script {
    pub fn new(scenario: Scenario) -> Result<Self, Invalid> {
        let timeline = Timeline::of(&scenario);
        size::require_few_pieces(&scenario, timeline)?;
        let mut flags: Vec<_> = scenario.settings.clone().into_iter().collect();
        flags.retain(|(key, _)| BROKER_KEYS.contains(&key.as_str()));
        let loaded = Settings::load(&Sources { flags, ..Sources::default() });
        let (settings, _) = loaded.map_err(|error| Invalid(error.to_string()))?;

        let stages = scenario.topics.iter().map(|topic| {
            let stages = stages(&scenario, &settings, topic, timeline.start);
            stages.map_err(|error| Invalid(format!("topic {}: {error}", topic.name)))
        });
        let stages: Vec<_> = stages.collect::<Result<_, _>>()?;
        let topics = || scenario.topics.iter().zip(&stages);
        let readers = topics().map(|(topic, stages)| cold_readers(topic, stages)).sum();
        let cache = Cache { bytes: settings.remote_cache_bytes, readers };
        let parts = scenario.topics.iter().zip(stages).map(|(topic, stages)| {
            let cues = cues(&scenario, topic, &stages, cache);
            Part { flow: Flow::new(topic, timeline, cues.iter().map(|cue| cue.0)), stages, cues }
        });
        Ok(Self { parts: parts.collect(), scenario, timeline, settings, cache })
    }

    pub fn feed(&self, place: usize, partition: usize) -> Feed<'_> {
        let (topic, flow) = (&self.scenario.topics[place], &self.parts[place].flow);
        let (share, record_bytes) = (topic.shares[partition], topic.record_bytes);
        let mean_rate =
            flow.bytes_by(Moment::MAX) / self.timeline.end.since(self.timeline.start).as_secs_f64();
        let usual = (mean_rate * share * LINGER_SECONDS).min(FULL_BATCH_BYTES) as u64;
        let usual = (usual / record_bytes * record_bytes).max(record_bytes).max(MIN_BATCH_BYTES);
        let batch_bytes = topic.batch_bytes.unwrap_or(usual);
        let payload = Payload {
            batch_bytes: batch_bytes as u32,
            batch_records: (batch_bytes / record_bytes) as u32,
            keys: topic.keys.map(|keys| ((keys as f64 * share).round() as u64).max(1)),
        };
        let subject = (place as u64) << 32 | partition as u64;
        let seed = fastrand::Rng::with_seed(self.scenario.seed).u64(..) ^ subject;
        let phase = fastrand::Rng::with_seed(seed).f64();
        Feed { payload, flow, scale: share / batch_bytes as f64, phase }
    }

    /// About how long a topic keeps a record. A limit of size counts for the time it takes to fill.
    pub(crate) fn keeps(&self, place: usize, stage: &Stage) -> Duration {
        let (whole, retention) =
            (self.timeline.end.since(self.timeline.start), stage.config.retention);
        let partitions = self.scenario.topics[place].shares.len() as f64;
        let written = self.parts[place].flow.bytes_by(Moment::MAX) / partitions;
        let fills = retention.bytes.map(|limit| whole.as_secs_f64() * limit as f64 / written);
        let fills = fills.and_then(|seconds| Duration::try_from_secs_f64(seconds.ceil()).ok());
        retention.age.into_iter().chain(fills).min().unwrap_or(Duration::MAX)
    }

    /// The place of each topic, with each of its partitions.
    pub fn partitions(&self) -> impl Iterator<Item = (usize, usize)> {
        let topics = self.scenario.topics.iter().enumerate();
        topics.flat_map(|(place, topic)| (0..topic.shares.len()).map(move |it| (place, it)))
    }
}

impl Feed<'_> {
    /// How many batches have arrived by `at`.
    pub fn batches_by(&self, at: Moment) -> u64 {
        self.batches_in(&self.flow.pieces[self.flow.find(at)], at)
    }

    /// When each batch arrives.
    pub fn arrivals(self) -> impl Iterator<Item = Moment> {
        self.flow.pieces.iter().flat_map(move |piece| {
            let numbers =
                self.batches_in(piece, piece.start) + 1..=self.batches_in(piece, piece.end);
            numbers.map(move |number| self.arrival(piece, number))
        })
    }

    pub(crate) fn batches_in(&self, piece: &Piece, at: Moment) -> u64 {
        (self.phase + self.scale * piece.bytes_by(at)) as u64
    }

    /// When the batch with this number, counting from 1, arrives; at the latest at the piece's end.
    pub(crate) fn arrival(&self, piece: &Piece, number: u64) -> Moment {
        let lacking = number as f64 - self.phase - self.scale * piece.before;
        let wait = (lacking / (self.scale * piece.rate)).max(0.0) as i64;
        Moment::from_millis(piece.start.millis().saturating_add(wait).saturating_add(1))
            .min(piece.end)
    }
}

fn stages(
    scenario: &Scenario,
    settings: &Settings,
    topic: &Topic,
    start: Moment,
) -> Result<Vec<Stage>, Invalid> {
    let mut overrides = scenario.settings.clone();
    overrides.retain(|key, _| !BROKER_KEYS.contains(&key.as_str()));
    if let Some(class) = scenario.prices.chosen().class {
        overrides.entry(CLASS.into()).or_insert(class.name().into());
    }
    let changes = topic.changes.iter().filter(|change| !change.settings.is_empty());
    let changes = changes.map(|change| (ORIGIN + change.at, &change.settings));
    let stages = [(start, &topic.settings)].into_iter().chain(changes).map(|(from, changed)| {
        overrides.extend(changed.clone());
        check_topic_overrides(&overrides).map_err(|error| Invalid(error.to_string()))?;
        let own = settings.topic(&overrides);
        if own.compacts && topic.keys.is_none() {
            invalid!("it is compacted, so give keys, or --keys for a what-if: how many different ones its records have");
        }
        let config = settings.log_config(&own, scenario.prices.class(&own.storage_class)?);
        Ok(Stage { from, overrides: overrides.clone(), config })
    });
    stages.collect()
}

/// How many partitions are being read from the bucket at any time, each by consumers at one lag.
fn cold_readers(topic: &Topic, stages: &[Stage]) -> usize {
    let is_cold = |&&Lagging { lag, .. }: &&Lagging| {
        stages.iter().map(|stage| &stage.config).any(
            |LogConfig { tiered, local_retention, .. }| {
                *tiered
                    && (local_retention.bytes.is_some()
                        || local_retention.age.is_some_and(|age| age < lag))
            },
        )
    };
    topic.shares.len() * usize::from(topic.lagging.iter().any(|lagging| is_cold(&lagging)))
}

fn cues(scenario: &Scenario, topic: &Topic, stages: &[Stage], cache: Cache) -> Vec<(Moment, Cue)> {
    let mut cues: Vec<_> = (1..stages.len()).map(|it| (stages[it].from, Cue::Stage(it))).collect();
    for edge in scenario.outages.iter().flat_map(|outage| [outage.start, outage.end]) {
        let is_out = scenario.outages.iter().any(|outage| outage.contains(&edge));
        cues.push((ORIGIN + edge, Cue::Outage(is_out)));
    }
    for replay in &topic.replays {
        let cache = Cache { readers: cache.readers + replay.parallel, ..cache };
        cues.extend(replay.when.times(scenario.duration).map(|at| {
            let since = replay.reach.map_or(Moment::MIN, |reach| ORIGIN + at - reach);
            let until = (ORIGIN + at).min(replay.span.map_or(Moment::MAX, |span| since + span));
            (ORIGIN + at, Cue::Replay { since, until, cache })
        }));
    }
    cues.sort_by_key(|cue| cue.0);
    cues
}
