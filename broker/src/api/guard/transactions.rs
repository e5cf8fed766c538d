//! Guards for the requests of idempotent and transactional producers.

use kafka_protocol::messages::add_partitions_to_txn_response::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnTopicResult,
};
use kafka_protocol::messages::txn_offset_commit_response::{
    TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};
use kafka_protocol::messages::write_txn_markers_response::{
    WritableTxnMarkerPartitionResult, WritableTxnMarkerResult, WritableTxnMarkerTopicResult,
};
use kafka_protocol::messages::*;
use tierlog_access::acl::Operation::*;
use tierlog_access::acl::{Resource, ResourceType};
use tierlog_protocol::ErrorCode;

use super::{Guard, Verdict, Warden, simply};

simply! {
    EndTxnRequest: Write on transaction(transactional_id);
}

impl Warden<'_> {
    fn require_to_commit(self, transactional_id: &str, group: &str) -> Result<(), i16> {
        self.require(Write, Resource::transaction(transactional_id))?;
        self.require(Read, Resource::group(group))
    }
}

impl Guard for InitProducerIdRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, InitProducerIdResponse> {
        let needs = match &self.transactional_id {
            Some(id) => warden.require(Write, Resource::transaction(id)),
            None if warden.permissions.allow_on_some(Write, ResourceType::Topic) => Ok(()),
            None => warden.require(IdempotentWrite, Resource::CLUSTER),
        };
        Verdict::unless(needs, |code| {
            InitProducerIdResponse::default().with_error_code(code).with_producer_epoch(-1)
        })
    }
}

impl Guard for AddPartitionsToTxnRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, AddPartitionsToTxnResponse> {
        let response = AddPartitionsToTxnResponse::default();
        if warden.call.version >= 4 {
            return Verdict::unless(warden.require(ClusterAction, Resource::CLUSTER), |code| {
                response.with_error_code(code)
            });
        }
        let (whole, topics) = (
            warden.require(Write, Resource::transaction(&self.v3_and_below_transactional_id)),
            &self.v3_and_below_topics,
        );
        let needs = Vec::from_iter(
            topics
                .iter()
                .map(|it| whole.and_then(|()| warden.require(Write, Resource::topic(&it.name)))),
        );
        if whole.is_ok() && needs.iter().all(Result::is_ok) {
            return Verdict::Admit;
        }
        let answers = topics.iter().zip(needs).map(|(topic, needs)| {
            let code = needs.err().unwrap_or(ErrorCode::OperationNotAttempted.code());
            let refused = |&index| {
                AddPartitionsToTxnPartitionResult::default()
                    .with_partition_index(index)
                    .with_partition_error_code(code)
            };
            AddPartitionsToTxnTopicResult::default()
                .with_name(topic.name.clone())
                .with_results_by_partition(topic.partitions.iter().map(refused).collect())
        });
        Verdict::Refuse(response.with_results_by_topic_v3_and_below(answers.collect()))
    }
}

impl Guard for AddOffsetsToTxnRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, AddOffsetsToTxnResponse> {
        let needs = warden.require_to_commit(&self.transactional_id, &self.group_id);
        Verdict::unless(needs, |code| AddOffsetsToTxnResponse::default().with_error_code(code))
    }
}

impl Guard for TxnOffsetCommitRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, TxnOffsetCommitResponse> {
        let whole = warden.require_to_commit(&self.transactional_id, &self.group_id);
        let answers = Warden::strip(
            &mut self.topics,
            |it| whole.and_then(|()| warden.require(Read, Resource::topic(&it.name))),
            |topic, code| {
                let refused = |index| {
                    TxnOffsetCommitResponsePartition::default()
                        .with_partition_index(index)
                        .with_error_code(code)
                };
                TxnOffsetCommitResponseTopic::default()
                    .with_name(topic.name.clone())
                    .with_partitions(
                        topic.partitions.iter().map(|it| refused(it.partition_index)).collect(),
                    )
            },
        );
        if self.topics.is_empty() {
            return Verdict::Refuse(TxnOffsetCommitResponse::default().with_topics(answers));
        }
        Verdict::adding(answers, |it| &mut it.topics)
    }
}

impl Guard for WriteTxnMarkersRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, WriteTxnMarkersResponse> {
        if warden.allows(Alter, Resource::CLUSTER) {
            return Verdict::Admit;
        }
        Verdict::unless(warden.require(ClusterAction, Resource::CLUSTER), |code| {
            let refused = |&index| {
                WritableTxnMarkerPartitionResult::default()
                    .with_partition_index(index)
                    .with_error_code(code)
            };
            let markers = self.markers.iter().map(|marker| {
                let topics = marker.topics.iter().map(|it| {
                    WritableTxnMarkerTopicResult::default()
                        .with_name(it.name.clone())
                        .with_partitions(it.partition_indexes.iter().map(refused).collect())
                });
                WritableTxnMarkerResult::default()
                    .with_producer_id(marker.producer_id)
                    .with_topics(topics.collect())
            });
            WriteTxnMarkersResponse::default().with_markers(markers.collect())
        })
    }
}

impl Guard for DescribeTransactionsRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, DescribeTransactionsResponse> {
        let answers = Warden::strip(
            &mut self.transactional_ids,
            |it| warden.require(Describe, Resource::transaction(it)),
            |id, code| {
                describe_transactions_response::TransactionState::default()
                    .with_transactional_id(id.clone())
                    .with_error_code(code)
            },
        );
        Verdict::amend(move |response: &mut DescribeTransactionsResponse| {
            for state in &mut response.transaction_states {
                state.topics.retain(|it| warden.allows(Describe, Resource::topic(&it.topic)));
            }
            response.transaction_states.extend(answers);
        })
    }
}

impl Guard for ListTransactionsRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, ListTransactionsResponse> {
        Verdict::amend(move |response: &mut ListTransactionsResponse| {
            response
                .transaction_states
                .retain(|it| warden.allows(Describe, Resource::transaction(&it.transactional_id)));
        })
    }
}
