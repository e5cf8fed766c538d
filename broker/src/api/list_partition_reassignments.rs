//! ListPartitionReassignments lists the partitions that are moving between brokers. As in Kafka, a
//! partition that does not exist is no error.

use kafka_protocol::messages::list_partition_reassignments_response::{
    OngoingPartitionReassignment, OngoingTopicReassignment,
};
use kafka_protocol::messages::{
    ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse,
};

use super::{Call, brokers, wire};
use crate::metadata::{Move, Topic};

pub async fn handle(
    call: &Call<'_>,
    request: ListPartitionReassignmentsRequest,
) -> ListPartitionReassignmentsResponse {
    let image = &call.catalog.image;
    let topics = match &request.topics {
        None => image
            .topics()
            .filter_map(|topic| moving(topic, 0..topic.partitions.len() as i32))
            .collect(),
        Some(asked) => asked
            .iter()
            .filter_map(|it| moving(image.topic(&it.name)?, it.partition_indexes.iter().copied()))
            .collect(),
    };
    ListPartitionReassignmentsResponse::default().with_error_message(None).with_topics(topics)
}

fn moving(topic: &Topic, indexes: impl Iterator<Item = i32>) -> Option<OngoingTopicReassignment> {
    let describe = |index| {
        let partition = topic.partition(index)?;
        let (Move { from, to, .. }, replicas) = (partition.moving.as_deref()?, &partition.replicas);
        Some(
            OngoingPartitionReassignment::default()
                .with_partition_index(index)
                .with_replicas(brokers::ids(replicas))
                .with_adding_replicas(brokers::ids(to.iter().filter(|node| !from.contains(node))))
                .with_removing_replicas(brokers::ids(
                    replicas.iter().filter(|node| !to.contains(node)),
                )),
        )
    };
    let (name, partitions) =
        (wire::text(&topic.name).into(), Vec::from_iter(indexes.filter_map(describe)));
    (!partitions.is_empty())
        .then(|| OngoingTopicReassignment::default().with_name(name).with_partitions(partitions))
}
