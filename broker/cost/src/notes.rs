//! What a reader must know before trusting a bill.

use std::time::Duration;

use tierlog_billing::Decimal;
use tierlog_storage::twin::Cache;

use crate::books::Books;
use crate::scenario::units::MAX_SPAN;
use crate::script::{Cue, Script};
use crate::{Simulation, spell};

pub fn of(simulation: &Simulation, books: &Books, owed: Decimal) -> Vec<String> {
    let script = &simulation.script;
    let missed = spell::bytes(books.missed_bytes);
    let notes = [
        filling(script),
        (owed > Decimal::ZERO).then(|| format!("Objects will expire before their class's minimum duration, so another {} falls due after the end.", spell::number(owed))),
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
    let firsts = script.parts.iter().map(|part| &part.stages[0]).enumerate();
    let uncompacted = firsts.filter(|(_, stage)| stage.config.compaction.is_none());
    let ages = uncompacted
        .map(|(place, stage)| (script.keeps(place, stage), &script.scenario.topics[place].name));
    match ages.max().filter(|&(age, _)| script.scenario.warm_up < age)? {
        (age, name) if MAX_SPAN < age => Some(format!(
            "{name} keeps its data for good, so each month will cost more than the last."
        )),
        (age, name) => {
            // Up to a whole number of the unit that is shown, so that the advice is enough.
            let units = [Duration::from_hours(1), Duration::from_mins(1)];
            let unit =
                units.into_iter().find(|&unit| 24 * unit <= age).map_or(1, |it| it.as_secs());
            let age = spell::span(Duration::from_secs(
                (age.as_secs_f64().ceil() as u64).next_multiple_of(unit),
            ));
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
