//! The requests that a transactional producer would send next.

use kafka_protocol::messages::add_partitions_to_txn_request::{
    AddPartitionsToTxnTopic, AddPartitionsToTxnTransaction,
};
use kafka_protocol::messages::txn_offset_commit_request::{
    TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use kafka_protocol::messages::*;

use super::{Ending, Transactor};
use crate::batch::Batch;
use crate::request;
use crate::topic::Partition;

impl Transactor {
    /// That of a new instance, which names no earlier producer.
    pub fn init_request(&self) -> InitProducerIdRequest {
        InitProducerIdRequest::default()
            .with_transactional_id(Some(self.id.clone()))
            .with_transaction_timeout_ms(self.timeout_ms)
    }

    /// That of an instance which wants a new epoch after an error.
    pub fn recover_request(&self) -> InitProducerIdRequest {
        let request = self.init_request().with_producer_id(self.producer.id.into());
        request.with_producer_epoch(self.producer.epoch)
    }

    pub fn add_request(
        &self,
        partitions: &[&Partition],
        version: i16,
    ) -> AddPartitionsToTxnRequest {
        let topics = partitions.chunk_by(|a, b| a.topic == b.topic).map(|partitions| {
            AddPartitionsToTxnTopic::default()
                .with_name(partitions[0].topic.name.clone())
                .with_partitions(partitions.iter().map(|it| it.index).collect())
        });
        if version < 4 {
            return AddPartitionsToTxnRequest::default()
                .with_v3_and_below_transactional_id(self.id.clone())
                .with_v3_and_below_producer_id(self.producer.id.into())
                .with_v3_and_below_producer_epoch(self.producer.epoch)
                .with_v3_and_below_topics(topics.collect());
        }
        let transaction = AddPartitionsToTxnTransaction::default()
            .with_transactional_id(self.id.clone())
            .with_producer_id(self.producer.id.into())
            .with_producer_epoch(self.producer.epoch)
            .with_topics(topics.collect());
        AddPartitionsToTxnRequest::default().with_transactions(vec![transaction])
    }

    pub fn produce_request(&self, partition: &Partition, value: &str) -> ProduceRequest {
        let sequence = self.written.iter().filter(|&it| it == partition).count();
        let batch = Batch::of(&[value]).by(self.producer, sequence as i32).transactional();
        request::produce(partition, batch.encode()).with_transactional_id(Some(self.id.clone()))
    }

    pub fn add_offsets_request(&self, group: &GroupId) -> AddOffsetsToTxnRequest {
        AddOffsetsToTxnRequest::default()
            .with_transactional_id(self.id.clone())
            .with_producer_id(self.producer.id.into())
            .with_producer_epoch(self.producer.epoch)
            .with_group_id(group.clone())
    }

    /// A commit that names no member.
    pub fn offset_request(
        &self,
        group: &GroupId,
        partition: &Partition,
        offset: i64,
    ) -> TxnOffsetCommitRequest {
        let entry = TxnOffsetCommitRequestPartition::default()
            .with_partition_index(partition.index)
            .with_committed_offset(offset);
        let topic = TxnOffsetCommitRequestTopic::default()
            .with_name(partition.topic.name.clone())
            .with_partitions(vec![entry]);
        TxnOffsetCommitRequest::default()
            .with_transactional_id(self.id.clone())
            .with_producer_id(self.producer.id.into())
            .with_producer_epoch(self.producer.epoch)
            .with_group_id(group.clone())
            .with_topics(vec![topic])
    }

    pub fn end_request(&self, ending: Ending) -> EndTxnRequest {
        EndTxnRequest::default()
            .with_transactional_id(self.id.clone())
            .with_producer_id(self.producer.id.into())
            .with_producer_epoch(self.producer.epoch)
            .with_committed(ending == Ending::Commit)
    }
}
