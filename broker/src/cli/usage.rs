//! `tierlog usage`.

use std::io::Write;

use anyhow::Result;
use bytesize::ByteSize;
use reqwest::Method;

use super::Misuse;
use super::client::Client;
use super::output::{self, Column, Format};
use crate::billing::{TopicUsage, format_time};
use crate::http::UsageParameters;

const GIB_HOUR: u128 = (1 << 30) * 3_600_000;

#[derive(clap::Args)]
#[command(
    after_help = "Example: tierlog usage --from 2026-11-01 --to 2026-12-01 --window 24h --format csv"
)]
pub struct Arguments {
    /// An RFC 3339 time, or a date in UTC [default: the start of this month]
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// The end of the range, which is not part of it [default: now]
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
    /// What each row stands for [default: topic]
    #[arg(long, value_name = "topic")]
    by: Option<String>,
    /// Data younger than this is not billable, for example 24h [default: all is billable]
    #[arg(long, value_name = "DURATION")]
    window: Option<String>,
    /// Also list the broker's own topics
    #[arg(long)]
    internal: bool,
    #[command(flatten)]
    client: Client,
}

const TABLE: &[Column<TopicUsage>] = &[
    ("TOPIC", |usage| usage.topic.clone()),
    ("RETAINED", |usage| gib_hours(usage.retained_byte_ms)),
    ("BILLABLE", |usage| gib_hours(usage.billable_byte_ms)),
    ("LOCAL", |usage| gib_hours(usage.local_byte_ms)),
    ("REMOTE", |usage| gib_hours(usage.remote_byte_ms)),
    ("IN", |usage| ByteSize(usage.bytes_in).to_string()),
    ("OUT", |usage| ByteSize(usage.bytes_out).to_string()),
    ("PUT", |usage| usage.requests.put.to_string()),
    ("GET", |usage| usage.requests.get.to_string()),
    ("LIST", |usage| usage.requests.list.to_string()),
    ("DELETE", |usage| usage.requests.delete.to_string()),
];

const CSV: &[Column<TopicUsage>] = &[
    ("topic", |usage| usage.topic.clone()),
    ("from", |usage| format_time(usage.from)),
    ("to", |usage| format_time(usage.to)),
    ("provisional", |usage| usage.provisional.to_string()),
    ("retained_byte_ms", |usage| usage.retained_byte_ms.to_string()),
    ("billable_byte_ms", |usage| usage.billable_byte_ms.to_string()),
    ("bytes_in", |usage| usage.bytes_in.to_string()),
    ("bytes_out", |usage| usage.bytes_out.to_string()),
    ("cold_bytes_out", |usage| usage.cold_bytes_out.to_string()),
    ("local_byte_ms", |usage| usage.local_byte_ms.to_string()),
    ("remote_byte_ms", |usage| usage.remote_byte_ms.to_string()),
    ("partition_ms", |usage| usage.partition_ms.to_string()),
    ("requests_put", |usage| usage.requests.put.to_string()),
    ("requests_get", |usage| usage.requests.get.to_string()),
    ("requests_list", |usage| usage.requests.list.to_string()),
    ("requests_delete", |usage| usage.requests.delete.to_string()),
];

pub fn run(Arguments { from, to, by, window, internal, client }: Arguments) -> Result<()> {
    let parameters = UsageParameters { from, to, by, window, internal: internal.then_some(true) };
    parameters.parse().map_err(|message| Misuse(format!("--{message}")))?;
    let rows: Vec<TopicUsage> = client.call(Method::GET, "/v1/usage", &parameters)?;
    match client.format {
        Format::Json => output::json(&rows),
        Format::Csv => output::csv(CSV, &rows),
        Format::Table => {
            output::table(TABLE, &rows)?;
            Ok(writeln!(
                std::io::stdout(),
                "\n{}",
                rows.first().map_or(
                    "No topic has usage from --from up to, and not including, --to.".into(),
                    caption
                )
            )?)
        }
    }
}

fn caption(usage: &TopicUsage) -> String {
    let caveat = if usage.provisional {
        " The last period is still open, so this is provisional."
    } else {
        ""
    };
    format!(
        "Storage is in GiB-hours, from {} to {}.{caveat}",
        format_time(usage.from),
        format_time(usage.to)
    )
}

/// To six places, rounded half up. Only nothing at all shows as zero.
fn gib_hours(byte_ms: u128) -> String {
    match byte_ms.saturating_mul(1_000_000).saturating_add(GIB_HOUR / 2) / GIB_HOUR {
        0 if byte_ms > 0 => "<0.000001".into(),
        millionths => format!("{}.{:06}", millionths / 1_000_000, millionths % 1_000_000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn byte_milliseconds_show_as_gib_hours() {
        assert_eq!(gib_hours(183_971_638_076_800_000_000), "47593.594342");
        assert_eq!(gib_hours(116_827_067_770_240_000_000), "30223.245983");
        assert_eq!([0, 1].map(gib_hours), ["0.000000", "<0.000001"]);
    }
}
