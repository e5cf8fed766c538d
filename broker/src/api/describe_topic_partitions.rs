//! DescribeTopicPartitions lists partitions a page at a time, in order of topic name (KIP-966).
//! Unlike Metadata, it never creates a topic.

use std::collections::BTreeSet;

use kafka_protocol::messages::describe_topic_partitions_response::{
    Cursor, DescribeTopicPartitionsResponsePartition, DescribeTopicPartitionsResponseTopic,
};
use kafka_protocol::messages::{
    BrokerId, DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse,
};
use tierlog_protocol::ErrorCode;

use super::wire::{self, ALL_TOPIC_OPERATIONS};
use super::{Call, brokers};
use crate::internal;
use crate::metadata::{Image, Partition, controller};

/// A topic's name and the index of a partition.
type Place<'a> = (&'a str, usize);

pub async fn handle(
    call: &Call<'_>,
    request: DescribeTopicPartitionsRequest,
) -> DescribeTopicPartitionsResponse {
    let image = &call.broker.partitions.catalog().image;
    let mut names: BTreeSet<_> = request.topics.iter().map(|topic| topic.name.as_str()).collect();
    let Some(start) = start(&request, &names) else {
        let refused = |name| entry(name).with_error_code(ErrorCode::InvalidRequest.code());
        let topics = request.topics.iter().map(|topic| refused(&topic.name));
        return DescribeTopicPartitionsResponse::default().with_topics(topics.collect());
    };
    if names.is_empty() {
        names.extend(image.topics().map(|topic| &*topic.name));
    }
    let limit = usize::try_from(request.response_partition_limit).unwrap_or(0);
    page(
        call,
        image,
        &names,
        start,
        limit.min(call.broker.settings.max_described_partitions).max(1),
    )
}

/// `None` if the cursor points outside what the request asks for.
fn start<'a>(
    request: &'a DescribeTopicPartitionsRequest,
    names: &BTreeSet<&str>,
) -> Option<Place<'a>> {
    let Some(cursor) = &request.cursor else { return Some(("", 0)) };
    let name = cursor.topic_name.as_str();
    (names.is_empty() || names.contains(name))
        .then_some((name, cursor.partition_index.try_into().ok()?))
}

fn page<'a>(
    call: &Call<'_>,
    image: &Image,
    names: &BTreeSet<&'a str>,
    start: Place<'a>,
    mut room: usize,
) -> DescribeTopicPartitionsResponse {
    let mut page = DescribeTopicPartitionsResponse::default();
    for &name in names.range(start.0..) {
        if room == 0 {
            return page.with_next_cursor(Some(cursor((name, 0))));
        }
        let entry = entry(name).with_topic_authorized_operations(ALL_TOPIC_OPERATIONS);
        let topic = match controller::check_name(name).and(controller::existing(image, name)) {
            Ok(topic) => topic,
            Err(refusal) => {
                page.topics.push(entry.with_error_code(refusal.code.code()));
                continue;
            }
        };
        let first = if name == start.0 { start.1 } else { 0 };
        let partitions: Vec<_> = topic
            .partitions
            .iter()
            .enumerate()
            .skip(first)
            .take(room)
            .map(|it| describe(call, image, it))
            .collect();
        let end = first + partitions.len();
        room -= partitions.len();
        let entry = entry.with_topic_id(topic.id.0).with_is_internal(internal::is_internal(name));
        page.topics.push(entry.with_partitions(partitions));
        if end < topic.partitions.len() {
            return page.with_next_cursor(Some(cursor((name, end))));
        }
    }
    page
}

fn entry(name: &str) -> DescribeTopicPartitionsResponseTopic {
    DescribeTopicPartitionsResponseTopic::default().with_name(Some(wire::text(name).into()))
}

fn describe(
    call: &Call<'_>,
    image: &Image,
    (index, partition): (usize, &Partition),
) -> DescribeTopicPartitionsResponsePartition {
    DescribeTopicPartitionsResponsePartition::default()
        .with_partition_index(index as i32)
        .with_leader_id(brokers::leader(call, image, partition).unwrap_or(BrokerId(-1)))
        .with_leader_epoch(partition.epoch.get())
        .with_replica_nodes(brokers::ids(&partition.replicas))
        .with_isr_nodes(brokers::ids(&partition.in_sync))
        .with_offline_replicas(brokers::offline(image, partition))
        .with_eligible_leader_replicas(Some(brokers::ids(&partition.eligible)))
        .with_last_known_elr(Some(Vec::new()))
}

fn cursor((name, index): Place<'_>) -> Cursor {
    Cursor::default().with_topic_name(wire::text(name).into()).with_partition_index(index as i32)
}
