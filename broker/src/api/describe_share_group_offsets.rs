//! DescribeShareGroupOffsets gives the first unfinished offset in each of a share group's partitions.
//! v1 adds the lag (KIP-1226).

use std::collections::{BTreeMap, BTreeSet};

use tierlog_protocol::share::{
    DescribeShareGroupOffsetsRequest, DescribeShareGroupOffsetsResponse, GroupOffsets,
    PartitionOffset, TopicOffsets, WantedGroup, WantedTopic,
};
use tierlog_protocol::{ErrorCode, LeaderEpoch, Offset, PartitionId};

use super::share_group_describe::describe;
use super::{Call, wire};
use crate::queues::{self, Level};
use crate::refusal::Refusal;

pub async fn handle(
    call: &Call<'_>,
    request: DescribeShareGroupOffsetsRequest,
) -> DescribeShareGroupOffsetsResponse {
    let mut groups = Vec::new();
    for wanted in wire::distinct(&request.groups, |it| &it.group_id) {
        let outcome = topics(call, wanted).await;
        let ((error_code, error_message), group_id) =
            (wire::error(&outcome), wanted.group_id.clone());
        groups.push(GroupOffsets {
            group_id,
            topics: outcome.unwrap_or_default(),
            error_code,
            error_message,
        });
    }
    DescribeShareGroupOffsetsResponse { groups, ..Default::default() }
}

/// A group that does not exist simply has no offsets.
async fn topics(call: &Call<'_>, wanted: &WantedGroup) -> Result<Vec<TopicOffsets>, Refusal> {
    let levels = match describe(call, &wanted.group_id).await {
        Ok(group) => {
            let (id, subscribed) = (wanted.group_id.as_str().into(), queues::subscribed(&group));
            let known = BTreeSet::from_iter(subscribed.iter().copied());
            let mut levels = queues::gauge(call.broker, &id, subscribed).await?;
            levels.retain(|id, level| level.start.is_some() || known.contains(id));
            levels
        }
        Err(refusal) if refusal.code == ErrorCode::GroupIdNotFound => BTreeMap::new(),
        Err(refusal) => return Err(refusal),
    };
    let named = |(id, partitions)| {
        Some(WantedTopic {
            topic_name: wire::text(&call.catalog.by_id(id).ok()?.topic.name),
            partitions,
        })
    };
    let all = || wire::by_topic(&levels.keys().copied().collect()).filter_map(named).collect();
    let answer = |WantedTopic { topic_name, partitions }| {
        let topic = call.catalog.image.topic(&topic_name).map(|it| it.id);
        let partitions = partitions.into_iter().map(|index: i32| {
            let id = topic.map(|topic| PartitionId { topic, index: index.cast_unsigned() });
            offset(index, id.and_then(|id| levels.get(&id)))
        });
        TopicOffsets {
            topic_name,
            topic_id: topic.map(|it| it.0).unwrap_or_default(),
            partitions: partitions.collect(),
        }
    };
    Ok(wanted.topics.clone().unwrap_or_else(all).into_iter().map(answer).collect())
}

fn offset(partition_index: i32, level: Option<&Level>) -> PartitionOffset {
    PartitionOffset {
        partition_index,
        start_offset: level.and_then(|it| it.start).map_or(-1, Offset::get),
        leader_epoch: level.and_then(|it| it.epoch).map_or(0, LeaderEpoch::get),
        lag: level.and_then(Level::lag).map_or(-1, u64::cast_signed),
        ..Default::default()
    }
}
