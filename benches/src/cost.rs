//! How long `tierlog cost simulate` takes and in how much memory: for each example, and for 1,000
//! skewed partitions over ever longer times.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use clap::{Parser, value_parser};
use serde_json::Value;
use tierlog_cost::scenario::EXAMPLES;
use tierlog_tests::process;

use crate::report::Report;

/// Times simulations and prints a Markdown table.
///
/// It builds Tierlog unless TIERLOG_BIN names a binary.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo bench -p tierlog-benches --bench cost --")]
pub struct Options {
    /// How long the large scenario runs, for each measure. The first is the base of the ratios
    #[arg(long, value_delimiter = ',', default_value = "1,3,12", value_parser = value_parser!(u32).range(1..=120))]
    months: Vec<u32>,

    /// How often each figure is measured
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,

    /// Passed by `cargo bench`.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

struct Run {
    seconds: f64,
    mebibytes: f64,
    segments: f64,
}

pub fn measure(options: &Options) -> Result<Report> {
    let (folder, mut report) = (tempfile::tempdir()?, Report::default());
    for _ in 0..options.rounds {
        for (name, text) in EXAMPLES {
            report.add(&format!("{name}, s"), simulate(folder.path(), text)?.seconds);
        }
        let mut base = None;
        for months in &options.months {
            let text = format!(
                "duration = '{months} months'\nsettings.retention.ms = '30d'
                [[topic]]\nname = 't'\npartitions = 1000\nskew = 1\nrate = '100 MiB/s'\ndaily_swing = '40%'"
            );
            let Run { seconds, mebibytes, segments } = simulate(folder.path(), &text)?;
            let each = seconds / segments;
            let mut add =
                |measure, value| report.add(&format!("{months} months: {measure}"), value);
            add("million segments", segments / 1e6);
            add("s", seconds);
            add("MiB", mebibytes);
            add("time for a segment, as a ratio", each / *base.get_or_insert(each));
        }
    }
    Ok(report)
}

fn simulate(folder: &Path, scenario: &str) -> Result<Run> {
    let (input, output) = (folder.join("scenario.toml"), folder.join("outcome.json"));
    fs::write(&input, scenario)?;
    let mut command = process::tierlog();
    command.args(["cost", "simulate", "--format=json"]).arg(input);
    command.stdout(fs::File::create(&output)?).stderr(Stdio::inherit());

    let (began, mut child, mut kibibytes) = (Instant::now(), command.spawn()?, 0.0);
    while child.try_wait()?.is_none() {
        kibibytes = peak_resident_kibibytes(child.id()).unwrap_or(kibibytes);
        thread::sleep(Duration::from_millis(10));
    }
    let seconds = began.elapsed().as_secs_f64();
    ensure!(child.wait()?.success(), "the simulation failed");
    let outcome: Value = serde_json::from_slice(&fs::read(output)?)?;
    let segments = outcome["counts"]["uploads"].as_f64().context("the outcome has no uploads")?;
    Ok(Run { seconds, mebibytes: kibibytes / 1024.0, segments })
}

fn peak_resident_kibibytes(pid: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    line.trim_end_matches("kB").trim().parse().ok()
}
