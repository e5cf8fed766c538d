//! OffsetCommit, OffsetFetch and OffsetDelete.

use tierlog_tests::group::subscription;
use tierlog_tests::prelude::*;

fn annotated() -> Committed {
    Committed { offset: 42, leader_epoch: 7, metadata: "a note".into() }
}

#[test]
fn a_commit_is_stored_at_every_version() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    client.at_each_version::<OffsetCommitRequest>(|client, version| {
        let mut group = Group::new(client);
        assert_eq!(group.commit(&partition, &annotated()), Ok(()));
        let leader_epoch = if version < 6 { -1 } else { 7 };
        assert_eq!(group.committed(&partition), Committed { leader_epoch, ..annotated() });

        assert_eq!(group.with_one_member().commit(&partition, 3), Ok(()));
        assert_eq!(group.committed(&partition), Committed::at(3));
    });
}

#[test]
fn every_partition_asked_for_is_answered_at_every_version() {
    let mut client = Target::connect();
    let (topic, mut group) = (client.new_topic(2, &[]), Group::new(&client));
    group.commit(&topic.partition(1), &annotated()).unwrap();
    client.at_each_version::<OffsetFetchRequest>(|client, version| {
        group.reconnect(client);
        let stored = Committed { leader_epoch: if version < 5 { -1 } else { 7 }, ..annotated() };
        let entry = |index, committed| (topic.name.clone(), index, committed);
        assert_eq!(
            group.offsets(Some((&topic.name, &[0, 1, 9]))),
            [entry(0, Committed::at(-1)), entry(1, stored.clone()), entry(9, Committed::at(-1))]
        );
        if 2 <= version {
            assert_eq!(group.offsets(None), [entry(1, stored)]);
        }
    });
}

#[test]
fn an_unknown_group_has_committed_nothing_at_every_version() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    client.at_each_version::<OffsetFetchRequest>(|client, _| {
        let mut group = Group::new(client);
        assert_eq!(group.committed(&partition), Committed::at(-1));
        assert_eq!(group.committed(&Topic::absent().partition(0)), Committed::at(-1));
    });
}

#[test]
fn one_request_fetches_the_offsets_of_several_groups() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    let asked = [1, 2].map(|offset| {
        let mut group = Group::new(&client);
        group.commit(&partition, &Committed::at(offset)).unwrap();
        only(request::offset_fetch(&group.id, None, 8).groups)
    });
    let groups = client.call(&OffsetFetchRequest::default().with_groups(asked.to_vec())).groups;
    let answers =
        groups.iter().map(|it| (&it.group_id, it.topics[0].partitions[0].committed_offset));
    assert_eq!(answers.collect::<Vec<_>>(), [(&asked[0].group_id, 1), (&asked[1].group_id, 2)]);
}

#[test]
fn a_commit_from_outside_works_only_while_the_group_is_empty() {
    let mut client = Target::connect();
    let (partition, mut group) = (client.new_partition(&[]), Group::new(&client));
    let mut member = group.with_one_member();
    assert_eq!(group.commit(&partition, &Committed::at(1)), Err(UnknownMemberId));
    member.leave().unwrap();
    assert_eq!(group.commit(&partition, &Committed::at(2)), Ok(()));
}

#[test]
fn a_members_commit_to_an_unknown_group_is_refused_at_every_version() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    client.at_each_version::<OffsetCommitRequest>(|client, version| {
        let mut ghost = Member { id: text("ghost"), generation: 1, ..Group::new(client).member() };
        let error = if version < 9 { IllegalGeneration } else { GroupIdNotFound };
        assert_eq!(ghost.commit(&partition, 1), Err(error));
    });
}

#[test]
fn a_commit_for_an_absent_partition_or_with_long_metadata_is_refused() {
    let mut client = Target::connect();
    let (topic, mut group) = (client.new_topic(1, &[]), Group::new(&client));
    for absent in [topic.partition(1), Topic::absent().partition(0)] {
        assert_eq!(group.commit(&absent, &Committed::at(1)), Err(UnknownTopicOrPartition));
    }
    let padded = |bytes| Committed { metadata: "x".repeat(bytes), ..Committed::at(1) };
    assert_eq!(group.commit(&topic.partition(0), &padded(4097)), Err(OffsetMetadataTooLarge));
    assert_eq!(group.offsets(None), []);
    assert_eq!(group.commit(&topic.partition(0), &padded(4096)), Ok(()));
}

#[test]
fn of_pipelined_commits_the_last_wins() {
    let mut client = Target::connect();
    let (partition, mut group) = (client.new_partition(&[]), Group::new(&client));
    let commit = |offset| request::offset_commit(&group.id, &partition, &Committed::at(offset));
    for pending in [5, 9, 1, 7, 3].map(|offset| client.send(&commit(offset))) {
        assert_eq!(only(only(client.receive(pending).topics).partitions).error_code, 0);
    }
    assert_eq!(group.committed(&partition).offset, 3);
}

#[test]
fn an_offset_is_deleted_unless_a_member_subscribes_to_its_topic() {
    let mut client = Target::connect();
    let (subscribed, dropped) = (client.new_partition(&[]), client.new_partition(&[]));
    let mut group = Group::new(&client);
    assert_eq!(group.delete_offset(&dropped), Err(GroupIdNotFound));

    let mut member = Member { metadata: subscription(&subscribed.topic.name), ..group.member() };
    member.join_alone();
    member.commit(&subscribed, 1).unwrap();
    member.commit(&dropped, 1).unwrap();
    assert_eq!(group.delete_offset(&subscribed), Err(GroupSubscribedToTopic));
    assert_eq!(group.delete_offset(&dropped.topic.partition(1)), Err(UnknownTopicOrPartition));
    assert_eq!(group.delete_offset(&dropped), Ok(()));
    assert_eq!([&subscribed, &dropped].map(|it| group.committed(it).offset), [1, -1]);

    member.leave().unwrap();
    assert_eq!(group.delete_offset(&subscribed), Ok(()));
    assert_eq!(group.offsets(None), []);
}

#[test]
fn no_offset_is_deleted_from_a_live_group_that_is_not_of_consumers() {
    let mut client = Target::connect();
    let (partition, mut group) = (client.new_partition(&[]), Group::new(&client));
    Member { protocol_type: "connect", ..group.member() }.join_alone();
    assert_eq!(group.delete_offset(&partition), Err(NonEmptyGroup));
}
