//! Requests about share groups.

use kafka_protocol::messages::alter_share_group_offsets_request::{
    AlterShareGroupOffsetsRequestPartition, AlterShareGroupOffsetsRequestTopic,
};
use kafka_protocol::messages::delete_share_group_offsets_request::DeleteShareGroupOffsetsRequestTopic;
use tierlog_protocol::share::*;

use super::{GROUP_RESOURCE, SET, incremental_alter_configs};
use crate::prelude::{
    AlterShareGroupOffsetsRequest, DeleteShareGroupOffsetsRequest, GroupId,
    IncrementalAlterConfigsRequest, Partition, Settings, ShareGroupDescribeRequest,
    ShareGroupHeartbeatRequest, TopicName, text,
};

pub fn set_on_group(group: &GroupId, settings: Settings) -> IncrementalAlterConfigsRequest {
    let mut request = incremental_alter_configs(&TopicName(group.0.clone()), SET, settings);
    request.resources[0].resource_type = GROUP_RESOURCE;
    request
}

pub fn share_join(group: &GroupId, member: &str, topic: &TopicName) -> ShareGroupHeartbeatRequest {
    let request = ShareGroupHeartbeatRequest::default().with_group_id(group.clone());
    request.with_member_id(text(member)).with_subscribed_topic_names(Some(vec![topic.clone()]))
}

pub fn describe_share(group: &GroupId) -> ShareGroupDescribeRequest {
    ShareGroupDescribeRequest::default().with_group_ids(vec![group.clone()])
}

/// Each acknowledgement is a first offset, a last one, and their types.
pub fn share_topics(partition: &Partition, acknowledged: &[(i64, i64, &[i8])]) -> Vec<ShareTopic> {
    let batch = |&(first_offset, last_offset, kinds): &(_, _, &[i8])| AcknowledgementBatch {
        first_offset,
        last_offset,
        acknowledge_types: kinds.into(),
    };
    let acknowledgement_batches = acknowledged.iter().map(batch).collect();
    let partitions =
        vec![SharePartition { partition_index: partition.index, acknowledgement_batches }];
    vec![ShareTopic { topic_id: partition.topic.id, partitions }]
}

/// It opens a session, and does not wait.
pub fn share_fetch(group: &GroupId, member: &str, partition: &Partition) -> ShareFetchRequest {
    ShareFetchRequest {
        group_id: Some(group.0.clone()),
        member_id: Some(text(member)),
        min_bytes: 1,
        max_bytes: 50 << 20,
        max_records: 500,
        batch_size: 500,
        topics: share_topics(partition, &[]),
        ..Default::default()
    }
}

pub fn share_acknowledge(
    (group, member): (&GroupId, &str),
    share_session_epoch: i32,
    topics: Vec<ShareTopic>,
) -> ShareAcknowledgeRequest {
    let (group_id, member_id) = (Some(group.0.clone()), Some(text(member)));
    ShareAcknowledgeRequest {
        group_id,
        member_id,
        share_session_epoch,
        topics,
        is_renew_ack: false,
    }
}

pub fn share_offsets(
    group: &GroupId,
    partition: Option<&Partition>,
) -> DescribeShareGroupOffsetsRequest {
    let topic = |it: &Partition| WantedTopic {
        topic_name: it.topic.name.0.clone(),
        partitions: vec![it.index],
    };
    let wanted =
        WantedGroup { group_id: group.0.clone(), topics: partition.map(|it| vec![topic(it)]) };
    DescribeShareGroupOffsetsRequest { groups: vec![wanted] }
}

pub fn share_seek(
    group: &GroupId,
    partition: &Partition,
    offset: i64,
) -> AlterShareGroupOffsetsRequest {
    let place =
        AlterShareGroupOffsetsRequestPartition::default().with_partition_index(partition.index);
    let topic = AlterShareGroupOffsetsRequestTopic::default()
        .with_topic_name(partition.topic.name.clone())
        .with_partitions(vec![place.with_start_offset(offset)]);
    AlterShareGroupOffsetsRequest::default().with_group_id(group.clone()).with_topics(vec![topic])
}

pub fn share_forget(group: &GroupId, topic: &TopicName) -> DeleteShareGroupOffsetsRequest {
    let topic = DeleteShareGroupOffsetsRequestTopic::default().with_topic_name(topic.clone());
    DeleteShareGroupOffsetsRequest::default().with_group_id(group.clone()).with_topics(vec![topic])
}
