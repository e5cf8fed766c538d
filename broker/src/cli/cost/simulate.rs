//! `tierlog cost simulate`.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use tierlog_billing::csv::optional;
use tierlog_cost::{Outcome, report};

use super::{Output, Shown, paragraph, read_simulation, row, table, with_progress};
use crate::cli::output;

#[derive(clap::Args)]
pub struct Arguments {
    /// A scenario, as `tierlog cost init` writes one
    file: PathBuf,
    /// Show the curve over time in place of the bill. JSON always has both
    #[arg(long)]
    curve: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Curve(Outcome);

pub fn run(Arguments { file, curve, output }: Arguments) -> Result<()> {
    let simulation = read_simulation(&file)?;
    let outcome = with_progress(simulation.steps(), |progress| simulation.run(progress));
    if curve { output.show(&Curve(outcome)) } else { output.show(&outcome) }
}

impl Shown for Outcome {
    fn print(&self) -> Result<()> {
        output::line(format_args!("{}: {}", self.name, self.headline()))?;
        table(&self.bill())?;
        if self.months.len() > 1 {
            table(&self.by_month())?;
        }
        paragraph(&[self.findings(), self.notes.clone()].concat())
    }

    fn csv(&self) -> Vec<Vec<String>> {
        let mut rows = vec![row![
            "month",
            "duration_ms",
            "item",
            "class",
            "quantity",
            "unit",
            "amount",
            "currency",
            "basis"
        ]];
        for (number, bill) in (1..).zip(&self.months) {
            let (ms, currency) = (bill.duration_ms, self.currency);
            rows.extend(bill.lines.iter().map(|it| {
                row![
                    number,
                    ms,
                    it.item,
                    optional(it.class),
                    it.quantity,
                    it.unit,
                    it.amount,
                    currency,
                    it.basis.name()
                ]
            }));
            let sums =
                [("cost", Some(bill.cost)), ("revenue", bill.revenue), ("margin", bill.margin)];
            rows.extend(sums.iter().filter_map(|&(item, amount)| {
                Some(row![number, ms, item, "", "", "", amount?, currency, "sum"])
            }));
        }
        rows
    }

    fn html(&self) -> String {
        report::outcome(self)
    }
}

impl Shown for Curve {
    fn print(&self) -> Result<()> {
        output::line(format_args!("{}: {}", self.0.name, self.0.headline()))?;
        table(&self.0.over_time())
    }

    fn csv(&self) -> Vec<Vec<String>> {
        let headings = row![
            "at_ms",
            "bytes_in_per_second",
            "retained_bytes",
            "bucket_bytes",
            "disk_bytes",
            "at_risk_bytes",
            "puts",
            "gets",
            "cost"
        ];
        let rows = self.0.curve.iter().map(|it| {
            row![
                it.at_ms,
                it.bytes_in_per_second,
                it.retained_bytes,
                it.bucket_bytes,
                it.disk_bytes,
                it.at_risk_bytes,
                it.puts,
                it.gets,
                it.cost
            ]
        });
        [headings].into_iter().chain(rows).collect()
    }

    fn html(&self) -> String {
        self.0.html()
    }
}
