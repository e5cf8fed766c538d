//! Replaying `__consumer_offsets` gives the state that was live.

use tierlog_tests::prelude::*;

use super::across_stop_and_crash;

#[test]
fn offsets_replay_to_what_they_were_after_commits_and_deletions() {
    across_stop_and_crash(|broker, interrupt| {
        let mut client = broker.connect();
        let (kept, doomed) = (client.new_topic(3, &[]), client.new_partition(&[]));
        let mut groups = [(); 4].map(|()| Group::new(&client));
        let mut rng = Rng::with_seed(30);
        for step in 0..200 {
            let group = &mut groups[rng.usize(..4)];
            let (offset, leader_epoch) = (rng.i64(0..1000), rng.i32(-1..5));
            let commit = Committed { offset, leader_epoch, metadata: format!("step {step}") };
            group.commit(&kept.partition(rng.i32(0..3)), &commit).unwrap();
            match rng.u8(..10) {
                0 => group.delete().unwrap(),
                1 => group.commit(&doomed, &commit).unwrap(),
                _ => {}
            }
        }
        client.delete_topic(&doomed.topic.name).unwrap();
        for group in &mut groups {
            eventually(|| group.committed(&doomed).offset, -1);
        }
        let live = groups.each_mut().map(|group| group.offsets(None));
        assert!(live.iter().any(|offsets| !offsets.is_empty()));

        let client = interrupt(broker);
        groups.iter_mut().for_each(|group| group.reconnect(&client));
        assert_eq!(groups.each_mut().map(|group| group.offsets(None)), live);
    });
}

#[test]
fn a_coordinator_that_has_just_started_never_says_that_nothing_was_committed() {
    across_stop_and_crash(|broker, interrupt| {
        let mut client = broker.connect();
        let (partition, mut group) = (client.new_partition(&[]), Group::new(&client));
        for offset in 0..=300 {
            group.commit(&partition, &Committed::at(offset)).unwrap();
        }

        let mut client = interrupt(broker);
        let request = request::offset_fetch(&group.id, Some((&partition.topic.name, &[0])), 7);
        let mut response = OffsetFetchResponse::default();
        wait_for("the coordinator to load", || {
            response = client.call_at(7, &request);
            outcome(response.error_code) != Err(CoordinatorLoadInProgress)
        });
        assert_eq!(only(only(response.topics).partitions).committed_offset, 300);
    });
}

#[test]
fn a_stable_group_goes_on_without_a_rebalance() {
    across_stop_and_crash(|broker, interrupt| {
        let mut group = Group::new(&broker.connect());
        let (mut leader, mut follower) = (group.with_one_member(), group.member());
        group.admit(&mut leader, &mut follower);
        leader.sync(&[(follower.id.clone(), "share".into())]).unwrap();

        follower.client = interrupt(broker);
        group.reconnect(&follower.client);
        assert_eq!(follower.heartbeat(), Ok(()));
        assert_eq!(follower.sync(&[]), Ok("share".into()));
        assert_eq!(group.describe().members.len(), 2);
    });
}

#[test]
fn a_static_members_new_id_and_timeout_are_stored() {
    across_stop_and_crash(|broker, interrupt| {
        let mut group = Group::new(&broker.connect());
        let instance = || Member { instance: Some(text("instance")), ..group.member() };
        let (mut old, mut new) = (instance(), Member { session_timeout_ms: 4000, ..instance() });
        old.join_alone();
        new.join().unwrap();

        new.client = interrupt(broker);
        old.client = broker.connect();
        group.reconnect(&new.client);
        assert_eq!((old.heartbeat(), new.heartbeat()), (Err(FencedInstanceId), Ok(())));
        group.await_state("Empty");
    });
}

#[test]
fn a_consumer_group_finishes_a_handover_that_a_restart_interrupted() {
    across_stop_and_crash(|broker, interrupt| {
        let mut client = broker.connect();
        let (topic, mut group) = (client.new_topic(4, &[]), Group::new(&client));
        let (mut first, mut second) = (group.consumer(&topic), group.consumer(&topic));
        first.await_share(4);
        second.heartbeat().unwrap();
        first.await_share(2);
        let before = group.describe_consumers();

        (first.client, second.client) = (interrupt(broker), broker.connect());
        group.reconnect(&first.client);
        assert_eq!(group.describe_consumers(), before);
        second.heartbeat().unwrap();
        assert!(second.owned().is_empty());
        first.heartbeat().unwrap();
        second.await_share(2);
    });
}

#[test]
fn a_groups_own_session_timeout_is_stored() {
    let mut broker = Broker::start(&[
        ("group.consumer.min.session.timeout.ms", "200"),
        ("group.consumer.heartbeat.interval.ms", "100"),
    ]);
    let mut group = Group::new(&broker.connect());
    let settings = &[("consumer.session.timeout.ms", "200")];
    let mut request = request::alter_configs(&group.id.0.clone().into(), settings);
    request.resources[0].resource_type = request::GROUP_RESOURCE;
    assert_eq!(only(group.client.call(&request).responses).error_code, 0);

    group.reconnect(&broker.crash());
    group.consumer(&Topic::absent()).heartbeat().unwrap();
    eventually(|| group.describe_consumers().unwrap().members.len(), 0);
}
