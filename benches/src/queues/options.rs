//! The benchmark's command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, ValueEnum, value_parser};
use tierlog_load::Limit;

use super::case::Case;
use crate::versus::options::{bytes, duration, is_chosen};
use crate::versus::rounds;

/// Compares Tierlog's share groups with Apache Kafka's and prints a Markdown table.
///
/// It fetches Kafka, and builds Tierlog unless TIERLOG_BIN names a binary.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo bench -p tierlog-benches --bench queues --")]
pub struct Options {
    /// Run only these cases
    #[arg(long, value_delimiter = ',')]
    case: Vec<Case>,

    /// Measured trials of each case on each broker; at most 100
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..=100))]
    pub(super) rounds: u32,

    /// The least unmeasured trials that Kafka gets before each case; at most 100
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(..=100))]
    pub(super) warm_ups: u32,

    /// The longest that a new Kafka is loaded while its JVM still compiles
    #[arg(long, default_value = "70s", value_parser = humantime::parse_duration)]
    pub(super) jit_limit: Duration,

    /// The timed part of one trial, from 100ms to 30s
    #[arg(long, default_value = "2s", value_parser = duration)]
    pub(super) duration: Duration,

    /// Each case's backlog, from 16MiB to 4GiB; a quarter of this for `small`
    #[arg(long, default_value = "1GiB", value_parser = bytes::<4>)]
    pub(super) bytes: u64,

    /// The bytes of a record's value, from 1 to 1024
    #[arg(long, default_value_t = 256, value_parser = value_parser!(u16).range(1..=1024))]
    pub(super) record_bytes: u16,

    /// The most bytes that a fetch asks for; Kafka's client has 52428800 [default: just its records]
    #[arg(long, value_parser = value_parser!(i32).range(1..))]
    pub(super) fetch_bytes: Option<i32>,

    /// A setting of both brokers
    #[arg(long, value_name = "KEY=VALUE")]
    pub(super) set: Vec<String>,

    /// A setting of Kafka alone
    #[arg(long, value_name = "KEY=VALUE")]
    pub(super) kafka_set: Vec<String>,

    /// A folder on the disk to measure [default: under Cargo's target folder]
    #[arg(long)]
    pub(super) dir: Option<PathBuf>,

    /// Passed by `cargo bench`.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

impl Options {
    pub(super) fn cases(&self) -> Vec<Case> {
        Case::value_variants().iter().copied().filter(|it| is_chosen(&self.case, it)).collect()
    }

    /// What the table says of the run.
    pub(super) fn conditions(&self) -> String {
        let limit = Limit { duration: self.duration, bytes: self.bytes };
        let mut parts = vec![rounds::conditions(self.rounds, limit)];
        parts.push(format!("Records have {} B.", self.record_bytes));
        parts.extend(self.fetch_bytes.map(|it| format!("A fetch asks for {it} B.")));
        parts.extend(self.set.iter().map(|it| format!("Both brokers have `{it}`.")));
        parts.extend(self.kafka_set.iter().map(|it| format!("Kafka has `{it}`.")));
        if cfg!(debug_assertions) {
            parts.push("The client is a debug build, and may be the limit.".into());
        }
        parts.join(" ")
    }
}
