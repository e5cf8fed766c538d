//! Staying in a group, and leaving it.

use tierlog_protocol::ErrorCode::*;

use super::stage::*;
use crate::groups::Caller;
use crate::groups::GroupState::*;

#[test]
fn a_session_lapses_one_timeout_after_the_last_sign_of_life() {
    let signs: [fn(&mut Stage, &Client) -> Outcome; 2] =
        [Stage::heartbeat, |stage, client| stage.commit(client, at("orders", 0, 1))];
    for sign_of_life in signs {
        let mut stage = Stage::new();
        let [a] = stage.settle([client("a")]);
        stage.wait(SESSION - INSTANT);
        assert_eq!(sign_of_life(&mut stage, &a), Ok(()));
        stage.wait(SESSION - INSTANT);
        assert_eq!(stage.state(), Some(Stable));
        stage.wait(INSTANT);
        assert_eq!(stage.state(), Some(Empty));
    }
}

#[test]
fn while_a_rebalance_gathers_commits_succeed_and_heartbeats_announce_it() {
    let mut stage = Stage::new();
    let [a] = stage.settle([client("a")]);
    stage.join(&client("b"));
    assert_eq!(stage.heartbeat(&a), Err(RebalanceInProgress));
    assert_eq!(stage.commit(&a, at("orders", 0, 5)), Ok(()));
    assert_eq!(stage.offset("orders", 0), Some(5));
}

#[test]
fn while_the_assignment_is_awaited_heartbeats_succeed_and_commits_do_not() {
    let mut stage = Stage::new();
    let [a] = stage.gather([client("a")]);
    assert_eq!(stage.heartbeat(&a), Ok(()));
    assert_eq!(stage.commit(&a, at("orders", 0, 5)), Err(RebalanceInProgress));
    assert_eq!(stage.offset("orders", 0), None);
}

#[test]
fn strangers_and_stale_generations_are_told_apart() {
    let mut stage = Stage::new();
    let [a] = stage.settle([client("a")]);
    let cases = [
        (Client { generation: 0, ..a.clone() }, IllegalGeneration),
        (Client { generation: -1, ..a.clone() }, IllegalGeneration),
        (Client { id: "x".into(), ..a.clone() }, UnknownMemberId),
        (Client { id: "x".into(), generation: 9, ..a.clone() }, UnknownMemberId),
        (Client { instance: Some("x"), ..a.clone() }, UnknownMemberId),
    ];
    for (client, error) in cases {
        assert_eq!(stage.heartbeat(&client), Err(error), "{client:?}");
        assert_eq!(stage.commit(&client, at("orders", 0, 5)), Err(error), "{client:?}");
    }
}

#[test]
fn several_members_leave_in_one_rebalance() {
    let mut stage = Stage::new();
    let [mut a, b, _] = stage.settle([client("a"), client("b"), static_client("c")]);
    let leavers = [
        b.caller(),
        Caller { member: "x", instance: None },
        Caller { member: "x", instance: Some("c") },
        Caller { member: "", instance: Some("c") },
    ];
    let outcomes = stage.step(|groups, step| groups.leave(step, GROUP, &leavers)).unwrap();
    assert_eq!(outcomes, [Ok(()), Err(UnknownMemberId), Err(FencedInstanceId), Ok(())]);

    let joined = a.learn(stage.join(&a));
    assert_eq!((joined.generation, joined.peers.len()), (2, 1));
}

#[test]
fn a_member_that_leaves_is_not_left_parked() {
    let mut stage = Stage::new();
    let [a, b, c] = stage.gather([client("a"), client("b"), client("c")]);
    let sync = stage.sync(&c, &[]);
    stage.leave(&c).unwrap();
    assert_eq!(sync.answer(), Err(UnknownMemberId));

    let join = stage.join(&a);
    stage.leave(&a).unwrap();
    assert_eq!(join.answer(), Err(UnknownMemberId));
    assert_eq!(stage.heartbeat(&b), Err(RebalanceInProgress));
}

#[test]
fn generations_keep_rising_after_a_group_empties_and_the_coordinator_restarts() {
    let mut stage = Stage::new();
    let [a] = stage.settle([client("a")]);
    stage.leave(&a).unwrap();
    stage.restart();
    assert_eq!(stage.state(), Some(Empty));

    let [b] = stage.settle([Client { protocol_type: "connect", ..client("b") }]);
    assert_eq!(b.generation, 3);
}

#[test]
fn a_stable_group_rides_out_a_restart_with_fresh_sessions() {
    let mut stage = Stage::new();
    let [a, b] = stage.settle([client("a"), client("b")]);
    let before = stage.groups.describe(GROUP);
    stage.now = stage.now + DAY;
    stage.restart();

    stage.wait_alive(SESSION - INSTANT, &[&a]);
    assert_eq!(stage.groups.describe(GROUP), before);
    assert_eq!(stage.sync(&a, &[]).assignment(), "a");
    stage.wait(INSTANT);
    assert_eq!(stage.heartbeat(&b), Err(UnknownMemberId));
}
