//! Metadata and DescribeCluster.

use metadata_request::MetadataRequestTopic;
use tierlog_tests::prelude::*;

#[test]
fn metadata_describes_the_broker_and_a_topic_at_every_version() {
    let mut client = Target::connect();
    let topic = client.new_topic(3, &[]);
    client.at_each_version::<MetadataRequest>(|client, version| {
        let response = client.call(&request::metadata([&topic.name], true));
        let broker = only(response.brokers);
        assert_eq!(format!("{}:{}", broker.host, broker.port), client.address());
        assert_eq!(response.controller_id == broker.node_id, 1 <= version);
        assert_eq!(response.cluster_id.is_some(), 2 <= version);

        let mut found = only(response.topics);
        assert_eq!((found.error_code, found.is_internal), (0, false));
        assert_eq!(found.name.as_ref(), Some(&topic.name));
        assert_eq!(found.topic_id == topic.id, 10 <= version);
        assert_eq!(found.partitions.len(), 3);
        found.partitions.sort_by_key(|partition| partition.partition_index);
        for (index, partition) in (0..).zip(found.partitions) {
            assert_eq!((partition.error_code, partition.partition_index), (0, index));
            assert_eq!(partition.leader_id, broker.node_id);
            assert_eq!([partition.replica_nodes, partition.isr_nodes], [[broker.node_id]; 2]);
            assert_eq!(0 <= partition.leader_epoch, 7 <= version);
        }
    });
}

#[test]
fn a_null_topic_list_means_all_and_an_empty_one_none_except_in_v0() {
    let mut client = Target::connect();
    let name = Some(client.new_topic(1, &[]).name);
    client.at_each_version::<MetadataRequest>(|client, version| {
        let mut list = |topics| client.call(&MetadataRequest::default().with_topics(topics)).topics;
        let all = list((version == 0).then(Vec::new));
        assert!(all.iter().any(|topic| topic.name == name));
        assert_eq!(list(Some(vec![])).is_empty(), 0 < version);
    });
}

#[test]
fn metadata_creates_a_topic_when_the_request_allows_it() {
    let mut client = Target::connect();
    let mut observer = client.another();
    client.at_each_version::<MetadataRequest>(|client, _| {
        let name = Topic::absent().name;
        let first = outcome(only(client.call(&request::metadata([&name], true)).topics).error_code);
        assert!(matches!(first, Ok(()) | Err(UnknownTopicOrPartition | LeaderNotAvailable)));
        observer.await_topic(&name, 1);
    });
}

#[test]
fn metadata_creates_nothing_when_the_request_forbids_it() {
    let mut client = Target::connect();
    let name = Topic::absent().name;
    assert_eq!(client.describe_topic(&name), Err(UnknownTopicOrPartition));
    assert_eq!(client.create_topic(request::creatable(&name, 2, &[])), Ok(()));
}

#[test]
fn each_topic_in_a_metadata_request_gets_its_own_error() {
    let mut client = Target::connect();
    let (known, absent, bad) = (client.new_topic(1, &[]).name, Topic::absent().name, text("a b"));
    let topics = client.call(&request::metadata([&absent, &bad, &known], false)).topics;
    let error_of = |name| {
        outcome(topics.iter().find(|topic| topic.name.as_ref() == Some(name)).unwrap().error_code)
    };
    assert_eq!(topics.len(), 3);
    assert_eq!(error_of(&known), Ok(()));
    assert_eq!(error_of(&absent), Err(UnknownTopicOrPartition));
    assert_eq!(error_of(&bad), Err(InvalidTopicException));
}

#[test]
fn a_topic_with_a_bad_name_is_not_auto_created() {
    let mut client = Target::connect();
    for name in ["", ".", "..", "a/b", "café", &"x".repeat(250)] {
        let topic = only(client.call(&request::metadata([&text(name)], true)).topics);
        assert_eq!(outcome(topic.error_code), Err(InvalidTopicException), "{name:?}");
    }
}

#[test]
fn metadata_finds_a_topic_by_id() {
    let mut client = Target::connect();
    let topic = client.new_topic(1, &[]);
    let mut find = |id| {
        let asked = MetadataRequestTopic::default().with_name(None).with_topic_id(id);
        let request = MetadataRequest::default().with_topics(Some(vec![asked]));
        let found = only(client.call(&request).topics);
        assert_eq!(found.topic_id, id);
        outcome(found.error_code).map(|()| found.name)
    };
    assert_eq!(find(topic.id), Ok(Some(topic.name)));
    assert_eq!(find(Topic::absent().id), Err(UnknownTopicId));
}

#[test]
fn describe_cluster_agrees_with_metadata_at_every_version() {
    let mut client = Target::connect();
    let metadata = client.call(&request::metadata([], false));
    client.at_each_version::<DescribeClusterRequest>(|client, _| {
        let cluster = client.call(&DescribeClusterRequest::default());
        assert_eq!(outcome(cluster.error_code), Ok(()));
        assert_eq!(Some(cluster.cluster_id), metadata.cluster_id);
        assert_eq!(cluster.controller_id, metadata.controller_id);
        let broker = only(cluster.brokers);
        assert_eq!(broker.broker_id, metadata.brokers[0].node_id);
        assert_eq!(format!("{}:{}", broker.host, broker.port), client.address());
    });
}

#[test]
fn describe_cluster_refuses_to_describe_other_kinds_of_endpoint() {
    let mut client = Target::connect();
    for (kind, error) in [(2, MismatchedEndpointType), (9, UnsupportedEndpointType)] {
        let response = client.call(&DescribeClusterRequest::default().with_endpoint_type(kind));
        assert_eq!(outcome(response.error_code), Err(error));
    }
}
