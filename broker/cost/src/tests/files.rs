//! Scenarios as people write them, and get them wrong.

use super::*;
use crate::scenario::EXAMPLES;

const STARTER: &str = EXAMPLES[0].1;

fn refusal(text: &str) -> String {
    Scenario::parse(text.as_bytes(), &load).and_then(Simulation::new).map(drop).unwrap_err().0
}

#[test]
fn every_example_is_sound() {
    for (name, text) in EXAMPLES {
        assert!(Simulation::new(scenario(text)).unwrap().steps() > 0, "{name}");
    }
}

#[test]
fn a_scenario_reads_the_same_however_it_was_saved() {
    let saved = [
        format!("\u{feff}{}", STARTER.replace('\n', " \r\n")),
        STARTER.replace("[[topic", "[[Topic").replace("segment.bytes", "\"Segment.Bytes\""),
        STARTER.replace("5 MiB/s", " 5mib / S").replace("90d", "90 Days").replace("40%", "40 %"),
        STARTER.replace("\"compact\"", "[\"Compact\"]").replace("= 12", "= \"12\""),
    ];
    for text in saved {
        assert_eq!(format!("{:?}", scenario(&text)), format!("{:?}", scenario(STARTER)));
    }
}

#[test]
fn a_rate_has_its_unit_and_its_time() {
    let cases = [
        ("1 MiB/s", MIB),
        ("1.5MB/sec", 1.5e6),
        ("86.4 GB/day", 1e6),
        ("60 KiB/min", 1024.0),
        ("3600 messages/h", 1024.0),
        ("2628 GB/month", 1e6),
    ];
    for (rate, bytes) in cases {
        assert_near(scenario(&STARTER.replace("5 MiB/s", rate)).topics[0].rate, bytes, 1e-9);
    }
}

#[test]
fn a_mistake_is_refused_with_its_line_and_a_suggestion() {
    let cases = [
        (
            "\"90d\"",
            "90",
            "duration is \"90\", which is not a duration from 1s to 10 years, such as",
        ),
        ("\"90d\"", "\"3M\"", "such as 90d"),
        ("\"90d\"", "\"11 years\"", "to 10 years"),
        ("duration =", "duraton =", "is it duration?"),
        ("\"s3-standard\"", "\"s3\"", "give a file, or s3-standard,"),
        ("# plan = \"standard.toml\"", "plan = 'lost.toml'", "cannot read lost.toml"),
        ("brokers = 3", "brokers = 2", "from 3 to 10,000"),
        ("zones = 3", "zone = 3", "cluster.zone means nothing here: is it zones?"),
        ("\"25%\"", "0.25", "such as \"20%\""),
        ("= false", "= 'no'", "true or false"),
        ("\"128MiB\"", "\"1KiB\"", "from 16KiB to"),
        ("segment.bytes", "segment.byte", "is it segment.bytes?"),
        ("segment.bytes", "disk.budget.bytes", "those are segment.bytes,"),
        ("\"1h\"", "\"1 GiB\"", "milliseconds or a duration (30s)"),
        ("retention.ms = \"30d\"", "tier.interval.ms = 5", "move it to [settings]"),
        ("retention.ms = \"30d\"", "tier.storage.class = 'ONEZONE_IA'", "add one to class_sheets"),
        ("retention.ms = \"30d\"", "tier.storage.class = 'Cool'", "expected default or STANDARD"),
        ("\"5 MiB/s\"", "\"5 MiB\"", "such as 10 MiB/s"),
        ("\"5 MiB/s\"", "\"40 Mb/s\"", "such as 10 MiB/s"),
        ("\"5 MiB/s\"", "\"1,500 MiB/s\"", "such as 10 MiB/s"),
        ("\"5 MiB/s\"", "\"-5 MiB/s\"", "such as 10 MiB/s"),
        ("\"5 MiB/s\"", "\"40 mb/s\"", "such as 10 MiB/s"),
        ("skew = 0.5", "retention = '7d'", "as in settings.retention.ms"),
        ("partitions = 12", "partitions = 0", "from 1 to 100,000"),
        ("skew = 0.5", "skew = nan", "from 0 to 5"),
        ("skew = 0.5", "shares = [1, 2]", "has 2 numbers: give 12"),
        ("\"profiles\"", "\"orders\"", "choose another"),
        ("\"profiles\"", "\"a; rm\"", "letters, digits"),
        ("[[topic.lagging]]", "[[topic.laging]]", "is it lagging?"),
        ("\"60d\"", "\"90d\"", "is not before the end: give less than 90d"),
        ("times = 5", "times = 5,", "is not TOML"),
    ];
    for (good, bad, words) in cases {
        let line = 1 + STARTER[..STARTER.find(good).unwrap()].matches('\n').count();
        let refusal = refusal(&STARTER.replacen(good, bad, 1));
        assert!(
            refusal.starts_with(&format!("line {line}")) && refusal.contains(words),
            "{bad}: {refusal}"
        );
    }
    assert!(refusal(&STARTER.replace("keys =", "# ")).contains(": topic[2].keys is missing"));
    assert!(
        refusal(&STARTER.replace("# plan = \"standard", "plan = \"euro"))
            .contains("USD and the plan in EUR")
    );
    assert!(refusal("duration = '1d'").contains("give at least one [[topic]]"));
}

#[test]
fn a_scenario_that_is_too_large_is_refused_before_it_runs() {
    let cases = [
        ("partitions = 100000\nrate = '100 MiB/s'", "it is the work of"),
        ("rate = '100 MiB/s'\nsettings.segment.bytes = '16KiB'", "segments at once"),
        (
            "rate = '1 MiB/s'\nsettings = { retention.ms = '1h', segment.bytes = '1MiB' }\nburst = { at = '1d', lasts = '1h', times = 50000 }",
            "segments at once",
        ),
        (
            "rate = '10 MiB/s'\nkeys = 1000000000\nsettings.cleanup.policy = 'compact'",
            "it is the work of",
        ),
        ("rate = '1 MiB/s'\ngrowth = '1000%'", "lower rate or growth"),
        ("rate = 0\n[[topic.replay]]\nat = '0s'\nevery = '1s'", "bursts and replays"),
    ];
    for (topic, words) in cases {
        let refusal = refusal(&format!("duration = '10 years'\n[[topic]]\nname = 't'\n{topic}"));
        assert!(refusal.contains("too large") && refusal.contains(words), "{refusal}");
    }
}
