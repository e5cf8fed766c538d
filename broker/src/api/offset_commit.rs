//! OffsetCommit stores how far a group has read. v2-4 let the client choose the retention, v6 adds
//! leader epochs, v7 static members, and v9 member epochs and an error for a group that does not
//! exist.

use std::time::Duration;

use kafka_protocol::messages::offset_commit_request::OffsetCommitRequestTopic;
use kafka_protocol::messages::offset_commit_response::{
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use kafka_protocol::messages::{OffsetCommitRequest, OffsetCommitResponse};
use tierlog_coordinator::groups::{CommitRequest, PartitionCommit};
use tierlog_protocol::{ErrorCode, LeaderEpoch};

use super::{Call, wire};

pub async fn handle(call: &Call<'_>, request: OffsetCommitRequest) -> OffsetCommitResponse {
    let mut outcomes = commit(call, &request).await.into_iter().map(|outcome| match outcome {
        Err(ErrorCode::GroupIdNotFound) if call.version < 9 => Err(ErrorCode::IllegalGeneration),
        outcome => outcome,
    });
    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.iter().zip(&mut outcomes).map(|(asked, outcome)| {
            OffsetCommitResponsePartition::default()
                .with_partition_index(asked.partition_index)
                .with_error_code(wire::code(outcome))
        });
        OffsetCommitResponseTopic::default()
            .with_name(topic.name)
            .with_partitions(partitions.collect())
    });
    OffsetCommitResponse::default().with_topics(topics.collect())
}

/// An outcome for each partition, in the request's order.
async fn commit(call: &Call<'_>, request: &OffsetCommitRequest) -> Vec<Result<(), ErrorCode>> {
    let commit = CommitRequest {
        group: &request.group_id,
        caller: wire::caller(&request.member_id, &request.group_instance_id),
        generation: request.generation_id_or_member_epoch,
        knows_member_epochs: call.version >= 9,
        retention: request.retention_time_ms.try_into().ok().map(Duration::from_millis),
        partitions: request.topics.iter().flat_map(partitions).collect(),
    };
    let outcomes =
        call.broker.groups.ask(commit.group, |groups, step| Ok(groups.commit(step, &commit))).await;
    outcomes.unwrap_or_else(|error| vec![Err(error); commit.partitions.len()])
}

fn partitions(topic: &OffsetCommitRequestTopic) -> impl Iterator<Item = PartitionCommit<'_>> {
    topic.partitions.iter().map(|partition| PartitionCommit {
        topic: &topic.name,
        partition: partition.partition_index,
        offset: partition.committed_offset,
        leader_epoch: LeaderEpoch::new(partition.committed_leader_epoch),
        metadata: partition.committed_metadata.as_deref().unwrap_or_default(),
    })
}
