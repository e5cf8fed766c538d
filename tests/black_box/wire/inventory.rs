//! The requests with which tools take stock of partitions, disks and leaders.

use kafka_protocol::messages::describe_topic_partitions_request::Cursor;
use tierlog_tests::prelude::*;
use tierlog_tests::request::{BROKER_RESOURCE, TOPIC_RESOURCE};

/// Topics with these numbers of partitions, in order of name.
fn sorted_topics<const N: usize>(client: &mut Client, partitions: [i32; N]) -> [TopicName; N] {
    let mut names = partitions.map(|_| Topic::absent().name);
    names.sort();
    for (name, count) in names.iter().zip(partitions) {
        client.create_topic(request::creatable(name, count, &[])).unwrap();
        client.await_topic(name, count);
    }
    names
}

fn cursor(name: &TopicName, index: i32) -> Option<Cursor> {
    Some(Cursor::default().with_topic_name(name.clone()).with_partition_index(index))
}

#[test]
fn log_dirs_give_the_size_of_each_partition_that_exists() {
    let mut client = Target::connect();
    let topic = client.new_topic(3, &[]);
    let size = client.append(&topic.partition(1), Batch::of(&["a"])).encode().len() as i64;
    client.at_each_version::<DescribeLogDirsRequest>(|client, version| {
        let mut sizes = |request| {
            let dir = only(client.call::<DescribeLogDirsRequest>(&request).results);
            assert!(dir.error_code == 0 && dir.log_dir.starts_with('/'), "{dir:?}");
            assert_eq!(0 < dir.usable_bytes && dir.usable_bytes <= dir.total_bytes, 4 <= version);
            let ours = dir.topics.into_iter().filter(|it| it.name == topic.name);
            let partitions = ours.flat_map(|it| it.partitions);
            let mut sizes: Vec<_> =
                partitions.map(|it| (it.partition_index, it.partition_size)).collect();
            sizes.sort();
            sizes
        };
        let all = DescribeLogDirsRequest::default().with_topics(None);
        assert_eq!(sizes(all), [(0, 0), (1, size), (2, 0)]);
        assert_eq!(sizes(request::describe_log_dirs(&topic.name, &[1, 1, 3, -1])), [(1, size)]);
        assert_eq!(sizes(request::describe_log_dirs(&Topic::absent().name, &[0])), []);
    });
}

#[test]
fn topic_partitions_come_in_pages_that_a_cursor_joins() {
    let mut client = Target::connect();
    let [a, b] = &sorted_topics(&mut client, [3, 2]);
    let cases = [
        // (cursor, limit, partitions of each topic, next cursor)
        (None, 9, vec![(a, vec![0, 1, 2]), (b, vec![0, 1])], None),
        (None, 5, vec![(a, vec![0, 1, 2]), (b, vec![0, 1])], None),
        (None, 4, vec![(a, vec![0, 1, 2]), (b, vec![0])], cursor(b, 1)),
        (None, 3, vec![(a, vec![0, 1, 2])], cursor(b, 0)),
        (None, -1, vec![(a, vec![0])], cursor(a, 1)),
        (cursor(a, 2), 2, vec![(a, vec![2]), (b, vec![0])], cursor(b, 1)),
        (cursor(a, 7), 2, vec![(a, vec![]), (b, vec![0, 1])], None),
        (cursor(b, 1), 2, vec![(b, vec![1])], None),
    ];
    for (from, limit, expected, next) in cases {
        let request = request::describe_topic_partitions(&[b, a, b]);
        let page = client.call(&request.with_cursor(from).with_response_partition_limit(limit));
        let found = page.topics.iter().map(|topic| {
            let indexes = topic.partitions.iter().map(|it| it.partition_index);
            (topic.name.as_ref().unwrap(), indexes.collect::<Vec<_>>())
        });
        assert_eq!(found.collect::<Vec<_>>(), expected);
        assert_eq!(
            page.next_cursor.and_then(|it| cursor(&it.topic_name, it.partition_index)),
            next
        );
    }
}

