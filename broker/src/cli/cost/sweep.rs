//! `tierlog cost sweep`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use tierlog_billing::csv::optional;
use tierlog_billing::text;
use tierlog_cost::report;
use tierlog_cost::sweep::{Limits, Risk, Sweep, Swept, Vary};

use super::{Output, Shown, load, paragraph, read_scenario, row, table, with_progress};
use crate::cli::output;

#[derive(clap::Args)]
pub struct Arguments {
    /// A scenario, as `tierlog cost init` writes one
    file: PathBuf,
    /// A setting, or `sheet`, with the values to try. Given again, every combination is tried
    #[arg(long, required = true, value_name = "KEY=A,B,...")]
    vary: Vec<Vary>,
    /// Vary the settings of only this topic. It may be given again
    #[arg(long)]
    topic: Vec<String>,
    /// The most that disks may hold, with every replica
    #[arg(long, value_name = "SIZE", value_parser = |it: &str| text::size(it.trim()).ok_or("give a size, such as 500GiB"))]
    max_disk: Option<u64>,
    /// The most that may be outside the bucket, as a size (10GiB) or an age (15m), or once as each
    #[arg(long, value_name = "SIZE|AGE")]
    max_risk: Vec<Risk>,
    #[command(flatten)]
    output: Output,
}

pub fn run(Arguments { file, vary, topic, max_disk, max_risk, output }: Arguments) -> Result<()> {
    let sweep = Sweep::new(read_scenario(&file)?, &vary, &topic, &load)?;
    let limits = Limits { disk_bytes: max_disk, risks: max_risk };
    let swept = with_progress(sweep.steps(), |progress| sweep.run(&limits, progress))?;
    output.show(&swept)?;
    ensure!(
        swept.choices.iter().any(|it| it.cheapest),
        "no choice meets the limits: raise them, or vary more"
    );
    Ok(())
}

impl Shown for Swept {
    fn print(&self) -> Result<()> {
        output::line(format_args!("{}: {}", self.name, self.headline()))?;
        table(&self.table())?;
        paragraph(&self.notes)?;
        paragraph(&self.commands)
    }

    fn csv(&self) -> Vec<Vec<String>> {
        let headings = row![
            "cost",
            "monthly_cost",
            "owed",
            "margin",
            "currency",
            "disk_peak_bytes",
            "at_risk_bytes",
            "at_risk_ms",
            "within_limits",
            "cheapest"
        ];
        let rows = self.choices.iter().map(|it| {
            let figures = row![
                it.cost,
                it.monthly_cost,
                it.owed,
                optional(it.margin),
                self.currency,
                it.disk_peak_bytes,
                it.at_risk_bytes,
                it.at_risk_ms,
                it.within_limits,
                it.cheapest
            ];
            [it.values.clone(), figures].concat()
        });
        [[self.keys.clone(), headings].concat()].into_iter().chain(rows).collect()
    }

    fn html(&self) -> String {
        report::sweep(self)
    }
}
