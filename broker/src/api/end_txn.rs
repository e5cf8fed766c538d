//! EndTxn commits or aborts a transaction. v2 adds PRODUCER_FENCED, and v5 raises the producer's
//! epoch with each transaction (KIP-890).

use std::time::Duration;

use kafka_protocol::messages::{EndTxnRequest, EndTxnResponse};
use tierlog_coordinator::transactions::{EndRequest, Producer};
use tierlog_protocol::ErrorCode;
use tokio::time::timeout;

use super::{Call, transactional};

/// The outcome is final once it is stored, but the answer waits this long for the markers too. The
/// client can then read what it committed, and begin again without being told to back off.
const MARKER_PATIENCE: Duration = Duration::from_secs(5);

pub async fn handle(call: &Call<'_>, request: EndTxnRequest) -> EndTxnResponse {
    let response = EndTxnResponse::default();
    match end(call, &request).await {
        Ok(Producer { id, epoch }) => {
            response.with_producer_id(id.0.into()).with_producer_epoch(epoch)
        }
        Err(error) => response
            .with_error_code(transactional::fenced_as_known(error, call.version >= 2).code()),
    }
}

async fn end(call: &Call<'_>, request: &EndTxnRequest) -> Result<Producer, ErrorCode> {
    let (coordinator, id) = (&call.broker.transactions, request.transactional_id.as_str());
    let producer = transactional::producer(request.producer_id, request.producer_epoch);
    let (outcome, bumps_epoch) = (transactional::outcome(request.committed), call.version >= 5);
    let successor = if bumps_epoch && producer.is_exhausted() {
        Some(transactional::new_producer_id(call).await?)
    } else {
        None
    };
    let end = EndRequest { id, producer, outcome, bumps_epoch, successor };
    let next = coordinator.ask(id, |transactions, step| transactions.end(step, end)).await?;

    let marked = coordinator.park(id, |transactions, step, waiter| {
        transactions.await_markers(step, id, waiter);
        Ok(())
    });
    timeout(MARKER_PATIENCE, marked).await.ok();
    Ok(next)
}
