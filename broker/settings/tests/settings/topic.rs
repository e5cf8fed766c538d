//! Topic settings: checking, layering and describing.

use std::time::Duration;

use tierlog_settings::{Kind, Source, TopicSettings, check_topic_setting, topic_setting_kind};

use crate::{file, load, pairs};

fn topic(broker: &str, overrides: &[&str]) -> TopicSettings {
    load(&file(broker)).topic(&pairs(overrides))
}

#[test]
fn values_are_stored_as_kafka_prints_them() {
    let cases = [
        ("retention.ms", " 7d ", "604800000"),
        ("retention.ms", "1H 30Min", "5400000"),
        ("retention.ms", "2 days", "172800000"),
        ("retention.ms", "+010", "10"),
        ("retention.ms", "-1", "-1"),
        ("retention.bytes", "10GiB", "10737418240"),
        ("retention.bytes", "1.5 gb", "1500000000"),
        ("segment.bytes", "16KiB", "16384"),
        ("write.caching", "TRUE", "true"),
        ("message.timestamp.type", "logappendtime", "LogAppendTime"),
        ("cleanup.policy", "Delete, delete", "delete"),
        ("cleanup.policy", "", ""),
    ];
    for (key, value, stored) in cases {
        assert_eq!(check_topic_setting(key, value).as_deref(), Ok(stored), "{key}={value}");
    }
}

#[test]
fn a_refusal_says_why() {
    let cases = [
        ("retention.ms", "", "or -1 for no limit"),
        ("retention.ms", "-2", "or -1 for no limit"),
        ("retention.ms", "1M", "expected milliseconds"),
        ("retention.ms", "1500us", "expected milliseconds"),
        ("retention.ms", "10GiB", "expected milliseconds"),
        ("retention.ms", "9223372036854775808", "expected milliseconds"),
        ("retention.ms", "18446744073709551615s 1000ms", "expected milliseconds"),
        ("retention.bytes", "99999999999999999999EiB", "expected bytes"),
        ("segment.bytes", "16383", "from 16KiB to 2147483647"),
        ("segment.bytes", "2GiB", "from 16KiB to 2147483647"),
        ("min.insync.replicas", "1k", "expected a whole number"),
        ("cleanup.policy", "delete,shred", "expected delete or compact"),
        ("compression.type", "none", "expected producer or uncompressed"),
        ("unclean.leader.election.enable", "often", "expected true or false"),
        ("flush.ms", "1", "Tierlog does not support this Kafka topic setting"),
        ("Retention.MS", "1", "unknown setting; did you mean retention.ms?"),
        ("log.retention.hours", "1", "unknown setting; did you mean retention.ms?"),
        ("colour", "red", "unknown setting; docs/"),
    ];
    for (key, value, reason) in cases {
        let refusal = check_topic_setting(key, value).unwrap_err().to_string();
        assert!(refusal.starts_with(&format!("{key}={value}: ")), "{refusal}");
        assert!(refusal.contains(reason), "{refusal}");
    }
}

#[test]
fn a_refusal_is_one_short_line_whatever_the_input() {
    let input = "é\n".repeat(20_000);
    let refusal = check_topic_setting(&input, &input).unwrap_err().to_string();
    assert!(refusal.len() < 1000 && !refusal.contains('\n'), "{refusal}");
}

#[test]
fn a_topic_beats_the_broker_beats_the_default() {
    let broker = "log.roll.hours=2\nlog.write.caching=true\nmessage.max.bytes=2MiB";
    assert_eq!(
        topic(broker, &["max.message.bytes=100", "message.timestamp.type=LogAppendTime"]),
        TopicSettings {
            deletes: true,
            compacts: false,
            min_dirty_ratio: 0.5,
            min_compaction_lag: Duration::ZERO,
            max_compaction_lag: Duration::from_millis(i64::MAX as u64),
            delete_retention: Duration::from_hours(24),
            segment_bytes: 128 << 20,
            segment_age: Duration::from_hours(2),
            retention: Some(Duration::from_hours(7 * 24)),
            retention_bytes: None,
            local_retention: Some(Duration::from_hours(1)),
            local_retention_bytes: None,
            remote_storage: true,
            tier_max_lag: Duration::from_mins(10),
            merges: true,
            storage_class: "default".into(),
            write_caching: true,
            account: None,
            takes_dead_letters: false,
            max_message_bytes: 100,
            compression: None,
            min_insync_replicas: 1,
            elects_uncleanly: false,
            log_append_time: true,
            timestamp_before_max: None,
            timestamp_after_max: Some(Duration::from_hours(1)),
        }
    );
}

#[test]
fn local_retention_can_follow_the_topics_total() {
    let follows = topic("log.local.retention.ms=-2", &["retention.ms=5", "retention.bytes=9"]);
    assert_eq!(follows.local_retention, Some(Duration::from_millis(5)));
    assert_eq!(follows.local_retention_bytes, Some(9));
    assert_eq!(topic("", &["local.retention.ms=-1"]).local_retention, None);
}

#[test]
fn an_override_that_was_never_checked_does_not_count() {
    assert_eq!(topic("log.segment.bytes=1MiB", &["segment.bytes=-5"]).segment_bytes, 1 << 20);
}

#[test]
fn a_description_lists_every_level() {
    let settings = load(&file("log.retention.hours=1d\nlog.roll.hours=1"));
    let described = settings.describe_topic(&pairs(&["retention.ms=5"]));
    let find = |name| described.iter().find(|entry| entry.name == name).unwrap();
    let summary = |name| (find(name).value.as_deref().unwrap(), find(name).source);

    assert_eq!(summary("retention.ms"), ("5", Source::Topic));
    assert_eq!(summary("segment.ms"), ("3600000", Source::StaticBroker));
    assert_eq!(summary("cleanup.policy"), ("delete", Source::Default));
    assert!(described.iter().all(|entry| !entry.read_only));

    let synonyms = find("retention.ms").synonyms.iter();
    assert_eq!(
        synonyms.map(|s| (s.name, s.value.as_deref().unwrap(), s.source)).collect::<Vec<_>>(),
        [
            ("retention.ms", "5", Source::Topic),
            ("log.retention.hours", "24", Source::StaticBroker),
            ("log.retention.ms", "604800000", Source::Default),
        ]
    );
}

#[test]
fn only_topic_settings_have_a_kind() {
    assert_eq!(topic_setting_kind("cleanup.policy"), Some(Kind::List));
    assert_eq!(topic_setting_kind("log.cleanup.policy"), None);
}
