//! Plays the same scripts to Tierlog and to Apache Kafka, and compares their answers.
//!
//! `README.md` beside this file says how to run it, and how to add a script or a difference.

mod compare;
mod intended;
mod normalise;
mod play;
mod scripts;
mod secured;
mod stage;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::ops::RangeInclusive;

use tierlog_tests::prelude::*;

use crate::intended::Intended;
use crate::play::{Comparison, api};
use crate::scripts::SCRIPTS;

const MANUAL: &str = include_str!("../../docs/compatibility.md");

/// The variable that narrows a run to some APIs.
const ONLY: &str = "TIERLOG_TEST_APIS";
/// How many versions of a script play at the same time. A play mostly waits for Kafka's syncs.
const AT_ONCE: usize = 8;

/// As Kafka has them: see `interop/test_differential.py`.
const SETTINGS: Settings = &[
    ("group.initial.rebalance.delay.ms", "0"),
    ("group.min.session.timeout.ms", "6000"),
    ("offsets.topic.num.partitions", "1"),
    ("share.coordinator.state.topic.num.partitions", "1"),
    ("transaction.state.log.num.partitions", "1"),
];

#[test]
fn tierlog_answers_as_kafka_does() {
    let kafka = env::var("TIERLOG_TEST_BROKER")
        .expect("Kafka's address in TIERLOG_TEST_BROKER: use `tests/interop/run -k differential`");
    let broker = Broker::start(SETTINGS);
    let (kafka, tierlog) = (Client::connect(&kafka), broker.connect());
    assert_kafka_has_every_version(&kafka, &tierlog);

    let (mut comparisons, mut failures) = (vec![], vec![]);
    for script in SCRIPTS.iter().filter(|script| is_wanted(&api(script.key))) {
        let versions = Vec::from_iter(script.since..=*tierlog.advertised()[&script.key].end());
        for together in versions.chunks(if script.takes_turns { 1 } else { AT_ONCE }) {
            match play::compare_at(together, script, &kafka, &tierlog) {
                Some(played) => comparisons.extend(played),
                None => failures.push(format!("{} {together:?}: a script failed", api(script.key))),
            }
        }
    }
    failures.extend(unplayed(&comparisons, tierlog.advertised(), is_wanted));
    let cases: BTreeSet<_> = comparisons.iter().map(|it| (&it.api, &it.case)).collect();
    println!("{} cases, and {} answers from each broker", cases.len(), comparisons.len());

    let mut intended = Intended::parse(MANUAL);
    failures.extend(unlisted(&comparisons, &mut intended));
    failures.extend(intended.unseen(|api, case| is_wanted(api) && !secured::is_its(case)));
    assert!(failures.is_empty(), "see docs/compatibility.md\n{}", failures.join("\n"));
    assert!(!cases.is_empty(), "{ONLY} names no API");
}

fn is_wanted(api: &str) -> bool {
    env::var(ONLY).map_or(true, |apis| apis.split(',').any(|it| it == api))
}

fn assert_kafka_has_every_version(kafka: &Client, tierlog: &Client) {
    for (&key, ours) in tierlog.advertised() {
        let theirs = kafka.advertised().get(&key);
        let shared = theirs.is_some_and(|it| it.contains(ours.start()) && it.contains(ours.end()));
        assert!(shared, "{}: Tierlog has {ours:?}, and Kafka {theirs:?}", api(key));
    }
}

/// A line for each advertised version at which nothing was compared.
fn unplayed(
    comparisons: &[Comparison],
    advertised: &BTreeMap<i16, RangeInclusive<i16>>,
    is_wanted: fn(&str) -> bool,
) -> Vec<String> {
    let mut played = BTreeSet::from_iter(comparisons.iter().map(|it| (it.api.clone(), it.version)));
    // The message types lack these, so `produce::addressing` sends them itself.
    played.extend((0..3).map(|version| (api(ProduceRequest::KEY), version)));
    let apis = advertised.iter();
    let all = apis.flat_map(|(&key, versions)| versions.clone().map(move |it| (api(key), it)));
    let unplayed = all.filter(|it| is_wanted(&it.0) && !played.contains(it));
    unplayed
        .map(|(api, version)| format!("{api} v{version} is advertised, and not played"))
        .collect()
}

/// A line for each difference that the manual lacks, with the versions at which it occurs.
fn unlisted(comparisons: &[Comparison], intended: &mut Intended) -> Vec<String> {
    let mut versions = BTreeMap::<_, BTreeSet<_>>::new();
    for Comparison { api, version, case, differences } in comparisons {
        for difference in differences {
            if !intended.excuses(api, *version, case, difference) {
                versions.entry(format!("{api}, {case}: {difference}")).or_default().insert(version);
            }
        }
    }
    versions.iter().map(|(line, versions)| format!("{line}, at {versions:?}")).collect()
}

#[test]
fn an_api_or_a_version_without_a_script_is_a_failure() {
    let fetch = FetchRequest::KEY;
    let played = Comparison { api: api(fetch), version: 5, case: "a".into(), differences: vec![] };
    let advertised = BTreeMap::from([(fetch, 4..=5), (MetadataRequest::KEY, 0..=0)]);
    assert_eq!(
        unplayed(&[played], &advertised, |_| true),
        ["Fetch v4 is advertised, and not played", "Metadata v0 is advertised, and not played"]
    );
}
