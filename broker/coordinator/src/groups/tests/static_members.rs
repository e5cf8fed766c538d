//! Members that keep their place across a restart.

use tierlog_protocol::ErrorCode::*;

use super::stage::*;
use crate::groups::GroupState::*;

#[test]
fn a_restarted_member_resumes_without_a_rebalance_and_fences_its_former_self() {
    let mut stage = Stage::new();
    let [a, old] = stage.settle([static_client("a"), static_client("b")]);
    let mut new = static_client("b");
    new.learn(stage.join(&new));

    assert_ne!(new.id, old.id);
    assert_eq!(new.generation, old.generation);
    assert_eq!(stage.sync(&new, &[]).assignment(), "b");
    assert_eq!(stage.heartbeat(&a), Ok(()));

    assert_eq!(stage.heartbeat(&old), Err(FencedInstanceId));
    assert_eq!(stage.commit(&old, at("orders", 0, 1)), Err(FencedInstanceId));
    assert_eq!(stage.sync(&old, &[]).answer(), Err(FencedInstanceId));
    assert_eq!(stage.join(&old).answer(), Err(FencedInstanceId));
    assert_eq!(stage.leave(&old), Err(FencedInstanceId));
}

#[test]
fn a_restarted_members_new_id_and_properties_are_stored() {
    let mut stage = Stage::new();
    let [old] = stage.settle([static_client("a")]);
    let metadata = subscription(&["payments"]);
    let mut new = Client { name: "renamed", session: SESSION * 2, metadata, ..static_client("a") };
    new.learn(stage.join(&new));
    stage.restart();

    stage.wait(SESSION * 2 - INSTANT);
    assert_eq!(stage.heartbeat(&old), Err(FencedInstanceId));
    assert_eq!(stage.sync(&new, &[]).assignment(), "a");
    assert_eq!(stage.members(), ["renamed"]);
    assert_eq!(stage.groups.describe(GROUP).unwrap().members[0].metadata, new.metadata);
}

#[test]
fn a_restarted_leader_is_told_to_skip_the_assignment() {
    let mut stage = Stage::new();
    stage.settle([static_client("a"), static_client("b")]);
    let mut new = static_client("a");
    let joined = new.learn(stage.join(&new));
    assert_eq!((&*joined.leader, joined.skip_assignment, joined.peers.len()), (&*new.id, true, 2));
}

#[test]
fn a_restarted_leader_too_old_to_skip_is_not_told_that_it_leads() {
    let mut stage = Stage::new();
    let [old, _] = stage.settle([static_client("a"), static_client("b")]);
    let mut new = Client { join_version: 8, ..static_client("a") };
    let joined = new.learn(stage.join(&new));
    assert_eq!((&*joined.leader, joined.skip_assignment, joined.peers.len()), (&*old.id, false, 0));
}

#[test]
fn a_restart_while_the_assignment_is_awaited_causes_a_rebalance() {
    let mut stage = Stage::new();
    let [a, old] = stage.gather([static_client("a"), static_client("b")]);
    let sync = stage.sync(&old, &[]);
    assert!(stage.join(&static_client("b")).is_parked());
    assert_eq!(sync.answer(), Err(FencedInstanceId));
    assert_eq!(stage.heartbeat(&a), Err(RebalanceInProgress));
}

#[test]
fn a_restart_during_a_rebalance_takes_the_place_at_the_barrier() {
    let mut stage = Stage::new();
    let [old, b] = stage.settle([static_client("a"), static_client("b")]);
    let mut new = static_client("a");
    let (old_join, new_join) = (stage.join(&old), stage.join(&new));
    assert_eq!(old_join.answer(), Err(FencedInstanceId));
    stage.join(&b);
    assert_eq!(new.learn(new_join).peers.len(), 2);
}

#[test]
fn a_restart_that_changes_the_vote_causes_a_rebalance() {
    let mut stage = Stage::new();
    stage.settle([Client { protocols: vec!["range", "sticky"], ..static_client("a") }]);
    let mut new = Client { protocols: vec!["sticky", "range"], ..static_client("a") };
    let joined = new.learn(stage.join(&new));
    assert_eq!((joined.generation, &*joined.protocol), (2, "sticky"));
}

#[test]
fn a_restart_needs_no_free_seat() {
    let mut stage = Stage::with(|config| config.max_size = 1);
    stage.settle([static_client("a")]);
    let mut new = static_client("a");
    assert_eq!(new.learn(stage.join(&new)).generation, 1);
}

#[test]
fn an_absent_member_is_assigned_to_but_does_not_lead() {
    let mut stage = Stage::new();
    stage.settle([Client { session: REBALANCE * 5, ..static_client("a") }]);
    let mut b = client("b");
    let join = stage.join(&b);
    stage.wait(REBALANCE);
    let joined = b.learn(join);
    assert_eq!((&*joined.leader, joined.peers.len()), (&*b.id, 2));
}

#[test]
fn a_group_of_absent_members_waits_until_their_sessions_lapse() {
    let mut stage = Stage::new();
    let [_, b] =
        stage.settle([Client { session: REBALANCE * 5, ..static_client("a") }, client("b")]);
    stage.leave(&b).unwrap();
    stage.wait(REBALANCE * 5 - INSTANT);
    assert_eq!(stage.state(), Some(PreparingRebalance));
    stage.wait(INSTANT);
    assert_eq!(stage.state(), Some(Empty));
}
