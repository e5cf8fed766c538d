//! The timestamps that a broker checks, corrects or assigns.

use tierlog_tests::batch::LOG_APPEND_TIME;
use tierlog_tests::prelude::*;

const MINUTE_MS: i64 = 60_000;

#[test]
fn a_false_maximum_timestamp_is_corrected_from_the_records() {
    let mut client = Target::connect();
    for codec in Codec::ALL {
        let partition = client.new_partition(&[("retention.ms", "-1")]);
        for (base, claimed) in [(1000, -1), (2000, 2010), (3000, 9000)] {
            let batch = Batch::at(&[base + 10, base + 30, base + 20]).compressed(codec);
            let offset = client.produce(&partition, &Batch { max_timestamp: claimed, ..batch });
            let offset = offset.unwrap();

            // Reading a batch checks its CRC.
            let stored = only(client.fetch(&partition, offset).unwrap());
            assert_eq!(stored.max_timestamp, base + 30, "{codec:?} claiming {claimed}");
            assert_eq!(client.search(&partition, base + 25), (offset + 1, base + 30));
        }
    }
}

#[test]
fn a_record_too_far_from_the_brokers_clock_spoils_its_batch() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[
        ("message.timestamp.before.max.ms", "600000"),
        ("message.timestamp.after.max.ms", "300000"),
    ]);
    for codec in [Codec::None, Codec::Zstd] {
        for (minutes, accepted) in [(-11, false), (-9, true), (4, true), (6, false)] {
            let now = now_ms();
            let batch = Batch::at(&[now, now + minutes * MINUTE_MS, now]).compressed(codec);
            let error = client.produce(&partition, &batch).err();
            assert_eq!(error, (!accepted).then_some(InvalidTimestamp), "{minutes} minutes");
        }
    }
    assert_eq!(client.end_offset(&partition), 12);
}

#[test]
fn by_default_any_past_is_accepted_but_only_an_hour_of_future() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    let ahead = |minutes| Batch::at(&[now_ms() + minutes * MINUTE_MS]);
    assert_eq!(client.produce(&partition, &ahead(61)), Err(InvalidTimestamp));
    assert_eq!(client.produce(&partition, &ahead(59)), Ok(0));
    assert_eq!(client.produce(&partition, &Batch::at(&[1])), Ok(1));
}

#[test]
fn log_append_time_replaces_the_producers_timestamps() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[("message.timestamp.type", "LogAppendTime")]);
    let batch = Batch::at(&[1, now_ms() + 600 * MINUTE_MS]).compressed(Codec::Gzip);

    let before = now_ms();
    let response = client.call(&request::produce(&partition, batch.encode()));
    let stamp = only(only(response.responses).partition_responses).log_append_time_ms;
    assert!((before..=now_ms()).contains(&stamp), "{stamp} is not now");

    let stored = only(client.fetch(&partition, 0).unwrap());
    assert_eq!((stored.flags, stored.max_timestamp), (LOG_APPEND_TIME, stamp));
    assert_eq!(client.search(&partition, 2), (0, stamp));
    assert_eq!(client.search(&partition, stamp + 1), (-1, -1));
}
