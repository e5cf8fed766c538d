//! What tiering costs in time and in requests, on MinIO behind a proxy that delays and counts.

mod history;
mod replay;

use std::time::{Duration, Instant};

use anyhow::Result;
use bytesize::ByteSize;
use clap::{Parser, ValueEnum, value_parser};
use tierlog_load::{self as load, Batch, Topic};
use tierlog_tests::broker::Broker;
use tierlog_tests::topic::Partition;

use crate::report::Report;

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

/// A new partition with `bytes` of copies of `batch`, as the load generator and the harness name it.
fn filled(broker: &Broker, batch: &Batch, bytes: u64) -> Result<(Topic, Partition)> {
    let topic = Topic::create(broker.address().parse()?, 1)?;
    load::fill(&topic, batch, bytes)?;
    let partition = broker.connect().find_topic(&topic.name()).partition(0);
    Ok((topic, partition))
}

fn timed(work: impl FnOnce()) -> Duration {
    let began = Instant::now();
    work();
    began.elapsed()
}
