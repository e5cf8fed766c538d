//! OffsetDelete removes a group's offsets for topics that it no longer reads.

use kafka_protocol::messages::offset_delete_response::{
    OffsetDeleteResponsePartition, OffsetDeleteResponseTopic,
};
use kafka_protocol::messages::{OffsetDeleteRequest, OffsetDeleteResponse};

use super::{Call, wire};

pub async fn handle(call: &Call<'_>, request: OffsetDeleteRequest) -> OffsetDeleteResponse {
    let group = &request.group_id;
    let mut partitions = Vec::new();
    for topic in &request.topics {
        partitions
            .extend(topic.partitions.iter().map(|it| (topic.name.as_str(), it.partition_index)));
    }
    let deleting = call
        .broker
        .groups
        .ask(group, |groups, step| groups.delete_offsets(step, group, &partitions));
    let mut outcomes = match deleting.await {
        Ok(outcomes) => outcomes.into_iter(),
        Err(error) => return OffsetDeleteResponse::default().with_error_code(error.code()),
    };

    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.iter().zip(&mut outcomes).map(|(asked, outcome)| {
            OffsetDeleteResponsePartition::default()
                .with_partition_index(asked.partition_index)
                .with_error_code(wire::code(outcome))
        });
        OffsetDeleteResponseTopic::default()
            .with_name(topic.name)
            .with_partitions(partitions.collect())
    });
    OffsetDeleteResponse::default().with_topics(topics.collect())
}
