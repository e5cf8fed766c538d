//! `tierlog invoice margin`.

use std::path::Path;

use anyhow::Result;
use tierlog_billing::csv::optional;
use tierlog_billing::{Decimal, Margin, Sheet};

use crate::cli::client::{Client, read_file};
use crate::cli::output::{self, Column, Format};
use crate::http::MarginParameters;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(default_value = "this", value_parser = super::month)]
    month: String,
    /// Your prices in a file, or s3-standard, s3-standard-ia, s3-glacier-instant, s3-express,
    /// gcs-standard, gcs-nearline, azure-hot or azure-cool
    #[arg(long, default_value = Sheet::DEFAULT)]
    sheet: String,
    /// Only this account's topics
    #[arg(long)]
    account: Option<String>,
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    format: Format,
}

const COLUMNS: &[Column<Margin>] = &[
    ("account", |it| optional(it.account.as_ref())),
    ("topic", |it| it.topic.to_string()),
    ("revenue", |it| it.revenue.to_string()),
    ("bucket_cost", |it| it.bucket_cost.to_string()),
    ("disk_cost", |it| it.disk_cost.to_string()),
    ("request_cost", |it| it.request_cost.to_string()),
    ("cost", |it| it.cost.to_string()),
    ("margin", |it| it.margin.to_string()),
    ("currency", |it| it.currency.to_string()),
];

pub fn run(client: &Client, Arguments { month, sheet, account, format }: Arguments) -> Result<()> {
    let file = match Sheet::built_in(&sheet) {
        Ok(text) => text.into(),
        Err(_) if Path::new(&sheet).exists() => read_file(sheet.as_ref(), Sheet::parse)?,
        Err(unknown) => return Err(unknown.into()),
    };
    let Sheet { name, region, date, .. } = Sheet::parse(&file)?;
    let (path, parameters) =
        (format!("/v1/invoices/{month}/margin"), MarginParameters { account, sheet: None });
    let margins: Vec<Margin> = client.post(&path, &parameters, file)?;
    output::list(format, COLUMNS, &margins)?;
    if format != Format::Table {
        return Ok(());
    }
    let sum = |of: fn(&Margin) -> Decimal| margins.iter().map(of).sum::<Decimal>();
    let (revenue, cost, margin) = (sum(|it| it.revenue), sum(|it| it.cost), sum(|it| it.margin));
    output::line(format_args!("\nRevenue {revenue}, cost {cost}, margin {margin}."))?;
    output::line(format_args!("Costs are at the prices of {name} in {region}, as of {date}."))
}
