//! `tierlog tier status`.

use std::time::Duration;

use anyhow::Result;

use super::{size, statuses};
use crate::cli::client::Client;
use crate::cli::output::{self, Column, Format};
use crate::internal::is_internal;
use crate::tiering::{PartitionStatus, Selection};

const TABLE: &[Column<PartitionStatus>] = &[
    ("topic", |row| row.topic.clone()),
    ("partition", |row| row.partition.to_string()),
    ("on disk", |row| size(row.local_bytes)),
    ("in bucket", |row| size(row.remote_bytes)),
    ("not uploaded", |row| size(row.pending_bytes)),
    ("oldest", |row| row.pending_ms.map(age).unwrap_or_default()),
    ("why", |row| row.reason.clone()),
];

const CSV: &[Column<PartitionStatus>] = &[
    ("topic", |row| row.topic.clone()),
    ("partition", |row| row.partition.to_string()),
    ("local_bytes", |row| row.local_bytes.to_string()),
    ("remote_bytes", |row| row.remote_bytes.to_string()),
    ("pending_bytes", |row| row.pending_bytes.to_string()),
    ("pending_ms", |row| row.pending_ms.map(|age| age.to_string()).unwrap_or_default()),
    ("state", |row| row.state.clone()),
    ("reason", |row| row.reason.clone()),
];

pub fn run(client: &Client, selection: &Selection, internal: bool) -> Result<()> {
    let mut rows = statuses(client, selection)?;
    rows.retain(|row| internal || selection.topic.is_some() || !is_internal(&row.topic));
    match client.format {
        Format::Table => output::table(TABLE, &rows),
        Format::Json => output::json(&rows),
        Format::Csv => output::csv(CSV, &rows),
    }
}

fn age(millis: u64) -> String {
    humantime::format_duration(Duration::from_secs(millis / 1000)).to_string()
}
