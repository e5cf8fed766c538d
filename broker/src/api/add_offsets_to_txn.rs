//! AddOffsetsToTxn adds the partition that holds a group's offsets to a transaction. v2 adds
//! PRODUCER_FENCED.

use kafka_protocol::messages::{AddOffsetsToTxnRequest, AddOffsetsToTxnResponse};
use tierlog_coordinator::transactions::Enlistment;
use tierlog_protocol::ErrorCode;

use super::{Call, transactional, wire};
use crate::internal::CONSUMER_OFFSETS;

pub async fn handle(call: &Call<'_>, request: AddOffsetsToTxnRequest) -> AddOffsetsToTxnResponse {
    let added = add(call, &request).await;
    let added = added.map_err(|error| transactional::fenced_as_known(error, call.version >= 2));
    AddOffsetsToTxnResponse::default().with_error_code(wire::code(added))
}

async fn add(call: &Call<'_>, request: &AddOffsetsToTxnRequest) -> Result<(), ErrorCode> {
    let partition = call.broker.groups.partition_of(&request.group_id)?;
    let enlistment = Enlistment {
        id: &request.transactional_id,
        producer: transactional::producer(request.producer_id, request.producer_epoch),
        partitions: &[(CONSUMER_OFFSETS, partition as i32)],
        verify_only: false,
    };
    transactional::enlist_here(call.broker, enlistment).await.map(drop)
}
