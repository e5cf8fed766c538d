//! DescribeTransactions shows each transactional id's producer and latest transaction.
//!
//! An id is answered once, however often it is named, so a small request stays a small answer.

use std::collections::HashSet;

use kafka_protocol::messages::describe_transactions_response::{TopicData, TransactionState};
use kafka_protocol::messages::{DescribeTransactionsRequest, DescribeTransactionsResponse};
use tierlog_coordinator::transactions::Transaction;
use tierlog_protocol::Moment;

use super::{Call, wire};

pub async fn handle(
    call: &Call<'_>,
    request: DescribeTransactionsRequest,
) -> DescribeTransactionsResponse {
    let (mut states, mut seen) = (Vec::new(), HashSet::new());
    for id in request.transactional_ids.iter().filter(|&id| seen.insert(id)) {
        let state = match call.broker.transactions.ask(id, |all, _| all.describe(id)).await {
            Ok(transaction) => described(transaction),
            Err(error) => TransactionState::default().with_error_code(error.code()),
        };
        states.push(state.with_transactional_id(id.clone()));
    }
    DescribeTransactionsResponse::default().with_transaction_states(states)
}

fn described(transaction: Transaction) -> TransactionState {
    let topics = transaction.partitions.into_iter().map(|(name, indexes)| {
        let topic = TopicData::default().with_topic(wire::text(name).into());
        topic.with_partitions(Vec::from_iter(indexes))
    });
    TransactionState::default()
        .with_transaction_state(transaction.phase.name().into())
        .with_transaction_timeout_ms(transaction.timeout.as_millis().try_into().unwrap_or(i32::MAX))
        .with_transaction_start_time_ms(transaction.started.map_or(-1, Moment::millis))
        .with_producer_id(transaction.producer.id.0.into())
        .with_producer_epoch(transaction.producer.epoch)
        .with_topics(topics.collect())
}
