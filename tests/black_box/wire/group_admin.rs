//! DescribeGroups, ListGroups and DeleteGroups.

use tierlog_tests::client::connection::CLIENT_ID;
use tierlog_tests::prelude::*;

#[test]
fn describe_groups_shows_a_stable_group_at_every_version() {
    let mut client = Target::connect();
    let mut group = Group::new(&client);
    let mut member = Member { instance: Some(text("instance")), ..group.member() };
    member.join().unwrap();
    member.sync(&[(member.id.clone(), "share".into())]).unwrap();

    client.at_each_version::<DescribeGroupsRequest>(|client, version| {
        group.reconnect(client);
        let found = group.describe();
        assert_eq!((found.error_code, &found.group_id), (0, &group.id));
        let summary = [&*found.group_state, &*found.protocol_type, &*found.protocol_data];
        assert_eq!(summary, ["Stable", "consumer", "range"]);

        let listed = only(found.members);
        assert_eq!(listed.member_id, member.id);
        assert_eq!(listed.group_instance_id, member.instance.clone().filter(|_| 4 <= version));
        assert_eq!([&*listed.client_id, &*listed.client_host], [CLIENT_ID, "/127.0.0.1"]);
        assert_eq!(listed.member_metadata, member.metadata);
        assert_eq!(listed.member_assignment, "share");
    });
}

#[test]
fn an_unknown_group_is_dead_and_from_v6_an_error() {
    Target::connect().at_each_version::<DescribeGroupsRequest>(|client, version| {
        let found = Group::new(client).describe();
        assert_eq!(outcome(found.error_code).err(), (6 <= version).then_some(GroupIdNotFound));
        assert_eq!((&*found.group_state, found.members.len()), ("Dead", 0));
    });
}

#[test]
fn list_groups_shows_a_group_at_every_version() {
    let mut client = Target::connect();
    let group = Group::new(&client);
    group.with_one_member();
    client.at_each_version::<ListGroupsRequest>(|client, version| {
        let response = client.call(&ListGroupsRequest::default());
        let listed = response.groups.iter().find(|it| it.group_id == group.id).unwrap();
        assert_eq!((response.error_code, &*listed.protocol_type), (0, "consumer"));
        assert_eq!(&*listed.group_state, if version < 4 { "" } else { "Stable" });
        assert_eq!(&*listed.group_type, if version < 5 { "" } else { "classic" });
    });
}

#[test]
fn list_groups_filters_by_state_and_type_in_any_case() {
    let mut client = Target::connect();
    let group = Group::new(&client);
    group.with_one_member();
    let by_state = |state| ListGroupsRequest::default().with_states_filter(vec![text(state)]);
    let by_type = |kind| ListGroupsRequest::default().with_types_filter(vec![text(kind)]);
    for (request, expected) in [
        (by_state("Stable"), true),
        (by_state("STABLE"), true),
        (by_state("Empty"), false),
        (by_type("Classic"), true),
        (by_type("consumer"), false),
    ] {
        let listed = client.call(&request).groups.iter().any(|it| it.group_id == group.id);
        assert_eq!(listed, expected, "{request:?}");
    }
}

#[test]
fn only_an_empty_group_is_deleted_and_its_offsets_with_it_at_every_version() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    client.at_each_version::<DeleteGroupsRequest>(|client, _| {
        let mut group = Group::new(client);
        let mut member = group.with_one_member();
        member.commit(&partition, 1).unwrap();
        assert_eq!(group.delete(), Err(NonEmptyGroup));

        member.leave().unwrap();
        assert_eq!(group.delete(), Ok(()));
        assert_eq!(group.committed(&partition).offset, -1);
        assert_eq!(group.delete(), Err(GroupIdNotFound));
    });
}
