//! AlterPartitionReassignments moves partitions between brokers, or cancels a move. v1 can forbid a
//! change of the replication factor.

use kafka_protocol::messages::alter_partition_reassignments_request::{
    ReassignablePartition, ReassignableTopic,
};
use kafka_protocol::messages::alter_partition_reassignments_response::{
    ReassignablePartitionResponse, ReassignableTopicResponse,
};
use kafka_protocol::messages::{
    AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse,
};
use tierlog_protocol::ErrorCode;

use super::{Call, create_topics, partition_edits, wire};
use crate::internal::{BESIDE_USAGE, USAGE};
use crate::metadata::{Image, Partition, Topic, controller};
use crate::refusal::Refusal;

pub async fn handle(
    call: &Call<'_>,
    request: AlterPartitionReassignmentsRequest,
) -> AlterPartitionReassignmentsResponse {
    let (may_resize, mut responses) = (request.allow_replication_factor_change, Vec::new());
    for topic in &request.topics {
        responses.push(answer(call, topic, may_resize).await);
    }
    AlterPartitionReassignmentsResponse::default()
        .with_error_message(None)
        .with_allow_replication_factor_change(may_resize)
        .with_responses(responses)
}

async fn answer(
    call: &Call<'_>,
    asked: &ReassignableTopic,
    may_resize: bool,
) -> ReassignableTopicResponse {
    let indexes = Vec::from_iter(asked.partitions.iter().map(|it| it.partition_index));
    let edit = |image: &Image, topic: &Topic, place: usize, partition: &mut Partition| {
        reassign(image, topic, partition, &asked.partitions[place], may_resize)
    };
    let outcomes = partition_edits::apply(call, &asked.name, &indexes, edit).await;
    let partitions = indexes.iter().zip(outcomes).map(|(&index, outcome)| {
        let (code, message) = wire::error(&outcome);
        ReassignablePartitionResponse::default()
            .with_partition_index(index)
            .with_error_code(code)
            .with_error_message(message)
    });
    ReassignableTopicResponse::default()
        .with_name(asked.name.clone())
        .with_partitions(partitions.collect())
}

fn reassign(
    image: &Image,
    topic: &Topic,
    partition: &mut Partition,
    wanted: &ReassignablePartition,
    may_resize: bool,
) -> Result<(), Refusal> {
    let to = match &wanted.replicas {
        Some(replicas) => create_topics::nodes(replicas),
        None => partition.moving.as_ref().ok_or(ErrorCode::NoReassignmentInProgress)?.from.clone(),
    };
    if wanted.replicas.is_some() {
        controller::check_replicas(image, &to)?;
    }
    if !may_resize && wanted.replicas.is_some() && to.len() != partition.target().len() {
        let message = format!(
            "The partition has {} replica(s), and that may not change.",
            partition.target().len()
        );
        return Err(Refusal::new(ErrorCode::InvalidReplicationFactor, message));
    } else if BESIDE_USAGE.contains(&&*topic.name) && to != *partition.target() {
        let message = format!("{} moves with {USAGE}, and not by itself.", topic.name);
        return Err(Refusal::new(ErrorCode::InvalidReplicaAssignment, message));
    }
    partition.move_to(to, false);
    Ok(())
}
