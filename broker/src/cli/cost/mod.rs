//! `tierlog cost`: the cost lab.

mod calibrate;
mod compare;
mod files;
mod simulate;
mod sweep;
mod what_if;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Subcommand;
use serde::Serialize;
use tierlog_billing::Invalid;
use tierlog_billing::plan::MAX_FILE_BYTES;
use tierlog_cost::{Progress, Scenario, Simulation, Table, scenario};

use super::Misuse;
use super::client::read_up_to;
use super::output::{self, Format};
use crate::progress;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tierlog cost init my.toml && tierlog cost simulate my.toml --report my.html
  tierlog cost what-if orders --set retention.ms=30d")]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write a scenario to start from
    Init(files::Init),
    /// Run a scenario, and show its bill and the data at risk
    Simulate(simulate::Arguments),
    /// Run a scenario with each choice of some settings or price sheets, and mark the cheapest
    Sweep(sweep::Arguments),
    /// Ask a live broker's ledger what other settings would do to a topic
    WhatIf(what_if::Arguments),
    /// Price a scenario on managed services too
    Compare(compare::Arguments),
    /// Play a short scenario on a real broker and bucket, and show predicted beside measured
    Calibrate(calibrate::Arguments),
    /// List the built-in prices of buckets and services, or print a file of them to edit
    Sheet(files::Sheet),
}

pub fn run(Arguments { command }: Arguments) -> Result<()> {
    match command {
        Command::Init(arguments) => files::init(arguments),
        Command::Simulate(arguments) => simulate::run(arguments),
        Command::Sweep(arguments) => sweep::run(arguments),
        Command::WhatIf(arguments) => what_if::run(arguments),
        Command::Compare(arguments) => compare::run(arguments),
        Command::Calibrate(arguments) => calibrate::run(arguments),
        Command::Sheet(arguments) => files::sheet(arguments),
    }
}

#[derive(clap::Args)]
struct Output {
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    format: Format,
    /// Also write the result as one page with charts
    #[arg(long, value_name = "FILE.html", value_parser = report_path)]
    report: Option<PathBuf>,
}

/// A result in each of its forms.
trait Shown: Serialize {
    fn print(&self) -> Result<()>;
    /// The first row holds the headings.
    fn csv(&self) -> Vec<Vec<String>>;
    fn html(&self) -> String;
}

impl Output {
    /// The page is written first, since a reader that closes the pipe ends the command.
    fn show(&self, result: &impl Shown) -> Result<()> {
        let write = |path: &PathBuf| {
            std::fs::write(path, result.html())
                .with_context(|| format!("cannot write {}", path.display()))
        };
        let written = self.report.iter().try_for_each(write);
        let printed = match self.format {
            Format::Table => result.print(),
            Format::Json => output::json(result),
            Format::Csv => output::bytes(&tierlog_billing::csv::grid(result.csv())),
        };
        written.and(printed)
    }
}

/// Refuses before the work what would fail after it, or would overwrite a scenario.
fn report_path(text: &str) -> Result<PathBuf, String> {
    let (path, name) = (PathBuf::from(text), text.to_lowercase());
    match path.parent().filter(|folder| !folder.as_os_str().is_empty() && !folder.is_dir()) {
        Some(folder) => Err(format!("there is no folder {}", folder.display())),
        None if name.ends_with(".html") || name.ends_with(".htm") => Ok(path),
        None => Err("give a name that ends in .html".into()),
    }
}

/// The files that it names are beside it.
fn read_scenario(path: &Path) -> Result<Scenario> {
    let folder = path.parent().unwrap_or(Path::new(""));
    let load = |name: &str| read_up_to(&folder.join(name), MAX_FILE_BYTES);
    Scenario::parse(&read_up_to(path, scenario::MAX_FILE_BYTES)?, &load).map_err(in_file(path))
}

fn read_simulation(path: &Path) -> Result<Simulation> {
    Simulation::new(read_scenario(path)?).map_err(in_file(path))
}

fn in_file(path: &Path) -> impl Fn(Invalid) -> anyhow::Error {
    move |error| Misuse(format!("{}: {error}", path.display())).into()
}

/// A file that a flag names.
fn load(name: &str) -> Result<Vec<u8>, Invalid> {
    read_up_to(Path::new(name), MAX_FILE_BYTES)
}

/// Never replaces a file.
fn create(path: &Path, text: &str) -> Result<()> {
    let created = std::fs::File::create_new(path).and_then(|mut it| it.write_all(text.as_bytes()));
    created.map_err(|error| Misuse(format!("cannot create {}: {error}", path.display())).into())
}

fn with_progress<T>(steps: u64, work: impl FnOnce(Progress<'_>) -> T) -> T {
    let bar = progress::share("Simulating", steps);
    work(&|steps| bar.inc(steps))
}

fn table(table: &Table) -> Result<()> {
    output::line("")?;
    output::grid(&table.headings, &table.rows)
}

fn paragraph(lines: &[String]) -> Result<()> {
    if lines.is_empty() { Ok(()) } else { output::line(format_args!("\n{}", lines.join("\n"))) }
}

/// A row of CSV, from anything that prints.
macro_rules! row {
    ($($cell:expr),+ $(,)?) => { vec![$($cell.to_string()),+] };
}
use row;
