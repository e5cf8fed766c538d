//! An operator's requests about transactions. [`crate::transactor::Transactor`] builds a producer's.

use kafka_protocol::messages::describe_producers_request::TopicRequest;
use kafka_protocol::messages::write_txn_markers_request::{
    WritableTxnMarker, WritableTxnMarkerTopic,
};
use kafka_protocol::messages::*;

use crate::batch::Producer;
use crate::topic::Partition;

pub fn describe_transaction(id: &TransactionalId) -> DescribeTransactionsRequest {
    DescribeTransactionsRequest::default().with_transactional_ids(vec![id.clone()])
}

pub fn describe_producers(partition: &Partition) -> DescribeProducersRequest {
    let topic = TopicRequest::default()
        .with_name(partition.topic.name.clone())
        .with_partition_indexes(vec![partition.index]);
    DescribeProducersRequest::default().with_topics(vec![topic])
}

pub fn abort_marker(
    partition: &Partition,
    producer: Producer,
    coordinator_epoch: i32,
) -> WriteTxnMarkersRequest {
    let topic = WritableTxnMarkerTopic::default()
        .with_name(partition.topic.name.clone())
        .with_partition_indexes(vec![partition.index]);
    let marker = WritableTxnMarker::default()
        .with_producer_id(producer.id.into())
        .with_producer_epoch(producer.epoch)
        .with_coordinator_epoch(coordinator_epoch)
        .with_topics(vec![topic]);
    WriteTxnMarkersRequest::default().with_markers(vec![marker])
}
