//! CreatePartitions raises a topic's number of partitions.

use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::create_partitions_response::CreatePartitionsTopicResult;
use kafka_protocol::messages::{CreatePartitionsRequest, CreatePartitionsResponse};
use tierlog_protocol::ErrorCode;

use super::wire::{self, Repeated};
use super::{Call, create_topics};
use crate::broker::{Broker, Intent};
use crate::internal;
use crate::metadata::{Image, Replicas, Topic, controller};
use crate::refusal::Refusal;

pub async fn handle(call: &Call<'_>, request: CreatePartitionsRequest) -> CreatePartitionsResponse {
    let intent = Intent::from_validate_only(request.validate_only);
    let repeated = Repeated::among(request.topics.iter().map(|topic| &topic.name));
    let mut results = Vec::new();
    for wanted in wire::distinct(&request.topics, |topic| &topic.name) {
        let decide = |image: &Image| {
            repeated.refuse(&&wanted.name, "topic")?;
            let before = controller::existing(image, &wanted.name)?.partitions.len();
            let edit = |topic: &mut Topic| grow(call.broker, image, topic, wanted);
            let (writes, ()) = controller::alter_topic(image, &wanted.name, edit)?;
            let added = wanted.count as usize - before;
            call.require_room_to_mutate(intent, added).map(|()| (writes, added))
        };
        let _turn = call.turn_to_mutate(call.version >= 3).await;
        let added = call.broker.change(intent, &call.actor(), decide).await;
        let (code, message) = wire::error(&added.map(|added| call.charge_mutations(intent, added)));
        let answer = CreatePartitionsTopicResult::default().with_name(wanted.name.clone());
        results.push(answer.with_error_code(code).with_error_message(message));
    }
    CreatePartitionsResponse::default().with_results(results)
}

fn grow(
    broker: &Broker,
    image: &Image,
    topic: &mut Topic,
    wanted: &CreatePartitionsTopic,
) -> Result<(), Refusal> {
    internal::require_users_own(&topic.name)?;
    let current = topic.partitions.len();
    let Some(count) = usize::try_from(wanted.count).ok().filter(|&count| count > current) else {
        let message = format!(
            "The topic has {current} partition(s), and {} would not be more.",
            wanted.count
        );
        return Err(Refusal::new(ErrorCode::InvalidPartitions, message));
    };
    let mut replicas =
        Replicas::Factor(topic.partitions.first().map_or(1, |first| first.target().len()));
    if let Some(assignments) = &wanted.assignments {
        if assignments.len() != count - current {
            let message = format!(
                "{} new partition(s) were given {} assignment(s).",
                count - current,
                assignments.len()
            );
            return Err(Refusal::new(ErrorCode::InvalidReplicaAssignment, message));
        }
        replicas = Replicas::Given(
            assignments.iter().map(|it| create_topics::nodes(&it.broker_ids)).collect(),
        );
    }
    controller::grow(image, topic, count, &replicas, broker.storage.time().now())
}
