//! `tierlog cost compare`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tierlog_billing::invalid;
use tierlog_cost::compare::{BUILT_IN, Comparison, Service, compare};
use tierlog_cost::report;

use super::{Output, Shown, in_file, load, paragraph, read_simulation, row, table, with_progress};
use crate::cli::output;

#[derive(clap::Args)]
pub struct Arguments {
    /// A scenario, as `tierlog cost init` writes one
    file: PathBuf,
    /// Only this service: one of `tierlog cost sheet`, or a file of yours. It may be given again
    #[arg(long, value_name = "NAME|FILE", default_values = BUILT_IN.map(|it| it.0), hide_default_value = true)]
    service: Vec<String>,
    #[command(flatten)]
    output: Output,
}

pub fn run(Arguments { file, service, output }: Arguments) -> Result<()> {
    let services: Vec<_> = service.iter().map(|name| find(name)).collect::<Result<_>>()?;
    let simulation = read_simulation(&file)?;
    output.show(&with_progress(simulation.steps(), |progress| {
        compare(&simulation, &services, progress)
    }))
}

fn find(name: &str) -> Result<Service> {
    let bytes = match BUILT_IN.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim())) {
        Some(&(_, text)) => text.into(),
        None if Path::new(name).exists() => load(name)?,
        None => invalid!(
            "there is no service {name:?}: give a file, or {}",
            BUILT_IN.map(|it| it.0).join(", ")
        ),
    };
    Service::parse(&bytes).map_err(in_file(name.as_ref()))
}

impl Shown for Comparison {
    fn print(&self) -> Result<()> {
        output::line(format_args!("{}: {}", self.name, self.headline()))?;
        table(&self.table())?;
        paragraph(&self.findings())
    }

    fn csv(&self) -> Vec<Vec<String>> {
        let headings = row![
            "service",
            "cost",
            "monthly_cost",
            "floor",
            "currency",
            "holds_retention",
            "is_complete",
            "prices",
            "notes"
        ];
        let rows = self.offers.iter().map(|it| {
            row![
                it.service,
                it.cost,
                it.monthly_cost,
                it.floor,
                it.currency,
                it.holds_retention,
                it.is_complete,
                it.prices,
                it.notes.join(" ")
            ]
        });
        [headings].into_iter().chain(rows).collect()
    }

    fn html(&self) -> String {
        report::comparison(self)
    }
}
