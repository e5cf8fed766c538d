//! How an assignment gets from the leader to the members.

use tierlog_protocol::ErrorCode::*;

use super::stage::*;
use crate::groups::GroupState::*;
use crate::groups::SyncRequest;
use crate::groups::config::MAX_WRITE_BYTES;

#[test]
fn followers_wait_for_the_leader_however_long_their_sessions() {
    let mut stage = Stage::new();
    let [a, b] = stage.gather([client("a"), client("b")]);
    let follower = stage.sync(&b, &[(&b, "a follower's wish")]);
    stage.wait_alive(SESSION * 3, &[&a]);
    assert!(follower.is_parked());

    let leader = stage.sync(&a, &[(&a, "any"), (&b, "bytes \0 at all")]);
    assert_eq!(leader.assignment(), "any");
    assert_eq!(follower.assignment(), "bytes \0 at all");

    stage.wait_alive(SESSION, &[&a]);
    assert_eq!(stage.members(), ["a"], "the session runs again once the member is answered");
}

#[test]
fn a_member_that_the_leader_forgot_gets_an_empty_assignment() {
    let mut stage = Stage::new();
    let [a, b] = stage.gather([client("a"), client("b")]);
    stage.sync(&a, &[(&a, "everything")]);
    assert_eq!(stage.sync(&b, &[]).assignment(), "");
}

#[test]
fn a_new_rebalance_sends_waiting_followers_back_to_join() {
    let mut stage = Stage::new();
    let [a, b] = stage.gather([client("a"), client("b")]);
    let follower = stage.sync(&b, &[]);
    stage.join(&client("c"));
    assert_eq!(follower.answer(), Err(RebalanceInProgress));
    assert_eq!(stage.sync(&a, &[]).answer(), Err(RebalanceInProgress));
}

#[test]
fn a_leader_that_heartbeats_but_never_syncs_is_removed() {
    let mut stage = Stage::new();
    let [a, b] = stage.gather([client("a"), client("b")]);
    let follower = stage.sync(&b, &[]);
    stage.wait_alive(REBALANCE, &[&a]);
    assert_eq!(follower.answer(), Err(RebalanceInProgress));
    assert_eq!(stage.members(), ["b"]);
}

#[test]
fn a_follower_that_never_collects_its_assignment_is_removed() {
    let mut stage = Stage::new();
    let [a, b] = stage.gather([client("a"), client("b")]);
    stage.sync(&a, &[]);
    stage.wait_alive(REBALANCE - INSTANT, &[&a, &b]);
    assert_eq!(stage.state(), Some(Stable));
    stage.wait(INSTANT);
    assert_eq!((stage.state(), stage.members()), (Some(PreparingRebalance), vec!["a".into()]));
}

#[test]
fn a_sync_must_match_the_generation() {
    let mut stage = Stage::new();
    let [a] = stage.gather([client("a")]);
    let sync = || a.sync_request(&[]);
    let stranger = client("x");
    let cases = [
        (SyncRequest { group: "", ..sync() }, InvalidGroupId),
        (SyncRequest { group: "other", ..sync() }, UnknownMemberId),
        (SyncRequest { caller: stranger.caller(), ..sync() }, UnknownMemberId),
        (SyncRequest { generation: 2, ..sync() }, IllegalGeneration),
        (SyncRequest { protocol_type: Some("connect"), ..sync() }, InconsistentGroupProtocol),
        (SyncRequest { protocol: Some("sticky"), ..sync() }, InconsistentGroupProtocol),
    ];
    for (request, error) in cases {
        assert_eq!(stage.send_sync(&request).answer(), Err(error), "{request:?}");
    }
    let exact = SyncRequest { protocol_type: Some("consumer"), protocol: Some("range"), ..sync() };
    assert!(stage.send_sync(&exact).answer().is_ok());
}

#[test]
fn an_assignment_too_large_to_store_is_not_handed_out() {
    let mut stage = Stage::new();
    let [a, b] = stage.gather([client("a"), client("b")]);
    let follower = stage.sync(&b, &[]);
    let leader = stage.sync(&a, &[(&b, &"x".repeat(MAX_WRITE_BYTES))]);
    assert_eq!(leader.answer(), Err(UnknownServerError));
    assert_eq!(follower.answer(), Err(UnknownServerError));
    assert_eq!((stage.state(), stage.log.len()), (Some(PreparingRebalance), 0));
}
