//! Topics, records, epochs and producers across a restart.

use std::collections::BTreeSet;

use tierlog_tests::prelude::*;

use super::across_stop_and_crash;

const SMALL_SEGMENTS: Settings = &[("segment.bytes", "16384")];

#[test]
fn the_cluster_keeps_its_id_its_topics_and_their_settings() {
    across_stop_and_crash(|broker, interrupt| {
        let mut client = broker.connect();
        let cluster_id = client.call(&DescribeClusterRequest::default()).cluster_id;
        let (kept, deleted) = (client.new_topic(1, SMALL_SEGMENTS), client.new_topic(1, &[]));
        client.grow_topic(&kept.name, 3).unwrap();
        client.alter_setting(&kept, request::SET, "retention.ms", "123456").unwrap();
        client.delete_topic(&deleted.name).unwrap();

        let mut client = interrupt(broker);
        assert_eq!(client.call(&DescribeClusterRequest::default()).cluster_id, cluster_id);
        assert_eq!(client.await_topic(&kept.name, 3), kept);
        assert_eq!(client.setting(&kept, "segment.bytes"), "16384");
        assert_eq!(client.setting(&kept, "retention.ms"), "123456");
        assert_eq!(client.describe_topic(&deleted.name), Err(UnknownTopicOrPartition));
    });
}

#[test]
fn records_are_found_by_offset_and_time_across_segments() {
    across_stop_and_crash(|broker, interrupt| {
        let mut client = broker.connect();
        let partition = client.new_partition(SMALL_SEGMENTS);
        let stored = client.fill(&partition, 18);
        assert_eq!(broker.segments(&partition).len(), 5);
        client.assert_serves(&partition, &stored);

        let mut client = interrupt(broker);
        client.assert_serves(&partition, &stored);
        assert_eq!(client.produce(&partition, &Batch::of(&["next"])), Ok(18));
    });
}

#[test]
fn a_log_start_inside_a_batch_stays_there() {
    across_stop_and_crash(|broker, interrupt| {
        let mut client = broker.connect();
        let partition = client.new_partition(&[]);
        client.append(&partition, Batch::of(&["a", "b", "c"]));
        client.trim(&partition, 2).unwrap();

        let mut client = interrupt(broker);
        assert_eq!(client.start_offset(&partition), 2);
        assert_eq!(client.fetch(&partition, 1), Err(OffsetOutOfRange));
    });
}

#[test]
fn a_log_that_has_wholly_expired_keeps_its_next_offset() {
    across_stop_and_crash(|broker, interrupt| {
        let mut client = broker.connect();
        let partition = client.new_partition(&[("retention.ms", "1")]);
        client.append(&partition, Batch::of(&["a", "b"]));
        eventually(|| client.start_offset(&partition), 2);
        assert_eq!(interrupt(broker).produce(&partition, &Batch::of(&["c"])), Ok(2));
    });
}

#[test]
fn a_deleted_topics_records_do_not_reach_its_namesake() {
    across_stop_and_crash(|broker, interrupt| {
        let mut client = broker.connect();
        let old = client.new_partition(&[]);
        client.fill(&old, 3);
        client.delete_topic(&old.topic.name).unwrap();
        client.create_topic(request::creatable(&old.topic.name, 1, &[])).unwrap();
        let new = client.await_topic(&old.topic.name, 1).partition(0);
        client.append(&new, Batch::of(&["new"]));

        assert_eq!(interrupt(broker).values(&new), ["new"]);
        wait_for("the old directory to go", || !broker.log_dir(&old).exists());
    });
}

#[test]
fn each_start_begins_a_leader_epoch_and_every_api_knows_where() {
    across_stop_and_crash(|broker, interrupt| {
        let mut client = broker.connect();
        let partition = client.new_partition(&[]);
        let old = client.append(&partition, Batch::of(&["a", "b"]));
        let unused_epoch = interrupt(broker).leader_epoch(&partition);
        let mut client = interrupt(broker);
        let new = client.append(&partition, Batch::of(&["c"]));
        let (old_epoch, new_epoch) = (old.leader_epoch, new.leader_epoch);

        assert!(old_epoch < unused_epoch && unused_epoch < new_epoch);
        assert_eq!(client.epoch_end(&partition, old_epoch), Ok((old_epoch, 2)));
        assert_eq!(client.epoch_end(&partition, unused_epoch).unwrap().1, 2);
        assert_eq!(client.epoch_end(&partition, new_epoch), Ok((new_epoch, 3)));
        let listed = [request::EARLIEST, old.max_timestamp, request::LATEST]
            .map(|time| client.list_offset(&partition, time).unwrap().leader_epoch);
        assert_eq!(listed, [old_epoch, old_epoch, new_epoch]);
        assert_eq!(client.claim_epoch(&partition, old_epoch), [Err(FencedLeaderEpoch); 3]);
        assert_eq!(client.read_from(&partition, 0), [old, new]);
    });
}

#[test]
fn a_producers_last_five_batches_are_remembered() {
    across_stop_and_crash(|broker, interrupt| {
        let mut client = broker.connect();
        let (partition, producer) = (client.new_partition(SMALL_SEGMENTS), client.new_producer());
        let batch = |sequence| Batch::of(&[&"x".repeat(6000)]).by(producer.with_epoch(1), sequence);
        let send_five = |client: &mut Client| {
            [0, 1, 2, 3, 4].map(|sequence| client.produce(&partition, &batch(sequence)).unwrap())
        };
        let offsets = send_five(&mut client);

        let mut client = interrupt(broker);
        assert_eq!(send_five(&mut client), offsets);
        let fenced = Batch::of(&["a"]).by(producer, 5);
        assert_eq!(client.produce(&partition, &fenced), Err(InvalidProducerEpoch));
        assert_eq!(client.produce(&partition, &batch(6)), Err(OutOfOrderSequenceNumber));
        assert_eq!(client.produce(&partition, &batch(5)), Ok(5));
    });
}

#[test]
fn no_producer_id_is_issued_twice() {
    across_stop_and_crash(|broker, interrupt| {
        let mut issued = BTreeSet::new();
        for _ in 0..3 {
            let mut client = interrupt(broker);
            assert!((0..3).all(|_| issued.insert(client.new_producer().id)), "{issued:?}");
        }
    });
}
