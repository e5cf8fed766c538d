//! ListOffsets, OffsetForLeaderEpoch and DeleteRecords.

use tierlog_tests::prelude::*;
use tierlog_tests::request::{EARLIEST, EARLIEST_LOCAL, LATEST, LATEST_TIERED, MAX_TIMESTAMP};

use super::{START_MS, absent_partitions, batch_at};
use crate::stage::Stage;

pub fn list_offsets(stage: &mut Stage) {
    let topic = stage.new_topic(3, &[]);
    let [log, trimmed, empty] = [0, 1, 2].map(|index| topic.partition(index));
    for partition in [&log, &trimmed] {
        stage.produce(partition, &batch_at(&[10, 30, 20])).unwrap();
        stage.produce(partition, &batch_at(&[40, 60, 60]).compressed(Codec::Gzip)).unwrap();
        stage.produce(partition, &batch_at(&[50])).unwrap();
    }
    stage.trim(&trimmed, 2).unwrap();

    for (kind, partition) in
        [("a log", &log), ("a trimmed log", &trimmed), ("an empty log", &empty)]
    {
        for (target, timestamp) in [
            ("the latest", LATEST),
            ("the earliest", EARLIEST),
            ("the greatest timestamp", MAX_TIMESTAMP),
            ("the earliest local", EARLIEST_LOCAL),
            ("the latest tiered", LATEST_TIERED),
            ("time 0", 0),
            ("a time out of order", *START_MS + 20),
            ("a time in a compressed batch", *START_MS + 45),
            ("a time after all", *START_MS + 61),
        ] {
            stage.ask(&format!("{target} of {kind}"), &request::list_offsets(partition, timestamp));
        }
    }
    for (case, partition) in absent_partitions(&topic) {
        stage.ask(case, &request::list_offsets(&partition, LATEST));
    }
    let list = request::list_offsets(&log, LATEST);
    stage.ask("an unknown negative time", &request::list_offsets(&log, -99));
    stage.vary("no topics", &list, |it| it.topics.clear());
    stage.vary("a partition twice", &list, |it| it.topics[0].partitions.extend_from_within(..));
    if stage.version >= 2 {
        stage.vary("read_committed", &list, |it| it.isolation_level = 1);
    }
    if stage.version >= 4 {
        for (case, epoch) in [("the current leader epoch", 0), ("a future leader epoch", 1)] {
            stage.vary(case, &list, |it| it.topics[0].partitions[0].current_leader_epoch = epoch);
        }
    }
}

pub fn offset_for_leader_epoch(stage: &mut Stage) {
    let topic = stage.new_topic(2, &[]);
    let [log, empty] = [0, 1].map(|index| topic.partition(index));
    stage.produce(&log, &batch_at(&[0, 1])).unwrap();
    for (kind, partition) in [("a log", &log), ("an empty log", &empty)] {
        for (which, epoch) in [("no epoch", -1), ("the current epoch", 0), ("a future epoch", 1)] {
            let request = request::offset_for_leader_epoch(partition, epoch);
            stage.ask(&format!("{which} of {kind}"), &request);
        }
    }
    for (case, partition) in absent_partitions(&topic) {
        stage.ask(case, &request::offset_for_leader_epoch(&partition, 0));
    }
    let request = request::offset_for_leader_epoch(&log, 0);
    stage.vary("no topics", &request, |it| it.topics.clear());
    for (case, epoch) in [("the current leader epoch", 0), ("a future leader epoch", 1)] {
        stage.vary(case, &request, |it| it.topics[0].partitions[0].current_leader_epoch = epoch);
    }
}

pub fn delete_records(stage: &mut Stage) {
    let topic = stage.new_topic(2, &[]);
    let [log, empty] = [0, 1].map(|index| topic.partition(index));
    stage.produce(&log, &batch_at(&[0, 1, 2, 3])).unwrap();
    for (case, partition, offset) in [
        ("nothing", &log, 0),
        ("part of a batch", &log, 2),
        ("what is gone already", &log, 1),
        ("past the end", &log, 5),
        ("a negative offset", &log, -2),
        ("up to the high watermark", &log, LATEST),
        ("up to the end", &log, 4),
        ("an empty log", &empty, LATEST),
        ("past an empty log", &empty, 1),
    ] {
        stage.ask(case, &request::delete_records(partition, offset));
    }
    for (case, partition) in absent_partitions(&topic) {
        stage.ask(case, &request::delete_records(&partition, 0));
    }
    let compacted = stage.new_partition(&[("cleanup.policy", "compact")]);
    stage.ask("a compacted log", &request::delete_records(&compacted, 0));
    let kept = stage.new_partition(&[("cleanup.policy", "")]);
    stage.ask("a log without a policy", &request::delete_records(&kept, 0));
    stage.vary("no topics", &request::delete_records(&log, 0), |it| it.topics.clear());
}
