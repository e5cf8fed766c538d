//! Requests about a partition's records.

use bytes::Bytes;
use kafka_protocol::messages::delete_records_request::{
    DeleteRecordsPartition, DeleteRecordsTopic,
};
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::offset_for_leader_epoch_request::{
    OffsetForLeaderPartition, OffsetForLeaderTopic,
};
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::*;

use super::TIMEOUT_MS;
use crate::topic::Partition;

// The timestamps to which ListOffsets gives a meaning of its own.
pub const LATEST: i64 = -1;
pub const EARLIEST: i64 = -2;
pub const MAX_TIMESTAMP: i64 = -3;
pub const EARLIEST_LOCAL: i64 = -4;
pub const LATEST_TIERED: i64 = -5;

const CONSUMER: BrokerId = BrokerId(-1);
const FETCH_BYTES: i32 = 8 << 20;

pub fn init_producer_id() -> InitProducerIdRequest {
    InitProducerIdRequest::default().with_transactional_id(None).with_transaction_timeout_ms(60_000)
}

/// A produce with `acks=all`.
pub fn produce(partition: &Partition, records: Bytes) -> ProduceRequest {
    produce_to_many(&[(partition, records)])
}

pub fn produce_to_many(writes: &[(&Partition, Bytes)]) -> ProduceRequest {
    let topics = writes.chunk_by(|a, b| a.0.topic == b.0.topic).map(|writes| {
        let partitions = writes.iter().map(|(partition, records)| {
            PartitionProduceData::default()
                .with_index(partition.index)
                .with_records(Some(records.clone()))
        });
        TopicProduceData::default()
            .with_name(writes[0].0.topic.name.clone())
            .with_topic_id(writes[0].0.topic.id)
            .with_partition_data(partitions.collect())
    });
    ProduceRequest::default()
        .with_acks(-1)
        .with_timeout_ms(TIMEOUT_MS)
        .with_topic_data(topics.collect())
}

/// A fetch that does not wait, from an offset in each partition.
pub fn fetch(positions: &[(&Partition, i64)]) -> FetchRequest {
    let topics = positions.chunk_by(|a, b| a.0.topic == b.0.topic).map(|positions| {
        let partitions = positions.iter().map(|&(partition, offset)| {
            FetchPartition::default()
                .with_partition(partition.index)
                .with_fetch_offset(offset)
                .with_partition_max_bytes(FETCH_BYTES)
        });
        FetchTopic::default()
            .with_topic(positions[0].0.topic.name.clone())
            .with_topic_id(positions[0].0.topic.id)
            .with_partitions(partitions.collect())
    });
    FetchRequest::default().with_max_bytes(FETCH_BYTES).with_topics(topics.collect())
}

/// A fetch that waits for a record for longer than any test would.
pub fn long_poll(partition: &Partition, offset: i64) -> FetchRequest {
    fetch(&[(partition, offset)]).with_min_bytes(1).with_max_wait_ms(600_000)
}

pub fn list_offsets(partition: &Partition, timestamp: i64) -> ListOffsetsRequest {
    let asked = ListOffsetsPartition::default()
        .with_partition_index(partition.index)
        .with_timestamp(timestamp);
    let topic = ListOffsetsTopic::default()
        .with_name(partition.topic.name.clone())
        .with_partitions(vec![asked]);
    ListOffsetsRequest::default()
        .with_replica_id(CONSUMER)
        .with_timeout_ms(TIMEOUT_MS)
        .with_topics(vec![topic])
}

pub fn offset_for_leader_epoch(partition: &Partition, epoch: i32) -> OffsetForLeaderEpochRequest {
    let asked = OffsetForLeaderPartition::default()
        .with_partition(partition.index)
        .with_leader_epoch(epoch);
    let topic = OffsetForLeaderTopic::default()
        .with_topic(partition.topic.name.clone())
        .with_partitions(vec![asked]);
    OffsetForLeaderEpochRequest::default().with_replica_id(CONSUMER).with_topics(vec![topic])
}

pub fn delete_records(partition: &Partition, offset: i64) -> DeleteRecordsRequest {
    let asked =
        DeleteRecordsPartition::default().with_partition_index(partition.index).with_offset(offset);
    let topic = DeleteRecordsTopic::default()
        .with_name(partition.topic.name.clone())
        .with_partitions(vec![asked]);
    DeleteRecordsRequest::default().with_timeout_ms(TIMEOUT_MS).with_topics(vec![topic])
}
