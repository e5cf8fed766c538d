//! Members with an instance id, which may restart without a rebalance (KIP-345).

use tierlog_tests::prelude::*;

fn instance(group: &Group) -> Member {
    Member { instance: Some(text("instance")), ..group.member() }
}

/// A stable group's dynamic leader, and its static follower, which is assigned "share".
fn stable_pair(group: &mut Group) -> (Member, Member) {
    let (mut leader, mut follower) = (group.with_one_member(), instance(group));
    group.admit(&mut leader, &mut follower);
    leader.sync(&[(follower.id.clone(), "share".into())]).unwrap();
    follower.sync(&[]).unwrap();
    (leader, follower)
}

#[test]
fn a_restarted_static_member_keeps_its_assignment_and_fences_its_old_id() {
    let mut client = Target::connect();
    let (partition, mut group) = (client.new_partition(&[]), Group::new(&client));
    let (mut leader, mut old) = stable_pair(&mut group);

    let mut new = instance(&group);
    assert_eq!(new.join().unwrap().generation_id, old.generation);
    assert_ne!(new.id, old.id);
    assert_eq!(new.sync(&[]), Ok("share".into()));
    assert_eq!(leader.heartbeat(), Ok(()));

    assert_eq!(old.heartbeat(), Err(FencedInstanceId));
    assert_eq!(old.sync(&[]), Err(FencedInstanceId));
    assert_eq!(old.commit(&partition, 1), Err(FencedInstanceId));
    assert_eq!(old.join(), Err(FencedInstanceId));
    assert_eq!(old.leave(), Err(FencedInstanceId));
}

#[test]
fn a_restarted_static_member_brings_its_new_session_timeout() {
    let client = Target::connect();
    let mut group = Group::new(&client);
    let (mut leader, _) = stable_pair(&mut group);
    let mut new = Member { session_timeout_ms: 1000, ..instance(&group) };
    new.join().unwrap();
    new.sync(&[]).unwrap();
    new.heartbeat().unwrap();
    eventually(|| leader.heartbeat(), Err(RebalanceInProgress));
}

#[test]
fn a_static_member_that_restarts_before_the_assignment_starts_a_new_rebalance() {
    let client = Target::connect();
    let mut group = Group::new(&client);
    let mut leader = group.with_one_member();
    let mut old = instance(&group);
    group.admit(&mut leader, &mut old);

    let mut new = instance(&group);
    group.admit(&mut leader, &mut new);
    assert_eq!(new.generation, old.generation + 1);
    assert_eq!(group.describe().members.len(), 2);
}

#[test]
fn a_restarted_static_leader_is_kept_from_assigning_again() {
    let mut client = Target::connect();
    for version in 5..=client.version::<JoinGroupRequest>() {
        client.pin::<JoinGroupRequest>(version);
        let group = Group::new(&client);
        let (mut old, mut new) = (instance(&group), instance(&group));
        old.join_alone();
        let joined = new.join().unwrap();

        // Before v9 there is no flag, so the member is told that its old self still leads.
        let expected = if version < 9 { (old.id, false) } else { (new.id, true) };
        assert_eq!((joined.leader, joined.skip_assignment), expected, "v{version}");
        assert_eq!(joined.generation_id, old.generation);
    }
}

#[test]
fn an_operator_removes_a_static_member_by_its_instance_id_alone() {
    let client = Target::connect();
    let mut group = Group::new(&client);
    let (mut leader, mut follower) = stable_pair(&mut group);
    assert_eq!(instance(&group).leave(), Ok(()));
    assert_eq!(leader.heartbeat(), Err(RebalanceInProgress));
    assert_eq!(follower.heartbeat(), Err(UnknownMemberId));
}
