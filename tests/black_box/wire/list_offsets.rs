//! ListOffsets: the ends of the log, and search by time.

use tierlog_tests::prelude::*;
use tierlog_tests::request::{EARLIEST, EARLIEST_LOCAL, LATEST, LATEST_TIERED, MAX_TIMESTAMP};

const NOT_FOUND: (i64, i64) = (-1, -1);
const KEEP_FOR_EVER: Settings = &[("retention.ms", "-1")];

#[test]
fn list_offsets_finds_the_ends_and_a_time_at_every_version() {
    let mut client = Target::connect();
    let partition = client.new_partition(KEEP_FOR_EVER);
    client.append(&partition, Batch::at(&[100, 300, 200]));
    client.at_each_version::<ListOffsetsRequest>(|client, version| {
        for (since, timestamp, expected) in [
            (1, LATEST, (3, -1)),
            (1, EARLIEST, (0, -1)),
            (1, 101, (1, 300)),
            (1, 301, NOT_FOUND),
            (7, MAX_TIMESTAMP, (1, 300)),
            (8, EARLIEST_LOCAL, (0, -1)),
            (9, LATEST_TIERED, NOT_FOUND),
        ] {
            let found =
                client.list_offset(&partition, timestamp).map(|it| (it.offset, it.timestamp));
            let expected = if since <= version { Ok(expected) } else { Err(UnsupportedVersion) };
            assert_eq!(found, expected, "timestamp {timestamp}");
        }
    });
}

#[test]
fn an_empty_log_has_ends_but_no_times() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    let found = [EARLIEST, LATEST, 0, MAX_TIMESTAMP].map(|it| client.search(&partition, it));
    assert_eq!(found, [(0, -1), (0, -1), NOT_FOUND, NOT_FOUND]);
}

#[test]
fn a_time_search_finds_the_lowest_offset_at_or_after_it_among_unordered_records() {
    let mut client = Target::connect();
    let partition = client.new_partition(KEEP_FOR_EVER);
    let (mut rng, mut timestamps) = (Rng::with_seed(23), vec![]);
    for (round, codec) in (0..120).zip(Codec::ALL.into_iter().cycle()) {
        let times: Vec<_> = (0..rng.usize(1..9)).map(|_| round * 5 + rng.i64(1..100)).collect();
        client.produce(&partition, &Batch::at(&times).compressed(codec)).unwrap();
        timestamps.extend(times);
    }
    for target in 0..710 {
        let first = (0..).zip(timestamps.iter().copied()).find(|&(_, time)| target <= time);
        assert_eq!(client.search(&partition, target), first.unwrap_or(NOT_FOUND), "{target}");
    }
}

#[test]
fn the_greatest_timestamp_belongs_to_the_first_record_that_has_it() {
    let mut client = Target::connect();
    let partition = client.new_partition(KEEP_FOR_EVER);
    for times in [[1, 5, 2], [3, 9, 9], [9, 4, 8]] {
        client.append(&partition, Batch::at(&times).compressed(Codec::Lz4));
    }
    assert_eq!(client.search(&partition, MAX_TIMESTAMP), (4, 9));
}

#[test]
fn a_time_search_never_goes_below_the_log_start() {
    let mut client = Target::connect();
    let partition = client.new_partition(KEEP_FOR_EVER);
    client.append(&partition, Batch::at(&[100, 200, 300]));
    client.trim(&partition, 2).unwrap();
    assert_eq!(client.search(&partition, 0), (2, 300));
}

#[test]
fn without_transactions_read_committed_sees_the_whole_log() {
    let mut client = Target::connect();
    let partition = client.new_partition(KEEP_FOR_EVER);
    client.append(&partition, Batch::at(&[100, 200]));
    for (timestamp, offset) in [(LATEST, 2), (200, 1)] {
        let request = request::list_offsets(&partition, timestamp).with_isolation_level(1);
        assert_eq!(only(only(client.call(&request).topics).partitions).offset, offset);
    }
}

#[test]
fn list_offsets_refuses_an_absent_partition_and_one_named_twice() {
    let mut client = Target::connect();
    let topic = client.new_topic(1, &[]);
    for absent in [topic.partition(1), Topic::absent().partition(0)] {
        assert_eq!(client.list_offset(&absent, LATEST), Err(UnknownTopicOrPartition));
    }
    let mut request = request::list_offsets(&topic.partition(0), LATEST);
    request.topics[0].partitions.extend_from_within(..);
    let answer = &only(client.call(&request).topics).partitions[0];
    assert_eq!((outcome(answer.error_code), answer.offset), (Err(InvalidRequest), -1));
}
