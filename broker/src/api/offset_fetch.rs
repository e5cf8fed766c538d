//! OffsetFetch reads a group's offsets back. v2 can ask for all of them and moves the error from
//! the partitions to the top, v5 adds leader epochs, v7 can refuse an offset that an open
//! transaction may change, v8 asks about several groups, and v9 names the member of a consumer
//! group that asks.
//!
//! A group or a stored offset is answered once, however often it is named. Otherwise four bytes of
//! request could call up kilobytes of metadata, a million times over.

use std::collections::HashSet;

use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::offset_fetch_response::{
    OffsetFetchResponseGroup, OffsetFetchResponsePartition, OffsetFetchResponsePartitions,
    OffsetFetchResponseTopic, OffsetFetchResponseTopics,
};
use kafka_protocol::messages::{OffsetFetchRequest, OffsetFetchResponse, TopicName};
use tierlog_coordinator::groups::{Committed, OffsetsView};
use tierlog_protocol::ErrorCode;

use super::{Call, wire};

/// Topics with their partitions, in a shape that all versions share.
type Wanted = Vec<(TopicName, Vec<i32>)>;

pub async fn handle(call: &Call<'_>, request: OffsetFetchRequest) -> OffsetFetchResponse {
    if call.version < 8 {
        return answer_one_group(call, request).await;
    }
    let (mut groups, mut seen) = (Vec::new(), HashSet::new());
    for group in request.groups {
        if seen.insert(group.group_id.clone()) {
            groups.push(answer_group(call, group, request.require_stable).await);
        }
    }
    OffsetFetchResponse::default().with_groups(groups)
}

async fn answer_group(
    call: &Call<'_>,
    asked: OffsetFetchRequestGroup,
    require_stable: bool,
) -> OffsetFetchResponseGroup {
    let wanted = asked
        .topics
        .map(|topics| topics.into_iter().map(|it| (it.name, it.partition_indexes)).collect());
    let member = (asked.member_id.as_deref(), asked.member_epoch);
    let topics = fetch(call, &asked.group_id, member, wanted.as_ref(), require_stable).await;
    let answer = OffsetFetchResponseGroup::default().with_group_id(asked.group_id);
    match topics {
        Ok(topics) => answer.with_topics(topics),
        Err(error) => answer.with_error_code(error.code()),
    }
}

async fn answer_one_group(call: &Call<'_>, asked: OffsetFetchRequest) -> OffsetFetchResponse {
    let wanted = wanted_of(&asked);
    match fetch(call, &asked.group_id, (None, -1), wanted.as_ref(), asked.require_stable).await {
        Ok(topics) => OffsetFetchResponse::default()
            .with_topics(topics.into_iter().map(in_old_layout).collect()),
        Err(error) => refuse(&asked, error.code(), call.version),
    }
}

/// For a version that asks about one group.
pub fn refuse(asked: &OffsetFetchRequest, code: i16, version: i16) -> OffsetFetchResponse {
    if version >= 2 {
        return OffsetFetchResponse::default().with_error_code(code);
    }
    let topics = wanted_of(asked).into_iter().flatten();
    let refused = topics.map(|(name, indexes)| in_old_layout(refused_topic(name, indexes, code)));
    OffsetFetchResponse::default().with_topics(refused.collect())
}

pub fn refused_topic(name: TopicName, indexes: Vec<i32>, code: i16) -> OffsetFetchResponseTopics {
    topic(name, indexes.into_iter().map(|index| partition(index, None).with_error_code(code)))
}

fn wanted_of(asked: &OffsetFetchRequest) -> Option<Wanted> {
    let topics = asked.topics.as_ref()?.iter();
    Some(topics.map(|it| (it.name.clone(), it.partition_indexes.clone())).collect())
}

/// Without `wanted`, every offset that the group has.
async fn fetch(
    call: &Call<'_>,
    group: &str,
    (member, epoch): (Option<&str>, i32),
    wanted: Option<&Wanted>,
    require_stable: bool,
) -> Result<Vec<OffsetFetchResponseTopics>, ErrorCode> {
    let read = |offsets: OffsetsView| {
        let mut topics = wanted.map_or_else(|| all(offsets), |wanted| some(offsets, wanted));
        if require_stable {
            topics.iter_mut().for_each(|topic| withhold_pending(offsets, topic));
        }
        topics
    };
    let answer = call.broker.groups.ask(group, |groups, step| {
        groups.admit_fetch(group, member, epoch)?;
        Ok(read(groups.offsets(step, group)))
    });
    answer.await
}

fn all(offsets: OffsetsView) -> Vec<OffsetFetchResponseTopics> {
    let offsets = Vec::from_iter(offsets.iter());
    let topics = offsets.chunk_by(|a, b| a.0 == b.0).map(|same_topic| {
        let partitions =
            same_topic.iter().map(|&(_, index, committed)| partition(index, Some(committed)));
        topic(wire::text(same_topic[0].0).into(), partitions)
    });
    topics.collect()
}

fn some(offsets: OffsetsView, wanted: &Wanted) -> Vec<OffsetFetchResponseTopics> {
    let mut seen = HashSet::new();
    let topics = wanted.iter().map(|(name, indexes)| {
        let found = indexes.iter().map(|&index| (index, offsets.get(name, index)));
        let fresh =
            found.filter(|&(index, committed)| committed.is_none() || seen.insert((name, index)));
        topic(name.clone(), fresh.map(|(index, committed)| partition(index, committed)))
    });
    topics.collect()
}

fn withhold_pending(offsets: OffsetsView, topic: &mut OffsetFetchResponseTopics) {
    for answer in &mut topic.partitions {
        if offsets.is_pending(&topic.name, answer.partition_index) {
            let unstable = ErrorCode::UnstableOffsetCommit.code();
            *answer = partition(answer.partition_index, None).with_error_code(unstable);
        }
    }
}

fn topic(
    name: TopicName,
    partitions: impl Iterator<Item = OffsetFetchResponsePartitions>,
) -> OffsetFetchResponseTopics {
    OffsetFetchResponseTopics::default().with_name(name).with_partitions(partitions.collect())
}

fn partition(index: i32, committed: Option<&Committed>) -> OffsetFetchResponsePartitions {
    OffsetFetchResponsePartitions::default()
        .with_partition_index(index)
        .with_committed_offset(committed.map_or(-1, |it| it.offset))
        .with_committed_leader_epoch(wire::epoch(committed.and_then(|it| it.leader_epoch)))
        .with_metadata(Some(wire::text(committed.map_or("", |it| &it.metadata))))
}

pub fn in_old_layout(topic: OffsetFetchResponseTopics) -> OffsetFetchResponseTopic {
    let partitions = topic.partitions.into_iter().map(|partition| {
        OffsetFetchResponsePartition::default()
            .with_partition_index(partition.partition_index)
            .with_committed_offset(partition.committed_offset)
            .with_committed_leader_epoch(partition.committed_leader_epoch)
            .with_metadata(partition.metadata)
            .with_error_code(partition.error_code)
    });
    OffsetFetchResponseTopic::default().with_name(topic.name).with_partitions(partitions.collect())
}
