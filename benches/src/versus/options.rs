//! The benchmark's command line.

use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::builder::PossibleValuesParser;
use clap::{Parser, ValueEnum, value_parser};
use tierlog_load::Limit;

use super::catalogue::{Suite, WORKLOADS, Workload};
use super::contender::Contender;

/// Compares Tierlog with Apache Kafka and prints Markdown tables.
///
/// It fetches Kafka and MinIO, and builds Tierlog unless TIERLOG_BIN names a binary.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo bench -p tierlog-benches --bench versus_kafka --")]
pub struct Options {
    /// Run only these suites
    #[arg(long, value_delimiter = ',')]
    suite: Vec<Suite>,

    /// Run only these workloads; the figures are then not kept for the docs
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(WORKLOADS.iter().map(|it| it.name)))]
    workload: Vec<String>,

    /// Run only these contenders; the figures are then not kept for the docs
    #[arg(long, value_delimiter = ',')]
    contender: Vec<Contender>,

    /// Measured trials of each workload on each contender; at most 100
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..=100))]
    pub(super) rounds: u32,

    /// The least unmeasured trials that Kafka gets before each workload, to warm its JVM; at most 100
    #[arg(long, default_value_t = 2, value_parser = value_parser!(u32).range(..=100))]
    pub(super) warm_ups: u32,

    /// The longest that one trial writes, from 100ms to 30s
    #[arg(long, default_value = "2s", value_parser = duration)]
    duration: Duration,

    /// The most that one trial writes, from 16MiB to 16GiB
    #[arg(long, default_value = "2GiB", value_parser = bytes::<16>)]
    bytes: u64,

    /// A folder on the disk to measure [default: under Cargo's target folder]
    #[arg(long)]
    pub(super) dir: Option<PathBuf>,

    /// Put the latest figures of every suite into docs/performance.md and docs/charts
    #[arg(long, conflicts_with_all = ["workload", "contender"])]
    pub(super) write_docs: bool,

    /// Measure nothing, and show the figures that earlier runs kept
    #[arg(long, conflicts_with_all = ["workload", "contender"])]
    pub(super) render: bool,

    /// Passed by `cargo bench`.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

impl Options {
    /// In the order of declaration, and each once.
    pub(super) fn suites(&self) -> impl Iterator<Item = Suite> {
        Suite::value_variants().iter().copied().filter(|suite| is_chosen(&self.suite, suite))
    }

    pub(super) fn workloads(&self, suite: Suite) -> impl Iterator<Item = &'static Workload> {
        let wanted = move |it: &&Workload| is_chosen(&self.workload, &it.name.into());
        WORKLOADS.iter().filter(move |it| it.suite == suite).filter(wanted)
    }

    pub(super) fn contenders(&self, workload: &Workload) -> Vec<Contender> {
        workload.contenders().into_iter().filter(|it| is_chosen(&self.contender, it)).collect()
    }

    pub(super) fn runs_whole_suites(&self) -> bool {
        self.workload.is_empty() && self.contender.is_empty()
    }

    pub(super) fn limit(&self) -> Limit {
        Limit { duration: self.duration, bytes: self.bytes }
    }
}

pub fn is_chosen<T: PartialEq>(chosen: &[T], item: &T) -> bool {
    chosen.is_empty() || chosen.contains(item)
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let fits = (Duration::from_millis(100)..=Duration::from_secs(30)).contains(&duration);
    fits.then_some(duration).ok_or("it must be from 100ms to 30s".into())
}

/// A size from 16 MiB to `MOST_GIB`.
pub fn bytes<const MOST_GIB: u64>(text: &str) -> Result<u64, String> {
    let size = text.parse::<ByteSize>()?;
    let fits = (ByteSize::mib(16)..=ByteSize::gib(MOST_GIB)).contains(&size);
    fits.then_some(size.as_u64()).ok_or(format!("it must be from 16MiB to {MOST_GIB}GiB"))
}
