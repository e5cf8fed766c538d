//! TxnOffsetCommit stores offsets that take effect if their transaction commits. v2 adds leader
//! epochs, v3 names the group's member, v4 adds TRANSACTION_ABORTABLE, and v5 needs no
//! AddOffsetsToTxn before it.

use kafka_protocol::messages::txn_offset_commit_request::TxnOffsetCommitRequestTopic;
use kafka_protocol::messages::txn_offset_commit_response::{
    TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};
use kafka_protocol::messages::{TxnOffsetCommitRequest, TxnOffsetCommitResponse};
use tierlog_coordinator::groups::{CommitRequest, PartitionCommit};
use tierlog_coordinator::transactions::Enlistment;
use tierlog_protocol::{ErrorCode, LeaderEpoch};

use super::{Call, transactional, wire};
use crate::internal::CONSUMER_OFFSETS;

pub async fn handle(call: &Call<'_>, request: TxnOffsetCommitRequest) -> TxnOffsetCommitResponse {
    let count = request.topics.iter().map(|topic| topic.partitions.len()).sum();
    let outcomes = commit(call, &request).await.unwrap_or_else(|error| vec![Err(error); count]);
    let mut outcomes = outcomes.into_iter();
    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.iter().zip(&mut outcomes).map(|(asked, outcome)| {
            TxnOffsetCommitResponsePartition::default()
                .with_partition_index(asked.partition_index)
                .with_error_code(wire::code(outcome.map_err(|it| as_known(it, call.version))))
        });
        TxnOffsetCommitResponseTopic::default()
            .with_name(topic.name)
            .with_partitions(partitions.collect())
    });
    TxnOffsetCommitResponse::default().with_topics(topics.collect())
}

/// An outcome for each partition, in the request's order.
async fn commit(
    call: &Call<'_>,
    request: &TxnOffsetCommitRequest,
) -> Result<Vec<Result<(), ErrorCode>>, ErrorCode> {
    let (coordinator, group) = (&call.broker.groups, request.group_id.as_str());
    if group.is_empty() {
        return Err(ErrorCode::InvalidGroupId);
    }
    let producer = transactional::producer(request.producer_id, request.producer_epoch);
    let within = coordinator.enter(group, producer)?;
    if within.ticket.needs_verification() {
        let enlistment = Enlistment {
            id: &request.transactional_id,
            producer,
            partitions: &[(CONSUMER_OFFSETS, coordinator.partition_of(group)? as i32)],
            verify_only: call.version < 5,
        };
        // The client takes these two to be about its group's coordinator.
        let enlisted = transactional::enlist(call, enlistment).await.map_err(|error| match error {
            ErrorCode::NotCoordinator | ErrorCode::CoordinatorNotAvailable => {
                ErrorCode::CoordinatorLoadInProgress
            }
            error => error,
        });
        if enlisted?.contains(&false) {
            return Err(transactional::not_enlisted(call.version >= 4));
        }
    }

    let commit = CommitRequest {
        group,
        caller: wire::caller(&request.member_id, &request.group_instance_id),
        generation: request.generation_id,
        knows_member_epochs: true,
        retention: None,
        partitions: request.topics.iter().flat_map(partitions).collect(),
    };
    coordinator
        .ask_within(group, within, |groups, step| groups.commit_in_transaction(step, &commit))
        .await
}

fn partitions(topic: &TxnOffsetCommitRequestTopic) -> impl Iterator<Item = PartitionCommit<'_>> {
    topic.partitions.iter().map(|partition| PartitionCommit {
        topic: &topic.name,
        partition: partition.partition_index,
        offset: partition.committed_offset,
        leader_epoch: LeaderEpoch::new(partition.committed_leader_epoch),
        metadata: partition.committed_metadata.as_deref().unwrap_or_default(),
    })
}

/// The code for `error` that a client of `version` can act on.
fn as_known(error: ErrorCode, version: i16) -> ErrorCode {
    match error {
        ErrorCode::GroupIdNotFound | ErrorCode::StaleMemberEpoch => ErrorCode::IllegalGeneration,
        ErrorCode::CoordinatorLoadInProgress if version < 2 => ErrorCode::CoordinatorNotAvailable,
        error => transactional::fenced_as_known(error, false),
    }
}
