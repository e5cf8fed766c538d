//! Producers that are late, displaced or timed out.

use tierlog_tests::prelude::*;

#[test]
fn a_write_after_the_marker_cannot_hang_the_partition() {
    let mut client = Target::connect();
    for (dialect, refusal) in
        [(Dialect::Classic, InvalidTxnState), (Dialect::Bumping, InvalidProducerEpoch)]
    {
        let (partition, mut producer) =
            (client.new_partition(&[]), Transactor::new(&client, dialect));
        producer.write(&partition, "a");
        let mut late = producer.twin();
        producer.end(Abort).unwrap();

        assert_eq!(late.produce(&partition, "late"), Err(refusal));
        client.append(&partition, Batch::of(&["b"]));
        eventually(|| client.committed_values(&partition), ["b"]);
    }
}

#[test]
fn a_write_to_a_partition_that_was_not_added_is_refused_until_v12_adds_it() {
    Target::connect().at_each_version::<ProduceRequest>(|client, version| {
        let partition = client.new_partition(&[]);
        let mut producer = Transactor::new(client, Dialect::Bumping);
        let expected = match version {
            ..11 => Err(InvalidTxnState),
            11 => Err(TransactionAbortable),
            12.. => Ok(0),
        };
        assert_eq!(producer.produce(&partition, "a"), expected);
        producer.await_state(if version < 12 { "Empty" } else { "Ongoing" });
    });
}

#[test]
fn a_transactions_second_batch_cannot_overtake_its_first() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    let mut producer = Transactor::new(&client, Dialect::Bumping);
    let second = Batch::of(&["b"]).by(producer.producer, 1).transactional().encode();
    let second =
        request::produce(&partition, second).with_transactional_id(Some(producer.id.clone()));

    assert_eq!(produced(client.call(&second)), Err(OutOfOrderSequenceNumber));
    assert_eq!(producer.write(&partition, "a"), 0);
    assert_eq!(produced(client.call(&second)), Ok(1));
}

#[test]
fn a_late_ending_cannot_end_the_next_transaction() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    let mut producer = Transactor::new(&client, Dialect::Bumping);
    producer.write(&partition, "a");
    let mut late = producer.twin();
    producer.end(Commit).unwrap();
    producer.write(&partition, "b");

    assert_eq!(late.end(Commit), Err(ProducerFenced));
    producer.end(Abort).unwrap();
    eventually(|| client.stable_offset(&partition), 4);
    assert_eq!(client.committed_values(&partition), ["a"]);
}

#[test]
fn a_new_instance_aborts_what_the_old_one_left_open_and_fences_it() {
    let mut client = Target::connect();
    for dialect in Dialect::BOTH {
        let (partition, mut old) = (client.new_partition(&[]), Transactor::new(&client, dialect));
        old.write(&partition, "old");
        let mut new = old.twin();
        new.init().unwrap();
        assert_eq!(new.producer, old.producer.with_epoch(2));

        assert_eq!(old.produce(&partition, "zombie"), Err(InvalidProducerEpoch));
        assert_eq!(old.end(Commit), Err(ProducerFenced));
        new.write(&partition, "new");
        new.end(Commit).unwrap();
        eventually(|| client.committed_values(&partition), ["new"]);
    }
}

#[test]
fn a_fenced_producer_gets_the_code_that_its_version_knows() {
    let mut client = Target::connect();
    let (partition, group) = (client.new_partition(&[]), Group::new(&client));
    let mut old = Transactor::new(&client, Dialect::Classic);
    old.twin().init().unwrap();
    let fenced = |is_known| Err(if is_known { ProducerFenced } else { InvalidProducerEpoch });

    for version in client.versions::<AddPartitionsToTxnRequest>() {
        old.client.pin::<AddPartitionsToTxnRequest>(version);
        assert_eq!(old.add(&[&partition]), [fenced(version >= 2)], "v{version}");
    }
    client.at_each_version::<AddOffsetsToTxnRequest>(|client, version| {
        let response = client.call(&old.add_offsets_request(&group.id));
        assert_eq!(outcome(response.error_code), fenced(version >= 2));
    });
    client.at_each_version::<EndTxnRequest>(|client, version| {
        assert_eq!(outcome(client.call(&old.end_request(Commit)).error_code), fenced(version >= 2));
    });
    for version in 3..=*client.versions::<InitProducerIdRequest>().end() {
        let response = client.call_at(version, &old.recover_request());
        assert_eq!(outcome(response.error_code), fenced(version >= 4), "v{version}");
    }
}

#[test]
fn a_producer_can_raise_its_own_epoch_and_repeat_the_request() {
    let client = Target::connect();
    let mut producer = Transactor::new(&client, Dialect::Classic);
    let (first, request) = (producer.producer, producer.recover_request());
    for _ in 0..2 {
        assert_eq!(
            (producer.send_init(&request), producer.producer),
            (Ok(()), first.with_epoch(1))
        );
    }
}

#[test]
fn a_producer_id_that_is_not_the_transactional_ids_is_refused() {
    let client = Target::connect();
    let mut producer = Transactor::new(&client, Dialect::Classic);
    producer.producer.id += 1;
    assert_eq!(producer.end(Abort), Err(InvalidProducerIdMapping));
}

#[test]
fn a_timeout_must_be_positive_and_within_the_maximum_at_every_version() {
    Target::connect().at_each_version::<InitProducerIdRequest>(|client, _| {
        let mut producer = Transactor::new(client, Dialect::Classic);
        let invalid = Err(InvalidTransactionTimeout);
        for (timeout_ms, expected) in
            [(-1, invalid), (0, invalid), (900_001, invalid), (900_000, Ok(()))]
        {
            producer.timeout_ms = timeout_ms;
            assert_eq!(producer.init(), expected, "{timeout_ms} ms");
        }
    });
}

#[test]
fn a_transaction_that_times_out_is_aborted_and_cannot_commit() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    let mut producer = Transactor::new(&client, Dialect::Classic);
    producer.timeout_ms = 200;
    producer.init().unwrap();
    assert_eq!(producer.add(&[&partition]), [Ok(())]);

    producer.await_state("CompleteAbort");
    assert_eq!(producer.describe().unwrap().producer_epoch, producer.producer.epoch + 1);
    assert_eq!(producer.produce(&partition, "late"), Err(InvalidProducerEpoch));
    assert_eq!(producer.end(Commit), Err(ProducerFenced));
    eventually(|| client.stable_offset(&partition), 1);
}
