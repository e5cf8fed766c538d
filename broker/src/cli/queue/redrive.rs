//! `tierlog queue redrive`. The broker keeps the place, so this only calls until all is done.

use std::time::Duration;

use anyhow::{Context, Result};

use super::look_up;
use crate::cli::client::Client;
use crate::cli::confirm::Consent;
use crate::cli::output::{self, Column};
use crate::http::RedriveRequest;
use crate::queues::Redriven;

const PAUSE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Arguments {
    group: String,
    /// Only the letters for records of this topic
    #[arg(long)]
    topic: Option<String>,
    /// Count the letters as dealt with, and give nothing back; they stay in their topic
    #[arg(long)]
    discard: bool,
    #[command(flatten)]
    consent: Consent,
}

const COLUMNS: &[Column<Redriven>] = &[
    ("revived", |it| it.revived.to_string()),
    ("republished", |it| it.republished.to_string()),
    ("lost", |it| it.lost.to_string()),
    ("discarded", |it| it.discarded.to_string()),
];

pub fn run(client: &Client, Arguments { group, topic, discard, consent }: Arguments) -> Result<()> {
    if discard {
        let mut detail = look_up(client, &group)?.detail;
        detail.narrow(|name| topic.as_ref().is_none_or(|it| it.trim() == name));
        let count = detail.summary.figures.dead_letters;
        consent.obtain(&format!("{count} dead letter(s) can then no longer be redriven."))?;
    }
    let mut request = RedriveRequest { group, topic, discard, until: None };
    let (mut sum, mut has_waited) = (Redriven::default(), false);
    loop {
        let part: Redriven = match client.submit("/v1/queues/redrive", &request) {
            outcome if request.until.is_none() => outcome?,
            outcome => outcome.with_context(|| {
                format!(
                    "stopped after {} records; run this again to go on",
                    sum.revived + sum.republished
                )
            })?,
        };
        sum.add(&part);
        let Some(until) = part.until else { return output::one(client.format, COLUMNS, sum) };
        request.until = Some(until);
        if part.is_waiting {
            if !std::mem::replace(&mut has_waited, true) {
                output::note(
                    "Waiting for workers to finish what is back so far. It is safe to stop.",
                );
            }
            std::thread::sleep(PAUSE);
        }
    }
}
