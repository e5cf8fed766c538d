//! ShareGroupHeartbeat joins, stays in and leaves a share group (KIP-932).

use kafka_protocol::messages::share_group_heartbeat_response::{Assignment, TopicPartitions};
use kafka_protocol::messages::{ShareGroupHeartbeatRequest, ShareGroupHeartbeatResponse};
use tierlog_coordinator::groups::{ShareHeartbeat, Standing};
use tierlog_protocol::TopicId;

use super::{Call, wire};
use crate::refusal::Refusal;

pub async fn handle(
    call: &Call<'_>,
    request: ShareGroupHeartbeatRequest,
) -> ShareGroupHeartbeatResponse {
    let outcome = heartbeat(call, &request).await;
    let (code, message) = wire::error(&outcome);
    outcome.map(answer).unwrap_or_default().with_error_code(code).with_error_message(message)
}

async fn heartbeat(
    call: &Call<'_>,
    request: &ShareGroupHeartbeatRequest,
) -> Result<Standing, Refusal> {
    let topics = request.subscribed_topic_names.as_ref();
    let heartbeat = ShareHeartbeat {
        group: &request.group_id,
        member: &request.member_id,
        epoch: request.member_epoch,
        client_id: &String::from_utf8_lossy(&call.client_id),
        client_host: &wire::host(call.peer),
        rack: request.rack_id.as_deref(),
        topics: topics.map(|names| names.iter().map(|name| name.as_str()).collect()),
    };
    let groups = &call.broker.groups;
    Ok(groups.ask(heartbeat.group, |it, step| Ok(it.share_heartbeat(step, &heartbeat))).await??)
}

fn answer(
    Standing { member, epoch, interval, assignment }: Standing,
) -> ShareGroupHeartbeatResponse {
    let topic = |(id, indexes): (TopicId, _)| {
        TopicPartitions::default().with_topic_id(id.0).with_partitions(indexes)
    };
    let topics = assignment.map(|it| wire::by_topic(&it).map(topic).collect());
    ShareGroupHeartbeatResponse::default()
        .with_member_id(Some(wire::text(member)))
        .with_member_epoch(epoch)
        .with_heartbeat_interval_ms(interval.as_millis() as i32)
        .with_assignment(topics.map(|it| Assignment::default().with_topic_partitions(it)))
}
