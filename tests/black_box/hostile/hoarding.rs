//! Well-formed requests that ask for more than their share.

use std::net::TcpStream;

use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use tierlog_tests::process::limit_descriptors;

use super::*;

#[test]
fn a_topic_id_under_many_names_is_described_once() {
    let broker = Broker::start(&[]);
    let mut client = broker.connect();
    let topic = client.new_topic(1, &[]);
    let alias = |_| {
        MetadataRequestTopic::default()
            .with_topic_id(topic.id)
            .with_name(Some(unique("alias").into()))
    };
    let request = MetadataRequest::default().with_topics(Some((0..100).map(alias).collect()));
    assert_eq!(only(client.call(&request).topics).name, Some(topic.name));
}

#[test]
fn lengths_that_are_only_announced_take_none_of_the_memory_budget() {
    let broker = Broker::start(&[]);
    let mut idlers = [(); 5].map(|()| broker.connect());
    for idler in &mut idlers {
        idler.connection().write(&100_000_000_i32.to_be_bytes()).unwrap();
    }
    let mut client = broker.connect();
    let partition = client.new_partition(&[]);
    assert_eq!(client.produce(&partition, &Batch::of(&[&"x".repeat(500_000)])), Ok(0));
}

#[test]
fn a_huge_fetch_is_not_left_to_wait() {
    let broker = Broker::start(&[]);
    let mut client = broker.connect();
    let mut request = request::long_poll(&client.new_partition(&[]), 0);
    request.unknown_tagged_fields.insert(99, vec![0; 17 << 20].into());
    let pending = client.send(&request);
    assert!(client.try_receive(pending).is_err());
    wait_for("the reason", || broker.log().contains("a request that may wait"));
}

#[test]
fn connections_cannot_take_the_descriptors_that_storage_needs() {
    let mut broker = Broker::unstarted(&[]);
    broker.boot_with(|command| limit_descriptors(command, 256));
    let mut client = broker.connect();
    let _idlers: Vec<_> = (0..300).map(|_| TcpStream::connect(broker.address()).unwrap()).collect();

    let topic = client.new_topic(200, &[]);
    for partition in (0..200).map(|index| topic.partition(index)) {
        assert_eq!(client.produce(&partition, &Batch::of(&["a"])), Ok(0));
    }
    broker.stop();
}
