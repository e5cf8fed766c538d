//! Who gets into a group, and when the join barrier opens.

use std::time::Duration;

use tierlog_protocol::ErrorCode::*;

use super::stage::*;
use crate::Text;
use crate::groups::GroupState::*;
use crate::groups::config::{MAX_MEMBER_METADATA_BYTES, MAX_PROTOCOLS, NEWCOMER_TIMEOUT};

fn modern(name: &'static str) -> Client {
    Client { join_version: 9, ..client(name) }
}

#[test]
fn the_first_to_join_leads_and_alone_sees_its_peers() {
    let mut stage = Stage::new();
    let (mut b, mut a) = (client("b"), client("a"));
    let (b_join, a_join) = (stage.join(&b), stage.join(&a));
    stage.wait(WARM_UP * 2);

    let (leader, follower) = (b.learn(b_join), a.learn(a_join));
    assert_eq!((leader.generation, &*leader.protocol, &*leader.leader), (1, "range", &*b.id));
    assert_eq!(Vec::from_iter(leader.peers.iter().map(|it| &*it.member)), [&*a.id, &*b.id]);
    assert_eq!(leader.peers[0].metadata, a.metadata);
    assert_eq!((follower.generation, &*follower.leader), (1, &*b.id));
    assert_eq!(follower.peers, []);
}

#[test]
fn an_empty_group_waits_for_a_lull_in_arrivals() {
    let mut stage = Stage::new();
    let first = stage.join(&client("a"));
    stage.wait(WARM_UP - INSTANT);
    stage.join(&client("b"));
    stage.wait(WARM_UP);
    assert!(first.is_parked());

    stage.wait(INSTANT);
    assert_eq!(stage.state(), Some(CompletingRebalance));
}

#[test]
fn steady_arrivals_delay_the_first_generation_no_longer_than_the_rebalance_timeout() {
    let mut stage = Stage::new();
    for _ in 0..REBALANCE.as_secs() {
        stage.join(&client("a"));
        assert_eq!(stage.state(), Some(PreparingRebalance));
        stage.wait(Duration::from_secs(1));
    }
    assert_eq!(stage.state(), Some(CompletingRebalance));
}

#[test]
fn a_modern_client_is_given_an_id_to_join_with() {
    let mut stage = Stage::new();
    let mut a = modern("a");
    a.accept_invitation(stage.join(&a));
    assert!(a.id.starts_with("a-"));
    assert_eq!(stage.state(), Some(Empty));

    let invited_as = a.id.clone();
    let [a] = stage.settle([a]);
    assert_eq!(a.id, invited_as);
}

#[test]
fn an_unused_invitation_holds_the_barrier_only_until_it_expires() {
    let mut stage = Stage::new();
    let [mut a] = stage.settle([client("a")]);
    let mut b = modern("b");
    b.accept_invitation(stage.join(&b));

    let rejoin = stage.join(&a);
    stage.wait(SESSION - INSTANT);
    assert!(rejoin.is_parked());
    stage.wait(INSTANT);
    assert_eq!(a.learn(rejoin).generation, 2);
    assert_eq!(stage.join(&b).answer(), Err(UnknownMemberId));
}

#[test]
fn the_barrier_opens_when_the_last_member_joins() {
    let mut stage = Stage::new();
    let [mut a, b] = stage.settle([client("a"), client("b")]);
    let newcomer = stage.join(&client("c"));
    stage.join(&b);
    assert!(newcomer.is_parked());

    let joined = a.learn(stage.join(&a));
    assert_eq!((joined.generation, joined.peers.len()), (2, 3));
}

#[test]
fn the_barrier_opens_when_the_last_straggler_leaves() {
    let mut stage = Stage::new();
    let [a] = stage.settle([client("a")]);
    let mut b = client("b");
    let join = stage.join(&b);

    assert_eq!(stage.leave(&a), Ok(()));
    assert_eq!(*b.learn(join).leader, *b.id);
}

#[test]
fn the_barrier_opens_when_the_last_straggler_falls_silent() {
    let mut stage = Stage::new();
    stage.settle([client("a")]);
    stage.join(&client("b"));
    stage.wait(SESSION);
    assert_eq!((stage.state(), stage.members()), (Some(CompletingRebalance), vec!["b".into()]));
}

#[test]
fn a_parked_member_outlasts_its_session_and_a_live_straggler_does_not_outlast_the_rebalance() {
    let mut stage = Stage::new();
    let [mut a, b] = stage.settle([client("a"), client("b")]);
    let rejoin = stage.join(&a);
    assert_eq!(stage.heartbeat(&a), Err(RebalanceInProgress));

    stage.wait_alive(REBALANCE - INSTANT, &[&b]);
    assert!(rejoin.is_parked());
    stage.wait(INSTANT);
    assert_eq!(a.learn(rejoin).peers.len(), 1);
    assert_eq!(stage.heartbeat(&b), Err(UnknownMemberId));
}

#[test]
fn a_newcomer_is_not_parked_for_ever() {
    let mut stage = Stage::new();
    let [a] = stage.settle([Client { rebalance: DAY, ..client("a") }]);
    let join = stage.join(&client("b"));
    stage.wait_alive(NEWCOMER_TIMEOUT - INSTANT, &[&a]);
    assert!(join.is_parked());
    stage.wait(INSTANT);
    assert_eq!(join.answer(), Err(UnknownMemberId));
}

