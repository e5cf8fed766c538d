//! `tierlog tier verify`.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use reqwest::Method;
use serde::Serialize;

use super::{size, statuses};
use crate::cli::client::Client;
use crate::cli::output::{self, Column, Format};
use crate::http::VerifyParameters;
use crate::progress;
use crate::tiering::{PartitionStatus, Selection, Verified};

#[derive(Default, Serialize)]
struct Row {
    topic: String,
    objects: usize,
    bytes: u64,
    damage: Vec<String>,
    orphans: Vec<String>,
}

const TABLE: &[Column<Row>] = &[
    ("topic", |row| row.topic.clone()),
    ("objects", |row| row.objects.to_string()),
    ("size", |row| size(row.bytes)),
    ("damaged", |row| row.damage.len().to_string()),
    ("orphans", |row| row.orphans.len().to_string()),
];

const CSV: &[Column<Row>] =
    &[TABLE[0], TABLE[1], ("bytes", |row| row.bytes.to_string()), TABLE[3], TABLE[4]];

pub fn run(client: &Client, selection: &Selection, quick: bool) -> Result<()> {
    let partitions = statuses(client, selection)?;
    let bar = progress::bytes("verifying", partitions.iter().map(|it| it.remote_bytes).sum());
    let mut rows = BTreeMap::new();
    for partition in &partitions {
        let new = || Row { topic: partition.topic.clone(), ..Row::default() };
        check(client, partition, quick, &bar, rows.entry(&partition.topic).or_insert_with(new))?;
    }
    drop(bar);

    let rows: Vec<_> = rows.into_values().collect();
    match client.format {
        Format::Table => output::table(TABLE, &rows)?,
        Format::Json => output::json(&rows)?,
        Format::Csv => output::csv(CSV, &rows)?,
    }
    match rows.iter().flat_map(|row| &row.damage).inspect(|damage| eprintln!("{damage}")).count() {
        0 => Ok(()),
        count => bail!("the bucket has missing or damaged objects: {count}"),
    }
}

fn check(
    client: &Client,
    PartitionStatus { topic, partition, remote_bytes, .. }: &PartitionStatus,
    quick: bool,
    bar: &ProgressBar,
    row: &mut Row,
) -> Result<()> {
    let ask = |from| -> Result<Verified> {
        let parameters = VerifyParameters { topic: topic.clone(), partition: *partition, from };
        client.wait_for(Method::POST, "/v1/tier/verify", &parameters)
    };
    let (began_at, listed) = (bar.position(), ask(None)?);
    (row.objects, row.bytes) = (row.objects + listed.objects, row.bytes + listed.bytes);
    row.orphans.extend(listed.orphans);

    // Reading finds again what the listing found, in other words.
    let by_key = |damage: String| (damage.split(' ').next().map(str::to_owned), damage);
    let mut damage: BTreeMap<_, _> = listed.damage.into_iter().map(by_key).collect();
    let mut next = listed.next.filter(|_| !quick && listed.objects > 0);
    while next.is_some() {
        let read = ask(next)?;
        bar.inc(read.checked_bytes);
        read.damage
            .into_iter()
            .map(by_key)
            .for_each(|(key, it)| _ = damage.entry(key).or_insert(it));
        next = read.next;
    }
    row.damage.extend(damage.into_values());
    bar.set_position(began_at + remote_bytes);
    Ok(())
}
