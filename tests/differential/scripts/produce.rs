//! Produce and InitProducerId.

use tierlog_tests::batch::{CONTROL, HEADER_BYTES, LOG_APPEND_TIME};
use tierlog_tests::client::connection;
use tierlog_tests::prelude::*;

use super::{absent_partitions, batch_at};
use crate::stage::{Stage, edited};

const DAY_MS: i64 = 86_400_000;

fn valid() -> Batch {
    batch_at(&[0, 1, 2])
}

pub fn addressing(stage: &mut Stage) {
    let topic = stage.new_topic(2, &[]);
    let [first, second] = [0, 1].map(|index| topic.partition(index));
    let produce = request::produce(&first, valid().encode());
    let to_both =
        |a, b| request::produce_to_many(&[(a, valid().encode()), (b, batch_at(&[0]).encode())]);

    stage.ask("the first batch", &produce);
    stage.ask("the second batch", &produce);
    stage.vary("acks=1", &produce, |it| it.acks = 1);
    stage.vary("acks=2", &produce, |it| it.acks = 2);
    stage.vary("acks=-2", &produce, |it| it.acks = -2);
    stage.ask("two partitions", &to_both(&first, &second));
    let absent = topic.partition(2);
    stage.ask("a partition beside an absent one", &to_both(&first, &absent));
    for (case, partition) in absent_partitions(&topic) {
        stage.ask(case, &request::produce(&partition, valid().encode()));
    }
    stage.trim(&first, 2).unwrap();
    stage.ask("a log whose start has moved", &produce);
    stage.vary("acks=0 to an absent partition", &produce, |it| {
        (it.acks, it.topic_data[0].partition_data[0].index) = (0, 99);
    });

    Group::new(stage);
    let internal = stage.find_topic("__consumer_offsets").partition(0);
    stage.ask("an internal topic", &request::produce(&internal, valid().encode()));

    for version in 0..3 {
        let mut frame = connection::encode(&produce, 3, 0);
        frame[3] = version;
        stage.connection().write_frame(&frame).unwrap();
        let answer = stage.connection().read_frame();
        stage.note(&format!("v{version}, which is only advertised"), &(), &answer);
        stage.reconnect();
    }
}

pub fn batches(stage: &mut Stage) {
    let topic = stage.new_topic(2, &[]);
    let mut send = |case: &str, index, records| {
        stage.ask(case, &request::produce(&topic.partition(index), records));
    };
    for codec in Codec::ALL {
        send(&format!("{codec:?} compression"), 0, valid().compressed(codec).encode());
    }
    let with_record = |edit: fn(&mut Record)| edited(&valid(), |it| edit(&mut it.records[1]));
    for (case, batch) in [
        ("a null value", with_record(|it| it.value = None)),
        ("an empty key", with_record(|it| it.key = Some(Bytes::new()))),
        ("a repeated header", with_record(|it| it.headers = vec![("h".into(), None); 2])),
        ("no timestamps", valid().stamped(-1)),
        ("no greatest timestamp", Batch { max_timestamp: -1, ..valid() }),
        ("a leader epoch", Batch { leader_epoch: 7, ..valid() }),
    ] {
        send(case, 0, batch.encode());
    }

    // These go to a partition of their own, where one that is accepted shifts no offset above.
    let whole = valid().encode();
    let flipped = |position: usize| edited(&whole.to_vec(), |it| it[position] ^= 1).into();
    for (case, records) in [
        ("a wrong CRC", flipped(17)),
        ("a damaged header", flipped(30)),
        ("a damaged record", flipped(HEADER_BYTES + 6)),
        ("no bytes", Bytes::new()),
        ("two batches", whole.repeat(2).into()),
        ("most of a batch", whole.slice(..whole.len() - 1)),
        ("part of a header", whole.slice(..20)),
        ("a control batch", Batch { flags: CONTROL, ..valid() }.encode()),
        ("a base offset", Batch { base_offset: 7, ..valid() }.encode()),
        ("format 1", Batch { magic: 1, ..valid() }.encode()),
        ("format 3", Batch { magic: 3, ..valid() }.encode()),
        ("garbage for records", valid().encode_around(&[0x55; 40])),
        ("garbage for gzip", valid().compressed(Codec::Gzip).encode_around(&[0x55; 40])),
        ("garbage for lz4", valid().compressed(Codec::Lz4).encode_around(&[0x55; 40])),
    ] {
        send(case, 1, records);
    }
    for (kind, codec) in [("plain", Codec::None), ("compressed", Codec::Gzip)] {
        let claiming =
            |record_count, last_offset_delta| Batch { record_count, last_offset_delta, ..valid() };
        for (case, batch) in [
            ("too wide an offset range", claiming(3, 5)),
            ("too narrow an offset range", claiming(3, 1)),
            ("a negative offset range", claiming(3, -2)),
            ("too low a count", claiming(2, 1)),
            ("too high a count", claiming(4, 3)),
            ("no records", Batch::new([])),
        ] {
            send(&format!("{case}, {kind}"), 1, batch.compressed(codec).encode());
        }
    }
    send("a claim of LogAppendTime", 1, Batch { flags: LOG_APPEND_TIME, ..valid() }.encode());
}

