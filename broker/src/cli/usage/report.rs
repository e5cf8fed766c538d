//! `tierlog usage`, without a subcommand.

use anyhow::Result;
use bytesize::ByteSize;
use reqwest::Method;
use tierlog_billing::csv::optional;
use tierlog_billing::text::{DAY, HOUR, gib_hours, time};
use tierlog_billing::{Grouping, UsageRow};
use tierlog_protocol::Moment;

use crate::cli::client::Client;
use crate::cli::output::{self, Column, Format};
use crate::http::UsageParameters;

type Cell = fn(&UsageRow) -> String;

const ACCOUNT: Cell = |it| optional(it.account.as_ref());
const TOPIC: Cell = |it| optional(it.topic.as_ref());
const QUEUE: Cell = |it| it.totals.queue_requests.to_string();

const TABLE: &[Column<UsageRow>] = &[
    ("RETAINED", |it| gib_hours(it.totals.retained_byte_ms)),
    ("BILLABLE", |it| gib_hours(it.totals.billable_byte_ms)),
    ("LOCAL", |it| gib_hours(it.totals.local_byte_ms)),
    ("REMOTE", |it| gib_hours(it.totals.remote_byte_ms)),
    ("IN", |it| ByteSize(it.totals.bytes_in).to_string()),
    ("OUT", |it| ByteSize(it.totals.bytes_out).to_string()),
    ("PUT", |it| it.totals.requests.put.to_string()),
    ("GET", |it| it.totals.requests.get.to_string()),
    ("LIST", |it| it.totals.requests.list.to_string()),
    ("DELETE", |it| it.totals.requests.delete.to_string()),
];

const CSV: &[Column<UsageRow>] = &[
    ("from", |it| time::format(it.from)),
    ("to", |it| time::format(it.to)),
    ("provisional", |it| it.provisional.to_string()),
    ("complete_through", |it| optional(it.complete_through.map(time::format))),
    ("retained_byte_ms", |it| it.totals.retained_byte_ms.to_string()),
    ("billable_byte_ms", |it| it.totals.billable_byte_ms.to_string()),
    ("bytes_in", |it| it.totals.bytes_in.to_string()),
    ("bytes_out", |it| it.totals.bytes_out.to_string()),
    ("cold_bytes_out", |it| it.totals.cold_bytes_out.to_string()),
    ("local_byte_ms", |it| it.totals.local_byte_ms.to_string()),
    ("remote_byte_ms", |it| it.totals.remote_byte_ms.to_string()),
    ("partition_ms", |it| it.totals.partition_ms.to_string()),
    ("requests_put", |it| it.totals.requests.put.to_string()),
    ("requests_get", |it| it.totals.requests.get.to_string()),
    ("requests_list", |it| it.totals.requests.list.to_string()),
    ("requests_delete", |it| it.totals.requests.delete.to_string()),
    ("queue_requests", QUEUE),
];

pub fn run(client: &Client, parameters: &UsageParameters) -> Result<()> {
    let rows: Vec<UsageRow> = client.call(Method::GET, "/v1/usage", parameters)?;
    let Grouping { topic, account, step } = parameters.grouping()?;
    let columns = |keys: &[(bool, Column<UsageRow>)], rest: &[Column<UsageRow>]| {
        let keys = keys.iter().filter(|(is_shown, _)| *is_shown).map(|(_, column)| column);
        keys.chain(rest).copied().collect::<Vec<_>>()
    };
    match client.format {
        Format::Json => output::json(&rows),
        Format::Csv => output::csv(
            &columns(&[(account, ("account", ACCOUNT)), (topic, ("topic", TOPIC))], CSV),
            &rows,
        ),
        Format::Table => {
            let keys: [(bool, Column<UsageRow>); 5] = [
                (step == Some(DAY), ("DAY", |it| format!("{:.10}", time::format(it.from)))),
                (step == Some(HOUR), ("HOUR", |it| format!("{:.13}:00Z", time::format(it.from)))),
                (
                    step.is_some_and(|step| step < HOUR),
                    ("MINUTE", |it| format!("{:.16}Z", time::format(it.from))),
                ),
                (account, ("ACCOUNT", ACCOUNT)),
                (topic, ("TOPIC", TOPIC)),
            ];
            let mut columns = columns(&keys, TABLE);
            columns.extend(
                rows.iter().any(|it| it.totals.queue_requests > 0).then_some(("QUEUE", QUEUE)),
            );
            output::table(&columns, &rows)?;
            output::line(format_args!(
                "\n{}\n{}",
                caption(&rows),
                mark(super::status(client)?.complete_through)
            ))
        }
    }
}

fn caption(rows: &[UsageRow]) -> String {
    let (Some(first), Some(last)) = (rows.first(), rows.last()) else {
        return "There is no usage from --from up to, and not including, --to.".into();
    };
    let caveat =
        if last.provisional { " The last period is still open, so it is provisional." } else { "" };
    format!(
        "Storage is in GiB-hours, from {} to {}.{caveat}",
        time::brief(first.from),
        time::brief(last.to)
    )
}

fn mark(complete_through: Option<Moment>) -> String {
    match complete_through {
        Some(through) => format!("The ledger is complete through {}.", time::brief(through)),
        None => "No period of the ledger is complete yet.".into(),
    }
}
