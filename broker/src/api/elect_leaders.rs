//! ElectLeaders moves leadership to a preferred replica, or since v1 to one that is out of sync.
//! A partition's only replica leads it already, so no election is ever needed.

use kafka_protocol::messages::elect_leaders_request::TopicPartitions;
use kafka_protocol::messages::elect_leaders_response::{PartitionResult, ReplicaElectionResult};
use kafka_protocol::messages::{ElectLeadersRequest, ElectLeadersResponse};
use tierlog_protocol::ErrorCode;

use super::{Call, wire};

const PREFERRED: i8 = 0;
const UNCLEAN: i8 = 1;

pub async fn handle(call: &Call<'_>, request: ElectLeadersRequest) -> ElectLeadersResponse {
    let response = ElectLeadersResponse::default();
    if ![PREFERRED, UNCLEAN].contains(&request.election_type) {
        let topics = request.topic_partitions.iter().flatten();
        let results = topics.map(|topic| answer(topic, |_| ErrorCode::InvalidRequest));
        return response
            .with_error_code(ErrorCode::InvalidRequest.code())
            .with_replica_election_results(results.collect());
    }
    let catalog = call.broker.partitions.catalog();
    let elect = |topic: &TopicPartitions| {
        let hosted = catalog.by_name(&topic.topic);
        let flaw = |index| hosted.and_then(|hosted| hosted.led(index)).err();
        answer(topic, |index| flaw(index).unwrap_or(ErrorCode::ElectionNotNeeded))
    };
    response.with_replica_election_results(match &request.topic_partitions {
        Some(topics) => topics.iter().map(elect).collect(),
        // A request for all partitions hears only of those that needed an election.
        None => catalog.image.topics().map(|topic| entry(&topic.name)).collect(),
    })
}

fn answer(topic: &TopicPartitions, outcome: impl Fn(i32) -> ErrorCode) -> ReplicaElectionResult {
    let result = |&index| {
        let result = PartitionResult::default().with_partition_id(index);
        result.with_error_code(outcome(index).code()).with_error_message(None)
    };
    entry(&topic.topic).with_partition_result(topic.partitions.iter().map(result).collect())
}

fn entry(topic: &str) -> ReplicaElectionResult {
    ReplicaElectionResult::default().with_topic(wire::text(topic).into())
}
