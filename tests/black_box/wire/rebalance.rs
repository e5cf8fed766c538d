//! The join barrier, the sync barrier, and what members may do between them.

use tierlog_tests::prelude::*;

/// Returns once a session of `timeout_ms` that began now would have lapsed.
fn outlast_session(client: &Client, timeout_ms: i32) {
    let mut witnesses = Group::new(client);
    Member { session_timeout_ms: timeout_ms + 500, ..witnesses.member() }.join().unwrap();
    witnesses.await_state("Empty");
}

#[test]
fn only_the_leader_learns_the_members_and_a_followers_sync_waits_for_it() {
    let client = Target::connect();
    let mut group = Group::new(&client);
    let (mut leader, mut follower) = (group.with_one_member(), group.member());
    let joining = follower.begin_join();
    eventually(|| leader.heartbeat(), Err(RebalanceInProgress));
    let (led, followed) = (leader.join().unwrap(), follower.finish_join(joining).unwrap());
    assert_eq!((led.generation_id, &led.leader, led.members.len()), (2, &leader.id, 2));
    assert_eq!((followed.generation_id, &followed.leader), (2, &leader.id));
    assert_eq!(followed.members, []);

    let syncing = follower.begin_sync();
    assert_eq!(group.state(), "CompletingRebalance");
    assert_eq!(leader.sync(&[(follower.id.clone(), "all".into())]), Ok(Bytes::new()));
    assert_eq!(follower.finish_sync(syncing), Ok("all".into()));
    assert_eq!(group.state(), "Stable");
}

#[test]
fn commits_and_heartbeats_get_the_code_of_each_phase() {
    let mut client = Target::connect();
    let (partition, mut group) = (client.new_partition(&[]), Group::new(&client));
    let (mut leader, mut newcomer) = (group.with_one_member(), group.member());

    let joining = newcomer.begin_join();
    group.await_state("PreparingRebalance");
    assert_eq!(leader.heartbeat(), Err(RebalanceInProgress));
    assert_eq!(leader.sync(&[]), Err(RebalanceInProgress));
    assert_eq!(leader.commit(&partition, 1), Ok(()));

    leader.join().unwrap();
    newcomer.finish_join(joining).unwrap();
    assert_eq!(leader.heartbeat(), Ok(()));
    assert_eq!(leader.commit(&partition, 2), Err(RebalanceInProgress));

    leader.sync(&[]).unwrap();
    leader.generation -= 1;
    assert_eq!(leader.commit(&partition, 3), Err(IllegalGeneration));
    leader.id = text("stranger");
    assert_eq!(leader.commit(&partition, 4), Err(UnknownMemberId));
    assert_eq!(group.committed(&partition).offset, 1);
}

#[test]
fn the_barrier_opens_when_the_awaited_member_leaves() {
    let client = Target::connect();
    let mut group = Group::new(&client);
    let (mut leader, mut newcomer) = (group.with_one_member(), group.member());
    let joining = newcomer.begin_join();
    group.await_state("PreparingRebalance");
    leader.leave().unwrap();
    assert_eq!(only(newcomer.finish_join(joining).unwrap().members).member_id, newcomer.id);
}

#[test]
fn the_barrier_opens_when_the_awaited_members_session_lapses() {
    let client = Target::connect();
    let group = Group::new(&client);
    Member { session_timeout_ms: 1500, ..group.member() }.join_alone();
    let mut newcomer = group.member();
    assert_eq!(only(newcomer.join().unwrap().members).member_id, newcomer.id);
}

#[test]
fn the_barrier_opens_without_a_live_member_that_misses_the_rebalance_timeout() {
    let client = Target::connect();
    let group = Group::new(&client);
    let hasty = || Member { rebalance_timeout_ms: 1500, ..group.member() };
    let (mut laggard, mut newcomer) = (hasty(), hasty());
    laggard.join_alone();
    assert_eq!(only(newcomer.join().unwrap().members).member_id, newcomer.id);
    assert_eq!(laggard.heartbeat(), Err(UnknownMemberId));
}

#[test]
fn an_id_that_is_issued_and_never_used_expires() {
    let client = Target::connect();
    let group = Group::new(&client);
    let mut vanished = Member { session_timeout_ms: 500, ..group.member() };
    assert_eq!(vanished.join_once(), Err(MemberIdRequired));
    outlast_session(&client, 500);

    assert_eq!(group.member().join().unwrap().members.len(), 1);
    assert_eq!(vanished.join_once(), Err(UnknownMemberId));
}

#[test]
fn a_member_parked_in_join_or_sync_does_not_time_out() {
    let client = Target::connect();
    let mut group = Group::new(&client);
    let mut leader = group.with_one_member();
    let mut parked = Member { session_timeout_ms: 1500, ..group.member() };

    let joining = parked.begin_join();
    outlast_session(&client, 1500);
    assert_eq!(leader.join().unwrap().members.len(), 2);
    parked.finish_join(joining).unwrap();

    let syncing = parked.begin_sync();
    outlast_session(&client, 1500);
    leader.sync(&[(parked.id.clone(), "kept".into())]).unwrap();
    assert_eq!(parked.finish_sync(syncing), Ok("kept".into()));
    assert_eq!(group.describe().members.len(), 2);
}

#[test]
fn a_followers_sync_is_released_when_the_leader_leaves() {
    let client = Target::connect();
    let mut group = Group::new(&client);
    let (mut leader, mut follower) = (group.with_one_member(), group.member());
    group.admit(&mut leader, &mut follower);
    let syncing = follower.begin_sync();
    leader.leave().unwrap();
    assert_eq!(follower.finish_sync(syncing), Err(RebalanceInProgress));
    assert_eq!(follower.join().unwrap().leader, follower.id);
}

#[test]
fn a_follower_that_rejoins_starts_a_rebalance_only_if_it_has_changed() {
    let client = Target::connect();
    let mut group = Group::new(&client);
    let (mut leader, mut follower) = group.with_two_members();
    assert_eq!(follower.join().unwrap().generation_id, leader.generation);
    assert_eq!(leader.heartbeat(), Ok(()));

    follower.metadata = tierlog_tests::group::subscription("other");
    let _joining = follower.begin_join();
    eventually(|| leader.heartbeat(), Err(RebalanceInProgress));
}
