//! Writes the scenario that a live topic's ledger describes.

use std::time::Duration;

use tierlog_billing::Observed;
use tierlog_billing::text::{DAY, HOUR, time};
use tierlog_settings::Overrides;

use crate::scenario::settings::{BROKER_KEYS, TOPIC_KEYS};
use crate::scenario::units::MAX_SPAN;

/// For a topic whose size settles at no age that its settings tell.
const MIN_WARM_UP: Duration = Duration::from_hours(30 * 24);

/// Its warm-up is long enough for the settings after `changes` too.
pub fn write(observed: &Observed, changes: &Overrides, sheet: &str, keys: Option<u64>) -> String {
    let Observed { topic, partition_bytes_in, now, .. } = observed;
    let written: u64 = partition_bytes_in.iter().sum();
    let record_bytes = now.record_bytes.unwrap_or(1024).max(1);
    let mut lines = vec![
        format!(
            "# {topic}, as the ledger has it from {} to {}.",
            time::brief(observed.from),
            time::brief(observed.to)
        ),
        format!("name = {topic:?}\nduration = \"1 month\""),
        format!("warm_up = \"{}h\"", warm_up(observed, changes).as_secs().div_ceil(HOUR.as_secs())),
        format!("sheet = {sheet:?}\n\n[settings]"),
    ];
    lines.extend(settings(&observed.broker_settings, &BROKER_KEYS));
    lines.push(format!("\n[[topic]]\nname = {topic:?}\npartitions = {}", partition_bytes_in.len()));
    let rate = written as f64 * 1000.0 / observed.covered_ms.max(1) as f64;
    lines.push(format!("rate = \"{rate:.3} B/s\"\nrecord_size = {record_bytes}"));
    if written > 0 {
        lines.push(format!(
            "shares = {:?}",
            weights(partition_bytes_in.iter().map(|&it| it as f64))
        ));
    }
    if written > 0 && observed.hourly_ms.iter().all(|&ms| ms > 0) {
        let hours = observed.hourly_bytes_in.iter().zip(observed.hourly_ms);
        lines.push(format!(
            "hourly = {:?}",
            weights(hours.map(|(&bytes, ms)| bytes as f64 / ms as f64))
        ));
    }
    let is_compacted =
        observed.settings.get("cleanup.policy").is_some_and(|it| it.contains("compact"));
    let clean_bytes = if now.cleaned_bytes > 0 { now.cleaned_bytes } else { now.retained_bytes };
    let keys = keys.or(is_compacted.then(|| (clean_bytes / record_bytes).max(1)));
    lines.extend(keys.map(|keys| format!("keys = {keys}")));

    let times_read =
        |bytes: u64| if written == 0 { 0.0 } else { (bytes as f64 / written as f64).min(1000.0) };
    let live = observed.reads.first().map_or(0.0, |band| times_read(band.bytes));
    lines.push(format!("consumers = {}\n\n[topic.settings]", live.round()));
    lines.extend(settings(&observed.settings, &TOPIC_KEYS));
    for (place, band) in observed.reads.iter().enumerate().skip(1) {
        let next = observed.reads.get(place + 1).map_or(u64::MAX, |it| it.older_than_ms);
        let age =
            band.older_than_ms.midpoint(next.min(observed.oldest_read_ms).max(band.older_than_ms));
        lines.extend(readers(Duration::from_millis(age).min(MAX_SPAN / 2), times_read(band.bytes)));
    }
    lines.join("\n") + "\n"
}

/// Data of this age is read `times` over: by groups that lag, and the rest by a daily replay.
fn readers(age: Duration, times: f64) -> impl Iterator<Item = String> {
    let (age, groups, span) = (age.as_secs(), times.floor(), DAY.mul_f64(times.fract()).as_secs());
    let reach = age + span;
    let lagging = format!("\n[[topic.lagging]]\nlag = \"{age}s\"\ncount = {groups}");
    let replay = format!(
        "\n[[topic.replay]]\nat = \"0s\"\nevery = \"1d\"\nreach = \"{reach}s\"\nspan = \"{span}s\""
    );
    [(groups > 0.0).then_some(lagging), (span > 0).then_some(replay)].into_iter().flatten()
}

fn settings(given: &Overrides, keys: &[&str]) -> impl Iterator<Item = String> {
    let line =
        |key: &&str| Some(format!("{key} = {:?}", tierlog_settings::spell(key, given.get(*key)?)));
    keys.iter().filter_map(line)
}

/// Whole numbers, the largest of them 100,000.
fn weights(numbers: impl Iterator<Item = f64> + Clone) -> Vec<u32> {
    let largest = numbers.clone().fold(0.0, f64::max);
    numbers.map(|number| (number / largest * 1e5).round() as u32).collect()
}

/// Long enough to fill the topic. One that keeps everything gets as old as it is now.
fn warm_up(observed: &Observed, changes: &Overrides) -> Duration {
    let fills = |changes: &Overrides| {
        let value =
            |key| changes.get(key).or(observed.settings.get(key)).map_or("", String::as_str);
        let age = value("retention.ms")
            .parse()
            .ok()
            .filter(|_| value("cleanup.policy").contains("delete"));
        let unlimited = Duration::from_millis(observed.now.oldest_ms).max(MIN_WARM_UP);
        let limit: Option<f64> =
            value("retention.bytes").parse().ok().filter(|&bytes| bytes >= 0.0);
        let written = observed.partition_bytes_in.iter().sum::<u64>() as f64;
        let whole = limit.map(|limit| limit * observed.partition_bytes_in.len() as f64);
        let by_size = whole
            .filter(|_| written > 0.0)
            .map(|it| (it / written * observed.covered_ms as f64) as u64);
        age.into_iter().chain(by_size).min().map_or(unlimited, Duration::from_millis)
    };
    (fills(changes).max(fills(&Overrides::new())) + DAY).min(MAX_SPAN)
}
