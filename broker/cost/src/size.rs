//! How much work a scenario is, so that one which is too large is refused before it begins.

use std::time::Duration;

use tierlog_billing::{Invalid, invalid};
use tierlog_protocol::Moment;
use tierlog_storage::LogConfig;

use crate::scenario::Scenario;
use crate::script::{Cue, Feed, Part, Script, Timeline};
use crate::spell;

/// A step is about one segment's life, and a million take a core about a second.
pub const MAX_STEPS: u64 = 1_000_000_000;
/// Each takes 160 bytes on each thread.
const MAX_LIVE_SEGMENTS: f64 = 2_000_000.0;
const MAX_PIECES: u64 = 10_000_000;
const MAX_EVENTS: u64 = 100_000;
const MAX_OUTAGES: usize = 1000;
const MAX_PARTITIONS: usize = 1_000_000;
const MAX_BYTES: u64 = 1 << 57;
/// Looking over this many segments takes as long as a step.
const GLANCES: f64 = 40.0;
pub const ADVICE: &str =
    "shorten duration or warm_up, use fewer partitions, or raise tier.max.lag.ms or segment.bytes";

/// Call before any flow is worked out.
pub fn require_few_pieces(scenario: &Scenario, timeline: Timeline) -> Result<(), Invalid> {
    if scenario.outages.len() > MAX_OUTAGES {
        invalid!("the scenario is too large: it may have {MAX_OUTAGES} outages");
    }
    let (mut pieces, mut partitions) = (0, 0);
    for topic in &scenario.topics {
        let repeats =
            topic.bursts.iter().map(|it| it.when).chain(topic.replays.iter().map(|it| it.when));
        let events: u64 = repeats.map(|when| when.count(scenario.duration)).sum();
        if events > MAX_EVENTS {
            let (name, events, limit) =
                (&topic.name, spell::number(events), spell::number(MAX_EVENTS));
            invalid!(
                "the scenario is too large: {name} has {events} bursts and replays, and may have {limit}: raise every"
            );
        }
        pieces += timeline.periods() as u64 + 2 * (events + scenario.outages.len() as u64);
        partitions += topic.shares.len();
    }
    if partitions > MAX_PARTITIONS {
        invalid!(
            "the scenario is too large: it may have {} partitions",
            spell::number(MAX_PARTITIONS)
        );
    }
    if pieces > MAX_PIECES {
        let (pieces, limit) = (spell::number(pieces), spell::number(MAX_PIECES));
        invalid!(
            "the scenario is too large: its topics have {pieces} hours and events between them, and may have {limit}: join topics that are alike"
        );
    }
    Ok(())
}

/// The steps of each of [`Script::partitions`].
pub fn steps(script: &Script) -> Result<Vec<u64>, Invalid> {
    let topics = script.scenario.topics.iter().zip(&script.parts);
    let moved = topics.map(|(topic, part)| {
        let lagging: u64 = topic.lagging.iter().map(|lagging| lagging.count).sum();
        let replays = part.cues.iter().filter(|cue| matches!(cue.1, Cue::Replay { .. })).count();
        part.flow.bytes_by(Moment::MAX)
            * (1 + topic.consumers + lagging + replays.min(100) as u64) as f64
    });
    let moved: f64 = moved.sum();
    if moved.is_nan() || moved > MAX_BYTES as f64 {
        let limit = spell::bytes(MAX_BYTES);
        invalid!(
            "the scenario is too large: it writes and reads over {limit}: lower rate or growth"
        );
    }
    let mut steps = Vec::new();
    for (place, part) in script.parts.iter().enumerate() {
        // For each stage, the most that the whole topic holds by age, as after a burst.
        let held = part.stages.iter().zip(ends(script, part)).map(|(stage, end)| {
            let age = stage.config.retention.age.unwrap_or(Duration::MAX);
            part.flow.busiest(age.saturating_add(script.settings.tier_interval), stage.from, end)
        });
        let held: Vec<_> = held.collect();
        for partition in 0..script.scenario.topics[place].shares.len() {
            steps.push(steps_of(script, place, partition, &held)?);
        }
    }
    Ok(steps)
}

fn ends(script: &Script, part: &Part) -> impl Iterator<Item = Moment> {
    part.stages.iter().skip(1).map(|stage| stage.from).chain([script.timeline.end])
}

