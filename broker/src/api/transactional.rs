//! What the requests of a transactional producer share.

use kafka_protocol::messages;
use tierlog_coordinator::transactions::{Enlistment, Producer};
use tierlog_protocol::ErrorCode;
use tierlog_protocol::batch::{Outcome, ProducerId};

use super::Call;

pub fn producer(id: messages::ProducerId, epoch: i16) -> Producer {
    Producer { id: ProducerId(id.0), epoch }
}

pub fn outcome(committed: bool) -> Outcome {
    if committed { Outcome::Commit } else { Outcome::Abort }
}

/// Older Java clients give up on any other code for "try again".
pub async fn new_producer_id(call: &Call<'_>) -> Result<ProducerId, ErrorCode> {
    let issued = call.broker.producer_ids.issue(&call.broker.metadata).await;
    issued.map_err(|_| ErrorCode::CoordinatorLoadInProgress)
}

/// Turns PRODUCER_FENCED into its forerunner for a request that does not know it.
pub fn fenced_as_known(error: ErrorCode, knows_fenced: bool) -> ErrorCode {
    match error {
        ErrorCode::ProducerFenced if !knows_fenced => ErrorCode::InvalidProducerEpoch,
        error => error,
    }
}

/// Says of each partition whether it is in the producer's open transaction.
pub async fn enlist(call: &Call<'_>, request: Enlistment<'_>) -> Result<Vec<bool>, ErrorCode> {
    let coordinator = &call.broker.transactions;
    coordinator.ask(request.id, |transactions, step| transactions.enlist(step, request)).await
}

/// The error for a write to a partition that its transaction does not include.
pub fn not_enlisted(knows_abortable: bool) -> ErrorCode {
    if knows_abortable { ErrorCode::TransactionAbortable } else { ErrorCode::InvalidTxnState }
}

/// Whether the transaction coordinator may well say yes if it is asked again.
pub fn is_passing(error: ErrorCode) -> bool {
    use ErrorCode::*;
    matches!(
        error,
        ConcurrentTransactions
            | CoordinatorLoadInProgress
            | CoordinatorNotAvailable
            | NotCoordinator
    )
}
