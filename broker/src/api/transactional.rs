//! What the requests of a transactional producer share.

use kafka_protocol::messages;
use serde::{Deserialize, Serialize};
use tierlog_coordinator::transactions::{Enlistment, Producer};
use tierlog_protocol::ErrorCode;
use tierlog_protocol::batch::{Outcome, ProducerId};

use super::Call;
use crate::broker::Broker;
use crate::peers::Question;
use crate::refusal::Refusal;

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
    let (broker, Enlistment { id, producer, partitions, verify_only }) = (call.broker, request);
    let coordinator = broker.transactions.find(broker, id)?;
    if coordinator == broker.node {
        return enlist_here(broker, request).await;
    }
    let partitions = partitions.iter().map(|&(topic, index)| (topic.into(), index)).collect();
    let enlist =
        Enlist { id: id.into(), producer: (producer.id, producer.epoch), partitions, verify_only };
    broker.ask(coordinator, enlist).await.map_err(|refusal| match refusal.code {
        ErrorCode::BrokerNotAvailable => ErrorCode::CoordinatorNotAvailable,
        code => code,
    })
}

pub async fn enlist_here(broker: &Broker, request: Enlistment<'_>) -> Result<Vec<bool>, ErrorCode> {
    broker
        .transactions
        .ask(request.id, |transactions, step| transactions.enlist(step, request))
        .await
}

/// An [`Enlistment`], from a partition's leader to the transaction's coordinator.
#[derive(Debug, Serialize, Deserialize)]
pub struct Enlist {
    id: String,
    producer: (ProducerId, i16),
    partitions: Vec<(String, i32)>,
    verify_only: bool,
}

impl Question for Enlist {
    const NAME: &str = "enlist";
    type Answer = Vec<bool>;

    async fn answer(self, broker: &Broker) -> Result<Vec<bool>, Refusal> {
        let Self { id, producer: (producer, epoch), partitions, verify_only } = self;
        let partitions =
            &Vec::from_iter(partitions.iter().map(|(topic, index)| (topic.as_str(), *index)));
        let producer = Producer { id: producer, epoch };
        Ok(enlist_here(broker, Enlistment { id: &id, producer, partitions, verify_only }).await?)
    }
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
