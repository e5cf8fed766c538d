//! The benchmark's command line.

use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::{Parser, ValueEnum, value_parser};
use tierlog_load::Limit;

use super::{Contender, Workload};

/// Compares Tierlog with Apache Kafka and prints a Markdown table.
///
/// It fetches Kafka, and builds Tierlog unless TIERLOG_BIN names a binary.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo bench -p tierlog-benches --bench versus_kafka --")]
pub struct Options {
    /// Measured rounds, each of every workload on every contender
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    pub(super) rounds: u32,

    /// Unmeasured rounds that Kafka gets first, to warm its JVM
    #[arg(long, default_value_t = 2)]
    pub(super) warm_ups: u32,

    /// Run only these workloads
    #[arg(long, value_delimiter = ',')]
    workload: Vec<Workload>,

    /// Run only these brokers
    #[arg(long, value_delimiter = ',')]
    contender: Vec<Contender>,

    /// The longest that one trial writes
    #[arg(long, default_value = "3s", value_parser = humantime::parse_duration)]
    duration: Duration,

    /// The most that one throughput trial writes
    #[arg(long, default_value = "2GiB")]
    bytes: ByteSize,

    /// A folder on the disk to measure [default: under Cargo's target folder]
    #[arg(long)]
    pub(super) dir: Option<PathBuf>,

    /// Passed by `cargo bench`.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

impl Options {
    pub(super) fn workloads(&self) -> Vec<Workload> {
        chosen_or_all(&self.workload)
    }

    pub(super) fn contenders(&self) -> Vec<Contender> {
        chosen_or_all(&self.contender)
    }

    pub(super) fn limit(&self) -> Limit {
        Limit { duration: self.duration, bytes: self.bytes.as_u64() }
    }
}

/// In the order of declaration, and each once.
fn chosen_or_all<T: ValueEnum + PartialEq>(chosen: &[T]) -> Vec<T> {
    let wanted = |variant: &&T| chosen.is_empty() || chosen.contains(variant);
    T::value_variants().iter().filter(wanted).cloned().collect()
}
