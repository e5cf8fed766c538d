//! Committing and aborting, and what consumers see of each.

use kafka_protocol::messages::fetch_response::PartitionData;
use tierlog_tests::batch::{CONTROL, TRANSACTIONAL};
use tierlog_tests::prelude::*;

/// The producer and the first offset of each aborted transaction that a fetch lists.
fn aborts(data: &PartitionData) -> Vec<(i64, i64)> {
    let aborts = data.aborted_transactions.iter().flatten();
    aborts.map(|abort| (abort.producer_id.0, abort.first_offset)).collect()
}

#[test]
fn records_appear_in_all_partitions_at_the_commit_and_never_after_an_abort() {
    let mut client = Target::connect();
    for dialect in Dialect::BOTH {
        let partitions = [(); 2].map(|()| client.new_partition(&[]));
        let mut producer = Transactor::new(&client, dialect);
        let mut seen = vec![];
        for (value, ending) in [("a", Commit), ("b", Abort), ("c", Commit)] {
            for partition in &partitions {
                producer.write(partition, value);
                assert_eq!(client.committed_values(partition), seen);
            }
            producer.end(ending).unwrap();
            seen.extend((ending == Commit).then_some(value));
            partitions.iter().for_each(|it| eventually(|| client.committed_values(it), &*seen));
        }
    }
}

#[test]
fn end_txn_writes_a_marker_at_every_version_and_raises_the_epoch_from_v5() {
    Target::connect().at_each_version::<EndTxnRequest>(|client, version| {
        let (partition, mut producer) = (client.new_partition(&[]), classic(client));
        producer.client.pin::<EndTxnRequest>(version);
        producer.write(&partition, "a");
        producer.end(Commit).unwrap();
        assert_eq!(producer.producer.epoch, i16::from(version >= 5));

        let marker = only(client.read_from(&partition, 1));
        assert_eq!((marker.flags, marker.producer), (TRANSACTIONAL | CONTROL, producer.producer));
        assert_eq!(only(marker.records).key.unwrap(), [0, 0, 0, 1][..]);
    });
}

fn classic(client: &Client) -> Transactor {
    Transactor::new(client, Dialect::Classic)
}

#[test]
fn partitions_are_added_at_every_version_and_an_unknown_one_stops_them_all() {
    Target::connect().at_each_version::<AddPartitionsToTxnRequest>(|client, version| {
        let (topic, mut producer) = (client.new_topic(1, &[]), classic(client));
        let (known, unknown) = (topic.partition(0), topic.partition(1));
        producer.client.pin::<AddPartitionsToTxnRequest>(version);
        let refused = [Err(OperationNotAttempted), Err(UnknownTopicOrPartition)];
        assert_eq!(producer.add(&[&known, &unknown]), refused);
        producer.await_state("Empty");
        assert_eq!(producer.add(&[&known]), [Ok(())]);
        assert_eq!(producer.produce(&known, "a"), Ok(0));
    });
}

#[test]
fn an_open_transaction_holds_back_all_that_follows_it() {
    let mut client = Target::connect();
    let (partition, mut producer) = (client.new_partition(&[]), classic(&client));
    client.append(&partition, Batch::of(&["before"]));
    producer.write(&partition, "within");
    client.append(&partition, Batch::of(&["after"]));

    let data = client.fetch_committed(&partition, 0);
    assert_eq!((data.last_stable_offset, data.high_watermark), (1, 3));
    assert_eq!((client.stable_offset(&partition), client.end_offset(&partition)), (1, 3));
    assert_eq!(client.committed_values(&partition), ["before"]);
    producer.end(Abort).unwrap();
    eventually(|| client.committed_values(&partition), ["before", "after"]);
}

#[test]
fn only_read_committed_is_told_of_aborts_including_those_begun_before_its_offset() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    let mut producers = [(); 2].map(|()| classic(&client));
    for value in ["a", "b"] {
        producers.iter_mut().for_each(|producer| _ = producer.write(&partition, value));
    }
    producers.iter_mut().for_each(|producer| producer.end(Abort).unwrap());
    eventually(|| client.stable_offset(&partition), 6);

    let [first, second] = producers.map(|it| it.producer.id);
    let data = client.fetch_committed(&partition, 3);
    assert_eq!(aborts(&data), [(first, 0), (second, 1)]);
    assert_eq!(batches_of(&data).unwrap().len(), 3, "a record and both markers");
    assert_eq!(aborts(&client.fetch_committed(&partition, 5)), [(second, 1)]);
    assert_eq!(aborts(&client.fetch_one(&request::fetch(&[(&partition, 0)]))), []);
}

#[test]
fn a_long_poll_that_an_abort_wakes_is_told_of_it() {
    let mut client = Target::connect();
    let (partition, mut producer) = (client.new_partition(&[]), classic(&client));
    producer.write(&partition, "a");
    let polling = client.send(&request::long_poll(&partition, 0).with_isolation_level(1));
    producer.end(Abort).unwrap();

    let data = only(only(client.receive(polling).responses).partitions);
    assert_eq!((aborts(&data), data.last_stable_offset), (vec![(producer.producer.id, 0)], 2));
}

#[test]
fn a_repeated_ending_succeeds_and_the_opposite_one_is_refused() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    for dialect in Dialect::BOTH {
        for (ending, opposite) in [(Commit, Abort), (Abort, Commit)] {
            let mut producer = Transactor::new(&client, dialect);
            let offset = producer.write(&partition, "a");
            let mut unanswered = producer.twin();
            producer.end(ending).unwrap();

            assert_eq!(unanswered.end(opposite), Err(InvalidTxnState), "{dialect:?} {ending:?}");
            assert_eq!(unanswered.end(ending), Ok(()));
            assert_eq!(unanswered.producer, producer.producer);
            assert_eq!(client.end_offset(&partition), offset + 2, "one marker");
        }
    }
}

#[test]
fn with_nothing_begun_only_an_abort_that_raises_the_epoch_succeeds() {
    let client = Target::connect();
    let (mut old, mut new) = (classic(&client), Transactor::new(&client, Dialect::Bumping));
    assert_eq!([old.end(Commit), old.end(Abort), new.end(Commit)], [Err(InvalidTxnState); 3]);
    assert_eq!((new.end(Abort), new.producer.epoch), (Ok(()), 1));
}

#[test]
fn a_transaction_ends_although_one_of_its_topics_is_gone() {
    let mut client = Target::connect();
    let [kept, doomed] = [(); 2].map(|()| client.new_partition(&[]));
    let mut producer = classic(&client);
    producer.write(&kept, "a");
    producer.write(&doomed, "b");
    client.delete_topic(&doomed.topic.name).unwrap();
    producer.end(Commit).unwrap();
    eventually(|| client.committed_values(&kept), ["a"]);
}

#[test]
fn a_transactional_batch_needs_a_transactional_id() {
    let mut client = Target::connect();
    let (partition, producer) = (client.new_partition(&[]), classic(&client));
    let request = producer.produce_request(&partition, "a").with_transactional_id(None);
    assert_eq!(produced(client.call(&request)), Err(TransactionalIdAuthorizationFailed));
}
