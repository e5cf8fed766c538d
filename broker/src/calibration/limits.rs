//! What is too long or too large to play in real time.

use std::time::Duration;

use tierlog_billing::{Invalid, invalid};
use tierlog_cost::script::Script;
use tierlog_cost::{Scenario, spell};

/// With the time to start, it must stay within one period of the meters.
const MAX_TIME: Duration = Duration::from_mins(30);
const MAX_TICK: Duration = Duration::from_secs(10);
const MAX_PARTITIONS: usize = 256;
/// Each has a thread.
const MAX_CONSUMERS: u64 = 64;
const MAX_BATCH_BYTES: u32 = 1 << 20;
const MAX_BYTES: u64 = 8 << 30;
const MAX_BYTES_PER_SECOND: u64 = 64 << 20;
const MAX_BATCHES_PER_SECOND: u64 = 5000;
const MAX_RECORDS_PER_SECOND: u64 = 200_000;
const SECOND: Duration = Duration::from_secs(1);

pub fn check_scenario(scenario: &Scenario) -> Result<(), Invalid> {
    let time = scenario.warm_up + scenario.duration;
    if time > MAX_TIME {
        invalid!(
            "a calibration plays in real time, for at most {}, and warm_up and duration come to \
             {}: shorten them, or start from the example calibrate-steady",
            spell::span(MAX_TIME),
            spell::span(time)
        );
    }
    if !scenario.outages.is_empty() {
        invalid!("a calibration cannot take a real bucket down: remove each [[outage]]");
    }
    let topics = || scenario.topics.iter();
    let partitions: usize = topics().map(|topic| topic.shares.len()).sum();
    if partitions > MAX_PARTITIONS {
        invalid!("a calibration may have {MAX_PARTITIONS} partitions, and this has {partitions}");
    }
    let consumers = topics().map(|topic| {
        let lagging: u64 = topic.lagging.iter().map(|lagging| lagging.count).sum();
        topic.consumers + lagging + topic.replays.len() as u64
    });
    match consumers.sum() {
        0..=MAX_CONSUMERS => Ok(()),
        count => invalid!(
            "a calibration may have {MAX_CONSUMERS} consumers, with those that lag or replay, and \
             this has {count}"
        ),
    }
}

/// Returns how many bytes it writes.
pub fn check_script(script: &Script) -> Result<u64, Invalid> {
    if script.settings.tier_interval > MAX_TICK {
        invalid!("in a calibration, tier.interval.ms may be at most {}", spell::span(MAX_TICK));
    }
    let feeds: Vec<_> = script.partitions().map(|(place, it)| script.feed(place, it)).collect();
    if feeds.iter().any(|feed| feed.payload.batch_bytes > MAX_BATCH_BYTES) {
        let limit = spell::bytes(MAX_BATCH_BYTES.into());
        invalid!("in a calibration, record_size and batch_size may be at most {limit}");
    }
    let (mut from, mut written) = (script.timeline.start, 0);
    while from < script.timeline.end {
        let (mut bytes, mut batches, mut records) = (0, 0, 0);
        for feed in &feeds {
            let count = feed.batches_by(from + SECOND) - feed.batches_by(from);
            batches += count;
            bytes += count * u64::from(feed.payload.batch_bytes);
            records += count * u64::from(feed.payload.batch_records);
        }
        let spell_number: fn(u64) -> String = spell::number;
        for (count, limit, spell, unit, advice) in [
            (bytes, MAX_BYTES_PER_SECOND, spell::bytes as fn(u64) -> String, "", "lower rate"),
            (batches, MAX_BATCHES_PER_SECOND, spell_number, " batches", "raise batch_size"),
            (records, MAX_RECORDS_PER_SECOND, spell_number, " records", "raise record_size"),
        ] {
            if count > limit {
                let (count, limit) = (spell(count), spell(limit));
                invalid!(
                    "a calibration may write {limit}{unit} a second, and this writes {count}: {advice}"
                );
            }
        }
        (from, written) = (from + SECOND, written + bytes);
    }
    if written > MAX_BYTES {
        let (written, limit) = (spell::bytes(written), spell::bytes(MAX_BYTES));
        invalid!(
            "a calibration may write {limit} in all, and this writes {written}: lower rate or duration"
        );
    }
    Ok(written)
}