#[test]
fn a_request_without_topics_describes_all_from_its_cursor_on() {
    let mut client = Target::connect();
    let topic = client.new_topic(2, &[]);
    let request = request::describe_topic_partitions(&[]).with_cursor(cursor(&topic.name, 1));
    let found = only(client.call(&request.with_response_partition_limit(1)).topics);
    assert_eq!((found.topic_id, found.is_internal), (topic.id, false));
    let partition = only(found.partitions);
    assert_eq!((partition.partition_index, partition.leader_id), (1, BrokerId(1)));
    assert_eq!(partition.leader_epoch, client.leader_epoch(&topic.partition(1)));
    assert_eq!([partition.replica_nodes, partition.isr_nodes], [[BrokerId(1)]; 2]);
}

#[test]
fn absent_topics_and_stray_cursors_are_refused() {
    let mut client = Target::connect();
    let (known, absent) = (&client.new_topic(1, &[]).name, &Topic::absent().name);
    for (name, from, error) in [
        (absent, None, UnknownTopicOrPartition),
        (&text("a b"), None, InvalidTopicException),
        (known, cursor(absent, 0), InvalidRequest),
        (known, cursor(known, -1), InvalidRequest),
    ] {
        let page = client.call(&request::describe_topic_partitions(&[name]).with_cursor(from));
        assert_eq!(outcome(only(page.topics).error_code), Err(error));
    }
}

#[test]
fn config_resources_are_listed_by_type() {
    let mut client = Target::connect();
    let topic = client.new_topic(1, &[]).name.0;
    let mut list = |version, types: &[i8]| {
        let request = ListConfigResourcesRequest::default().with_resource_types(types.into());
        let response = client.call_at(version, &request);
        let has = |kind, name: &str| {
            let mut resources = response.config_resources.iter();
            resources.any(|it| (it.resource_type, &*it.resource_name) == (kind, name))
        };
        outcome(response.error_code)
            .map(|()| (has(TOPIC_RESOURCE, &topic), has(BROKER_RESOURCE, "1")))
    };
    assert_eq!(list(1, &[]), Ok((true, true)));
    assert_eq!(list(1, &[TOPIC_RESOURCE]), Ok((true, false)));
    assert_eq!(list(1, &[BROKER_RESOURCE, 32]), Ok((false, true)));
    assert_eq!(list(1, &[TOPIC_RESOURCE, 3]), Err(UnsupportedVersion));
    assert_eq!(client.call_at(0, &ListConfigResourcesRequest::default()).config_resources, []);
}

#[test]
fn no_partition_is_being_reassigned() {
    let response = Target::connect().call(&ListPartitionReassignmentsRequest::default());
    assert_eq!((response.error_code, response.error_message, response.topics), (0, None, vec![]));
}

#[test]
fn a_partition_can_be_assigned_only_where_it_is() {
    let mut client = Target::connect();
    let known = &client.new_partition(&[]);
    client.at_each_version::<AlterPartitionReassignmentsRequest>(|client, _| {
        let mut reassign = |partition, replicas| {
            let topic = only(client.call(&request::reassign(partition, replicas)).responses);
            outcome(only(topic.partitions).error_code)
        };
        let absent = &known.topic.partition(1);
        assert_eq!(reassign(known, Some(&[1])), Ok(()));
        assert_eq!(reassign(known, Some(&[7])), Err(InvalidReplicaAssignment));
        assert_eq!(reassign(known, None), Err(NoReassignmentInProgress));
        assert_eq!(reassign(absent, Some(&[1])), Err(UnknownTopicOrPartition));
    });
}

#[test]
fn no_partition_needs_an_election() {
    let mut client = Target::connect();
    let (known, absent) = (&client.new_topic(1, &[]).name, &Topic::absent().name);
    client.at_each_version::<ElectLeadersRequest>(|client, version| {
        for (kind, name, index, error) in [
            (0, known, 0, ElectionNotNeeded),
            (0, known, 1, UnknownTopicOrPartition),
            (0, absent, 0, UnknownTopicOrPartition),
            (1, known, 0, ElectionNotNeeded),
            (2, known, 0, InvalidRequest),
        ] {
            if kind == 0 || 1 <= version {
                let request = request::elect_leaders(name, &[index]).with_election_type(kind);
                let topic = only(client.call(&request).replica_election_results);
                assert_eq!(outcome(only(topic.partition_result).error_code), Err(error));
            }
        }
        let all = client.call(&ElectLeadersRequest::default().with_topic_partitions(None));
        let ours = all.replica_election_results.into_iter().find(|it| it.topic == *known);
        assert_eq!(ours.unwrap().partition_result, []);
    });
}
