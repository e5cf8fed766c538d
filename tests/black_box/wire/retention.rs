//! Moving the log start: DeleteRecords, and retention by time and size.

use tierlog_tests::prelude::*;

/// The least that Kafka accepts.
const ONE_MIB_SEGMENTS: (&str, &str) = ("segment.bytes", "1048576");
const DAY_MS: i64 = 86_400_000;

/// Two of these do not fit in one segment.
fn large_batch() -> Batch {
    Batch::random(&mut Rng::with_seed(43), 600_000)
}

/// Returns once retention has had a turn, which a new topic's expired record shows.
fn await_retention(client: &mut Client) {
    for _ in 0..2 {
        let witness = client.new_partition(&[("retention.ms", "1")]);
        client.append(&witness, Batch::of(&["a"]));
        eventually(|| client.start_offset(&witness), 1);
    }
}

#[test]
fn delete_records_moves_the_start_into_a_batch_at_every_version() {
    Target::connect().at_each_version::<DeleteRecordsRequest>(|client, _| {
        let partition = client.new_partition(&[]);
        let stored = client.append(&partition, Batch::of(&["a", "b", "c"]));
        assert_eq!(client.trim(&partition, 2), Ok(2));
        assert_eq!(client.start_offset(&partition), 2);
        assert_eq!(client.fetch(&partition, 1), Err(OffsetOutOfRange));

        let data = client.fetch_one(&request::fetch(&[(&partition, 2)]));
        assert_eq!((batches_of(&data), data.log_start_offset), (Ok(vec![stored]), 2));
    });
}

#[test]
fn the_log_start_neither_goes_back_nor_passes_the_high_watermark() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    client.append(&partition, Batch::of(&["a", "b", "c"]));
    for (offset, expected) in [
        (4, Err(OffsetOutOfRange)),
        (-2, Err(OffsetOutOfRange)),
        (2, Ok(2)),
        (1, Ok(2)),
        (request::LATEST, Ok(3)),
    ] {
        assert_eq!(client.trim(&partition, offset), expected, "{offset}");
    }
    assert_eq!(client.trim(&partition.topic.partition(1), 0), Err(UnknownTopicOrPartition));
    assert_eq!(client.produce(&partition, &Batch::of(&["d"])), Ok(3));
}

#[test]
fn offsets_go_on_after_everything_has_expired() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[("retention.ms", "100")]);
    client.append(&partition, Batch::of(&["a", "b"]));
    eventually(|| client.start_offset(&partition), 2);
    assert_eq!(client.fetch(&partition, 0), Err(OffsetOutOfRange));
    assert_eq!(client.fetch(&partition, 2), Ok(vec![]));
    assert_eq!(client.produce(&partition, &Batch::of(&["c"])), Ok(2));
}

#[test]
fn retention_by_time_follows_record_timestamps_and_stops_at_the_first_live_segment() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[ONE_MIB_SEGMENTS, ("retention.ms", "86400000")]);
    for days_old in [3, 2, 0, 2, 0] {
        client.append(&partition, large_batch().stamped(now_ms() - days_old * DAY_MS));
    }
    await_retention(&mut client);
    eventually(|| client.start_offset(&partition), 2);
}

#[test]
fn retention_by_size_keeps_at_least_the_limit() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[ONE_MIB_SEGMENTS, ("retention.bytes", "1500000")]);
    for _ in 0..5 {
        client.append(&partition, large_batch());
    }
    await_retention(&mut client);
    eventually(|| client.start_offset(&partition), 2);
}

#[test]
fn old_timestamps_expire_nothing_under_unlimited_retention_or_log_append_time() {
    let mut client = Target::connect();
    for setting in [("retention.ms", "-1"), ("message.timestamp.type", "LogAppendTime")] {
        let partition = client.new_partition(&[ONE_MIB_SEGMENTS, setting]);
        for _ in 0..2 {
            client.append(&partition, large_batch().stamped(1));
        }
        await_retention(&mut client);
        assert_eq!(client.start_offset(&partition), 0, "{setting:?}");
    }
}

#[test]
fn records_without_timestamps_expire_by_the_time_of_their_append() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    client.append(&partition, Batch::at(&[-1]));
    await_retention(&mut client);
    assert_eq!(client.start_offset(&partition), 0);

    client.alter_setting(&partition.topic, request::SET, "retention.ms", "1").unwrap();
    eventually(|| client.start_offset(&partition), 1);
}
