//! ShareAcknowledge says what became of records, and may close the session. v2 adds renewals (KIP-1222).

use std::collections::BTreeMap;

use tierlog_protocol::ErrorCode;
use tierlog_protocol::share::{
    AcknowledgedPartition, AcknowledgedTopic, ShareAcknowledgeRequest, ShareAcknowledgeResponse,
};

use super::share_session::{Visit, by_topic, leader_hint, partitions};
use super::{Call, wire};
use crate::queues::{CLOSING, OPENING};
use crate::refusal::Refusal;

pub async fn handle(call: &Call<'_>, request: ShareAcknowledgeRequest) -> ShareAcknowledgeResponse {
    let outcome = acknowledge(call, &request).await;
    let (error_code, error_message) = wire::error(&outcome);
    ShareAcknowledgeResponse { error_code, error_message, ..outcome.unwrap_or_default() }
}

async fn acknowledge(
    call: &Call<'_>,
    request: &ShareAcknowledgeRequest,
) -> Result<ShareAcknowledgeResponse, Refusal> {
    let visit = Visit::new(call, &request.group_id, &request.member_id)?;
    if request.share_session_epoch == OPENING {
        return Err(ErrorCode::InvalidShareSessionEpoch.into());
    }
    call.broker.queues.sessions.advance(&visit.worker, request.share_session_epoch)?;
    let taken = visit.acknowledge(&request.topics, request.is_renew_ack);
    if request.share_session_epoch == CLOSING {
        visit.leave();
    }

    let named = partitions(&request.topics).map(|(id, _)| (id, Ok(())));
    let mut outcomes = BTreeMap::from_iter(named);
    outcomes.extend(taken.settle().await);
    let answers = outcomes.into_iter().map(|(id, outcome)| {
        let (error_code, error_message) = wire::error(&outcome);
        let (partition_index, current_leader) =
            (id.index.cast_signed(), leader_hint(&[error_code]));
        (id, AcknowledgedPartition { partition_index, error_code, error_message, current_leader })
    });
    let topics = by_topic(answers).into_iter();
    Ok(ShareAcknowledgeResponse {
        acquisition_lock_timeout_ms: visit.lock_ms(),
        responses: topics
            .map(|(topic_id, partitions)| AcknowledgedTopic { topic_id, partitions })
            .collect(),
        ..Default::default()
    })
}
