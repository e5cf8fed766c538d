//! `tierlog usage`.

mod explain;
mod report;

use std::io::{BufWriter, Write, stdout};

use anyhow::{Result, bail};
use clap::ValueEnum;
use reqwest::Method;
use tierlog_billing::csv::optional;
use tierlog_billing::text::time;

use super::Misuse;
use super::client::{Client, Place};
use super::output::{self, Column, Format};
use crate::billing::{ExportFormat, Verified};
use crate::http::{COMPLETE_THROUGH, LedgerStatus, UsageParameters};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tierlog usage --by account,day --from 2026-11-01 --to 2026-12-01
  tierlog usage explain orders --at 2026-11-15T08:00:00Z
  tierlog usage export --format focus --from 2026-11-01 --to 2026-12-01
  tierlog usage verify --bucket s3://logs/prod")]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    scope: Scope,
    /// What each row stands for: any of topic, account, and minute, hour or day [default: topic]
    #[arg(long, value_name = "LIST")]
    by: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show how far the ledger is complete, and how the webhook is doing
    Status(Output),
    /// Show the arithmetic behind one hour of one topic
    Explain(explain::Arguments),
    /// Write the ledger's rows that are in the bucket, for another system
    Export {
        #[command(flatten)]
        scope: Scope,
        #[arg(long, value_enum, ignore_case = true, default_value_t)]
        format: ExportFormat,
    },
    /// Find gaps and edits, recompute closed months, and hold the stored book against the bucket
    Verify(Output),
}

#[derive(clap::Args)]
struct Output {
    /// [default: table]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
}

#[derive(Default, PartialEq, clap::Args)]
struct Scope {
    /// An RFC 3339 time, or a date in UTC [default: the start of this month]
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// The end of the range, which is not part of it [default: now]
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
    /// Only the topics that had this name
    #[arg(long)]
    topic: Option<String>,
    /// Only what this account owned, or `unassigned`
    #[arg(long)]
    account: Option<String>,
    /// Data younger than this is not billable, for example 24h [default: each plan's window]
    #[arg(long, value_name = "DURATION")]
    window: Option<String>,
    /// Also the broker itself, and its own topics
    #[arg(long)]
    internal: bool,
}

impl Scope {
    fn parameters(self, by: Option<String>) -> Result<UsageParameters> {
        let Self { from, to, topic, account, window, internal } = self;
        let internal = internal.then_some(true);
        checked(UsageParameters {
            from,
            to,
            by,
            topic,
            account,
            window,
            internal,
            ..Default::default()
        })
    }
}

/// Finds a mistake before there is a broker to ask.
fn checked(parameters: UsageParameters) -> Result<UsageParameters> {
    let parsed = parameters.query().and(parameters.grouping());
    parsed.map(|_| parameters).map_err(|flaw| Misuse(format!("--{flaw}")).into())
}

const STATUS: &[Column<LedgerStatus>] = &[
    ("period_ms", |it| it.period_ms.to_string()),
    ("complete_through", |it| optional(it.complete_through.map(time::format))),
    ("webhook_pending_rows", |it| optional(it.webhook.as_ref().map(|it| it.pending_rows))),
    ("webhook_error", |it| optional(it.webhook.as_ref().and_then(|it| it.error.as_ref()))),
];

const VERIFIED: &[Column<Verified>] = &[
    ("rows", |it| it.rows.to_string()),
    ("complete_through", |it| optional(it.complete_through.map(time::format))),
    ("closed_months", |it| it.closed_months.len().to_string()),
    ("booked_bytes", |it| it.booked_bytes.to_string()),
    ("listed_bytes", |it| it.listed_bytes.to_string()),
    ("findings", |it| it.findings.len().to_string()),
];

pub fn run(Arguments { action, scope, by, output, place }: Arguments) -> Result<()> {
    let connect = |own: Option<Format>| place.connect(own.or(output.format).unwrap_or_default());
    let Some(action) = action else {
        let parameters = scope.parameters(by)?;
        return report::run(&connect(None)?, &parameters);
    };
    if scope != Scope::default() || by.is_some() {
        bail!(Misuse("a subcommand's flags go after it".into()));
    }
    match action {
        Action::Status(Output { format }) => {
            let client = connect(format)?;
            output::one(client.format, STATUS, status(&client)?)
        }
        Action::Explain(arguments) => explain::run(&connect(arguments.output.format)?, arguments),
        Action::Export { scope, format } => {
            export(&connect(None)?, scope.parameters(None)?, format)
        }
        Action::Verify(Output { format }) => verify(&connect(format)?),
    }
}

fn status(client: &Client) -> Result<LedgerStatus> {
    client.call(Method::GET, "/v1/usage/status", &())
}

fn export(client: &Client, parameters: UsageParameters, format: ExportFormat) -> Result<()> {
    let to = parameters.query()?.to;
    let format = format.to_possible_value().map(|value| value.get_name().to_owned());
    let mut output = BufWriter::new(stdout().lock());
    let headers = client.download(
        "/v1/usage/export",
        &UsageParameters { format, ..parameters },
        &mut output,
    )?;
    output.flush()?;
    match headers.get(COMPLETE_THROUGH).and_then(|it| time::parse(it.to_str().ok()?)) {
        Some(through) if to.is_some_and(|to| to <= through) => {}
        Some(through) => eprintln!(
            "The export ends at {}, as far as the ledger is complete.",
            time::brief(through)
        ),
        None => eprintln!("The export is empty: no period of the ledger is in the bucket yet."),
    }
    Ok(())
}

fn verify(client: &Client) -> Result<()> {
    let verified: Verified = client.wait_for(Method::POST, "/v1/usage/verify", &())?;
    let findings = verified.findings.clone();
    output::one(client.format, VERIFIED, verified)?;
    findings.iter().for_each(|finding| eprintln!("{finding}"));
    match findings.len() {
        0 => Ok(()),
        count => bail!("the books do not hold: {count} finding(s)"),
    }
}
