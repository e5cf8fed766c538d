//! Taking over an id, timing out, and expiring.

use tierlog_protocol::ErrorCode::*;
use tierlog_protocol::batch::Outcome::{Abort, Commit};

use super::stage::*;
use crate::transactions::Phase;

#[test]
fn a_displaced_producer_cannot_pick_up_the_epoch_that_fenced_it() {
    let (mut stage, old) = Stage::open();
    assert_eq!(stage.init(None), Err(ConcurrentTransactions));
    assert_eq!(stage.mark()[0].outcome, Abort);
    assert_eq!(stage.init(Some(old)), Err(ProducerFenced));
    assert_eq!(stage.end(old, Abort, BUMPING), Err(ProducerFenced));
    assert_eq!(stage.init(None), Ok(old.bumped().bumped()));
}

#[test]
fn a_producer_that_recovers_aborts_its_own_transaction_and_goes_on() {
    let (mut stage, producer) = Stage::open();
    for _ in 0..2 {
        assert_eq!(stage.init(Some(producer)), Err(ConcurrentTransactions));
    }
    assert_eq!(stage.mark().len(), 1);
    assert_eq!(stage.init(Some(producer)), Ok(producer.bumped()));
}

#[test]
fn a_timeout_counts_from_the_first_partition_and_raises_the_epoch() {
    let (mut stage, producer) = Stage::open();
    stage.wait(TIMEOUT - INSTANT);
    stage.add(producer, 1).unwrap();
    assert_eq!(stage.mark(), []);

    stage.wait(INSTANT);
    let decision = stage.mark().remove(0);
    assert_eq!((decision.outcome, decision.producer), (Abort, producer.bumped()));
    assert_eq!(stage.end(producer, Commit, CLASSIC), Err(ProducerFenced));
    assert_eq!(stage.end(producer, Commit, BUMPING), Err(InvalidTxnState));
    assert_eq!(stage.init(Some(producer)), Ok(producer.bumped()));
}

#[test]
fn a_producer_out_of_epochs_gets_a_new_id_even_after_a_timeout() {
    for (mut stage, _) in [Stage::new(), Stage::open()] {
        let worn = stage.exhaust();
        stage.wait(TIMEOUT);
        stage.mark();
        let fresh = stage.init(Some(worn)).unwrap();
        assert!(fresh.id != worn.id && fresh.epoch == 0, "{fresh:?}");
        assert_eq!(stage.init(Some(worn)), Ok(fresh));
    }
}

#[test]
fn an_id_expires_when_idle_but_never_with_markers_outstanding() {
    let (mut stage, producer) = Stage::open();
    stage.end(producer, Commit, CLASSIC).unwrap();
    stage.wait(CONFIG.id_expiration);
    stage.mark();
    stage.wait(CONFIG.id_expiration - INSTANT);
    assert_eq!(stage.held().phase, Phase::Complete(Commit));

    stage.wait(INSTANT);
    assert!(stage.log.is_empty());
    assert_eq!(stage.add(producer, 0), Err(InvalidProducerIdMapping));
}

#[test]
fn ids_are_limited_in_length_and_number() {
    let (mut stage, _) = Stage::new();
    for id in [String::new(), "x".repeat(1 << 15)] {
        assert_eq!(stage.init_as(&id, None), Err(InvalidRequest));
    }
    stage.init_as("second", None).unwrap();
    assert_eq!(stage.init_as("third", None), Err(PolicyViolation));
    assert_eq!(stage.init(None).map(|it| it.epoch), Ok(1));
}
