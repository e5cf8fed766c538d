//! Producer ids, sequences and epochs.

use std::collections::BTreeSet;

use tierlog_tests::prelude::*;

/// A batch's epoch, first sequence and number of records, and the answer that it should get.
type Step = (i16, i32, usize, Answer<i64>);

/// Plays one producer's batches to a new partition, which ends up `end` records long.
#[track_caller]
fn check(steps: &[Step], end: i64) {
    let mut client = Target::connect();
    let (partition, producer) = (client.new_partition(&[]), client.new_producer());
    for step @ &(epoch, sequence, count, expected) in steps {
        let batch = Batch::of(&vec!["a"; count]).by(producer.with_epoch(epoch), sequence);
        assert_eq!(client.produce(&partition, &batch), expected, "{step:?}");
    }
    assert_eq!(client.end_offset(&partition), end);
}

#[test]
fn init_producer_id_gives_a_new_id_at_every_version() {
    let mut issued = BTreeSet::new();
    Target::connect().at_each_version::<InitProducerIdRequest>(|client, _| {
        let producer = client.new_producer();
        assert!(0 <= producer.id && issued.insert(producer.id), "{producer:?}");
        assert_eq!(producer.epoch, 0);
    });
}

#[test]
fn a_retry_gets_the_original_offset_and_is_stored_once() {
    check(&[(0, 0, 2, Ok(0)), (0, 0, 2, Ok(0)), (0, 2, 1, Ok(2)), (0, 0, 2, Ok(0))], 3);
}

#[test]
fn the_last_five_batches_are_remembered() {
    let write = |sequence| (0, sequence, 1, Ok(i64::from(sequence)));
    let forgotten = (0, 0, 1, Err(OutOfOrderSequenceNumber));
    let steps: Vec<_> = (0..6).chain(1..6).map(write).chain([forgotten]).collect();
    check(&steps, 6);
}

#[test]
fn a_gap_or_an_overlap_is_out_of_order_and_the_producer_can_go_on() {
    let refused = Err(OutOfOrderSequenceNumber);
    check(
        &[
            (0, 0, 2, Ok(0)),
            (0, 3, 1, refused),
            (0, 1, 2, refused),
            (0, 0, 1, refused),
            (0, 2, 1, Ok(2)),
        ],
        3,
    );
}

#[test]
fn an_unknown_producer_may_start_at_any_sequence() {
    check(&[(3, 41, 1, Ok(0)), (3, 42, 1, Ok(1)), (3, 44, 1, Err(OutOfOrderSequenceNumber))], 2);
}

#[test]
fn sequences_wrap_between_batches() {
    let last = i32::MAX;
    check(&[(0, last, 1, Ok(0)), (0, 0, 1, Ok(1)), (0, last, 1, Ok(0))], 2);
}

#[test]
fn sequences_wrap_inside_a_batch() {
    let (first, refused) = (i32::MAX - 1, Err(OutOfOrderSequenceNumber));
    check(&[(0, first, 4, Ok(0)), (0, first, 4, Ok(0)), (0, 0, 1, refused), (0, 2, 1, Ok(4))], 5);
}

#[test]
fn a_new_epoch_starts_at_sequence_0_and_fences_the_old() {
    check(
        &[
            (0, 0, 1, Ok(0)),
            (1, 1, 1, Err(OutOfOrderSequenceNumber)),
            (1, 0, 1, Ok(1)),
            (0, 1, 1, Err(InvalidProducerEpoch)),
            (0, 0, 1, Err(InvalidProducerEpoch)),
            (i16::MAX, 0, 1, Ok(2)),
        ],
        3,
    );
}

#[test]
fn a_producer_with_an_exhausted_epoch_gets_a_new_id() {
    let mut client = Target::connect();
    let old = ProducerId(client.new_producer().id);
    let request = request::init_producer_id().with_producer_id(old).with_producer_epoch(i16::MAX);
    let response = client.call(&request);
    assert_eq!((response.error_code, response.producer_epoch), (0, 0));
    assert_ne!(response.producer_id, old);
}

#[test]
fn sequences_are_kept_per_producer_and_partition() {
    let mut client = Target::connect();
    let topic = client.new_topic(2, &[]);
    for (offset, producer) in (0..).zip([client.new_producer(), client.new_producer()]) {
        for partition in [topic.partition(0), topic.partition(1)] {
            assert_eq!(client.produce(&partition, &Batch::of(&["a"]).by(producer, 0)), Ok(offset));
        }
    }
}

#[test]
fn a_retry_pipelined_behind_its_original_is_stored_once() {
    let mut client = Target::connect();
    let (partition, producer) = (client.new_partition(&[]), client.new_producer());
    let request = request::produce(&partition, Batch::of(&["a"]).by(producer, 0).encode());
    for pending in [(); 5].map(|()| client.send(&request)) {
        assert_eq!(produced(client.receive(pending)), Ok(0));
    }
    assert_eq!(client.values(&partition), ["a"]);
}
