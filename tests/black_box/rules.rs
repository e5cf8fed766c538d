//! Answers that need a broker setting, or where Tierlog promises more than Kafka.

use tierlog_tests::client::connection::Closed;
use tierlog_tests::prelude::*;

#[test]
fn metadata_creates_nothing_when_the_broker_forbids_it() {
    let broker = Broker::start(&[("auto.create.topics.enable", "false")]);
    let name = Topic::absent().name;
    broker.connect().at_each_version::<MetadataRequest>(|client, _| {
        let topic = only(client.call(&request::metadata([&name], true)).topics);
        assert_eq!(outcome(topic.error_code), Err(UnknownTopicOrPartition));
    });
    assert_eq!(broker.connect().create_topic(request::creatable(&name, 1, &[])), Ok(()));
}

#[test]
fn internal_topics_refuse_every_change() {
    let broker = Broker::start(&[]);
    let mut client = broker.connect();
    for name in [
        "__consumer_offsets",
        "__transaction_state",
        "__usage",
        "__meter_state",
        "__invoices",
        "__audit",
    ] {
        let partition = client.find_topic(name).partition(0);
        assert!(client.describe_topic(&partition.topic.name).unwrap().is_internal, "{name}");
        assert_eq!(client.produce(&partition, &Batch::of(&["a"])), Err(InvalidTopicException));
        let trim = client.trim(&partition, request::LATEST).map(drop);
        let alter = client.alter_setting(&partition.topic, 0, "retention.ms", "1");
        let grow = client.grow_topic(&partition.topic.name, 99);
        for answer in [trim, alter, grow, client.delete_topic(&partition.topic.name)] {
            assert!(answer.is_err_and(|error| !error.is_retriable()), "{name}: {answer:?}");
        }
    }
}

/// Kafka shuffles some of these, which breaks the clients that match by position.
#[test]
fn entries_are_answered_in_the_order_asked() {
    let broker = Broker::start(&[]);
    let mut client = broker.connect();
    let topic = |index| if index % 3 == 1 { Topic::absent() } else { client.new_topic(1, &[]) };
    let partitions = [0, 1, 2, 3, 4, 5].map(topic).map(|topic| topic.partition(0));
    let names = partitions.each_ref().map(|partition| &partition.topic.name);

    let topics = client.call(&request::metadata(names, false)).topics;
    assert!(topics.iter().flat_map(|it| &it.name).eq(names), "Metadata");
    let writes = partitions.each_ref().map(|it| (it, Batch::of(&["a"]).encode()));
    let topics = client.call_at(12, &request::produce_to_many(&writes)).responses;
    assert!(topics.iter().map(|it| &it.name).eq(names), "Produce");
    let topics = client.call_at(12, &request::fetch(&partitions.each_ref().map(|it| (it, 0))));
    assert!(topics.responses.iter().map(|it| &it.topic).eq(names), "Fetch");
    let topics = client.call(&request::create_partitions(&names.map(|it| (it, 2)))).results;
    assert!(topics.iter().map(|it| &it.name).eq(names), "CreatePartitions");
    let topics = client.call_at(5, &request::delete_topics(&names, 5)).responses;
    assert!(topics.iter().flat_map(|it| &it.name).eq(names), "DeleteTopics");
}

#[test]
fn a_fetch_is_bounded_by_the_brokers_own_limit() {
    let broker = Broker::start(&[("fetch.max.bytes", "10000")]);
    let mut client = broker.connect();
    let partition = client.new_partition(&[]);
    client.fill(&partition, 5);
    assert_eq!(client.fetch(&partition, 0).unwrap().len(), 2);
}

#[test]
fn a_fetch_that_finds_no_free_slot_gets_a_full_answer_and_no_session() {
    let broker = Broker::start(&[("max.incremental.fetch.session.cache.slots", "1")]);
    let mut client = broker.connect();
    let partition = client.new_partition(&[]);
    let stored = client.fill(&partition, 1);
    for has_session in [true, false] {
        let response = client.call(&request::fetch(&[(&partition, 0)]).with_session_epoch(0));
        assert_eq!((response.error_code, response.session_id != 0), (0, has_session));
        assert_eq!(batches_of(&response.responses[0].partitions[0]).unwrap(), stored);
    }
    assert!(broker.get("/metrics").body.contains("\ntierlog_fetch_sessions 1\n"));
}

#[test]
fn a_name_that_no_topic_could_have_gets_no_fetch_session() {
    let broker = Broker::start(&[]);
    let mut client = broker.connect();
    let fetch = |length| {
        let topic = Topic { name: text(&"x".repeat(length)), ..Topic::absent() };
        request::fetch(&[(&topic.partition(0), 0)]).with_session_epoch(0)
    };
    assert_eq!(client.call_at(12, &fetch(250)).session_id, 0);
    let id = client.call_at(12, &fetch(249)).session_id;
    assert_ne!(id, 0);
    let next = client.call_at(12, &fetch(250).with_session_id(id).with_session_epoch(1));
    assert_eq!(outcome(next.error_code), Err(FetchSessionIdNotFound));
}

#[test]
fn a_waiting_fetch_ends_when_its_client_hangs_up() {
    let broker = Broker::start(&[]);
    let mut client = broker.connect();
    let partition = client.new_partition(&[]);
    let _waiting = client.send(&request::long_poll(&partition, 0));
    client.connection().finish().unwrap();
    eventually(|| client.connection().read_frame(), Err(Closed));
}

#[test]
fn with_write_caching_a_record_is_visible_once_it_is_acknowledged() {
    let broker = Broker::start(&[]);
    let mut client = broker.connect();
    let partition = client.new_partition(&[("write.caching", "true")]);
    let produce = request::produce(&partition, Batch::of(&["a"]).encode()).with_acks(1);
    for offset in 0..50 {
        assert_eq!(produced(client.call(&produce)), Ok(offset));
        assert_eq!(client.fetch(&partition, offset).unwrap().len(), 1);
    }
}
