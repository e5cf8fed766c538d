//! AlterShareGroupOffsets has a share group without members begin afresh at other offsets. It makes
//! the group if there is none.

use kafka_protocol::messages::alter_share_group_offsets_response::{
    AlterShareGroupOffsetsResponsePartition, AlterShareGroupOffsetsResponseTopic,
};
use kafka_protocol::messages::{AlterShareGroupOffsetsRequest, AlterShareGroupOffsetsResponse};
use tierlog_protocol::{ErrorCode, Offset, PartitionId};

use super::{Call, wire};
use crate::coordinators::shares::Errand;
use crate::metadata::Topic;
use crate::queues;
use crate::refusal::Refusal;

pub async fn handle(
    call: &Call<'_>,
    request: AlterShareGroupOffsetsRequest,
) -> AlterShareGroupOffsetsResponse {
    let (mut offsets, mut responses) = (Vec::new(), Vec::new());
    for wanted in &request.topics {
        let topic = call.catalog.image.topic(&wanted.topic_name).map(|it| &**it);
        let partitions = wanted.partitions.iter().map(|it| {
            let outcome =
                place(topic, it.partition_index, it.start_offset).map(|it| offsets.push(it));
            let (code, message) = wire::error(&outcome);
            let answer = AlterShareGroupOffsetsResponsePartition::default();
            answer
                .with_partition_index(it.partition_index)
                .with_error_code(code)
                .with_error_message(message)
        });
        let answer = AlterShareGroupOffsetsResponseTopic::default()
            .with_topic_name(wanted.topic_name.clone())
            .with_topic_id(topic.map(|it| it.id.0).unwrap_or_default());
        responses.push(answer.with_partitions(partitions.collect()));
    }
    let outcome = seek(call, &request.group_id, offsets).await;
    let (code, message) = wire::error(&outcome);
    let response =
        AlterShareGroupOffsetsResponse::default().with_error_code(code).with_error_message(message);
    response.with_responses(outcome.map(|()| responses).unwrap_or_default())
}

fn place(topic: Option<&Topic>, index: i32, offset: i64) -> Result<(PartitionId, Offset), Refusal> {
    let topic = topic.filter(|it| it.partition(index).is_some());
    let topic = topic.ok_or(ErrorCode::UnknownTopicOrPartition)?.id;
    let negative = || Refusal::new(ErrorCode::InvalidRequest, "An offset cannot be negative.");
    Ok((
        PartitionId { topic, index: index.cast_unsigned() },
        Offset::new(offset).ok_or_else(negative)?,
    ))
}

async fn seek(
    call: &Call<'_>,
    group: &str,
    offsets: Vec<(PartitionId, Offset)>,
) -> Result<(), Refusal> {
    let admitted = call.broker.groups.ask(group, |groups, step| {
        Ok(groups.found_share(step, group).and_then(|()| groups.require_empty_share(group)))
    });
    admitted.await??;
    queues::rewrite(call.broker, group, Errand::Seek(offsets)).await
}