pub fn limits(stage: &mut Stage) {
    let sized = |bytes| Batch::of(&[&"x".repeat(bytes)]);
    let limit = sized(1000).encode().len().to_string();
    let strict = stage.new_partition(&[
        ("max.message.bytes", &limit),
        ("message.timestamp.before.max.ms", "3600000"),
    ]);
    let stamping = stage.new_partition(&[("message.timestamp.type", "LogAppendTime")]);
    let expanding = [("max.message.bytes", &*limit), ("compression.type", "uncompressed")];
    let expanding = stage.new_partition(&expanding);
    let compacted = stage.new_partition(&[("cleanup.policy", "compact")]);
    let keyed = edited(&batch_at(&[0]), |it| it.records[0].key = Some(Bytes::new()));
    for (case, partition, batch) in [
        ("an empty key to compact", &compacted, keyed.clone()),
        ("a tombstone", &compacted, edited(&keyed, |it| it.records[0].value = None)),
        ("no key to compact", &compacted, batch_at(&[0])),
        ("no keys to compact", &compacted, valid().compressed(Codec::Gzip)),
        ("over the limit once expanded", &expanding, sized(5000).compressed(Codec::Gzip)),
        ("exactly the size limit", &strict, sized(1000)),
        ("a byte over the size limit", &strict, sized(1001)),
        ("under the limit once compressed", &strict, sized(5000).compressed(Codec::Gzip)),
        ("a timestamp too old", &strict, batch_at(&[0, -DAY_MS])),
        ("a timestamp too new", &strict, batch_at(&[0, DAY_MS])),
        ("LogAppendTime", &stamping, valid()),
        ("LogAppendTime over a timestamp too new", &stamping, batch_at(&[DAY_MS])),
    ] {
        stage.ask(case, &request::produce(partition, batch.encode()));
    }
}

pub fn sequences(stage: &mut Stage) {
    let partition = stage.new_partition(&[]);
    let [producer, late, wrapping] = [(); 3].map(|()| stage.new_producer());
    let mut send = |case: &str, producer, sequence| {
        stage.ask(case, &request::produce(&partition, valid().by(producer, sequence).encode()));
    };
    send("sequence 0", producer, 0);
    send("a retry of the last batch", producer, 0);
    send("a gap in the sequence", producer, 4);
    send("an overlap in the sequence", producer, 2);
    send("a negative sequence", producer, -1);
    for batch in 1..=5 {
        send(&format!("batch {batch} in sequence"), producer, 3 * batch);
    }
    send("a retry of the fifth batch back", producer, 3);
    send("a retry of the sixth batch back", producer, 0);
    send("a new epoch in mid-sequence", producer.with_epoch(1), 18);
    send("a new epoch from sequence 0", producer.with_epoch(1), 0);
    send("an old epoch", producer, 18);
    send("an unknown producer in mid-sequence", late, 40);
    send("the last sequence numbers", wrapping, i32::MAX - 2);
    send("a sequence that wraps", wrapping, 0);
}

pub fn init_producer_id(stage: &mut Stage) {
    stage.new_producer();
    let init = request::init_producer_id();
    stage.ask("an idempotent producer", &init);
    stage.vary("a negative timeout", &init, |it| it.transaction_timeout_ms = -1);
    stage.vary("an empty transactional id", &init, |it| it.transactional_id = Some(text("")));
    if stage.version >= 3 {
        let id = ProducerId(stage.new_producer().id);
        stage.vary("an id and an epoch", &init, |it| (it.producer_id, it.producer_epoch) = (id, 0));
        stage.vary("an id without an epoch", &init, |it| it.producer_id = id);
        stage.vary("an epoch without an id", &init, |it| it.producer_epoch = 0);
    }
}
