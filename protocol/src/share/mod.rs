//! The messages of share groups whose latest versions `kafka-protocol` lacks. Names are Kafka's.

mod schema;
#[cfg(test)]
mod tests;

use anyhow::Result;
use bytes::Bytes;
use kafka_protocol::messages::ApiKey;
use kafka_protocol::protocol::buf::{ByteBuf, ByteBufMut};
use kafka_protocol::protocol::{
    Decodable, Encodable, HeaderVersion, Message, Request, StrBytes, VersionRange,
};
use schema::{apis, structs};
use uuid::Uuid;

apis! {
    ShareFetch 1..=2: ShareFetchRequest => ShareFetchResponse;
    ShareAcknowledge 1..=2: ShareAcknowledgeRequest => ShareAcknowledgeResponse;
    DescribeShareGroupOffsets 0..=1:
        DescribeShareGroupOffsetsRequest => DescribeShareGroupOffsetsResponse;
}

structs! {
    ShareFetchRequest {
        group_id: Option<StrBytes>,
        member_id: Option<StrBytes>,
        share_session_epoch: i32,
        max_wait_ms: i32,
        min_bytes: i32,
        max_bytes: i32,
        max_records: i32,
        batch_size: i32,
        /// 0 goes on to the end of a batch, and 1 stops at `max_records`.
        share_acquire_mode: i8 => 2,
        is_renew_ack: bool => 2,
        topics: Vec<ShareTopic>,
        forgotten_topics_data: Vec<ForgottenTopic>,
    }
    ShareAcknowledgeRequest {
        group_id: Option<StrBytes>,
        member_id: Option<StrBytes>,
        share_session_epoch: i32,
        is_renew_ack: bool => 2,
        topics: Vec<ShareTopic>,
    }
    ShareTopic {
        topic_id: Uuid,
        partitions: Vec<SharePartition>,
    }
    SharePartition {
        partition_index: i32,
        acknowledgement_batches: Vec<AcknowledgementBatch>,
    }
    AcknowledgementBatch {
        first_offset: i64,
        last_offset: i64,
        /// One for all the offsets, or one for each.
        acknowledge_types: Vec<i8>,
    }
    ForgottenTopic {
        topic_id: Uuid,
        partitions: Vec<i32>,
    }

    ShareFetchResponse {
        throttle_time_ms: i32,
        error_code: i16,
        error_message: Option<StrBytes>,
        acquisition_lock_timeout_ms: i32,
        responses: Vec<FetchedTopic>,
        node_endpoints: Vec<NodeEndpoint>,
    }
    FetchedTopic {
        topic_id: Uuid,
        partitions: Vec<FetchedPartition>,
    }
    FetchedPartition {
        partition_index: i32,
        error_code: i16,
        error_message: Option<StrBytes>,
        acknowledge_error_code: i16,
        acknowledge_error_message: Option<StrBytes>,
        current_leader: LeaderIdAndEpoch,
        records: Bytes,
        acquired_records: Vec<AcquiredRecords>,
    }
    AcquiredRecords {
        first_offset: i64,
        last_offset: i64,
        delivery_count: i16,
    }
    ShareAcknowledgeResponse {
        throttle_time_ms: i32,
        error_code: i16,
        error_message: Option<StrBytes>,
        acquisition_lock_timeout_ms: i32 => 2,
        responses: Vec<AcknowledgedTopic>,
        node_endpoints: Vec<NodeEndpoint>,
    }
    AcknowledgedTopic {
        topic_id: Uuid,
        partitions: Vec<AcknowledgedPartition>,
    }
    AcknowledgedPartition {
        partition_index: i32,
        error_code: i16,
        error_message: Option<StrBytes>,
        current_leader: LeaderIdAndEpoch,
    }
    LeaderIdAndEpoch {
        leader_id: i32,
        leader_epoch: i32,
    }
    NodeEndpoint {
        node_id: i32,
        host: StrBytes,
        port: i32,
        rack: Option<StrBytes>,
    }

    DescribeShareGroupOffsetsRequest {
        groups: Vec<WantedGroup>,
    }
    WantedGroup {
        group_id: StrBytes,
        /// Null for all.
        topics: Option<Vec<WantedTopic>>,
    }
    WantedTopic {
        topic_name: StrBytes,
        partitions: Vec<i32>,
    }
    DescribeShareGroupOffsetsResponse {
        throttle_time_ms: i32,
        groups: Vec<GroupOffsets>,
    }
    GroupOffsets {
        group_id: StrBytes,
        topics: Vec<TopicOffsets>,
        error_code: i16,
        error_message: Option<StrBytes>,
    }
    TopicOffsets {
        topic_name: StrBytes,
        topic_id: Uuid,
        partitions: Vec<PartitionOffset>,
    }
    PartitionOffset {
        partition_index: i32,
        start_offset: i64,
        leader_epoch: i32,
        lag: i64 => 1,
        error_code: i16,
        error_message: Option<StrBytes>,
    }
}
