//! WriteTxnMarkers ends a transaction in the partitions that it names, whatever its coordinator
//! thinks. It is how an operator aborts one that is stuck.

use kafka_protocol::messages::write_txn_markers_request::WritableTxnMarker;
use kafka_protocol::messages::write_txn_markers_response::{
    WritableTxnMarkerPartitionResult, WritableTxnMarkerResult, WritableTxnMarkerTopicResult,
};
use kafka_protocol::messages::{WriteTxnMarkersRequest, WriteTxnMarkersResponse};
use tierlog_protocol::ErrorCode;
use tierlog_protocol::batch::{Marker, ProducerId};

use super::{Call, transactional, wire};
use crate::coordinators::markers;

pub async fn handle(call: &Call<'_>, request: WriteTxnMarkersRequest) -> WriteTxnMarkersResponse {
    let mut response = WriteTxnMarkersResponse::default();
    for asked in request.markers {
        response.markers.push(answer(call, asked).await);
    }
    response
}

async fn answer(call: &Call<'_>, asked: WritableTxnMarker) -> WritableTxnMarkerResult {
    let marker = Marker {
        producer: ProducerId(asked.producer_id.0),
        epoch: asked.producer_epoch,
        outcome: transactional::outcome(asked.transaction_result),
        coordinator_epoch: asked.coordinator_epoch,
    };
    let mut result = WritableTxnMarkerResult::default().with_producer_id(asked.producer_id);
    for topic in asked.topics {
        let mut partitions = Vec::new();
        for index in topic.partition_indexes {
            let code = wire::code(write(call, &topic.name, index, marker).await);
            let partition = WritableTxnMarkerPartitionResult::default().with_partition_index(index);
            partitions.push(partition.with_error_code(code));
        }
        let topic = WritableTxnMarkerTopicResult::default().with_name(topic.name);
        result.topics.push(topic.with_partitions(partitions));
    }
    result
}

async fn write(call: &Call<'_>, topic: &str, index: i32, marker: Marker) -> Result<(), ErrorCode> {
    if marker.producer.0 < 0 || marker.epoch < 0 {
        return Err(ErrorCode::InvalidRequest);
    }
    markers::write(call.broker, topic, index, marker, false).await.map_err(|refusal| refusal.code)
}