fn steps_of(script: &Script, place: usize, partition: usize, held: &[f64]) -> Result<u64, Invalid> {
    let (topic, part, feed) =
        (&script.scenario.topics[place], &script.parts[place], script.feed(place, partition));
    let replays: u64 = topic.replays.iter().map(|it| it.when.count(script.scenario.duration)).sum();
    let per_step = 1.0 + topic.lagging.len() as f64 / 4.0;
    let (mut steps, mut all, mut live) = (part.flow.pieces.len() as f64 / 4.0 * per_step, 0.0, 0.0);
    let tick = script.settings.tier_interval;
    for ((stage, end), held) in part.stages.iter().zip(ends(script, part)).zip(held) {
        let (config, span) = (&stage.config, end.since(stage.from).max(Duration::from_millis(1)));
        let batches = (feed.batches_by(end) - feed.batches_by(stage.from)) as f64;
        let segments = segments(config, &feed, batches, span, tick);
        let bytes = batches * f64::from(feed.payload.batch_bytes);
        let kept = segments * share_kept(config, &feed, bytes, span).min(1.0);
        // Limits of size and of keys apply only at ticks.
        let by_size = config.retention.bytes.map_or(f64::MAX, |limit| limit as f64);
        let bound = clean_bytes(config, &feed).unwrap_or(f64::MAX).min(by_size);
        let in_a_tick = topic.shares[partition] * held * tick.div_duration_f64(span).min(1.0);
        let full =
            (held * topic.shares[partition]).min(bound + in_a_tick) / full_segment(config, &feed);
        (all, live) = (all + segments, kept.max(full).max(live));
        steps += segments * per_step;
        if let Some(rules) = config.compaction {
            // The cleaner looks over the whole log after each upload, and a round rewrites all of it.
            let by_ratio = segments / (rules.min_dirty_ratio * kept).max(1.0);
            let by_memory = batches / feed.payload.batches_per_round(rules) as f64;
            steps += 3.0 * segments * kept / GLANCES + (by_ratio + by_memory) * (1.0 + full);
        }
    }
    if live > MAX_LIVE_SEGMENTS {
        let (name, live, limit) =
            (&topic.name, spell::number(live as u64), spell::number(MAX_LIVE_SEGMENTS as u64));
        invalid!(
            "the scenario is too large: {name}-{partition} would hold {live} segments at once, and may hold {limit}: add partitions, or raise tier.max.lag.ms or segment.bytes"
        );
    }
    Ok((steps + replays as f64 * live.min(all) / GLANCES).ceil() as u64)
}

/// No more than an estimate: the twin finds the true number.
fn segments(
    config: &LogConfig,
    feed: &Feed<'_>,
    batches: f64,
    span: Duration,
    tick: Duration,
) -> f64 {
    let ages = [
        Some(config.segment_age),
        config.tiered.then_some(config.tier_max_lag),
        config.compaction.map(|rules| rules.max_lag),
        config.retention.age,
        config.retention.bytes.filter(|&bytes| bytes == 0).map(|_| Duration::ZERO),
    ];
    let age = ages.into_iter().flatten().min().unwrap_or(span).max(tick);
    (batches * f64::from(feed.payload.batch_bytes) / full_segment(config, feed))
        .max(span.div_duration_f64(age))
        .min(batches)
}

/// The share of a stage's segments that exist at one time.
fn share_kept(config: &LogConfig, feed: &Feed<'_>, bytes: f64, span: Duration) -> f64 {
    let by_age = config.retention.age.map(|age| age.div_duration_f64(span));
    let by_size = config.retention.bytes.map(|limit| limit as f64 / bytes);
    let lag = config.compaction.map_or(0.0, |rules| rules.min_lag.div_duration_f64(span));
    let by_keys = clean_bytes(config, feed).map(|most| most / bytes + lag);
    [by_age, by_size, by_keys].into_iter().flatten().fold(1.0, f64::min)
}

fn full_segment(config: &LogConfig, feed: &Feed<'_>) -> f64 {
    let batch_bytes = feed.payload.batch_bytes;
    f64::from((config.segment_bytes / batch_bytes).max(1) * batch_bytes)
}

/// The size at which a compacted log is cleaned.
fn clean_bytes(config: &LogConfig, feed: &Feed<'_>) -> Option<f64> {
    let record_bytes = f64::from(feed.payload.batch_bytes) / f64::from(feed.payload.batch_records);
    Some(feed.payload.keys? as f64 * record_bytes / (1.0 - config.compaction?.min_dirty_ratio))
}
