//! InitProducerId gives an idempotent producer its id. From v3 a producer may name the id that it
//! has; without a transactional id it still gets a new one, as in Kafka.

use kafka_protocol::messages::{InitProducerIdRequest, InitProducerIdResponse};
use tierlog_protocol::ErrorCode;
use tierlog_protocol::batch::ProducerId;

use super::Call;

pub async fn handle(call: &Call<'_>, request: InitProducerIdRequest) -> InitProducerIdResponse {
    match issue(call, &request).await {
        Ok(ProducerId(id)) => InitProducerIdResponse::default().with_producer_id(id.into()),
        Err(code) => {
            InitProducerIdResponse::default().with_error_code(code.code()).with_producer_epoch(-1)
        }
    }
}

async fn issue(call: &Call<'_>, request: &InitProducerIdRequest) -> Result<ProducerId, ErrorCode> {
    let names_half_an_id = (request.producer_id.0 == -1) != (request.producer_epoch == -1);
    if request.transactional_id.is_some() || names_half_an_id {
        return Err(ErrorCode::InvalidRequest);
    }
    // Older Java clients give up on any other code for "try again".
    call.broker
        .producer_ids
        .issue(&call.broker.metadata)
        .await
        .map_err(|_| ErrorCode::CoordinatorLoadInProgress)
}
