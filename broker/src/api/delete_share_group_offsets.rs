//! DeleteShareGroupOffsets has a share group without members forget whole topics.

use kafka_protocol::messages::delete_share_group_offsets_response::DeleteShareGroupOffsetsResponseTopic;
use kafka_protocol::messages::{DeleteShareGroupOffsetsRequest, DeleteShareGroupOffsetsResponse};
use tierlog_protocol::ErrorCode;

use super::{Call, wire};
use crate::coordinators::shares::Errand;
use crate::queues;
use crate::refusal::Refusal;

pub async fn handle(
    call: &Call<'_>,
    request: DeleteShareGroupOffsetsRequest,
) -> DeleteShareGroupOffsetsResponse {
    let outcome = delete(call, &request).await;
    let (code, message) = wire::error(&outcome);
    let response =
        DeleteShareGroupOffsetsResponse::default().with_responses(outcome.unwrap_or_default());
    response.with_error_code(code).with_error_message(message)
}

async fn delete(
    call: &Call<'_>,
    request: &DeleteShareGroupOffsetsRequest,
) -> Result<Vec<DeleteShareGroupOffsetsResponseTopic>, Refusal> {
    let (broker, group) = (call.broker, request.group_id.as_str());
    if group.is_empty() {
        return Err(ErrorCode::InvalidGroupId.into());
    }
    broker.groups.ask(group, |groups, _| Ok(groups.require_empty_share(group))).await??;
    let stored =
        Errand::Read.send(broker, &group.into()).await.map_err(Refusal::about_coordinator)?;

    let mut doomed = Vec::new();
    let answers = Vec::from_iter(
        wire::distinct(&request.topics, |it| &it.topic_name).into_iter().map(|it| {
            let topic = call.catalog.image.topic(&it.topic_name).map(|it| it.id);
            let topic = topic.filter(|topic| stored.iter().any(|(id, _)| id.topic == *topic));
            doomed.extend(topic);
            let lacking = || {
                Refusal::new(ErrorCode::UnknownTopicOrPartition, "The group has no offsets there.")
            };
            let (code, message) = wire::error(&topic.ok_or_else(lacking));
            DeleteShareGroupOffsetsResponseTopic::default()
                .with_topic_name(it.topic_name.clone())
                .with_topic_id(topic.map(|it| it.0).unwrap_or_default())
                .with_error_code(code)
                .with_error_message(message)
        }),
    );
    queues::rewrite(broker, group, Errand::Erase(Some(doomed))).await.map(|()| answers)
}
