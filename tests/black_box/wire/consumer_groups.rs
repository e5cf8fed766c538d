//! ConsumerGroupHeartbeat: joining, sharing partitions and leaving.

use tierlog_tests::group::{assignment, subscription};
use tierlog_tests::prelude::*;

type Heartbeat = ConsumerGroupHeartbeatRequest;

#[test]
fn api_versions_announces_the_protocol() {
    let features = Target::connect().call(&request::api_versions()).finalized_features;
    assert!(features.iter().any(|it| (&*it.name, it.max_version_level) == ("group.version", 1)));
}

#[test]
fn a_member_joins_and_leaves_at_every_version() {
    Target::connect().at_each_version::<Heartbeat>(|client, version| {
        let (topic, mut group) = (client.new_topic(3, &[]), Group::new(client));
        let mut consumer = group.consumer(&topic);
        if version == 0 {
            consumer.next.member_id = text("");
        }
        let joined = consumer.heartbeat().unwrap();
        assert_eq!((joined.member_epoch, joined.heartbeat_interval_ms), (2, 5000));
        consumer.await_share(3);

        let bare = Heartbeat::default()
            .with_group_id(group.id.clone())
            .with_member_id(consumer.id())
            .with_member_epoch(consumer.next.member_epoch);
        let answer = client.call(&bare);
        assert_eq!((answer.error_code, answer.assignment), (0, None));

        consumer.leave(-1).unwrap();
        assert_eq!(consumer.heartbeat().err(), Some(UnknownMemberId));
        assert_eq!(&*group.describe_consumers().unwrap().group_state, "Empty");
    });
}

#[test]
fn a_partition_moves_only_after_its_holder_has_let_go() {
    let mut client = Target::connect();
    let (topic, group) = (client.new_topic(4, &[]), Group::new(&client));
    let (mut first, mut second) = (group.consumer(&topic), group.consumer(&topic));
    first.await_share(4);
    second.heartbeat().unwrap();
    first.await_share(2);

    second.heartbeat().unwrap();
    assert!(second.owned().is_empty());
    first.heartbeat().unwrap();
    second.await_share(2);
    assert!(first.owned().iter().all(|it| !second.owned().contains(it)));
}

#[test]
fn a_member_that_will_not_let_go_is_removed() {
    let mut client = Target::connect();
    let (topic, group) = (client.new_topic(2, &[]), Group::new(&client));
    let (mut stubborn, mut second) = (group.consumer(&topic), group.consumer(&topic));
    stubborn.next.rebalance_timeout_ms = 100;
    stubborn.await_share(2);
    second.heartbeat().unwrap();
    eventually(|| outcome(client.call(&stubborn.next).error_code), Err(UnknownMemberId));
    second.await_share(2);
}

#[test]
fn a_pattern_follows_topics_as_they_come_grow_and_go() {
    let mut client = Target::connect();
    let first = client.new_topic(1, &[]);
    let mut consumer = Group::new(&client).consumer(&first);
    consumer.next.subscribed_topic_names = Some(vec![]);
    consumer.next.subscribed_topic_regex = Some(text(&format!(r"\Q{}\E[\d-.]*", first.name.0)));
    consumer.await_share(1);

    let [second, unwanted] = [".2", ".x"].map(|it| text(&format!("{}{it}", first.name.0)));
    client.create_topic(request::creatable(&unwanted, 7, &[])).unwrap();
    client.create_topic(request::creatable(&second, 2, &[])).unwrap();
    consumer.await_share(3);
    client.grow_topic(&second, 3).unwrap();
    consumer.await_share(4);
    client.delete_topic(&first.name).unwrap();
    consumer.await_share(3);
}

#[test]
fn a_static_member_must_leave_before_its_next_process_takes_over() {
    let mut client = Target::connect();
    let (topic, group) = (client.new_topic(2, &[]), Group::new(&client));
    let [mut old, mut new] = [(); 2].map(|()| group.consumer(&topic));
    (old.next.instance_id, new.next.instance_id) = (Some(text("i")), Some(text("i")));
    old.await_share(2);
    assert_eq!(new.heartbeat().err(), Some(UnreleasedInstanceId));

    old.leave(-2).unwrap();
    assert_eq!(new.heartbeat().unwrap().member_epoch, old.next.member_epoch);
    assert_eq!((new.owned(), old.heartbeat().err()), (vec![0, 1], Some(FencedInstanceId)));
}

#[test]
fn a_wrong_heartbeat_gets_the_error_that_names_its_fault() {
    let mut client = Target::connect();
    let (topic, group) = (client.new_topic(1, &[]), Group::new(&client));
    let (mut member, join) = (group.consumer(&topic), group.consumer(&topic).next);
    member.await_share(1);
    let (join, beat) = (|| join.clone(), || member.next.clone());
    let cases = [
        (join().with_group_id(text("")), InvalidRequest),
        (join().with_member_id(text("")), InvalidRequest),
        (join().with_instance_id(Some(text(""))), InvalidRequest),
        (join().with_rack_id(Some(text(""))), InvalidRequest),
        (join().with_rebalance_timeout_ms(-1), InvalidRequest),
        (join().with_subscribed_topic_names(None), InvalidRequest),
        (join().with_topic_partitions(None), InvalidRequest),
        (beat().with_member_epoch(0), InvalidRequest),
        (beat().with_member_epoch(-2), InvalidRequest),
        (beat().with_member_epoch(-3), InvalidRequest),
        (join().with_server_assignor(Some(text("sticky"))), UnsupportedAssignor),
        (join().with_subscribed_topic_regex(Some(text("("))), InvalidRegularExpression),
        (beat().with_member_epoch(99), FencedMemberEpoch),
        (join().with_member_epoch(1), UnknownMemberId),
        (join().with_member_epoch(-1), UnknownMemberId),
        (beat().with_group_id(unique("group").into()), GroupIdNotFound),
    ];
    for (request, error) in cases {
        assert_eq!(outcome(client.call(&request).error_code), Err(error), "{request:?}");
    }
}

#[test]
fn a_classic_group_migrates_up_and_back_down() {
    let mut client = Target::connect();
    let (topic, mut group) = (client.new_topic(2, &[]), Group::new(&client));
    let mut classic = Member { metadata: subscription(&topic.name), ..group.member() };
    classic.join().unwrap();
    classic.sync(&[(classic.id.clone(), assignment(&topic.name, &[0, 1]))]).unwrap();
    classic.commit(&topic.partition(0), 7).unwrap();

    let mut consumer = group.consumer(&topic);
    consumer.heartbeat().unwrap();
    assert!(consumer.owned().is_empty());
    eventually(|| consumer.heartbeat().and_then(|_| classic.heartbeat()), Err(RebalanceInProgress));
    classic.join().unwrap();
    let share = classic.sync(&[]).unwrap();
    consumer.await_share(1);
    assert_eq!(share, assignment(&topic.name, &[1 - consumer.owned()[0]]));
    let members = group.describe_consumers().unwrap().members;
    assert!(members.iter().all(|it| it.member_type == i8::from(it.member_id != classic.id)));

    consumer.leave(-1).unwrap();
    assert_eq!(group.describe_consumers().err(), Some(GroupIdNotFound));
    assert_eq!(classic.join().unwrap().leader, classic.id);
    assert_eq!(group.committed(&topic.partition(0)).offset, 7);
}
