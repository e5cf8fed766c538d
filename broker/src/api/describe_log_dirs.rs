//! DescribeLogDirs gives the bytes that each partition has on disk, which leaves out what is only
//! in the bucket. v3 adds an error for the whole request, and v4 the size of the volume.

use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::messages::describe_log_dirs_request::DescribableLogDirTopic;
use kafka_protocol::messages::describe_log_dirs_response::{
    DescribeLogDirsPartition, DescribeLogDirsResult, DescribeLogDirsTopic,
};
use kafka_protocol::messages::{DescribeLogDirsRequest, DescribeLogDirsResponse};

use super::{Call, wire};
use crate::partitions::Catalog;

/// Partitions by topic, each once however often it was named.
type Selection<'a> = BTreeMap<&'a str, BTreeSet<i32>>;

pub async fn handle(call: &Call<'_>, request: DescribeLogDirsRequest) -> DescribeLogDirsResponse {
    let catalog = call.broker.partitions.catalog();
    let selection = request.topics.as_deref().map_or_else(|| everything(&catalog), named);
    let topics = selection.iter().filter_map(|(name, indexes)| describe(&catalog, name, indexes));
    let mut dir = DescribeLogDirsResult::default()
        .with_log_dir(wire::text(call.broker.data_dir.display()))
        .with_topics(topics.collect());

    let path = call.broker.data_dir.clone();
    if let Ok(Ok(volume)) = tokio::task::spawn_blocking(move || rustix::fs::statvfs(&path)).await {
        dir.total_bytes = size(volume.f_blocks.saturating_mul(volume.f_frsize));
        dir.usable_bytes = size(volume.f_bavail.saturating_mul(volume.f_frsize));
    }
    DescribeLogDirsResponse::default().with_results(vec![dir])
}

fn everything(catalog: &Catalog) -> Selection<'_> {
    let topics = catalog.image.topics();
    topics.map(|topic| (&*topic.name, (0..).take(topic.partitions.len()).collect())).collect()
}

fn named(topics: &[DescribableLogDirTopic]) -> Selection<'_> {
    let mut selection = Selection::new();
    for topic in topics {
        selection.entry(&topic.topic).or_default().extend(&topic.partitions);
    }
    selection
}

/// What this broker does not hold is left out, without an error.
fn describe(
    catalog: &Catalog,
    name: &str,
    indexes: &BTreeSet<i32>,
) -> Option<DescribeLogDirsTopic> {
    let hosted = catalog.by_name(name).ok()?;
    let partition = |&index| {
        let bytes = hosted.held(index).ok()?.meter().levels().local;
        let partition = DescribeLogDirsPartition::default().with_partition_index(index);
        Some(partition.with_partition_size(size(bytes)))
    };
    let partitions: Vec<_> = indexes.iter().filter_map(partition).collect();
    let topic = DescribeLogDirsTopic::default().with_name(wire::text(name).into());
    (!partitions.is_empty()).then(|| topic.with_partitions(partitions))
}

fn size(bytes: u64) -> i64 {
    bytes.try_into().unwrap_or(i64::MAX)
}
