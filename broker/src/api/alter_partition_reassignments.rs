//! AlterPartitionReassignments moves partitions between brokers, or cancels a move. On a lone
//! broker the only valid assignment is the one in force, so it is complete at once. v1 can forbid
//! a change of the replication factor.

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

use super::{Call, create_topics, wire};
use crate::broker::Broker;
use crate::refusal::Refusal;

pub async fn handle(
    call: &Call<'_>,
    request: AlterPartitionReassignmentsRequest,
) -> AlterPartitionReassignmentsResponse {
    AlterPartitionReassignmentsResponse::default()
        .with_error_message(None)
        .with_allow_replication_factor_change(request.allow_replication_factor_change)
        .with_responses(request.topics.iter().map(|topic| answer(call.broker, topic)).collect())
}

fn answer(broker: &Broker, topic: &ReassignableTopic) -> ReassignableTopicResponse {
    let partitions = topic.partitions.iter().map(|wanted| {
        let (code, message) = wire::error(&reassign(broker, &topic.name, wanted));
        ReassignablePartitionResponse::default()
            .with_partition_index(wanted.partition_index)
            .with_error_code(code)
            .with_error_message(message)
    });
    ReassignableTopicResponse::default()
        .with_name(topic.name.clone())
        .with_partitions(partitions.collect())
}

fn reassign(broker: &Broker, topic: &str, wanted: &ReassignablePartition) -> Result<(), Refusal> {
    broker.partitions.catalog().by_name(topic)?.led(wanted.partition_index)?;
    let replicas = wanted.replicas.as_ref().ok_or(ErrorCode::NoReassignmentInProgress)?;
    create_topics::check_assignment(broker, replicas)
}
