//! When offsets and groups are forgotten.

use std::time::Duration;

use super::stage::*;
use crate::Machine;
use crate::groups::GroupState::*;
use crate::groups::{CommitRequest, Groups};

/// A member whose long session keeps week-long transcripts short.
fn patient(name: &'static str) -> Client {
    Client { session: Duration::from_secs(1800), ..client(name) }
}

#[track_caller]
fn assert_expires_after(stage: &mut Stage, span: Duration) {
    stage.wait(span - INSTANT);
    assert!(stage.offset("orders", 0).is_some(), "expired early");
    stage.wait(SWEEP);
    assert_eq!((stage.offset("orders", 0), stage.state()), (None, None));
}

#[test]
fn without_members_retention_counts_from_the_commit() {
    let mut stage = Stage::new();
    stage.commit(&client("a"), at("payments", 0, 1)).unwrap();
    stage.wait(DAY);
    stage.commit(&client("a"), at("orders", 0, 1)).unwrap();
    stage.wait(RETENTION - DAY + SWEEP);
    assert_eq!(stage.offset("payments", 0), None);
    assert_expires_after(&mut stage, DAY - SWEEP);
}

#[test]
fn retention_counts_from_when_the_group_became_empty_across_a_restart() {
    let mut stage = Stage::new();
    let [a] = stage.settle([patient("a")]);
    stage.commit(&a, at("orders", 0, 1)).unwrap();
    stage.wait_alive(RETENTION * 2, &[&a]);
    stage.leave(&a).unwrap();
    stage.wait(DAY);
    stage.restart();
    assert_expires_after(&mut stage, RETENTION - DAY);
}

#[test]
fn an_offset_reset_in_an_empty_group_gets_a_full_retention() {
    let mut stage = Stage::new();
    let [a] = stage.settle([client("a")]);
    stage.leave(&a).unwrap();
    stage.commit(&client("admin"), at("orders", 0, 1)).unwrap();
    stage.wait(RETENTION - DAY);
    stage.commit(&client("admin"), at("orders", 0, 0)).unwrap();
    assert_expires_after(&mut stage, RETENTION);
}

#[test]
fn a_stable_group_loses_only_the_topics_that_it_no_longer_reads() {
    let mut stage = Stage::new();
    let [a] = stage.settle([patient("a")]);
    stage.send_commit(&a.commit_request(&[at("orders", 0, 1), at("payments", 0, 2)]));
    stage.wait_alive(RETENTION + SWEEP, &[&a]);
    assert_eq!((stage.offset("orders", 0), stage.offset("payments", 0)), (Some(1), None));
}

#[test]
fn nothing_expires_during_a_rebalance() {
    let mut stage = Stage::new();
    let [a] = stage.settle([Client { rebalance: RETENTION * 2, ..patient("a") }]);
    stage.commit(&a, at("payments", 0, 2)).unwrap();
    stage.join(&client("b"));
    stage.wait_alive(RETENTION + SWEEP, &[&a]);
    assert_eq!((stage.state(), stage.offset("payments", 0)), (Some(PreparingRebalance), Some(2)));

    stage.join(&a);
    stage.wait_alive(SWEEP, &[&a]);
    assert_eq!((stage.state(), stage.offset("payments", 0)), (Some(CompletingRebalance), Some(2)));
}

#[test]
fn nothing_expires_under_members_whose_needs_are_unknown() {
    let connector = Client { protocol_type: "connect", ..patient("a") };
    let garbled = Client { metadata: vec![0xff], ..patient("a") };
    for member in [connector, garbled] {
        let mut stage = Stage::new();
        let [a] = stage.settle([member]);
        stage.commit(&a, at("payments", 0, 2)).unwrap();
        stage.wait_alive(RETENTION + SWEEP, &[&a]);
        assert_eq!(stage.offset("payments", 0), Some(2));
    }
}

#[test]
fn a_late_timer_that_empties_a_group_does_not_also_expire_it() {
    let mut stage = Stage::new();
    let [a] = stage.settle([client("a")]);
    stage.commit(&a, at("orders", 0, 1)).unwrap();
    stage.now = stage.now + RETENTION * 2;
    stage.step(Groups::expire);
    assert_expires_after(&mut stage, RETENTION);
}

#[test]
fn an_old_client_may_choose_its_own_retention() {
    for retention in [DAY, RETENTION * 2] {
        let mut stage = Stage::new();
        let a = client("a");
        let request = a.commit_request(&[at("orders", 0, 1)]);
        stage.send_commit(&CommitRequest { retention: Some(retention), ..request });
        stage.restart();
        assert_expires_after(&mut stage, retention);
    }
}

#[test]
fn a_group_without_offsets_goes_once_nobody_is_expected() {
    let mut stage = Stage::new();
    stage.join(&Client { join_version: 9, ..patient("a") });
    stage.wait(SWEEP);
    assert_eq!(stage.state(), Some(Empty));
    stage.wait(SWEEP * 3);
    assert_eq!(stage.state(), None);
}
