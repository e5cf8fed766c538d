//! ConsumerGroupHeartbeat joins, stays in and leaves a consumer group (KIP-848). v1 adds patterns,
//! and has the client choose its own member id.

use std::time::Duration;

use kafka_protocol::messages::consumer_group_heartbeat_response::{Assignment, TopicPartitions};
use kafka_protocol::messages::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};
use tierlog_coordinator::groups::{HeartbeatRequest, Partitions, Standing};
use tierlog_protocol::{PartitionId, TopicId};

use super::{Call, guard, wire};
use crate::refusal::Refusal;

pub async fn handle(
    call: &Call<'_>,
    request: ConsumerGroupHeartbeatRequest,
) -> ConsumerGroupHeartbeatResponse {
    let outcome = heartbeat(call, &request).await;
    let (code, message) = wire::error(&outcome);
    outcome.map(answer).unwrap_or_default().with_error_code(code).with_error_message(message)
}

async fn heartbeat(
    call: &Call<'_>,
    request: &ConsumerGroupHeartbeatRequest,
) -> Result<Standing, Refusal> {
    let client_id = String::from_utf8_lossy(&call.client_id);
    let topics = request.subscribed_topic_names.as_ref();
    let heartbeat = HeartbeatRequest {
        group: &request.group_id,
        caller: wire::caller(&request.member_id, &request.instance_id),
        epoch: request.member_epoch,
        client_id: &client_id,
        client_host: &wire::host(call.peer),
        rack: request.rack_id.as_deref(),
        rebalance_timeout: request.rebalance_timeout_ms.try_into().ok().map(Duration::from_millis),
        topics: topics.map(|names| names.iter().map(|name| name.as_str()).collect()),
        pattern: request.subscribed_topic_regex.as_deref(),
        sight: guard::sight(call),
        assignor: request.server_assignor.as_deref(),
        owned: owned(request),
        accepts_an_id: call.version == 0,
    };
    let groups = &call.broker.groups;
    Ok(groups
        .ask(heartbeat.group, |it, step| Ok(it.consumer_heartbeat(step, &heartbeat)))
        .await??)
}

fn owned(request: &ConsumerGroupHeartbeatRequest) -> Option<Partitions> {
    let partitions = request.topic_partitions.as_ref()?.iter().flat_map(|owned| {
        let topic = TopicId(owned.topic_id);
        owned
            .partitions
            .iter()
            .map(move |index| PartitionId { topic, index: index.cast_unsigned() })
    });
    Some(partitions.collect())
}

fn answer(standing: Standing) -> ConsumerGroupHeartbeatResponse {
    let assignment = standing.assignment.map(|partitions| {
        let topics = wire::by_topic(&partitions).map(|(topic, indexes)| {
            TopicPartitions::default().with_topic_id(topic.0).with_partitions(indexes)
        });
        Assignment::default().with_topic_partitions(topics.collect())
    });
    ConsumerGroupHeartbeatResponse::default()
        .with_member_id(Some(wire::text(standing.member)))
        .with_member_epoch(standing.epoch)
        .with_heartbeat_interval_ms(standing.interval.as_millis().try_into().unwrap_or(i32::MAX))
        .with_assignment(assignment)
}
