//! ElectLeaders moves leadership to a preferred replica, or since v1 to one that is out of sync.

use std::collections::HashMap;

use kafka_protocol::messages::elect_leaders_response::{PartitionResult, ReplicaElectionResult};
use kafka_protocol::messages::{ElectLeadersRequest, ElectLeadersResponse};
use tierlog_protocol::{ErrorCode, NodeId, PartitionId};

use super::{Call, partition_edits, wire};
use crate::cluster::{Reach, Reaches};
use crate::internal::BESIDE_USAGE;
use crate::metadata::{Image, Partition, Topic};
use crate::refusal::Refusal;

const PREFERRED: i8 = 0;
const UNCLEAN: i8 = 1;

pub async fn handle(call: &Call<'_>, request: ElectLeadersRequest) -> ElectLeadersResponse {
    let (response, image) = (ElectLeadersResponse::default(), &call.catalog.image);
    let named = request
        .topic_partitions
        .iter()
        .flatten()
        .map(|it| (it.topic.as_str(), it.partitions.clone()));
    if ![PREFERRED, UNCLEAN].contains(&request.election_type) {
        let refuse = |(name, indexes): (_, Vec<_>)| {
            answer(
                name,
                indexes.into_iter().map(|index| (index, Err(ErrorCode::InvalidRequest.into()))),
            )
        };
        return response
            .with_error_code(ErrorCode::InvalidRequest.code())
            .with_replica_election_results(named.map(refuse).collect());
    }
    // A request for all partitions hears only of those that needed an election.
    let needs_one = |it: &Partition| {
        if request.election_type == UNCLEAN {
            it.leader.is_none()
        } else {
            it.leader != Some(it.replicas[0])
        }
    };
    let needy = |topic: &Topic| {
        (0..)
            .zip(&topic.partitions)
            .filter(|(_, it)| needs_one(it))
            .map(|(index, _)| index)
            .collect()
    };
    let all = image
        .topics()
        .filter(|_| request.topic_partitions.is_none())
        .map(|it| (&*it.name, needy(it)));
    let (asked, mut results) = (Vec::from_iter(named.chain(all)), Vec::new());
    let reaches =
        if request.election_type == UNCLEAN { reaches(call).await } else { HashMap::new() };
    for (name, indexes) in asked {
        let edit = |image: &Image, topic: &Topic, place: usize, partition: &mut Partition| {
            let id = PartitionId { topic: topic.id, index: indexes[place].cast_unsigned() };
            let winner = match request.election_type {
                UNCLEAN => {
                    longest(image, partition, |node| reaches.get(&(id, node)).copied().flatten())?
                }
                _ => preferred(image, topic, partition)?,
            };
            partition.is_recovering |= request.election_type == UNCLEAN;
            partition.elect(winner);
            Ok(())
        };
        let outcomes = if indexes.is_empty() {
            Vec::new()
        } else {
            partition_edits::apply(call, name, &indexes, edit).await
        };
        let is_news = |(_, outcome): &(i32, Result<(), Refusal>)| {
            request.topic_partitions.is_some()
                || *outcome != Err(ErrorCode::ElectionNotNeeded.into())
        };
        results.push(answer(name, indexes.iter().copied().zip(outcomes).filter(is_news)));
    }
    response.with_replica_election_results(results)
}

/// The books' other topics follow the ledger's leader by themselves.
fn preferred(image: &Image, topic: &Topic, partition: &Partition) -> Result<NodeId, ErrorCode> {
    let first = partition.replicas[0];
    if partition.leader == Some(first) || BESIDE_USAGE.contains(&&*topic.name) {
        return Err(ErrorCode::ElectionNotNeeded);
    }
    let can_lead =
        partition.in_sync.contains(&first) && image.is_serving(first) && !partition.is_recovering;
    can_lead.then_some(first).ok_or(ErrorCode::PreferredLeaderNotAvailable)
}

fn longest(
    image: &Image,
    partition: &Partition,
    reach: impl Fn(NodeId) -> Reach,
) -> Result<NodeId, ErrorCode> {
    if partition.leader.is_some() {
        return Err(ErrorCode::ElectionNotNeeded);
    }
    let up = partition.replicas.iter().rev().copied().filter(|&node| image.is_up(node));
    up.max_by_key(|&node| (partition.may_lead(node), reach(node)))
        .ok_or(ErrorCode::EligibleLeadersNotAvailable)
}

/// Of the partitions that have no leader.
async fn reaches(call: &Call<'_>) -> HashMap<(PartitionId, NodeId), Reach> {
    let all = call.catalog.image.topics().flat_map(|topic| topic.with_ids());
    let ids = Vec::from_iter(all.filter(|(_, it)| it.leader.is_none()).map(|(id, _)| id));
    let answers = call.broker.ask_each(Reaches(ids.clone())).await.into_iter();
    answers
        .flat_map(|(node, own)| ids.iter().map(move |&id| (id, node)).zip(own.unwrap_or_default()))
        .collect()
}

fn answer(
    topic: &str,
    outcomes: impl Iterator<Item = (i32, Result<(), Refusal>)>,
) -> ReplicaElectionResult {
    let result = |(index, outcome)| {
        let (code, message) = wire::error(&outcome);
        PartitionResult::default()
            .with_partition_id(index)
            .with_error_code(code)
            .with_error_message(message)
    };
    ReplicaElectionResult::default()
        .with_topic(wire::text(topic).into())
        .with_partition_result(outcomes.map(result).collect())
}
