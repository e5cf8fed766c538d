//! `tierlog tier flush`.

use std::collections::HashSet;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;
use indicatif::ProgressBar;
use reqwest::Method;

use super::statuses;
use crate::cli::client::Client;
use crate::cli::output::{self, Column};
use crate::http::FlushParameters;
use crate::progress;
use crate::tiering::{Flushed, PartitionStatus, Selection};

const LOOK_INTERVAL: Duration = Duration::from_millis(500);

const COLUMNS: &[Column<Flushed>] = &[
    ("partitions", |flushed| flushed.partitions.to_string()),
    ("skipped_topics", |flushed| flushed.skipped_topics.join(" ")),
];

pub fn run(client: &Client, timeout: Option<String>) -> Result<()> {
    let flushed: Flushed = std::thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            let (bar, mut told) = (progress::bytes("flushing", 0), HashSet::new());
            while ended.recv_timeout(LOOK_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                show(&bar, statuses(client, &Selection::default()).unwrap_or_default(), &mut told);
            }
        });
        client.wait_for(Method::POST, "/v1/tier/flush", &FlushParameters { timeout })
    })?;
    for topic in &flushed.skipped_topics {
        eprintln!("warning: {topic} has remote.storage.enable=false, so it was not flushed");
    }
    output::one(client.format, COLUMNS, flushed)
}

/// Moves the bar, and says once what each kind of hold-up is.
fn show(bar: &ProgressBar, mut rows: Vec<PartitionStatus>, told: &mut HashSet<String>) {
    rows.retain(|row| row.state != PartitionStatus::DISABLED);
    let pending = rows.iter().map(|row| row.pending_bytes).sum();
    let total = bar.length().unwrap_or(0).max(pending);
    bar.set_length(total);
    bar.set_position(total - pending);
    for PartitionStatus { topic, partition, state, reason, .. } in rows {
        if matches!(&*state, "failing" | "transaction") && told.insert(state) {
            bar.suspend(|| eprintln!("waiting for {topic}-{partition}: {reason}"));
        }
    }
}
