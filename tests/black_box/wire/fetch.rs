//! Fetch: which batches come back, and when.

use tierlog_tests::prelude::*;

/// A topic whose partitions each hold three batches, all of the size returned.
fn filled_topic(client: &mut Client) -> ([Partition; 3], i32) {
    let topic = client.new_topic(3, &[]);
    let partitions = [0, 1, 2].map(|index| topic.partition(index));
    let batch = Batch::of(&[&"x".repeat(1000)]);
    for partition in partitions.iter().cycle().take(9) {
        client.produce(partition, &batch).unwrap();
    }
    (partitions, batch.encode().len() as i32)
}

fn batch_counts(response: FetchResponse) -> Vec<usize> {
    let partitions = response.responses.iter().flat_map(|topic| &topic.partitions);
    partitions.map(|partition| batches_of(partition).unwrap().len()).collect()
}

#[test]
fn fetch_returns_batches_and_watermarks_at_every_version() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    let stored = [&["a", "b"][..], &["c"]].map(|it| client.append(&partition, Batch::of(it)));
    client.at_each_version::<FetchRequest>(|client, version| {
        for isolation_level in [0, 1] {
            let request = request::fetch(&[(&partition, 0)]).with_isolation_level(isolation_level);
            let response = client.call(&request);
            assert_eq!((response.error_code, response.session_id), (0, 0));

            let topic = only(response.responses);
            assert_eq!(topic.topic == partition.topic.name, version < 13);
            assert_eq!(topic.topic_id == partition.topic.id, 13 <= version);
            let data = only(topic.partitions);
            assert_eq!(batches_of(&data).unwrap(), stored);
            assert_eq!((data.high_watermark, data.last_stable_offset), (3, 3));
            assert_eq!(data.log_start_offset, if version < 5 { -1 } else { 0 });
            assert_eq!(data.preferred_read_replica, -1);
            assert_eq!(data.aborted_transactions.unwrap_or_default(), []);
        }
    });
}

#[test]
fn an_offset_inside_a_batch_returns_that_whole_batch() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    let stored =
        Codec::ALL.map(|it| client.append(&partition, Batch::of(&["a"; 3]).compressed(it)));
    for offset in 0..3 * stored.len() {
        assert_eq!(client.fetch(&partition, offset as i64).unwrap(), stored[offset / 3..]);
    }
}

#[test]
fn only_the_first_batch_of_a_response_may_exceed_the_limits() {
    let mut client = Target::connect();
    let ([a, b, c], size) = filled_topic(&mut client);
    let cases = [
        // (offset in the first partition, response limit, partition limit, batches returned)
        (0, 9 * size, 3 * size, [3, 3, 3]),
        (0, 9 * size, 2 * size, [2, 2, 2]),
        (0, 9 * size, 2 * size - 1, [1, 1, 1]),
        (0, 4 * size, 3 * size, [3, 1, 0]),
        (0, 9 * size, 1, [1, 0, 0]),
        (0, 1, 3 * size, [1, 0, 0]),
        (0, 0, 0, [1, 0, 0]),
        (3, 1, 1, [0, 1, 0]),
    ];
    for case @ (offset, response_limit, partition_limit, expected) in cases {
        let mut request = request::fetch(&[(&a, offset), (&b, 0), (&c, 0)]);
        request.max_bytes = response_limit;
        for partition in &mut request.topics[0].partitions {
            partition.partition_max_bytes = partition_limit;
        }
        assert_eq!(batch_counts(client.call(&request)), expected, "{case:?}");
    }
}

#[test]
fn partitions_are_served_in_the_order_asked() {
    let mut client = Target::connect();
    let ([a, b, c], _) = filled_topic(&mut client);
    let response = client.call(&request::fetch(&[(&c, 0), (&a, 0), (&b, 0)]).with_max_bytes(1));
    let order: Vec<_> =
        response.responses[0].partitions.iter().map(|it| it.partition_index).collect();
    assert_eq!((order, batch_counts(response)), (vec![2, 0, 1], vec![1, 0, 0]));
}

