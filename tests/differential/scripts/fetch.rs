//! Fetch.

use kafka_protocol::messages::fetch_request::FetchPartition;
use tierlog_tests::batch::{CONTROL, LOG_APPEND_TIME, read_all};
use tierlog_tests::prelude::*;

use super::{absent_partitions, batch_at};
use crate::stage::{Stage, edited};

/// An answer with its records decoded, and without the part of a batch that clients discard.
#[derive(Debug)]
#[expect(dead_code, reason = "compared through `Debug`")]
struct Fetched {
    response: FetchResponse,
    batches: Vec<Vec<Batch>>,
}

pub fn ask(stage: &mut Stage, case: &str, request: &FetchRequest) {
    stage.ask_for(case, request, |mut response| {
        let partitions = response.responses.iter_mut().flat_map(|topic| &mut topic.partitions);
        let records = partitions.filter_map(|it| it.records.as_mut().map(std::mem::take));
        let batches = records.map(|it| read_all(it).into_iter().map(masked).collect::<Vec<_>>());
        let batches = batches.filter(|batches| !batches.is_empty()).collect();
        Fetched { response, batches }
    });
}

/// A batch without the producer id and the times that its broker chose.
fn masked(mut batch: Batch) -> Batch {
    batch.producer.id = batch.producer.id.min(0);
    if batch.flags & (CONTROL | LOG_APPEND_TIME) == 0 { batch } else { batch.stamped(0) }
}

pub fn fetch(stage: &mut Stage) {
    let topic = stage.new_topic(5, &[]);
    let [log, codecs, empty, trimmed, mended] = [0, 1, 2, 3, 4].map(|it| topic.partition(it));
    let batch = batch_at(&[0, 2, 1]);
    for partition in [&log, &log, &log, &trimmed, &trimmed] {
        stage.produce(partition, &batch).unwrap();
    }
    for codec in [Codec::Gzip, Codec::XerialSnappy, Codec::Lz4, Codec::Zstd] {
        stage.produce(&codecs, &batch.clone().compressed(codec)).unwrap();
    }
    stage.produce(&mended, &Batch { max_timestamp: -1, leader_epoch: 7, ..batch.clone() }).unwrap();
    stage.trim(&trimmed, 4).unwrap();

    for (case, partition, offset) in [
        ("the start", &log, 0),
        ("inside a batch", &log, 4),
        ("the last record", &log, 8),
        ("the end", &log, 9),
        ("past the end", &log, 10),
        ("a negative offset", &log, -1),
        ("an empty log", &empty, 0),
        ("past an empty log", &empty, 1),
        ("every codec", &codecs, 0),
        ("before a moved start", &trimmed, 3),
        ("a start inside a batch", &trimmed, 4),
        ("a header that the broker mended", &mended, 0),
    ] {
        ask(stage, case, &request::fetch(&[(partition, offset)]));
    }
    for (case, partition) in absent_partitions(&topic) {
        ask(stage, case, &request::fetch(&[(&partition, 0)]));
    }
    ask(stage, "no topics", &request::fetch(&[]));
    ask(stage, "a good offset beside a bad one", &request::fetch(&[(&log, 0), (&empty, 5)]));

    let size = batch.encode().len() as i32;
    limits(stage, &request::fetch(&[(&log, 0), (&trimmed, 4)]), size);
    epochs(stage, &request::fetch(&[(&log, 3)]));
    let waiting = request::long_poll(&log, 9).with_max_wait_ms(10);
    ask(stage, "a wait that runs out", &waiting);
    ask(stage, "a negative wait", &waiting.with_max_wait_ms(-1));
    ask(stage, "an error ends a wait", &request::long_poll(&log, 10));
}

fn limits(stage: &mut Stage, fetch: &FetchRequest, batch_bytes: i32) {
    for (limit, bytes) in [
        ("nothing", 0),
        ("less than a batch", batch_bytes - 1),
        ("exactly a batch", batch_bytes),
        ("a batch and a half", batch_bytes * 3 / 2),
        ("two batches", batch_bytes * 2),
    ] {
        ask(stage, &format!("{limit} in all"), &fetch.clone().with_max_bytes(bytes));
        let each = edited(fetch, |it| {
            it.topics[0].partitions.iter_mut().for_each(|it| it.partition_max_bytes = bytes);
        });
        ask(stage, &format!("{limit} for each partition"), &each);
    }
    let more = fetch.clone().with_min_bytes(1 << 20).with_max_wait_ms(10);
    ask(stage, "a minimum that is not reached", &more);
    ask(stage, "read_committed", &fetch.clone().with_isolation_level(1));
}

fn epochs(stage: &mut Stage, fetch: &FetchRequest) {
    let with = |edit: fn(&mut FetchPartition)| {
        edited(fetch, |request| edit(&mut request.topics[0].partitions[0]))
    };
    if stage.version >= 9 {
        ask(stage, "the current leader epoch", &with(|it| it.current_leader_epoch = 0));
        ask(stage, "a future leader epoch", &with(|it| it.current_leader_epoch = 1));
    }
    if stage.version >= 11 {
        ask(stage, "a rack", &fetch.clone().with_rack_id(text("east")));
    }
    if stage.version >= 12 {
        ask(stage, "the last fetched epoch", &with(|it| it.last_fetched_epoch = 0));
    }
}

/// Batches that the broker rewrites, as their topic's settings tell it to.
pub fn rewritten(stage: &mut Stage) {
    for (key, value) in [
        ("compression.type", "uncompressed"),
        ("compression.type", "gzip"),
        ("compression.type", "snappy"),
        ("compression.type", "lz4"),
        ("compression.type", "zstd"),
        ("message.timestamp.type", "LogAppendTime"),
    ] {
        let (log, producer) = (stage.new_partition(&[(key, value)]), stage.new_producer());
        let batch = batch_at(&[1, 2, 0]);
        stage.produce(&log, &batch).unwrap();
        stage.produce(&log, &batch.by(producer, 0).compressed(Codec::Lz4)).unwrap();
        ask(stage, &format!("{key}={value}"), &request::fetch(&[(&log, 0)]));
    }
}
