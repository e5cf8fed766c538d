//! A transaction keeps its state, its deadline and its decision when the broker dies.

use tierlog_tests::prelude::*;

use super::across_stop_and_crash;

#[test]
fn an_open_transaction_stays_hidden_and_can_still_commit() {
    across_stop_and_crash(|broker, interrupt| {
        let mut client = broker.connect();
        let (partition, mut group) = (client.new_partition(&[]), Group::new(&client));
        let mut producer = Transactor::new(&client, Dialect::Bumping);
        producer.write(&partition, "aborted");
        producer.commit_offset(&group.id, &partition, 1).unwrap();
        producer.end(Abort).unwrap();
        producer.write(&partition, "a");
        producer.commit_offset(&group.id, &partition, 2).unwrap();

        let mut client = interrupt(broker);
        producer.reconnect(&client);
        group.reconnect(&client);
        assert_eq!((client.stable_offset(&partition), group.committed(&partition).offset), (2, -1));
        assert_eq!(group.stable_offset(&partition), Err(UnstableOffsetCommit));
        producer.write(&partition, "b");
        producer.end(Commit).unwrap();
        assert_eq!(client.committed_values(&partition), ["a", "b"]);
        assert_eq!(group.stable_offset(&partition), Ok(2));
    });
}

#[test]
fn a_crash_between_the_decision_and_the_last_marker_still_ends_in_every_partition() {
    for dialect in Dialect::BOTH {
        let mut broker = Broker::start(&[]);
        let mut client = broker.connect();
        let [quick, held] = [(); 2].map(|()| client.new_partition(&[]));
        let mut producer = Transactor::new(&client, dialect);
        // A partition that has seen the coordinator's next epoch takes no marker until a restart.
        let state = client.find_topic("__transaction_state").partition(0);
        let next_epoch = client.leader_epoch(&state) + 1;
        client.force_abort(&held, producer.producer, next_epoch).unwrap();
        producer.write(&quick, "a");
        producer.write(&held, "b");

        let mut waiting = producer.client.another();
        let _unanswered = waiting.send(&producer.end_request(Commit));
        eventually(|| client.committed_values(&quick), ["a"]);
        producer.await_state("PrepareCommit");
        assert_eq!(client.stable_offset(&held), 1);
        let retried = producer.client.call(&producer.end_request(Commit));
        assert_eq!(outcome(retried.error_code), Err(ConcurrentTransactions));

        let mut client = broker.crash();
        eventually(|| client.committed_values(&held), ["b"]);
        producer.reconnect(&client);
        assert_eq!(producer.end(Commit), Ok(()));
        producer.write(&quick, "c");
        producer.end(Commit).unwrap();
        assert_eq!(client.committed_values(&quick), ["a", "c"]);
    }
}

#[test]
fn a_timeout_fires_after_a_crash_and_its_fence_outlasts_another() {
    let mut broker = Broker::start(&[]);
    let mut client = broker.connect();
    let partition = client.new_partition(&[]);
    let mut producer = Transactor::new(&client, Dialect::Classic);
    producer.timeout_ms = 3000;
    producer.init().unwrap();
    producer.write(&partition, "abandoned");

    let mut client = broker.crash();
    eventually(|| client.stable_offset(&partition), 2);
    assert!(client.committed_values(&partition).is_empty());
    let metrics = broker.get("/metrics").body;
    assert!(metrics.contains("tierlog_transaction_timeouts_total 1\n"), "{metrics}");

    producer.reconnect(&broker.crash());
    assert_eq!(producer.end(Commit), Err(ProducerFenced));
}

#[test]
fn an_expired_id_stays_forgotten() {
    let mut broker = Broker::start(&[("transactional.id.expiration.ms", "100")]);
    let mut producer = Transactor::new(&broker.connect(), Dialect::Bumping);
    eventually(|| producer.describe(), Err(TransactionalIdNotFound));

    broker.args.retain(|argument| !argument.contains("expiration"));
    producer.reconnect(&broker.crash());
    assert_eq!(producer.end(Abort), Err(InvalidProducerIdMapping));
}

#[test]
fn both_coordinators_replay_their_compacted_logs() {
    let mut broker = Broker::start(&[
        ("offsets.topic.num.partitions", "1"),
        ("offsets.topic.segment.bytes", "16KiB"),
        ("transaction.state.log.num.partitions", "1"),
        ("transaction.state.log.segment.bytes", "16KiB"),
    ]);
    let mut client = broker.connect();
    let (topic, mut group) = (client.new_topic(2, &[]), Group::new(&client));
    let (quiet, busy) = (topic.partition(0), topic.partition(1));
    let mut producer = Transactor::new(&client, Dialect::Bumping);
    let early = [(&quiet, 1, Commit), (&quiet, 2, Abort)];
    for (partition, offset, ending) in
        early.into_iter().chain((0..120).map(|it| (&busy, it, Commit)))
    {
        producer.commit_offset(&group.id, partition, offset).unwrap();
        producer.end(ending).unwrap();
    }
    producer.commit_offset(&group.id, &busy, 500).unwrap();
    for name in ["__consumer_offsets", "__transaction_state"] {
        let log = client.find_topic(name).partition(0);
        wait_for("compaction", || {
            let kept = client.read_from(&log, 0).iter().map(|it| it.records.len()).sum::<usize>();
            (kept as i64) < client.end_offset(&log)
        });
    }

    let client = broker.crash();
    group.reconnect(&client);
    producer.reconnect(&client);
    assert_eq!((group.stable_offset(&quiet), group.committed(&busy).offset), (Ok(1), 119));
    producer.end(Commit).unwrap();
    assert_eq!(group.stable_offset(&busy), Ok(500));
}
