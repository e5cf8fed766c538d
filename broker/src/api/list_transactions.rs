//! ListTransactions lists the transactional ids on this broker. v1 filters by how long ago the
//! latest transaction began, and v2 by a regular expression.

use std::time::Duration;

use kafka_protocol::messages::list_transactions_response::TransactionState;
use kafka_protocol::messages::{ListTransactionsRequest, ListTransactionsResponse};
use tierlog_coordinator::Pattern;
use tierlog_coordinator::transactions::{ListFilter, Listing, Phase};
use tierlog_protocol::ErrorCode;
use tierlog_protocol::batch::ProducerId;

use super::{Call, wire};

/// States that Kafka has, and that no id here is ever in.
const UNUSED_STATES: [&str; 2] = ["Dead", "PrepareEpochFence"];

pub async fn handle(call: &Call<'_>, request: ListTransactionsRequest) -> ListTransactionsResponse {
    let response = ListTransactionsResponse::default();
    let states = match list(call, &request).await {
        Ok(states) => states,
        Err(error) => return response.with_error_code(error.code()),
    };
    let mut unknown = request.state_filters;
    unknown.retain(|name| phase(name).is_none() && !UNUSED_STATES.contains(&name.as_str()));
    response.with_transaction_states(states).with_unknown_state_filters(unknown)
}

async fn list(
    call: &Call<'_>,
    request: &ListTransactionsRequest,
) -> Result<Vec<TransactionState>, ErrorCode> {
    let pattern = request.transactional_id_pattern.as_deref().filter(|it| !it.is_empty());
    let pattern = pattern.map(|it| Pattern::new(it).or(Err(ErrorCode::InvalidRegularExpression)));
    let (pattern, filter) = (pattern.transpose()?, filter(call, request));
    let shards = call.broker.transactions.ask_all(|all| all.list(&filter)).await?;
    let matches = |it: &&Listing| pattern.as_ref().is_none_or(|pattern| pattern.matches(&it.id));
    Ok(shards.iter().flatten().filter(matches).map(listed).collect())
}

fn filter(call: &Call<'_>, request: &ListTransactionsRequest) -> ListFilter {
    let (states, producers) = (&request.state_filters, &request.producer_id_filters);
    let is_named = |phase: &Phase| states.iter().any(|name| name.as_str() == phase.name());
    let age = request.duration_filter.try_into().ok().map(Duration::from_millis);
    ListFilter {
        phases: (!states.is_empty()).then(|| Phase::ALL.into_iter().filter(is_named).collect()),
        producers: (!producers.is_empty())
            .then(|| producers.iter().map(|id| ProducerId(id.0)).collect()),
        started_before: age.map(|age| call.broker.storage.time().steady() - age),
    }
}

fn phase(name: &str) -> Option<Phase> {
    Phase::ALL.into_iter().find(|phase| phase.name() == name)
}

fn listed(listing: &Listing) -> TransactionState {
    TransactionState::default()
        .with_transactional_id(wire::text(&listing.id).into())
        .with_producer_id(listing.producer.0.into())
        .with_transaction_state(listing.phase.name().into())
}
