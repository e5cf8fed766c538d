//! Requests about a group that need no membership. The members in [`crate::group`] build the others.

use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::offset_delete_request::{
    OffsetDeleteRequestPartition, OffsetDeleteRequestTopic,
};
use kafka_protocol::messages::offset_fetch_request::{
    OffsetFetchRequestGroup, OffsetFetchRequestTopic, OffsetFetchRequestTopics,
};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::StrBytes;

use super::text;
use crate::group::Committed;
use crate::topic::Partition;

pub fn find_coordinator(group: &GroupId, version: i16) -> FindCoordinatorRequest {
    match version {
        ..4 => FindCoordinatorRequest::default().with_key(group.0.clone()),
        4.. => FindCoordinatorRequest::default().with_coordinator_keys(vec![group.0.clone()]),
    }
}

/// A commit from outside the group: generation -1 and no member id.
pub fn offset_commit(
    group: &GroupId,
    partition: &Partition,
    commit: &Committed,
) -> OffsetCommitRequest {
    let entry = OffsetCommitRequestPartition::default()
        .with_partition_index(partition.index)
        .with_committed_offset(commit.offset)
        .with_committed_leader_epoch(commit.leader_epoch)
        .with_committed_metadata(Some(text(&commit.metadata)));
    let topic = OffsetCommitRequestTopic::default()
        .with_name(partition.topic.name.clone())
        .with_partitions(vec![entry]);
    OffsetCommitRequest::default().with_group_id(group.clone()).with_topics(vec![topic])
}

/// Asks for some partitions of one topic, or with `None` for all that the group has committed.
pub fn offset_fetch(
    group: &GroupId,
    asked: Option<(&TopicName, &[i32])>,
    version: i16,
) -> OffsetFetchRequest {
    if version < 8 {
        let topics = asked.map(|(name, indexes)| {
            let topic = OffsetFetchRequestTopic::default().with_name(name.clone());
            vec![topic.with_partition_indexes(indexes.into())]
        });
        return OffsetFetchRequest::default().with_group_id(group.clone()).with_topics(topics);
    }
    let topics = asked.map(|(name, indexes)| {
        let topic = OffsetFetchRequestTopics::default().with_name(name.clone());
        vec![topic.with_partition_indexes(indexes.into())]
    });
    let group = OffsetFetchRequestGroup::default().with_group_id(group.clone()).with_topics(topics);
    OffsetFetchRequest::default().with_groups(vec![group])
}

pub fn offset_delete(group: &GroupId, partition: &Partition) -> OffsetDeleteRequest {
    let entry = OffsetDeleteRequestPartition::default().with_partition_index(partition.index);
    let topic = OffsetDeleteRequestTopic::default()
        .with_name(partition.topic.name.clone())
        .with_partitions(vec![entry]);
    OffsetDeleteRequest::default().with_group_id(group.clone()).with_topics(vec![topic])
}

pub fn describe_group(group: &GroupId) -> DescribeGroupsRequest {
    DescribeGroupsRequest::default().with_groups(vec![group.clone()])
}

pub fn describe_consumers(group: &GroupId) -> ConsumerGroupDescribeRequest {
    ConsumerGroupDescribeRequest::default().with_group_ids(vec![group.clone()])
}

/// A member's first heartbeat.
pub fn consumer_join(
    group: &GroupId,
    member: &StrBytes,
    topic: &TopicName,
) -> ConsumerGroupHeartbeatRequest {
    ConsumerGroupHeartbeatRequest::default()
        .with_group_id(group.clone())
        .with_member_id(member.clone())
        .with_rebalance_timeout_ms(300_000)
        .with_subscribed_topic_names(Some(vec![topic.clone()]))
        .with_topic_partitions(Some(vec![]))
}

pub fn delete_group(group: &GroupId) -> DeleteGroupsRequest {
    DeleteGroupsRequest::default().with_groups_names(vec![group.clone()])
}
