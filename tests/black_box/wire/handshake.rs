//! Version negotiation, and the order of answers on a connection.

use tierlog_tests::client::connection::{self, Closed, Connection};
use tierlog_tests::prelude::*;

#[test]
fn api_versions_lists_the_same_ranges_at_every_version() {
    Target::connect().at_each_version::<ApiVersionsRequest>(|client, _| {
        let response = client.call(&request::api_versions());
        let ranges =
            response.api_keys.iter().map(|it| (it.api_key, it.min_version..=it.max_version));
        assert_eq!(outcome(response.error_code), Ok(()));
        assert_eq!(*client.advertised(), ranges.collect());
    });
}

#[test]
fn api_versions_from_the_future_is_refused_in_the_oldest_layout_and_can_be_retried() {
    let mut client = Target::connect();
    let mut frame = connection::encode(&request::api_versions(), 3, 7);
    frame[2..4].copy_from_slice(&99_i16.to_be_bytes());
    client.connection().write_frame(&frame).unwrap();

    let answer = client.connection().read_frame().unwrap();
    let response = connection::decode::<ApiVersionsRequest>(answer, 0, 7);
    assert_eq!(outcome(response.error_code), Err(UnsupportedVersion));
    let own = response.api_keys.iter().find(|it| it.api_key == ApiVersionsRequest::KEY).unwrap();
    assert_eq!(own.min_version..=own.max_version, client.advertised()[&own.api_key]);
    assert_eq!(outcome(client.call(&request::api_versions()).error_code), Ok(()));
}

fn assert_advertised(required: &[(ApiKey, i16)]) {
    let client = Target::connect();
    for &(api, version) in required {
        let range = client.advertised().get(&(api as i16));
        assert!(range.is_some_and(|it| it.contains(&version)), "{api:?} v{version}: {range:?}");
    }
}

#[test]
fn the_versions_that_switch_on_old_librdkafkas_features_are_advertised() {
    assert_advertised(&[
        (ApiKey::Produce, 0),
        (ApiKey::Produce, 3),
        (ApiKey::Produce, 7),
        (ApiKey::Fetch, 4),
        (ApiKey::Fetch, 10),
        (ApiKey::ListOffsets, 1),
        (ApiKey::InitProducerId, 0),
        (ApiKey::FindCoordinator, 0),
        (ApiKey::OffsetCommit, 2),
        (ApiKey::OffsetFetch, 1),
        (ApiKey::JoinGroup, 0),
        (ApiKey::SyncGroup, 0),
        (ApiKey::Heartbeat, 0),
        (ApiKey::LeaveGroup, 0),
    ]);
}

#[test]
fn the_versions_that_clients_use_without_asking_are_advertised() {
    // kafka-go fixes its versions, and kafka-python infers a whole release from Produce v8.
    assert_advertised(&[
        (ApiKey::Metadata, 0),
        (ApiKey::Metadata, 1),
        (ApiKey::Produce, 8),
        (ApiKey::Fetch, 11),
        (ApiKey::ListOffsets, 5),
        (ApiKey::JoinGroup, 2),
        (ApiKey::CreateTopics, 3),
        (ApiKey::DeleteTopics, 3),
        (ApiKey::DescribeConfigs, 2),
    ]);
}

#[test]
fn a_topic_id_from_metadata_works_in_the_apis_that_take_one() {
    let mut client = Target::connect();
    let mut partition = client.new_partition(&[]);
    assert!(!partition.topic.id.is_nil());
    partition.topic.name = text("");

    client.pin::<ProduceRequest>(13);
    client.pin::<FetchRequest>(13);
    assert_eq!(client.produce(&partition, &Batch::of(&["a"])), Ok(0));
    assert_eq!(client.fetch(&partition, 0).unwrap().len(), 1);
}

#[test]
fn an_unserved_api_or_version_closes_the_connection() {
    let client = Target::connect();
    let (produce, metadata) = (ProduceRequest::KEY, MetadataRequest::KEY);
    for (key, version) in [(9999, 0_i16), (metadata, 99), (metadata, -1), (produce, 99)] {
        let mut frame = connection::encode(&MetadataRequest::default(), 1, 1);
        frame[..4].copy_from_slice(&[key.to_be_bytes(), version.to_be_bytes()].concat());
        let mut connection = Connection::open(client.address());
        connection.write_frame(&frame).unwrap();
        assert_eq!(connection.read_frame(), Err(Closed), "API {key} v{version}");
    }
}

#[test]
fn produce_before_v3_is_advertised_but_closes_the_connection() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    for version in 0..3_i16 {
        let request = request::produce(&partition, Batch::of(&["a"]).encode());
        let mut frame = connection::encode(&request, 3, 1);
        frame[2..4].copy_from_slice(&version.to_be_bytes());
        // The old layout is that of v3 without the null transactional id that follows the header.
        let body = 10 + connection::CLIENT_ID.len();
        frame.drain(body..body + 2);

        let mut connection = Connection::open(client.address());
        connection.write_frame(&frame).unwrap();
        assert_eq!(connection.read_frame(), Err(Closed), "v{version}");
    }
    assert_eq!(client.end_offset(&partition), 0);
}

#[test]
fn pipelined_requests_are_applied_and_answered_in_order() {
    let mut client = Target::connect();
    let (partition, idle) = (client.new_partition(&[]), client.new_partition(&[]));
    let slow = client.send(&request::long_poll(&idle, 0).with_max_wait_ms(200));
    let send_pair = |index: i64| {
        let acks = if index % 3 == 0 { 1 } else { -1 };
        let produce = request::produce(&partition, Batch::of(&["a"]).encode()).with_acks(acks);
        (index, client.send(&produce), client.send(&request::api_versions()))
    };
    let pairs: Vec<_> = (0..50).map(send_pair).collect();

    // `receive` checks each correlation id.
    client.receive(slow);
    for (index, produce, quick) in pairs {
        assert_eq!(produced(client.receive(produce)), Ok(index));
        client.receive(quick);
    }
}

#[test]
fn a_request_that_arrives_a_byte_at_a_time_is_answered() {
    let mut client = Target::connect();
    let frame = connection::encode(&request::api_versions(), 3, 7);
    for &byte in (frame.len() as u32).to_be_bytes().iter().chain(&frame) {
        client.connection().write(&[byte]).unwrap();
    }
    let answer = client.connection().read_frame().unwrap();
    assert_eq!(connection::decode::<ApiVersionsRequest>(answer, 3, 7).error_code, 0);
}
