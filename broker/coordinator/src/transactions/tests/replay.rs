//! What a new coordinator makes of a compacted log.

use tierlog_protocol::batch::Outcome::{Abort, Commit};

use super::stage::*;
use crate::Record;
use crate::transactions::{Phase, TransactionRecord};

#[test]
fn a_stored_decision_is_carried_out_after_a_restart() {
    let (mut stage, producer) = Stage::open();
    stage.end(producer, Commit, BUMPING).unwrap();
    stage.restart();
    stage.wait(TIMEOUT);

    let decision = stage.mark().remove(0);
    assert_eq!((decision.outcome, decision.bumps_epoch), (Commit, true));
    assert_eq!(decision.partitions["orders"], [0].into());
    assert_eq!(stage.held().phase, Phase::Complete(Commit));
}

#[test]
fn a_restart_keeps_the_deadline_of_an_open_transaction() {
    let (mut stage, _) = Stage::open();
    stage.wait(TIMEOUT - INSTANT);
    stage.restart();
    assert_eq!(stage.held().phase, Phase::Ongoing);
    stage.wait(INSTANT);
    assert_eq!(stage.held().phase, Phase::Prepare(Abort));
}

#[test]
fn a_clock_that_was_set_back_does_not_lengthen_a_timeout() {
    let (mut stage, _) = Stage::open();
    stage.now = stage.now - TIMEOUT * 100;
    stage.restart();
    stage.wait(TIMEOUT);
    assert_eq!(stage.held().phase, Phase::Prepare(Abort));
}

#[test]
fn any_history_replays_to_the_live_state() {
    let (mut stage, mut producer) = Stage::new();
    let mut random = fastrand::Rng::with_seed(35);
    for _ in 0..2000 {
        let outcome = if random.bool() { Commit } else { Abort };
        match random.u8(..12) {
            0 => producer = stage.init(random.bool().then_some(producer)).unwrap_or(producer),
            1..3 => producer = stage.end(producer, outcome, random.bool()).unwrap_or(producer),
            3 => stage.wait(TIMEOUT / 2),
            4..8 => _ = stage.mark(),
            _ => _ = stage.add(producer, random.i32(0..4)),
        }
        let live = stage.held();
        stage.restart();
        assert_eq!(stage.held(), live);
    }
    assert!(100 < producer.epoch, "the history went somewhere: {producer:?}");
}

#[test]
fn a_record_that_is_cut_short_is_refused() {
    let (mut stage, producer) = Stage::open();
    stage.end(producer, Commit, BUMPING).unwrap();
    let (key, value) = stage.log.pop_first().unwrap();
    for length in 0..value.len() {
        assert!(TransactionRecord::decode(&key, Some(&value[..length])).is_err(), "{length}");
    }
}
