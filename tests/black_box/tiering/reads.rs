//! A consumer cannot tell which tier a record is in.

use super::*;

#[test]
fn records_are_found_by_offset_and_time_in_both_tiers_across_restarts() {
    let mut broker = Broker::start(&[]);
    let (partition, stored) = tiered_partition(&broker);
    broker.connect().assert_serves(&partition, &stored);
    broker.restart().assert_serves(&partition, &stored);
    broker.crash().assert_serves(&partition, &stored);
    assert_eq!(objects(&broker, &partition).len(), 4, "a restart uploaded a segment again");
}

#[test]
fn a_long_history_is_read_back_after_a_restart() {
    let mut broker = Broker::start(&[]);
    let mut client = broker.connect();
    let partition = client.new_partition(&[SMALL_SEGMENTS, EVICT_AT_ONCE]);
    let (mut rng, now) = (Rng::with_seed(1), now_ms());
    let segment =
        |index| client.append(&partition, Batch::random(&mut rng, 9000).stamped(now + index));
    let stored: Vec<_> = (-600..0).map(segment).collect();
    eventually(|| local_start(&mut client, &partition), 599);

    let mut client = broker.restart();
    assert!(client.read_from(&partition, 0) == stored);
    for batch in stored.iter().step_by(37) {
        assert_eq!(client.search(&partition, batch.max_timestamp).0, batch.base_offset);
    }
}

#[test]
fn the_greatest_timestamp_is_found_inside_a_batch_in_the_bucket() {
    let broker = Broker::start(&[]);
    let mut client = broker.connect();
    let partition = client.new_partition(&[SMALL_SEGMENTS, EVICT_AT_ONCE]);
    let peak = now_ms() + 1000;
    client.append(&partition, Batch::at(&[peak - 5000, peak, peak - 1]).compressed(Codec::Zstd));
    client.fill(&partition, 6);
    wait_for("an eviction", || 0 < local_start(&mut client, &partition));
    assert_eq!(client.search(&partition, request::MAX_TIMESTAMP), (1, peak));
}

#[test]
fn epochs_and_producers_outlive_the_local_copy_of_their_segments() {
    let mut broker = Broker::start(&[]);
    let mut client = broker.connect();
    let partition = client.new_partition(&[SMALL_SEGMENTS, EVICT_AT_ONCE]);
    let producer = client.new_producer();
    let first = client.append(&partition, Batch::of(&["a"]).by(producer, 0));
    let mut client = broker.restart();
    client.fill(&partition, 10);
    eventually(|| local_start(&mut client, &partition), 9);

    let mut client = broker.crash();
    assert_eq!(client.epoch_end(&partition, first.leader_epoch), Ok((first.leader_epoch, 1)));
    assert_eq!(client.list_offset(&partition, 0).unwrap().leader_epoch, first.leader_epoch);
    assert_eq!(client.produce(&partition, &first), Ok(0));
}

#[test]
fn a_fetch_gets_past_segments_that_compaction_has_emptied() {
    let broker = Broker::start(&[]);
    let mut client = broker.connect();
    let partition = client.new_partition(&[SMALL_SEGMENTS, EVICT_AT_ONCE]);
    // A segment for each record, and a producer, whose last batch no merge removes.
    for key in ["a", "a", "a", "a", "b"] {
        let batch = Batch::new([Record::keyed(key, Some(&"x".repeat(10_000)))]);
        let producer = client.new_producer();
        client.append(&partition, batch.by(producer, 0));
    }
    eventually(|| local_start(&mut client, &partition), 4);
    client.alter_setting(&partition.topic, request::SET, "cleanup.policy", "compact").unwrap();

    let mut first = |max_bytes| {
        let request = request::fetch(&[(&partition, 0)]).with_max_bytes(max_bytes);
        batches_of(&client.fetch_one(&request)).unwrap().first().map(|it| it.base_offset)
    };
    eventually(|| first(1 << 20), Some(3));
    eventually(|| first(1), Some(3));
}

#[test]
fn one_fetch_serves_several_cold_partitions_within_one_limit() {
    let broker = Broker::start(&[]);
    let partitions = [(); 3].map(|()| tiered_partition(&broker).0);
    let mut client = broker.connect();
    let request = request::fetch(&partitions.each_ref().map(|partition| (partition, 0)));
    let mut counts = |request: &FetchRequest| {
        let topics = client.call(request).responses;
        topics.iter().map(|it| batches_of(&it.partitions[0]).unwrap().len()).collect::<Vec<_>>()
    };
    wait_for("records from each", || counts(&request).iter().all(|&count| 0 < count));
    assert_eq!(counts(&request.clone().with_max_bytes(10_000)), [2, 0, 0]);
    assert_eq!(counts(&request.with_max_bytes(1)), [1, 0, 0]);
}
