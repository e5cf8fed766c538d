//! Opening a transaction, deciding it and completing it.

use tierlog_protocol::ErrorCode::*;
use tierlog_protocol::batch::Outcome::{Abort, Commit};

use super::stage::*;
use crate::transactions::Phase;

#[test]
fn a_write_is_verified_only_while_its_partition_is_in_the_open_transaction() {
    let (mut stage, producer) = Stage::open();
    let verify = |stage: &mut Stage| stage.enlist(producer, &[("orders", 0), ("orders", 1)], true);
    assert_eq!(verify(&mut stage), Ok(vec![true, false]));
    stage.end(producer, Abort, CLASSIC).unwrap();
    assert_eq!(verify(&mut stage), Err(ConcurrentTransactions));
    stage.mark();
    assert_eq!(verify(&mut stage), Ok(vec![false, false]));
}

#[test]
fn a_retried_ending_waits_for_the_markers_and_then_succeeds_even_after_a_restart() {
    for bumps in [CLASSIC, BUMPING] {
        let (mut stage, producer) = Stage::open();
        let next = stage.end(producer, Commit, bumps).unwrap();
        assert_eq!(next.epoch, i16::from(bumps));
        assert_eq!(stage.end(producer, Commit, bumps), Err(ConcurrentTransactions));
        assert_eq!(stage.end(producer, Abort, bumps), Err(InvalidTxnState));
        assert_eq!(stage.add(next, 1), Err(ConcurrentTransactions));

        assert_eq!(stage.mark().len(), 1);
        stage.restart();
        assert_eq!(stage.end(producer, Commit, bumps), Ok(next));
        assert_eq!(stage.end(producer, Abort, bumps), Err(InvalidTxnState));
        assert_eq!(stage.mark(), []);
    }
}

#[test]
fn a_late_ending_leaves_the_next_transaction_open() {
    let (mut stage, first) = Stage::open();
    let second = stage.end(first, Commit, BUMPING).unwrap();
    stage.mark();
    stage.add(second, 1).unwrap();
    for outcome in [Commit, Abort] {
        assert_eq!(stage.end(first, outcome, BUMPING), Err(ProducerFenced));
    }
    assert_eq!(stage.held().phase, Phase::Ongoing);
}

#[test]
fn a_late_completion_leaves_the_next_transaction_open() {
    let (mut stage, producer) = Stage::open();
    stage.end(producer, Commit, CLASSIC).unwrap();
    let decisions = stage.mark();
    stage.add(producer, 1).unwrap();
    stage.step(|machine, step| machine.complete(step, &decisions[0]));
    assert_eq!(stage.held().phase, Phase::Ongoing);
}

#[test]
fn the_last_epoch_ends_with_a_marker_above_it_and_a_new_producer_id() {
    let (mut stage, _) = Stage::open();
    let worn = stage.exhaust();
    let fresh = stage.end(worn, Commit, BUMPING).unwrap();
    assert!(fresh.id != worn.id && fresh.epoch == 0, "{fresh:?}");
    assert_eq!(stage.add(fresh, 0), Err(ConcurrentTransactions));

    stage.restart();
    let marked = stage.mark()[0].producer;
    assert_eq!((marked.id, marked.epoch), (worn.id, i16::MAX));
    assert_eq!(stage.end(worn, Commit, BUMPING), Ok(fresh));
    assert_eq!(stage.add(fresh, 0), Ok(()));
}

#[test]
fn a_transaction_cannot_outgrow_its_record() {
    let (mut stage, producer) = Stage::new();
    let partitions = Vec::from_iter((0..1 << 18).map(|index| ("orders", index)));
    assert_eq!(stage.enlist(producer, &partitions, false), Err(PolicyViolation));
    assert_eq!(stage.held().phase, Phase::Empty);
}
