//! DeleteTopics. v5 adds error messages, and v6 names a topic by name or by id.

use kafka_protocol::messages::delete_topics_request::DeleteTopicState;
use kafka_protocol::messages::delete_topics_response::DeletableTopicResult;
use kafka_protocol::messages::{DeleteTopicsRequest, DeleteTopicsResponse};
use tierlog_protocol::{ErrorCode, TopicId};

use super::Call;
use super::wire::{self, Repeated};
use crate::broker::Intent;
use crate::internal;
use crate::metadata::{Image, Topic, controller};
use crate::refusal::Refusal;

pub async fn handle(call: &Call<'_>, request: DeleteTopicsRequest) -> DeleteTopicsResponse {
    let by_name = request
        .topic_names
        .into_iter()
        .map(|name| DeleteTopicState::default().with_name(Some(name)));
    let wanted: Vec<_> = by_name.chain(request.topics).collect();
    let repeated = Repeated::among(wanted.iter().map(|topic| (&topic.name, topic.topic_id)));

    let mut responses = Vec::new();
    for topic in wire::distinct(&wanted, |topic| (&topic.name, topic.topic_id)) {
        let deleted = async {
            repeated.refuse(&(&topic.name, topic.topic_id), "topic")?;
            delete(call, topic).await
        };
        let deleted = deleted.await;
        let (code, message) = wire::error(&deleted);
        let (name, id) = deleted.map_or((topic.name.clone(), topic.topic_id), |(name, id)| {
            (Some(wire::text(name).into()), id.0)
        });
        let answer = DeletableTopicResult::default().with_name(name).with_topic_id(id);
        responses.push(answer.with_error_code(code).with_error_message(message));
    }
    DeleteTopicsResponse::default().with_responses(responses)
}

async fn delete(call: &Call<'_>, wanted: &DeleteTopicState) -> Result<(String, TopicId), Refusal> {
    if !call.broker.settings.delete_topic_enable {
        let code = if call.version >= 3 {
            ErrorCode::TopicDeletionDisabled
        } else {
            ErrorCode::InvalidRequest
        };
        return Err(Refusal::new(code, "delete.topic.enable is false."));
    }
    let decide = |image: &Image| {
        let topic = find(image, wanted)?;
        internal::require_users_own(&topic.name)?;
        call.require_room_to_mutate(Intent::Apply, 0)?;
        Ok((controller::delete_topic(image, topic), topic.clone()))
    };
    let _turn = call.turn_to_mutate(call.version >= 5).await;
    let Topic { name, id, partitions, .. } =
        call.broker.change(Intent::Apply, &call.actor(), decide).await?;
    call.charge_mutations(Intent::Apply, partitions.len());
    let name = name.to_string();
    tracing::info!(topic = name, %id, "deleted a topic");
    Ok((name, id))
}

fn find<'a>(image: &'a Image, wanted: &DeleteTopicState) -> Result<&'a Topic, Refusal> {
    match (&wanted.name, wanted.topic_id.is_nil()) {
        (Some(name), true) => controller::existing(image, name),
        (None, false) => Ok(image
            .topics()
            .find(|topic| topic.id.0 == wanted.topic_id)
            .ok_or(ErrorCode::UnknownTopicId)?),
        _ => {
            Err(Refusal::new(ErrorCode::InvalidRequest, "Give either the topic's name or its id."))
        }
    }
}
