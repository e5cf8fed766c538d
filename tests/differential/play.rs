//! Plays one script to both brokers, and compares what they answered.

use std::thread;

use tierlog_tests::prelude::*;

use crate::compare::{Difference, compare};
use crate::scripts::Script;
use crate::stage::{Stage, Transcript};

/// One case at one version.
pub struct Comparison {
    pub api: String,
    pub version: i16,
    pub case: String,
    pub differences: Vec<Difference>,
}

pub fn api(key: i16) -> String {
    format!("{:?}", ApiKey::try_from(key).unwrap())
}

/// Plays all `versions` at the same time. `None` if a play panicked, which has printed why.
pub fn compare_at(
    versions: &[i16],
    script: &Script,
    kafka: &Client,
    tierlog: &Client,
) -> Option<Vec<Comparison>> {
    let transcripts = thread::scope(|scope| {
        let start = |version, name, broker| {
            let play = move || {
                let mut stage = Stage::new(broker, tierlog, script.key, version);
                (script.play)(&mut stage);
                stage.into_transcript()
            };
            let name = format!("{} v{version} on {name}", api(script.key));
            thread::Builder::new().name(name).spawn_scoped(scope, play).unwrap()
        };
        let on_both = |&it| [start(it, "Kafka", kafka), start(it, "Tierlog", tierlog)];
        let plays = Vec::from_iter(versions.iter().map(on_both));
        Vec::from_iter(plays.into_iter().map(|pair| pair.map(|play| play.join().ok())))
    });
    let mut comparisons = vec![];
    for (&version, [kafka, tierlog]) in versions.iter().zip(transcripts) {
        comparisons.extend(compare_cases(script.key, version, kafka?, tierlog?));
    }
    Some(comparisons)
}

fn compare_cases(key: i16, version: i16, kafka: Transcript, ours: Transcript) -> Vec<Comparison> {
    assert!(kafka.keys().eq(ours.keys()), "a script's cases depend on the broker");
    let comparisons = kafka.into_iter().map(|(case, answer)| {
        let differences = compare(&answer, &ours[&case]);
        Comparison { api: api(key), version, case, differences }
    });
    comparisons.collect()
}