#[test]
fn a_repeated_join_supersedes_the_parked_one() {
    let mut stage = Stage::new();
    let [mut a, b] = stage.settle([client("a"), client("b")]);
    let (first, second) = (stage.join(&a), stage.join(&a));
    assert_eq!(first.answer(), Err(RebalanceInProgress));
    stage.join(&b);
    assert_eq!(a.learn(second).generation, 2);
}

#[test]
fn a_member_that_lost_its_answer_gets_it_again() {
    let mut stage = Stage::new();
    let [mut a, mut b] = stage.gather([client("a"), client("b")]);
    assert_eq!(a.learn(stage.join(&a)).peers.len(), 2);
    stage.sync(&a, &[]);
    b.learn(stage.join(&b));
    assert_eq!((stage.state(), a.generation, b.generation), (Some(Stable), 1, 1));
}

#[test]
fn a_follower_with_new_metadata_starts_a_rebalance() {
    let mut stage = Stage::new();
    let [a, b] = stage.settle([client("a"), client("b")]);
    assert!(stage.join(&Client { metadata: subscription(&["payments"]), ..b }).is_parked());
    assert_eq!(stage.heartbeat(&a), Err(RebalanceInProgress));
}

#[test]
fn the_protocol_is_put_to_a_vote() {
    let cases: [(&str, [&[&str]; 3], &str); 4] = [
        ("the majority wins", [&["x", "y"], &["y", "x"], &["y", "x"]], "y"),
        ("all must speak it", [&["x", "y"], &["x", "y"], &["y"]], "y"),
        ("the leader breaks a tie", [&["y", "x", "z"], &["x", "y", "z"], &["z", "x", "y"]], "y"),
        ("a name given twice counts once", [&["x", "x", "y"], &["x", "y"], &["y"]], "y"),
    ];
    for (case, offers, winner) in cases {
        let mut stage = Stage::new();
        stage.settle(offers.map(|offer| Client { protocols: offer.to_vec(), ..client("a") }));
        assert_eq!(&*stage.groups.describe(GROUP).unwrap().protocol, winner, "{case}");
    }
}

#[test]
fn a_refused_join_leaves_the_group_undisturbed() {
    let too_long = &*"x".repeat(Text::MAX_BYTES + 1).leak();
    let b = || client("b");
    let cases = [
        (Client { group: "", ..b() }, InvalidGroupId),
        (Client { group: too_long, ..b() }, InvalidGroupId),
        (Client { session: Duration::from_millis(5999), ..b() }, InvalidSessionTimeout),
        (Client { session: Duration::from_millis(1_800_001), ..b() }, InvalidSessionTimeout),
        (Client { id: "made-up".into(), ..b() }, UnknownMemberId),
        (Client { id: "made-up".into(), group: "other", ..b() }, UnknownMemberId),
        (Client { protocol_type: "connect", ..b() }, InconsistentGroupProtocol),
        (Client { protocol_type: "", group: "other", ..b() }, InconsistentGroupProtocol),
        (Client { protocols: vec!["sticky"], ..b() }, InconsistentGroupProtocol),
        (Client { protocols: vec![], group: "other", ..b() }, InconsistentGroupProtocol),
        (Client { protocols: vec!["range"; MAX_PROTOCOLS + 1], ..b() }, InvalidRequest),
        (Client { protocols: vec!["range", too_long], ..b() }, InvalidRequest),
        (Client { instance: Some(too_long), ..b() }, InvalidRequest),
        (Client { metadata: vec![0; MAX_MEMBER_METADATA_BYTES + 1], ..b() }, InvalidRequest),
    ];
    let mut stage = Stage::new();
    let [a] = stage.settle([client("a")]);
    for (case, (client, error)) in cases.into_iter().enumerate() {
        assert_eq!(stage.join(&client).answer(), Err(error), "case {case}");
    }
    assert_eq!(stage.heartbeat(&a), Ok(()));
    assert_eq!(stage.groups.describe("other"), Err(GroupIdNotFound));
}

#[test]
fn the_longest_client_id_still_makes_distinct_member_ids_that_can_be_stored() {
    let name = &*"é".repeat(Text::MAX_BYTES / 2).leak();
    let mut stage = Stage::new();
    let [a, b] = stage.settle([client(name), client(name)]);
    stage.restart();
    assert_ne!(a.id, b.id);
    assert_eq!(stage.heartbeat(&b), Ok(()));
}

#[test]
fn a_full_group_turns_strangers_away() {
    let mut stage = Stage::with(|config| config.max_size = 2);
    let [a, _] = stage.settle([client("a"), client("b")]);
    assert_eq!(stage.join(&modern("c")).answer(), Err(GroupMaxSizeReached));
    assert_eq!(stage.heartbeat(&a), Ok(()));
}

#[test]
fn a_group_over_a_lowered_limit_keeps_those_who_rejoin_first() {
    let mut stage = Stage::new();
    let [a, mut b] = stage.settle([client("a"), client("b")]);
    stage.config.max_size = 1;
    stage.restart();

    assert_eq!(stage.heartbeat(&b), Err(RebalanceInProgress));
    let rejoin = stage.join(&b);
    assert_eq!(stage.join(&a).answer(), Err(GroupMaxSizeReached));
    assert_eq!(b.learn(rejoin).peers.len(), 1);
}
