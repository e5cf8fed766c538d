//! InitProducerId gives a producer its id and epoch. From v3 a producer may name the id that it
//! has; without a transactional id it still gets a new one, as in Kafka. v4 adds PRODUCER_FENCED.

use kafka_protocol::messages::{InitProducerIdRequest, InitProducerIdResponse};
use tierlog_coordinator::transactions::{InitRequest, Producer};
use tierlog_protocol::ErrorCode;

use super::{Call, transactional, wire};

pub async fn handle(call: &Call<'_>, request: InitProducerIdRequest) -> InitProducerIdResponse {
    let response = InitProducerIdResponse::default();
    match init(call, &request).await {
        Ok(Producer { id, epoch }) => {
            response.with_producer_id(id.0.into()).with_producer_epoch(epoch)
        }
        Err(error) => response
            .with_error_code(transactional::fenced_as_known(error, call.version >= 4).code())
            .with_producer_epoch(-1),
    }
}

async fn init(call: &Call<'_>, request: &InitProducerIdRequest) -> Result<Producer, ErrorCode> {
    let current = match (request.producer_id.0, request.producer_epoch) {
        (-1, -1) => None,
        (-1, _) | (_, -1) => return Err(ErrorCode::InvalidRequest),
        (_, epoch) => Some(transactional::producer(request.producer_id, epoch)),
    };
    let spare = transactional::new_producer_id(call).await?;
    let Some(id) = &request.transactional_id else { return Ok(Producer { id: spare, epoch: 0 }) };
    let timeout = wire::duration(request.transaction_timeout_ms);
    let init = InitRequest { id, timeout, current, spare };
    call.broker.transactions.ask(id, |transactions, step| transactions.init(step, init)).await
}
