//! Topics as tables. CSV has the exact figures that a table rounds.

use anyhow::Result;
use tierlog_billing::csv::optional;
use tierlog_cost::spell;

use crate::cli::output::{self, Column, Format};
use crate::cli::settings;
use crate::http::{PartitionView, TopicDetail, TopicSummary};

const TOPICS: &[Column<TopicSummary>] = &[
    ("topic", |it| it.topic.to_string()),
    ("partitions", |it| it.partition_count.to_string()),
    ("records", |it| spell::number(it.records)),
    ("retained", |it| spell::bytes(it.retained_bytes)),
    ("on disk", |it| spell::bytes(it.local_bytes)),
    ("in bucket", |it| spell::bytes(it.remote_bytes)),
    ("keeps", keeps),
    ("account", |it| optional(it.account.as_ref())),
];

const TOPICS_CSV: &[Column<TopicSummary>] = &[
    TOPICS[0],
    ("partition_count", TOPICS[1].1),
    ("records", |it| it.records.to_string()),
    ("retained_bytes", |it| it.retained_bytes.to_string()),
    ("local_bytes", |it| it.local_bytes.to_string()),
    ("remote_bytes", |it| it.remote_bytes.to_string()),
    ("compacted", |it| it.compacted.to_string()),
    ("retention_ms", |it| optional(it.retention_ms)),
    ("retention_bytes", |it| optional(it.retention_bytes)),
    TOPICS[7],
];

const PARTITIONS: &[Column<PartitionView>] = &[
    ("partition", |it| it.tiers.partition.to_string()),
    ("leader", |it| it.leader.to_string()),
    ("start", |it| optional(it.start_offset)),
    ("on disk from", |it| optional(it.local_start_offset)),
    ("end", |it| optional(it.end_offset)),
    ("on disk", |it| spell::bytes(it.tiers.local_bytes)),
    ("in bucket", |it| spell::bytes(it.tiers.remote_bytes)),
    ("state", |it| it.tiers.state.clone()),
    ("replicas", |it| output::nodes(&it.replicas)),
    ("in sync", |it| output::nodes(&it.in_sync)),
];

const PARTITIONS_CSV: &[Column<PartitionView>] = &[
    PARTITIONS[0],
    PARTITIONS[1],
    ("start_offset", PARTITIONS[2].1),
    ("local_start_offset", PARTITIONS[3].1),
    ("end_offset", PARTITIONS[4].1),
    ("local_bytes", |it| it.tiers.local_bytes.to_string()),
    ("remote_bytes", |it| it.tiers.remote_bytes.to_string()),
    PARTITIONS[7],
    PARTITIONS[8],
    ("in_sync", PARTITIONS[9].1),
];

pub fn list(format: Format, topics: &[TopicSummary]) -> Result<()> {
    match format {
        Format::Table if topics.is_empty() => {
            output::line("There are no topics. Make one with `tierlog topic create NAME`.")
        }
        Format::Csv => output::csv(TOPICS_CSV, topics),
        _ => output::list(format, TOPICS, topics),
    }
}

pub fn one(format: Format, topic: TopicSummary) -> Result<()> {
    output::one(format, if format == Format::Csv { TOPICS_CSV } else { TOPICS }, topic)
}

pub fn detail(format: Format, topic: TopicDetail, with_defaults: bool) -> Result<()> {
    match format {
        Format::Json => output::json(&topic),
        Format::Csv => output::csv(PARTITIONS_CSV, &topic.partitions),
        Format::Table => {
            output::table(TOPICS, &[topic.summary])?;
            output::section(PARTITIONS, &topic.partitions)?;
            settings::print(topic.settings, with_defaults)
        }
    }
}

fn keeps(topic: &TopicSummary) -> String {
    let limits = [
        topic.compacted.then(|| "last per key".into()),
        topic.retention_ms.map(spell::millis),
        topic.retention_bytes.map(|bytes| format!("{} a partition", spell::bytes(bytes))),
    ];
    let limits = Vec::from_iter(limits.into_iter().flatten());
    if limits.is_empty() { "everything".into() } else { limits.join(", ") }
}
