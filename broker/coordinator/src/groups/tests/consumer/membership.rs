//! Joining, handing partitions over, timing out and leaving.

use ErrorCode::*;

use super::*;

#[test]
fn a_partition_moves_only_after_its_holder_has_let_go() {
    let mut stage = Stage::new();
    let ([mut a], mut b) = (stage.converge([reader("a")]), reader("b"));
    let first = a.epoch;

    stage.beat(&mut b).unwrap();
    assert_eq!((b.epoch, b.indexes()), (first + 1, vec![]));
    let slow = a.clone();
    stage.beat(&mut a).unwrap();
    assert_eq!((a.epoch, a.indexes()), (first, vec![0, 1]));

    stage.send_beat(&slow.request()).unwrap();
    assert_eq!(stage.send_beat(&slow.bare_request()).unwrap().assignment, None);
    stage.beat(&mut b).unwrap();
    assert_eq!((stage.state(), b.indexes()), (Some(GroupState::Reconciling), vec![]));

    stage.beat(&mut a).unwrap();
    stage.beat(&mut b).unwrap();
    assert_eq!((a.epoch, b.indexes()), (b.epoch, vec![2, 3]));
    assert_eq!(stage.state(), Some(GroupState::Stable));
}

#[test]
fn a_settled_group_writes_nothing() {
    let mut stage = Stage::new();
    let readers = stage.converge([reader("a"), reader("b")]);
    let written = stage.log.len();
    stage.restart();
    stage.converge(readers);
    assert_eq!(stage.log.len(), written);
}

#[test]
fn a_member_may_miss_one_answer_but_not_two() {
    let mut stage = Stage::new();
    let [a, b] = stage.converge([reader("a"), reader("b")]);
    stage.quit(&b, -1).unwrap();
    let [informed] = stage.converge([a.clone()]);

    assert_eq!(stage.send_beat(&a.request()).unwrap().assignment, Some(informed.owned.clone()));
    assert_eq!(stage.send_beat(&a.bare_request()), Err(FencedMemberEpoch));
    stage.converge([Reader { topics: vec!["orders", "payments"], ..informed }]);
    assert_eq!(stage.send_beat(&a.request()), Err(FencedMemberEpoch));
    assert_eq!(stage.converge([reader("a")])[0].indexes(), [0, 1, 2, 3]);
}

#[test]
fn a_silent_member_is_removed_after_its_session() {
    let mut stage = Stage::new();
    let [mut a, mut b] = stage.converge([reader("a"), reader("b")]);
    stage.wait(SESSION - INSTANT);
    stage.beat(&mut a).unwrap();
    assert_eq!(a.owned.len(), 2);
    stage.wait(INSTANT);
    stage.beat(&mut a).unwrap();
    assert_eq!((a.owned.len(), stage.beat(&mut b)), (4, Err(UnknownMemberId)));
}

#[test]
fn a_member_that_will_not_let_go_is_removed_after_its_rebalance_timeout() {
    for restarts in [false, true] {
        let mut stage = Stage::with(|config| config.consumer.session_timeout = DAY);
        let ([a], mut b) = (stage.converge([reader("a")]), reader("b"));
        stage.beat(&mut b).unwrap();
        stage.send_beat(&a.request()).unwrap();
        if restarts {
            stage.restart();
        }
        stage.wait(REBALANCE - INSTANT);
        stage.send_beat(&a.request()).unwrap();
        stage.wait(INSTANT);
        assert_eq!(stage.send_beat(&a.request()), Err(UnknownMemberId));
        assert_eq!(stage.converge([b])[0].owned.len(), 4);
    }
}

#[test]
fn a_static_member_gets_its_partitions_back_and_nobody_else_notices() {
    let mut stage = Stage::with(|config| config.consumer.max_size = 2);
    let process = |id| Reader { instance: Some("i"), ..reader(id) };
    let [mut old, other] = stage.converge([process("old"), reader("other")]);
    assert_eq!(stage.beat(&mut process("new")), Err(UnreleasedInstanceId));
    assert_eq!(stage.beat(&mut reader("third")), Err(GroupMaxSizeReached));

    stage.quit(&old, -2).unwrap();
    stage.restart();
    let [same, new] = stage.converge([other.clone(), process("new")]);
    assert_eq!((same.epoch, &same.owned, &new.owned), (other.epoch, &other.owned, &old.owned));
    assert_eq!(stage.beat(&mut old), Err(FencedInstanceId));
}

#[test]
fn a_static_member_that_stays_away_loses_its_place() {
    let mut stage = Stage::new();
    let [a] = stage.converge([Reader { instance: Some("i"), ..reader("a") }]);
    stage.quit(&a, -2).unwrap();
    stage.wait(SESSION);
    assert_eq!(stage.state(), Some(GroupState::Empty));
}

#[test]
fn the_assignor_is_the_one_that_most_members_ask_for() {
    let mut stage = Stage::new();
    let wishing = |id, wish| Reader { assignor: Some(wish), ..reader(id) };
    let [a, b] = stage.converge([wishing("a", "range"), reader("b")]);
    assert_eq!(stage.consumers().assignor, Assignor::Range);
    stage.converge([a, b, wishing("c", "uniform")]);
    assert_eq!(stage.consumers().assignor, Assignor::Uniform);
    assert_eq!(stage.beat(&mut wishing("d", "sticky")), Err(UnsupportedAssignor));
}
