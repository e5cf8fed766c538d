//! AddPartitionsToTxn names partitions before a transaction writes to them. v2 adds
//! PRODUCER_FENCED. v4 is for brokers: it takes several transactions, and can merely verify.

use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTransaction;
use kafka_protocol::messages::add_partitions_to_txn_response::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnResult, AddPartitionsToTxnTopicResult,
};
use kafka_protocol::messages::{AddPartitionsToTxnRequest, AddPartitionsToTxnResponse};
use tierlog_coordinator::Topics;
use tierlog_coordinator::transactions::Enlistment;
use tierlog_protocol::ErrorCode;

use super::{Call, transactional, wire};
use crate::internal;

pub async fn handle(
    call: &Call<'_>,
    request: AddPartitionsToTxnRequest,
) -> AddPartitionsToTxnResponse {
    let mut response = AddPartitionsToTxnResponse::default();
    if call.version < 4 {
        let only = AddPartitionsToTxnTransaction::default()
            .with_transactional_id(request.v3_and_below_transactional_id)
            .with_producer_id(request.v3_and_below_producer_id)
            .with_producer_epoch(request.v3_and_below_producer_epoch)
            .with_topics(request.v3_and_below_topics);
        return response.with_results_by_topic_v3_and_below(answer(call, only).await.topic_results);
    }
    for transaction in request.transactions {
        response.results_by_transaction.push(answer(call, transaction).await);
    }
    response
}

async fn answer(call: &Call<'_>, asked: AddPartitionsToTxnTransaction) -> AddPartitionsToTxnResult {
    let mut outcomes = add(call, &asked).await.into_iter();
    let topics = asked.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.iter().zip(&mut outcomes).map(|(&index, outcome)| {
            AddPartitionsToTxnPartitionResult::default()
                .with_partition_index(index)
                .with_partition_error_code(wire::code(outcome))
        });
        AddPartitionsToTxnTopicResult::default()
            .with_name(topic.name)
            .with_results_by_partition(partitions.collect())
    });
    AddPartitionsToTxnResult::default()
        .with_transactional_id(asked.transactional_id)
        .with_topic_results(topics.collect())
}

/// An outcome for each partition, in the request's order. One bad partition stops them all.
async fn add(call: &Call<'_>, asked: &AddPartitionsToTxnTransaction) -> Vec<Result<(), ErrorCode>> {
    let mut partitions = Vec::new();
    for topic in &asked.topics {
        partitions.extend(topic.partitions.iter().map(|&index| (topic.name.as_str(), index)));
    }
    let image = call.broker.metadata.image();
    let flaws = Vec::from_iter(partitions.iter().map(|&(name, index)| flaw(&*image, name, index)));
    if flaws.iter().any(Option::is_some) {
        return flaws
            .iter()
            .map(|it| Err(it.unwrap_or(ErrorCode::OperationNotAttempted)))
            .collect();
    }

    let enlistment = Enlistment {
        id: &asked.transactional_id,
        producer: transactional::producer(asked.producer_id, asked.producer_epoch),
        partitions: &partitions,
        verify_only: asked.verify_only,
    };
    let verdict = |enlisted: bool| enlisted.then_some(()).ok_or(ErrorCode::TransactionAbortable);
    match transactional::enlist_here(call.broker, enlistment).await {
        Ok(enlisted) => enlisted.into_iter().map(verdict).collect(),
        Err(error) => {
            vec![Err(transactional::fenced_as_known(error, call.version >= 2)); partitions.len()]
        }
    }
}

fn flaw(topics: &impl Topics, name: &str, index: i32) -> Option<ErrorCode> {
    if !topics.find(name).is_some_and(|topic| topic.has_partition(index)) {
        return Some(ErrorCode::UnknownTopicOrPartition);
    }
    let closed = internal::require_users_own(name).err().map(|refusal| refusal.code);
    closed.filter(|_| name != internal::CONSUMER_OFFSETS)
}
