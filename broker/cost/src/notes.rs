//! What a reader must know before trusting a bill.

use std::time::Duration;

use tierlog_storage::twin::Cache;

use crate::books::Books;
use crate::script::{Cue, Script};
use crate::{Simulation, spell};

pub fn of(simulation: &Simulation, books: &Books) -> Vec<String> {
    let script = &simulation.script;
    let missed = spell::bytes(books.missed_bytes);
    let notes = [
        filling(script),
        crowded_cache(script),
        (books.missed_bytes > 0)
            .then(|| format!("{missed} expired before a lagging consumer came to it.")),
        (script.scenario.cluster.broker_price.is_none())
            .then(|| "Brokers count as free: give broker_price under [cluster].".into()),
    ];
    notes.into_iter().flatten().collect()
}

/// Names the topic that takes the longest to fill, if the warm-up is too short for it.
fn filling(script: &Script) -> Option<String> {
    let topics = script.scenario.topics.iter().zip(&script.parts);
    let ages = topics.filter_map(|(topic, part)| {
        let config = &part.stages[0].config;
        let is_bounded = config.compaction.is_some() || config.retention.bytes.is_some();
        (!is_bounded).then_some((config.retention.age.unwrap_or(Duration::MAX), &topic.name))
    });
    match ages.max().filter(|&(age, _)| script.scenario.warm_up < age)? {
        (Duration::MAX, name) => {
            Some(format!("{name} keeps everything, so each month will cost more than the last."))
        }
        (age, name) => {
            let age = spell::span(age);
            Some(format!(
                "{name} takes {age} to fill, and costs less until then: set warm_up = \"{age}\" for its steady state."
            ))
        }
    }
}

fn crowded_cache(script: &Script) -> Option<String> {
    let replays = script.parts.iter().flat_map(|part| &part.cues).filter_map(|cue| match cue.1 {
        Cue::Replay { cache, .. } => Some(cache),
        _ => None,
    });
    let cache = replays.chain([script.cache]).max_by_key(|cache| cache.readers)?;
    let brokers = script.scenario.cluster.brokers as usize;
    let fits = |&bytes: &u64| Cache { bytes, readers: cache.readers.div_ceil(brokers) }.holds_all();
    let enough = (0..40).map(|doublings| cache.bytes << doublings).find(fits)?;
    (enough != cache.bytes).then(|| {
        let (readers, enough) = (spell::number(cache.readers), spell::bytes(enough));
        format!("{readers} partitions are read from the bucket at once, which is more than the cache holds. A real broker would repeat GETs that are counted once here, unless remote.cache.bytes is {enough}.")
    })
}