#[test]
fn records_are_empty_and_never_null_on_every_path() {
    let mut client = Target::connect();
    let topic = client.new_topic(1, &[]);
    client.at_each_version::<FetchRequest>(|client, version| {
        let no_topic = if version < 13 { UnknownTopicOrPartition } else { UnknownTopicId };
        for (partition, offset, expected) in [
            (topic.partition(0), 0, Ok(())),
            (topic.partition(0), 1, Err(OffsetOutOfRange)),
            (topic.partition(1), 0, Err(UnknownTopicOrPartition)),
            (topic.partition(-1), 0, Err(UnknownTopicOrPartition)),
            (Topic::absent().partition(0), 0, Err(no_topic)),
        ] {
            let data = client.fetch_one(&request::fetch(&[(&partition, offset)]));
            assert_eq!((outcome(data.error_code), data.records), (expected, Some(Bytes::new())));
        }
    });
}

#[test]
fn only_offsets_outside_the_log_are_out_of_range() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    client.append(&partition, Batch::of(&["a", "b"]));
    for offset in [i64::MIN, -1, 3, i64::MAX] {
        // An error ends even a long poll at once.
        let data = client.fetch_one(&request::long_poll(&partition, offset));
        assert_eq!(outcome(data.error_code), Err(OffsetOutOfRange), "{offset}");
    }
    assert_eq!(client.fetch(&partition, 2), Ok(vec![]));
}

#[test]
fn a_fetch_short_of_min_bytes_waits_out_its_time_and_returns_what_there_is() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    let stored = client.append(&partition, Batch::of(&["a"]));
    for (offset, expected) in [(1, vec![]), (0, vec![stored])] {
        let request = request::long_poll(&partition, offset).with_min_bytes(10_000);
        let began = Instant::now();
        let data = client.fetch_one(&request.with_max_wait_ms(300));
        assert!(Duration::from_millis(290) <= began.elapsed(), "it did not wait");
        assert_eq!((batches_of(&data), data.high_watermark), (Ok(expected), 1));
    }
}

#[test]
fn an_append_to_any_of_its_partitions_wakes_a_waiting_fetch() {
    let mut client = Target::connect();
    let (idle, busy) = (client.new_partition(&[]), client.new_partition(&[]));
    let both = request::fetch(&[(&idle, 0), (&busy, 0)]).topics;
    let waiting = client.send(&request::long_poll(&idle, 0).with_topics(both));
    client.another().append(&busy, Batch::of(&["a"]));
    assert_eq!(batch_counts(client.receive(waiting)), [0, 1]);
}

#[test]
fn a_waiting_fetch_collects_appends_until_it_has_min_bytes() {
    let mut client = Target::connect();
    let (partition, mut producer) = (client.new_partition(&[]), client.another());
    let batch = Batch::of(&["a"]);
    let min_bytes = 3 * batch.encode().len() as i32;
    let waiting = client.send(&request::long_poll(&partition, 0).with_min_bytes(min_bytes));
    for _ in 0..3 {
        producer.produce(&partition, &batch).unwrap();
    }
    assert_eq!(batch_counts(client.receive(waiting)), [3]);
}

#[test]
fn an_acknowledged_offset_is_never_out_of_range() {
    let mut client = Target::connect();
    let (partition, mut consumer) = (client.new_partition(&[]), client.another());
    let produce = request::produce(&partition, Batch::of(&["a"]).encode()).with_acks(1);
    for _ in 0..100 {
        let end = produced(client.call(&produce)).unwrap() + 1;
        assert_eq!(consumer.fetch(&partition, end), Ok(vec![]));
    }
}

#[test]
fn deleting_a_topic_ends_the_fetches_that_wait_on_it() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    let waiting = client.send(&request::long_poll(&partition, 0));
    client.another().delete_topic(&partition.topic.name).unwrap();
    let data = only(only(client.receive(waiting).responses).partitions);
    assert!(batches_of(&data).is_err_and(|error| error.is_retriable()), "{data:?}");
}

#[test]
fn an_unknown_fetch_session_is_reported() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    let request = request::fetch(&[(&partition, 0)]).with_session_id(12345).with_session_epoch(1);
    assert_eq!(outcome(client.call(&request).error_code), Err(FetchSessionIdNotFound));
}
