//! Describing, configuring and deleting a consumer group, and its offsets.

use tierlog_tests::client::connection::CLIENT_ID;
use tierlog_tests::prelude::*;
use tierlog_tests::request::{DELETE, GROUP_RESOURCE, SET};

/// A stable group whose one member reads a topic of one partition.
fn settled(client: &mut Client) -> (Group, Consumer, Partition) {
    let (partition, group) = (client.new_partition(&[]), Group::new(client));
    let mut consumer = group.consumer(&partition.topic);
    consumer.await_share(1);
    (group, consumer, partition)
}

#[test]
fn a_group_is_described_at_every_version() {
    let mut client = Target::connect();
    let (mut group, consumer, Partition { topic, .. }) = settled(&mut client);
    client.at_each_version::<ConsumerGroupDescribeRequest>(|client, version| {
        group.reconnect(client);
        let (found, epoch) = (group.describe_consumers().unwrap(), consumer.next.member_epoch);
        assert_eq!([&*found.group_state, &*found.assignor_name], ["Stable", "uniform"]);
        assert_eq!([found.group_epoch, found.assignment_epoch], [epoch; 2]);

        let member = only(found.members);
        assert_eq!((member.member_id, member.member_epoch), (consumer.id(), epoch));
        assert_eq!([&*member.client_id, &*member.client_host], [CLIENT_ID, "/127.0.0.1"]);
        assert_eq!(only(member.subscribed_topic_names), topic.name);
        assert_eq!(member.member_type, if version == 0 { -1 } else { 1 });
        assert_eq!(member.assignment, member.target_assignment);
        let held = only(member.assignment.topic_partitions);
        assert_eq!((held.topic_id, &held.topic_name), (topic.id, &topic.name));
        assert_eq!(held.partitions, [0]);
        assert_eq!(Group::new(client).describe_consumers().err(), Some(GroupIdNotFound));
    });
    assert_eq!(outcome(group.describe().error_code), Err(GroupIdNotFound));
}

#[test]
fn groups_are_listed_by_type_and_state() {
    let mut client = Target::connect();
    let (group, ..) = settled(&mut client);
    let mut list = |kind, state| {
        let request = ListGroupsRequest::default()
            .with_types_filter(vec![text(kind)])
            .with_states_filter(vec![text(state)]);
        let found = client.call(&request).groups.into_iter().find(|it| it.group_id == group.id);
        found.map(|it| format!("{} {} {}", it.group_type, it.protocol_type, it.group_state))
    };
    assert_eq!(list("Consumer", "stable").unwrap(), "consumer consumer Stable");
    assert_eq!([list("classic", "Stable"), list("consumer", "Reconciling")], [None, None]);
}

#[test]
fn commits_and_fetches_are_checked_against_the_member_epoch() {
    let mut client = Target::connect();
    let (mut group, mut consumer, partition) = settled(&mut client);
    assert_eq!(consumer.commit(&partition, 5), Ok(()));
    assert_eq!(group.commit(&partition, &Committed::at(6)), Err(UnknownMemberId));

    let (id, epoch) = (consumer.id(), consumer.next.member_epoch);
    let mut fetch = |member, epoch| {
        let mut request = request::offset_fetch(&group.id, None, 9);
        (request.groups[0].member_id, request.groups[0].member_epoch) = (Some(member), epoch);
        outcome(only(client.call_at(9, &request).groups).error_code)
    };
    assert_eq!(fetch(id.clone(), epoch), Ok(()));
    assert_eq!(fetch(id, epoch + 1), Err(StaleMemberEpoch));
    assert_eq!(fetch(text("stranger"), epoch), Err(UnknownMemberId));

    consumer.next.member_epoch += 1;
    assert_eq!(consumer.commit(&partition, 7), Err(StaleMemberEpoch));
    consumer.next.member_epoch -= 1;
    consumer.client.pin::<OffsetCommitRequest>(8);
    assert_eq!(consumer.commit(&partition, 8), Err(UnsupportedVersion));
    assert_eq!(group.committed(&partition).offset, 5);
}

#[test]
fn a_transaction_commits_offsets_for_a_member_in_its_epoch() {
    let mut client = Target::connect();
    let (mut group, consumer, partition) = settled(&mut client);
    let mut producer = Transactor::new(&client, Dialect::Bumping);
    let request = producer.offset_request(&group.id, &partition, 5).with_member_id(consumer.id());
    let epoch = consumer.next.member_epoch;
    let mut commit = |epoch| producer.send_offset(&request.clone().with_generation_id(epoch));
    assert_eq!([commit(epoch + 1), commit(epoch)], [Err(IllegalGeneration), Ok(())]);
    producer.end(Commit).unwrap();
    eventually(|| group.stable_offset(&partition), Ok(5));
}

#[test]
fn a_group_and_its_offsets_can_be_deleted_once_nobody_needs_them() {
    let mut client = Target::connect();
    let ((mut group, mut consumer, read), unread) =
        (settled(&mut client), client.new_partition(&[]));
    consumer.commit(&read, 1).unwrap();
    consumer.commit(&unread, 1).unwrap();
    assert_eq!(group.delete_offset(&read), Err(GroupSubscribedToTopic));
    assert_eq!((group.delete_offset(&unread), group.delete()), (Ok(()), Err(NonEmptyGroup)));
    assert_eq!(group.offsets(None).len(), 1);

    consumer.leave(-1).unwrap();
    assert_eq!((group.delete(), group.offsets(None)), (Ok(()), vec![]));
    assert_eq!(group.describe_consumers().err(), Some(GroupIdNotFound));
}

#[test]
fn a_group_can_have_its_own_heartbeat_interval_within_the_brokers_bounds() {
    const KEY: &str = "consumer.heartbeat.interval.ms";
    let mut client = Target::connect();
    let (mut group, mut consumer, _) = settled(&mut client);
    let name = TopicName(group.id.0.clone());
    let mut alter = |operation, key, value| {
        let mut request = request::incremental_alter_configs(&name, operation, &[(key, value)]);
        request.resources[0].resource_type = GROUP_RESOURCE;
        outcome(only(group.client.call(&request).responses).error_code)
    };
    for (key, value) in [(KEY, "4999"), (KEY, "15001"), (KEY, "soon"), ("consumer.pace", "1")] {
        assert_eq!(alter(SET, key, value), Err(InvalidConfig), "{key}={value}");
    }

    alter(SET, KEY, "6000").unwrap();
    eventually(|| consumer.heartbeat().unwrap().heartbeat_interval_ms, 6000);
    let mut request = request::describe_configs(&[&name]);
    request.resources[0].resource_type = GROUP_RESOURCE;
    request.resources[0].configuration_keys = Some(vec![text(KEY)]);
    let described = only(only(client.call(&request).results).configs);
    assert_eq!((described.value, described.config_source), (Some(text("6000")), 8));
    let request = ListConfigResourcesRequest::default().with_resource_types(vec![GROUP_RESOURCE]);
    assert!(client.call(&request).config_resources.iter().any(|it| it.resource_name == name.0));

    alter(DELETE, KEY, "").unwrap();
    eventually(|| consumer.heartbeat().unwrap().heartbeat_interval_ms, 5000);
}
