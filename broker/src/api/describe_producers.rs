//! DescribeProducers lists the producers that a partition remembers, and their open transactions.
//!
//! A partition is answered once, however often it is named, so a small request stays a small answer.

use std::collections::HashSet;

use kafka_protocol::messages::describe_producers_response::{
    PartitionResponse, ProducerState, TopicResponse,
};
use kafka_protocol::messages::{DescribeProducersRequest, DescribeProducersResponse};
use tierlog_protocol::Offset;

use super::{Call, wire};
use crate::metadata::controller;
use crate::partitions::Catalog;
use crate::refusal::Refusal;

pub async fn handle(
    call: &Call<'_>,
    request: DescribeProducersRequest,
) -> DescribeProducersResponse {
    let (catalog, mut seen) = (call.broker.partitions.catalog(), HashSet::new());
    let topics = request.topics.iter().map(|topic| {
        let fresh = topic.partition_indexes.iter().filter(|&&it| seen.insert((&topic.name, it)));
        let partitions = fresh.map(|&index| {
            let producers = producers(&catalog, &topic.name, index);
            let (code, message) = wire::error(&producers);
            PartitionResponse::default()
                .with_partition_index(index)
                .with_error_code(code)
                .with_error_message(message)
                .with_active_producers(producers.unwrap_or_default())
        });
        TopicResponse::default().with_name(topic.name.clone()).with_partitions(partitions.collect())
    });
    DescribeProducersResponse::default().with_topics(topics.collect())
}

fn producers(catalog: &Catalog, topic: &str, index: i32) -> Result<Vec<ProducerState>, Refusal> {
    controller::check_name(topic)?;
    let producers = catalog.by_name(topic)?.led(index)?.producers()?.into_iter().map(|it| {
        ProducerState::default()
            .with_producer_id(it.id.0.into())
            .with_producer_epoch(it.epoch.into())
            .with_last_sequence(it.last_sequence.map_or(-1, |sequence| sequence.0))
            .with_last_timestamp(it.last_timestamp.millis())
            .with_coordinator_epoch(it.coordinator_epoch.unwrap_or(-1))
            .with_current_txn_start_offset(it.transaction_start.map_or(-1, Offset::get))
    });
    Ok(producers.collect())
}
