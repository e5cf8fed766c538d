//! Guards for the requests that write, read or cut a partition's log.

use std::sync::Arc;

use kafka_protocol::messages::delete_records_response::{
    DeleteRecordsPartitionResult, DeleteRecordsTopicResult,
};
use kafka_protocol::messages::describe_producers_response::{PartitionResponse, TopicResponse};
use kafka_protocol::messages::fetch_request::FetchTopic;
use kafka_protocol::messages::list_offsets_response::{
    ListOffsetsPartitionResponse, ListOffsetsTopicResponse,
};
use kafka_protocol::messages::offset_for_leader_epoch_response::{
    EpochEndOffset, OffsetForLeaderTopicResult,
};
use kafka_protocol::messages::produce_request::TopicProduceData;
use kafka_protocol::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_protocol::messages::*;
use tierlog_access::acl::Operation::*;
use tierlog_access::acl::Resource;
use tierlog_protocol::batch::Header;
use tierlog_protocol::{ErrorCode, TopicId};

use super::{Call, Guard, Verdict, Warden};
use crate::partitions::{Catalog, Hosted};

/// A fetch names most of its topics through its session, so it asks this once that has filled it in.
pub fn readable<'a>(
    call: &Call<'_>,
    catalog: &'a Catalog,
    topic: &FetchTopic,
) -> Result<&'a Arc<Hosted>, ErrorCode> {
    let found = if call.version >= 13 {
        catalog.by_id(TopicId(topic.topic_id))
    } else {
        catalog.by_name(&topic.topic)
    };
    let Some(warden) = Warden::as_of(call, catalog) else { return found };
    let name = if call.version >= 13 { &*found?.topic.name } else { topic.topic.as_str() };
    warden.require(Read, Resource::topic(name)).or(Err(ErrorCode::TopicAuthorizationFailed))?;
    found
}

impl Guard for FetchRequest {
    /// See [`readable`].
    fn screen<'a>(&mut self, _: Warden<'a>) -> Verdict<'a, FetchResponse> {
        Verdict::Admit
    }
}

impl Guard for ProduceRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, ProduceResponse> {
        let batches = self.topic_data.iter().flat_map(|topic| &topic.partition_data);
        let mut headers = batches.filter_map(|it| Header::parse(it.records.as_deref()?).ok());
        let id = self.transactional_id.as_ref().filter(|_| headers.any(|it| it.is_transactional()));
        let whole = id.map_or(Ok(()), |id| warden.require(Write, Resource::transaction(id)));
        let needs = |topic: &TopicProduceData| {
            let name = if warden.call.version >= 13 {
                warden.name_of(topic.topic_id)
            } else {
                Some(topic.name.as_str())
            };
            whole?;
            warden.require(Write, Resource::topic(name.ok_or(ErrorCode::UnknownTopicId.code())?))
        };
        let answers = Warden::strip(&mut self.topic_data, needs, |topic, code| {
            let refused =
                PartitionProduceResponse::default().with_error_code(code).with_base_offset(-1);
            TopicProduceResponse::default()
                .with_name(topic.name.clone())
                .with_topic_id(topic.topic_id)
                .with_partition_responses(
                    topic
                        .partition_data
                        .iter()
                        .map(|it| refused.clone().with_index(it.index))
                        .collect(),
                )
        });
        Verdict::adding(answers, |it| &mut it.responses)
    }
}

impl Guard for ListOffsetsRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, ListOffsetsResponse> {
        let answers = Warden::strip(
            &mut self.topics,
            |it| warden.require(Describe, Resource::topic(&it.name)),
            |topic, code| {
                let refused = |index| {
                    ListOffsetsPartitionResponse::default()
                        .with_partition_index(index)
                        .with_error_code(code)
                };
                ListOffsetsTopicResponse::default().with_name(topic.name.clone()).with_partitions(
                    topic.partitions.iter().map(|it| refused(it.partition_index)).collect(),
                )
            },
        );
        Verdict::adding(answers, |it| &mut it.topics)
    }
}

impl Guard for OffsetForLeaderEpochRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, OffsetForLeaderEpochResponse> {
        if warden.allows(ClusterAction, Resource::CLUSTER) {
            return Verdict::Admit;
        }
        let answers = Warden::strip(
            &mut self.topics,
            |it| warden.require(Describe, Resource::topic(&it.topic)),
            |topic, code| {
                let refused =
                    |index| EpochEndOffset::default().with_partition(index).with_error_code(code);
                OffsetForLeaderTopicResult::default()
                    .with_topic(topic.topic.clone())
                    .with_partitions(
                        topic.partitions.iter().map(|it| refused(it.partition)).collect(),
                    )
            },
        );
        Verdict::adding(answers, |it| &mut it.topics)
    }
}

impl Guard for DeleteRecordsRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, DeleteRecordsResponse> {
        let answers = Warden::strip(
            &mut self.topics,
            |it| warden.require(Delete, Resource::topic(&it.name)),
            |topic, code| {
                let refused = DeleteRecordsPartitionResult::default()
                    .with_error_code(code)
                    .with_low_watermark(-1);
                let partitions = topic
                    .partitions
                    .iter()
                    .map(|it| refused.clone().with_partition_index(it.partition_index));
                DeleteRecordsTopicResult::default()
                    .with_name(topic.name.clone())
                    .with_partitions(partitions.collect())
            },
        );
        Verdict::adding(answers, |it| &mut it.topics)
    }
}

impl Guard for DescribeProducersRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, DescribeProducersResponse> {
        let answers = Warden::strip(
            &mut self.topics,
            |it| warden.require(Read, Resource::topic(&it.name)),
            |topic, code| {
                let refused = |&index| {
                    PartitionResponse::default().with_partition_index(index).with_error_code(code)
                };
                TopicResponse::default()
                    .with_name(topic.name.clone())
                    .with_partitions(topic.partition_indexes.iter().map(refused).collect())
            },
        );
        Verdict::adding(answers, |it| &mut it.topics)
    }
}
