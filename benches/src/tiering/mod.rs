//! What tiering costs in time and in requests, on MinIO behind a proxy that delays and counts.

mod history;
mod replay;

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::Result;
use bytesize::ByteSize;
use clap::{Parser, ValueEnum, value_parser};
use comfy_table::Table;
use comfy_table::presets::ASCII_MARKDOWN;
use tierlog_tests::broker::Broker;
use tierlog_tests::topic::Partition;

use crate::load::{self, Batch, Limit, Producers, Topic};
use crate::spread::Spread;

/// Measures tiering against MinIO and prints a Markdown table.
///
/// It fetches MinIO, and builds Tierlog unless TIERLOG_BIN names a binary.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo bench -p tierlog-benches --bench tiering --")]
pub struct Options {
    /// Run only this part
    #[arg(long)]
    part: Option<Part>,

    /// How often each figure is measured
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,

    /// What the proxy adds to each request
    #[arg(long, default_value = "50ms", value_parser = humantime::parse_duration)]
    delay: Duration,

    /// The size of the partition that is replayed
    #[arg(long, default_value = "2GiB")]
    bytes: ByteSize,

    /// The remote segments of the partition with a long history
    #[arg(long, default_value_t = 100_000, value_parser = value_parser!(u64).range(1..))]
    segments: u64,

    /// Passed by `cargo bench`.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Part {
    /// Reading a partition from the bucket
    Replay,
    /// A partition with very many segments, beside a new one
    History,
}

pub fn measure(options: &Options) -> Result<Report> {
    let mut report = Report::default();
    if options.part != Some(Part::History) {
        replay::measure(options, &mut report)?;
    }
    if options.part != Some(Part::Replay) {
        history::measure(options, &mut report)?;
    }
    Ok(report)
}

/// A row for each measure, in the order first seen, with its values from every round.
#[derive(Debug, Default)]
pub struct Report(Vec<(String, Vec<f64>)>);

impl Report {
    pub(crate) fn add(&mut self, measure: &str, value: f64) {
        eprintln!("  {measure}: {value:.2}");
        match self.0.iter_mut().find(|(known, _)| known == measure) {
            Some((_, values)) => values.push(value),
            None => self.0.push((measure.into(), vec![value])),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new();
        table.load_style(ASCII_MARKDOWN).set_header(["Measure", "Median (least to most)"]);
        for (measure, values) in &self.0 {
            let spread = Spread::of(values.clone()).map(|spread| spread.to_string());
            table.add_row([measure.clone(), spread.unwrap_or_default()]);
        }
        write!(f, "{table}")
    }
}

/// A new partition with `bytes` of copies of `batch`, as the load generator and the harness name it.
fn filled(broker: &Broker, batch: &Batch, bytes: u64) -> Result<(Topic, Partition)> {
    let topic = Topic::create(broker.address().parse()?, 1)?;
    let limit = Limit { duration: Duration::from_hours(1), bytes };
    load::produce(&topic, batch, Producers { connections: 1, in_flight: 5 }, limit)?;
    let partition = broker.connect().find_topic(&topic.name()).partition(0);
    Ok((topic, partition))
}

fn timed(work: impl FnOnce()) -> Duration {
    let began = Instant::now();
    work();
    began.elapsed()
}
