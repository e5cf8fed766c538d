//! `tierlog invoice`.

mod margin;
mod page;

use std::path::PathBuf;

use anyhow::{Result, bail};
use reqwest::Method;
use tierlog_billing::csv::optional;
use tierlog_billing::invoice::{Adjustment, Bill, Status};
use tierlog_billing::text::time;
use tierlog_billing::{Month, Plan};
use tierlog_protocol::Moment;

use super::client::{Client, Place, read_file};
use super::output::{self, Column, Format};
use crate::billing::Adjusting;
use crate::http::{BillParameters, CloseParameters};
use page::Page;

#[derive(clap::Args)]
#[command(after_help = "A MONTH is in UTC, and is written 2026-11, this or last.

Examples:
  tierlog invoice preview
  tierlog invoice close last
  tierlog invoice show 2026-11 --account acme --format html > acme.html")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show what a month has cost so far
    Preview(Estimate),
    /// Show what this month will cost if the last day's usage goes on
    Forecast(Estimate),
    /// Issue a past month's invoices, which can never change afterwards
    Close {
        #[arg(value_parser = month)]
        month: String,
        /// Close it even though some accounts' usage has no plan
        #[arg(long)]
        allow_unpriced: bool,
        #[arg(long, value_enum, ignore_case = true, default_value_t)]
        format: Page,
    },
    /// Show a closed month's invoices
    Show {
        #[arg(value_parser = month)]
        month: String,
        #[command(flatten)]
        view: View,
    },
    /// Show which months are closed, with their digests
    List {
        #[arg(long, value_enum, ignore_case = true, default_value_t)]
        format: Format,
    },
    /// Take an amount off an invoice that is not closed yet
    Credit {
        #[command(flatten)]
        line: NewLine,
        /// [default: this]
        #[arg(long, value_parser = month)]
        month: Option<String>,
    },
    /// Correct a closed month, by a line on this month's invoice; a negative amount refunds
    Correct {
        #[command(flatten)]
        line: NewLine,
        /// The month that was wrong
        #[arg(long, value_parser = month)]
        month: String,
    },
    /// Show each topic's revenue, cost and margin
    Margin(margin::Arguments),
}

#[derive(clap::Args)]
struct View {
    /// Only this account's invoice
    #[arg(long)]
    account: Option<String>,
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    format: Page,
}

#[derive(clap::Args)]
struct Estimate {
    #[arg(default_value = "this", value_parser = month)]
    month: String,
    /// Price all usage by the plan in this file, to try it out
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    #[command(flatten)]
    view: View,
}

#[derive(clap::Args)]
struct NewLine {
    account: String,
    #[arg(allow_negative_numbers = true)]
    amount: String,
    /// It is printed on the invoice
    #[arg(long)]
    reason: String,
    /// A reference of your own, with which a retry adds no second line
    #[arg(long)]
    id: Option<String>,
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    format: Format,
}

const MONTHS: &[Column<Bill>] = &[
    ("month", |it| it.month.to_string()),
    ("closed_at", |it| optional(it.closed_at.map(time::format))),
    ("rows", |it| optional(it.seal.as_ref().map(|seal| seal.rows))),
    ("sha256", |it| optional(it.seal.as_ref().map(|seal| &seal.sha256))),
];

const ADJUSTMENT: &[Column<Adjustment>] = &[
    ("account", |it| it.account.to_string()),
    ("month", |it| it.month.to_string()),
    ("corrects", |it| optional(it.corrects)),
    ("amount", |it| it.amount.to_string()),
    ("currency", |it| it.currency.to_string()),
    ("reason", |it| it.reason.clone()),
    ("id", |it| it.id.clone()),
];

pub fn run(Arguments { action, place }: Arguments) -> Result<()> {
    let client = place.connect(Format::default())?;
    match action {
        Action::Preview(estimate) => estimate.run(&client, false),
        Action::Forecast(estimate) => estimate.run(&client, true),
        Action::Close { month, allow_unpriced, format } => {
            let (path, allow_unpriced) =
                (format!("/v1/invoices/{month}/close"), Some(allow_unpriced));
            format.print(&client.wait_for(
                Method::POST,
                &path,
                &CloseParameters { allow_unpriced },
            )?)
        }
        Action::Show { month, view: View { account, format } } => {
            let parameters = BillParameters { account, ..Default::default() };
            let bill: Bill =
                client.call(Method::GET, &format!("/v1/invoices/{month}"), &parameters)?;
            if bill.status != Status::Closed {
                bail!(
                    "{0} is not closed: `tierlog invoice preview {0}` shows it as it stands",
                    bill.month
                );
            }
            format.print(&bill)
        }
        Action::List { format } => {
            output::list(format, MONTHS, &client.call::<Vec<_>>(Method::GET, "/v1/invoices", &())?)
        }
        Action::Credit { line, month } => line.add(&client, month, None),
        Action::Correct { line, month } => line.add(&client, None, Some(month)),
        Action::Margin(arguments) => margin::run(&client, arguments),
    }
}

impl Estimate {
    fn run(self, client: &Client, forecast: bool) -> Result<()> {
        let (path, View { account, format }) = (format!("/v1/invoices/{}", self.month), self.view);
        let parameters = BillParameters { account, forecast: Some(forecast), format: None };
        format.print(&match self.plan {
            Some(file) => {
                client.post(&(path + "/try"), &parameters, read_file(&file, Plan::parse)?)?
            }
            None => client.call(Method::GET, &path, &parameters)?,
        })
    }
}

impl NewLine {
    fn add(self, client: &Client, month: Option<String>, corrects: Option<String>) -> Result<()> {
        let Self { account, amount, reason, id, format } = self;
        let body = serde_json::to_vec(&Adjusting { account, amount, reason, month, corrects, id })?;
        output::one(format, ADJUSTMENT, client.post("/v1/adjustments", &(), body)?)
    }
}

/// The broker's clock decides what `this` and `last` are. Checking here keeps a path a path.
fn month(text: &str) -> Result<String, tierlog_billing::Invalid> {
    Month::parse(text, Moment::ZERO).map(|_| text.trim().to_owned())
}
