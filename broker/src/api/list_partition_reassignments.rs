//! ListPartitionReassignments lists the partitions that are moving between brokers. On a lone
//! broker none is, and as in Kafka a partition that does not exist is no error.

use kafka_protocol::messages::{
    ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse,
};

use super::Call;

pub async fn handle(
    _: &Call<'_>,
    _: ListPartitionReassignmentsRequest,
) -> ListPartitionReassignmentsResponse {
    ListPartitionReassignmentsResponse::default().with_error_message(None)
}
