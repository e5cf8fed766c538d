//! `tierlog usage explain`.

use anyhow::Result;
use reqwest::Method;
use tierlog_billing::Explained;
use tierlog_billing::csv::optional;
use tierlog_billing::text::{gib_hours, time};

use super::Output;
use crate::cli::client::Client;
use crate::cli::output::{self, Column, Format};
use crate::http::UsageParameters;

#[derive(clap::Args)]
pub struct Arguments {
    /// It may have been deleted since
    topic: String,
    /// Any time in the hour, in RFC 3339 [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// Only this partition
    #[arg(long)]
    partition: Option<u32>,
    /// In place of the plan's window
    #[arg(long, value_name = "DURATION")]
    window: Option<String>,
    #[command(flatten)]
    pub(super) output: Output,
}

const CSV: &[Column<Explained>] = &[
    ("topic", |it| it.topic.to_string()),
    ("topic_id", |it| it.topic_id.clone()),
    ("partition", |it| it.partition.to_string()),
    ("account", |it| optional(it.account.as_ref())),
    ("period_start", |it| time::format(it.period_start)),
    ("period_ms", |it| it.period_ms.to_string()),
    ("provisional", |it| it.provisional.to_string()),
    ("retained_byte_ms", |it| it.retained_byte_ms.to_string()),
    ("bytes_in", |it| it.bytes_in.to_string()),
    ("fresh_byte_ms", |it| it.fresh_byte_ms.to_string()),
    ("window_ms", |it| it.window_ms.to_string()),
    ("between_bytes", |it| it.between_bytes.to_string()),
    ("oldest_bytes", |it| it.oldest_bytes.to_string()),
    ("oldest_fresh_byte_ms", |it| it.oldest_fresh_byte_ms.to_string()),
    ("included_byte_ms", |it| it.included_byte_ms.to_string()),
    ("billable_byte_ms", |it| it.billable_byte_ms.to_string()),
];

pub fn run(
    client: &Client,
    Arguments { topic, at, partition, window, .. }: Arguments,
) -> Result<()> {
    let parameters =
        UsageParameters { topic: Some(topic), at, partition, window, ..Default::default() };
    let periods: Vec<Explained> =
        client.call(Method::GET, "/v1/usage/explain", &super::checked(parameters)?)?;
    if client.format != Format::Table {
        return output::list(client.format, CSV, &periods);
    }
    for period in &periods {
        output::line(heading(period))?;
        period
            .steps()
            .iter()
            .try_for_each(|(name, step)| output::line(format_args!("  {name:<12}{step}")))?;
        output::line("")?;
    }
    let sum = |of: fn(&Explained) -> u128| gib_hours(periods.iter().map(of).sum());
    let (retained, billable) = (sum(|it| it.retained_byte_ms), sum(|it| it.billable_byte_ms));
    output::line(format_args!(
        "In this hour, {retained} GiB-hours were retained, and {billable} are billable."
    ))
}

fn heading(it: &Explained) -> String {
    let owner = it.account.as_ref().map_or("the broker".into(), ToString::to_string);
    let source = match it.ledger_offset {
        Some(offset) => format!("offset {offset} of __usage"),
        None if it.provisional => "still open".into(),
        None => "not in the ledger yet".into(),
    };
    format!(
        "{}-{} from {}, owned by {owner} ({source})",
        it.topic,
        it.partition,
        time::brief(it.period_start)
    )
}
