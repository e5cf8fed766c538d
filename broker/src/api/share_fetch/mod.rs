//! ShareFetch takes a worker's acknowledgements, and hands it more records under a lock (KIP-932).
//! v2 adds an exact limit on records (KIP-1206), and renewals (KIP-1222).

mod gather;

use std::collections::BTreeMap;

use bytes::Bytes;
use tierlog_access::quota::Kind;
use tierlog_coordinator::queues::Acquired;
use tierlog_protocol::share::{
    AcquiredRecords, FetchedPartition, FetchedTopic, ShareFetchRequest, ShareFetchResponse,
};
use tierlog_protocol::{ErrorCode, PartitionId};
use tokio::time::sleep_until;

use super::share_session::{Visit, by_topic, leader_hint, partition_id, partitions};
use super::{Call, wire};
use crate::queues::{CLOSING, OPENING};
use crate::refusal::Refusal;

pub async fn handle(call: &Call<'_>, request: ShareFetchRequest) -> ShareFetchResponse {
    let outcome = fetch(call, &request).await;
    let (error_code, error_message) = wire::error(&outcome);
    if error_code == ErrorCode::ShareSessionLimitReached.code() {
        // Clients try again at once.
        sleep_until(call.received + wire::duration(request.max_wait_ms)).await;
    }
    ShareFetchResponse { error_code, error_message, ..outcome.unwrap_or_default() }
}

/// The records of a response, which go to the socket from where they are.
pub fn records(response: &ShareFetchResponse) -> Vec<Bytes> {
    let partitions = response.responses.iter().flat_map(|topic| &topic.partitions);
    partitions.filter(|it| !it.records.is_empty()).map(|it| it.records.clone()).collect()
}

async fn fetch(
    call: &Call<'_>,
    request: &ShareFetchRequest,
) -> Result<ShareFetchResponse, Refusal> {
    let visit = Visit::new(call, &request.group_id, &request.member_id)?;
    let wanted = enter(&visit, request)?;
    let taken = visit.acknowledge(&request.topics, request.is_renew_ack);
    if request.share_session_epoch == CLOSING {
        visit.leave();
    }
    // A worker that is over its quota has been heard, and waits only for more.
    call.pay_up(&[Kind::Fetch, Kind::ColdRead]).await;

    let mut answers = BTreeMap::<PartitionId, FetchedPartition>::new();
    if request.share_session_epoch == OPENING {
        answers.extend(wanted.iter().map(|&id| (id, FetchedPartition::default())));
    }
    // This comes first, so that no lock runs down while the answer waits for a save.
    for (id, outcome) in taken.settle().await {
        let answer = answers.entry(id).or_default();
        (answer.acknowledge_error_code, answer.acknowledge_error_message) = wire::error(&outcome);
    }
    for (id, outcome) in gather::gather(&visit, request, wanted).await {
        let answer = answers.entry(id).or_default();
        (answer.error_code, answer.error_message) = wire::error(&outcome);
        if let Ok(delivery) = outcome {
            answer.acquired_records = delivery.acquired.iter().map(acquired_records).collect();
            answer.records = delivery.records;
        }
    }

    let answers = answers.into_iter().map(|(id, it)| {
        let current_leader = leader_hint(&[it.error_code, it.acknowledge_error_code]);
        (id, FetchedPartition { partition_index: id.index.cast_signed(), current_leader, ..it })
    });
    let topics = by_topic(answers).into_iter();
    Ok(ShareFetchResponse {
        acquisition_lock_timeout_ms: visit.lock_ms(),
        responses: topics
            .map(|(topic_id, partitions)| FetchedTopic { topic_id, partitions })
            .collect(),
        ..Default::default()
    })
}

/// Opens or continues the session, and returns the partitions to fetch from.
fn enter(visit: &Visit<'_>, request: &ShareFetchRequest) -> Result<Vec<PartitionId>, Refusal> {
    let (sessions, epoch) = (&visit.call.broker.queues.sessions, request.share_session_epoch);
    let invalid = |flaw| Err(Refusal::new(ErrorCode::InvalidRequest, flaw));
    let limits = [request.max_wait_ms, request.min_bytes, request.max_bytes, request.max_records];
    if request.is_renew_ack && limits != [0; 4] {
        return invalid("A fetch that renews locks must ask for no wait, no bytes and no records.");
    } else if !(0..=1).contains(&request.share_acquire_mode) {
        return invalid("The acquire mode is unknown.");
    } else if epoch != OPENING {
        sessions.advance(&visit.worker, epoch)?;
    } else if partitions(&request.topics).any(|(_, batches)| !batches.is_empty()) {
        return invalid("The fetch that opens a session cannot acknowledge.");
    } else {
        sessions.open(&visit.worker, visit.call.peer.connection)?;
    }
    let forgotten = request.forgotten_topics_data.iter().flat_map(|topic| {
        topic.partitions.iter().map(|&index| partition_id(topic.topic_id, index))
    });
    let wanted =
        sessions.amend(&visit.worker, partitions(&request.topics).map(|(id, _)| id), forgotten)?;
    Ok(if epoch == CLOSING || request.is_renew_ack { Vec::new() } else { wanted })
}

fn acquired_records(Acquired { offsets, deliveries }: &Acquired) -> AcquiredRecords {
    AcquiredRecords {
        first_offset: offsets.start.get(),
        last_offset: offsets.end.get() - 1,
        delivery_count: deliveries.cast_signed(),
    }
}
