//! How long a busy month takes to report, beside a bare read of its rows, and in how much memory.

use std::fs;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::{Parser, value_parser};
use serde_json::Value;
use tierlog_billing::text::time;
use tierlog_billing::{Month, plan};
use tierlog_protocol::{Moment, batch};
use tierlog_tests::broker::Broker;
use tierlog_tests::process;
use tierlog_tests::time::now_ms;

use crate::report::Report;
use crate::versus::gauge::Gauge;

const TOPIC_PARTITIONS: u32 = 10;

/// Measures reports on last month and prints a Markdown table.
///
/// It builds Tierlog unless TIERLOG_BIN names a binary.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo bench -p tierlog-benches --bench ledger --")]
pub struct Options {
    /// How many partitions were busy, for each ledger
    #[arg(long, value_delimiter = ',', default_value = "1000,10000", value_parser = value_parser!(u32).range(10..))]
    partitions: Vec<u32>,

    /// How often each figure is measured
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,

    /// Passed by `cargo bench`.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

pub fn measure(options: &Options) -> Result<Report> {
    let (month, mut report) =
        (Month::parse("last", Moment::from_millis(now_ms()))?, Report::default());
    let range = format!("--from {} --to {}", time::brief(month.start()), time::brief(month.end()));
    for &partitions in &options.partitions {
        eprintln!("Metering {month} for {partitions} partitions");
        let broker = prepare(month, partitions / TOPIC_PARTITIONS)?;
        let gauge = Gauge::new(broker.pid());
        for _ in 0..options.rounds {
            let began = Instant::now();
            let rows = read_rows(&broker, month)?;
            let bare = began.elapsed().as_secs_f64();
            report.add(&format!("{partitions} partitions: a bare read of {rows} rows, s"), bare);
            for (name, line) in [
                ("usage", format!("usage {range}")),
                ("invoices", format!("invoice preview {month}")),
            ] {
                let began = Instant::now();
                let (_, memory) = gauge.peak_anonymous_memory(|| ask(&broker, &line))?;
                let seconds = began.elapsed().as_secs_f64();
                report.add(&format!("{partitions} partitions: {name}, s"), seconds);
                report.add(
                    &format!("{partitions} partitions: {name}, times the bare read"),
                    seconds / bare,
                );
                report.add(
                    &format!("{partitions} partitions: {name}, the broker's MiB"),
                    memory.as_mib(),
                );
            }
        }
        let topics = ask(&broker, &format!("usage {range}"))?.as_array().map_or(0, Vec::len);
        ensure!(topics as u32 == partitions / TOPIC_PARTITIONS, "the report has {topics} topics");
    }
    Ok(report)
}

/// A broker that has just started, with its books up to date and a day's window in its plan.
fn prepare(month: Month, topics: u32) -> Result<Broker> {
    let mut broker = Broker::unstarted(&[("tier.interval.ms", "1000")]);
    let runtime = tokio::runtime::Runtime::new()?;
    runtime.block_on(tierlog::rehearsal::busy_month(
        &broker.data_dir(),
        month,
        topics,
        TOPIC_PARTITIONS,
    ))?;
    broker.boot();
    let file = broker.path("plan.toml");
    fs::write(
        &file,
        format!(
            "effective = {month}-01\n{}",
            plan::EXAMPLE.replacen("\"standard\"", "\"default\"", 1)
        ),
    )?;
    ask(&broker, &format!("plan apply {}", file.display()))?;
    ask(&broker, "tier flush")?;
    broker.restart();
    ask(&broker, "tier flush")?;
    rustix::fs::sync();
    Ok(broker)
}

fn ask(broker: &Broker, line: &str) -> Result<Value> {
    let mut command = process::tierlog();
    let output = command
        .args(line.split(' '))
        .args(["--format=json", "--url", broker.http_address()])
        .output()?;
    ensure!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// The least that any consumer of `__usage` must do: decompress the month's batches and walk their
/// records, on one thread and without parsing them.
fn read_rows(broker: &Broker, month: Month) -> Result<u64> {
    let (ledger, mut rows) = (broker.connect().find_topic("__usage").partition(0), 0);
    for path in broker.segments(&ledger) {
        for batch in batch::split(&fs::read(&path)?) {
            let batch = batch.with_context(|| format!("cannot read {}", path.display()))?;
            if month.end() < batch.header.max_timestamp() {
                return Ok(rows);
            }
            batch.for_each(|_| rows += 1)?;
        }
    }
    Ok(rows)
}
