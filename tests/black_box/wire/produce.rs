//! Produce: what is stored, and what is answered.

use tierlog_tests::client::connection::Closed;
use tierlog_tests::prelude::*;

#[test]
fn produce_appends_at_every_version() {
    Target::connect().at_each_version::<ProduceRequest>(|client, version| {
        let partition = client.new_partition(&[]);
        client.append(&partition, Batch::of(&["a", "b"]));
        let response = client.call(&request::produce(&partition, Batch::of(&["c"]).encode()));

        let topic = only(response.responses);
        assert_eq!(topic.name == partition.topic.name, version < 13);
        assert_eq!(topic.topic_id == partition.topic.id, 13 <= version);
        let answer = only(topic.partition_responses);
        assert_eq!((answer.error_code, answer.base_offset, answer.log_append_time_ms), (0, 2, -1));
        assert_eq!(answer.log_start_offset, if version < 5 { -1 } else { 0 });
        assert_eq!(client.values(&partition), ["a", "b", "c"]);
    });
}

#[test]
fn a_batch_comes_back_as_it_was_sent_in_every_codec() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    let twin_headers = vec![("h".into(), Some("1".into())), ("h".into(), None)];
    let records = [
        Record { key: Some("key".into()), headers: twin_headers, ..Record::new("value") },
        Record { key: Some(Bytes::new()), ..Record::new("") },
        Record { value: None, ..Record::new("") },
        Record::new("several blocks ".repeat(10_000)),
    ];
    for codec in Codec::ALL {
        let sent = client.append(&partition, Batch::new(records.clone()).compressed(codec));
        assert!(client.fetch(&partition, sent.base_offset).unwrap() == [sent], "{codec:?}");
    }
}

#[test]
fn each_partition_of_a_produce_succeeds_or_fails_alone() {
    let mut client = Target::connect();
    let topic = client.new_topic(3, &[("max.message.bytes", "1000")]);
    let [first, second, third, absent] = [0, 1, 2, 3].map(|index| topic.partition(index));
    let (small, large) = (Batch::of(&["a"]).encode(), Batch::of(&[&"x".repeat(1000)]).encode());
    let writes =
        [(&first, small.clone()), (&second, large), (&absent, small.clone()), (&third, small)];

    let response = only(client.call(&request::produce_to_many(&writes)).responses);
    let mut answers = response.partition_responses;
    answers.sort_by_key(|answer| answer.index);
    assert_eq!(
        answers.iter().map(|it| (outcome(it.error_code), it.base_offset)).collect::<Vec<_>>(),
        [(Ok(()), 0), (Err(MessageTooLarge), -1), (Ok(()), 0), (Err(UnknownTopicOrPartition), -1)]
    );
    assert_eq!([first, second, third].map(|it| client.end_offset(&it)), [1, 0, 1]);
}

#[test]
fn produce_to_an_absent_topic_is_refused_at_every_version() {
    Target::connect().at_each_version::<ProduceRequest>(|client, version| {
        let error = if version < 13 { UnknownTopicOrPartition } else { UnknownTopicId };
        assert_eq!(client.produce(&Topic::absent().partition(0), &Batch::of(&["a"])), Err(error));
    });
}

#[test]
fn acks_0_is_stored_and_never_answered() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    _ = client.send(&request::produce(&partition, Batch::of(&["a"]).encode()).with_acks(0));
    // An answer to that would arrive here, under the wrong correlation id.
    assert_eq!(client.produce(&partition, &Batch::of(&["b"])), Ok(1));
    assert_eq!(client.values(&partition), ["a", "b"]);
}

#[test]
fn a_failed_produce_with_acks_0_closes_the_connection() {
    let mut client = Target::connect();
    let absent = client.new_topic(1, &[]).partition(1);
    let pending = client.send(&request::produce(&absent, Batch::of(&["a"]).encode()).with_acks(0));
    assert_eq!(client.try_receive(pending), Err(Closed));
}

#[test]
fn acks_other_than_0_1_and_all_are_refused() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    for acks in [2, -2] {
        let request = request::produce(&partition, Batch::of(&["a"]).encode()).with_acks(acks);
        assert_eq!(produced(client.call(&request)), Err(InvalidRequiredAcks));
    }
    assert_eq!(client.end_offset(&partition), 0);
}

#[test]
fn a_client_cannot_write_to_the_offsets_topic() {
    let mut client = Target::connect();
    let _creates_it_on_kafka = Group::new(&client);
    let partition = client.find_topic("__consumer_offsets").partition(0);
    assert!(client.describe_topic(&partition.topic.name).unwrap().is_internal);
    assert_eq!(client.produce(&partition, &Batch::of(&["a"])), Err(InvalidTopicException));
}
