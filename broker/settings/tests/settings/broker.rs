//! Broker values: defaults, ranges, and how they are reported.

use std::time::Duration;

use tierlog_settings::{Source, Sources};

use crate::{env, file, flags, load, refusal, reported};

#[test]
fn the_defaults_need_no_source() {
    let settings = load(&Sources::default());
    assert_eq!(settings.node_id, 1);
    assert_eq!(settings.data_dir.to_str(), Some("./tierlog-data"));
    assert_eq!(settings.http.to_string(), "127.0.0.1:9644");
    assert_eq!(settings.bucket_url, None);
    assert_eq!(settings.offsets_retention, Duration::from_hours(7 * 24));
    assert_eq!(settings.connections_max_idle, Some(Duration::from_mins(10)));
}

#[test]
fn every_reported_default_is_accepted_and_reads_back() {
    for entry in load(&Sources::default()).describe() {
        assert_eq!(entry.source, Source::Default, "{entry:?}");
        let line = format!("{}={}", entry.name, entry.value.as_deref().unwrap_or_default());
        assert_eq!(reported(&flags(&[&line]), entry.name), entry.value, "{line}");
    }
}

#[test]
fn each_key_reports_the_value_in_force_in_its_own_unit() {
    let cases = [
        ("log.retention.hours=2d", [Some("172800000"), Some("2880"), Some("48")]),
        ("log.retention.minutes=90", [Some("5400000"), Some("90"), None]),
        ("log.retention.ms=1.5s", [Some("1500"), None, None]),
        ("log.retention.hours=-1", [Some("-1"); 3]),
    ];
    for (line, expected) in cases {
        for (unit, value) in ["ms", "minutes", "hours"].into_iter().zip(expected) {
            let key = format!("log.retention.{unit}");
            assert_eq!(reported(&file(line), &key).as_deref(), value, "{key} after {line}");
        }
    }
}

#[test]
fn sentinels_are_resolved() {
    let memory = |line| load(&file(line)).request_memory_bytes;
    assert_eq!(memory(""), 256 << 20);
    assert_eq!(memory("socket.request.max.bytes=1GiB"), 2 << 30);
    assert_eq!(memory("queued.max.request.bytes=100MiB"), 100 << 20);
    assert_eq!(load(&file("connections.max.idle.ms=-1")).connections_max_idle, None);
}

#[test]
fn a_refusal_names_key_value_place_and_range() {
    assert_eq!(
        refusal(&file("\nnum.partitions=six")),
        "num.partitions=six (from server.properties:2): expected a whole number from 1 to 100000"
    );
    assert_eq!(
        refusal(&env(&["TIERLOG_JOURNAL_BYTES=1\nKiB"])),
        "journal.bytes=1\\nKiB (from $TIERLOG_JOURNAL_BYTES): \
         expected bytes or a size (10MiB) from 1MiB to 64GiB"
    );
}

#[test]
fn a_value_that_cannot_work_is_refused() {
    let cases = [
        ("log.dirs=a,b", "expected one directory, not several"),
        ("log.dirs=", "expected one directory"),
        (r"log.dirs=C:\temp", "expected one directory"),
        ("etcd.endpoints=http://localhost:2379", "a cluster also needs --bucket"),
        ("http.listen=9644", "expected HOST:PORT"),
        ("delete.topic.enable=perhaps", "expected true or false"),
        ("default.replication.factor=32768", "from 1 to 32767"),
        ("log.retention.hours=90m", "expected whole hours"),
        ("log.retention.hours=9223372036854775807", "expected whole hours"),
        ("log.cleaner.min.cleanable.ratio=NaN", "a number from 0 to 1"),
        ("group.consumer.heartbeat.interval.ms=45s", "less than the session timeout"),
        ("group.consumer.session.timeout.ms=1s", "group.consumer.heartbeat.interval.ms=5000"),
        ("group.consumer.assignors=uniform,com.example.Own", "uniform, range or both"),
        ("meter.period.ms=7m", "divides an hour"),
        ("meter.period.ms=0", "from 100ms to 1h"),
        ("queued.max.request.bytes=1MiB", "at least socket.request.max.bytes=104857600"),
        ("group.min.session.timeout.ms=1h", "at least group.min.session.timeout.ms=3600000"),
    ];
    for (line, reason) in cases {
        let refusal = refusal(&file(line));
        assert!(refusal.contains(reason), "{refusal}");
    }
}
