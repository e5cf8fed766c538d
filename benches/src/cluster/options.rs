//! The benchmark's command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, ValueEnum, value_parser};
use tierlog_load::Limit;

use crate::versus::contender::Contender::{self, Caching, Durable, Kafka};
use crate::versus::options::{bytes, duration, is_chosen};

pub const CONTENDERS: &[Contender] = &[Kafka, Caching, Durable];

/// Compares three Tierlog brokers with three Apache Kafka nodes and prints Markdown tables.
///
/// It fetches Kafka and etcd, and builds Tierlog unless TIERLOG_BIN names a binary.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo bench -p tierlog-benches --bench cluster --")]
pub struct Options {
    /// Run only these parts
    #[arg(long, value_delimiter = ',', default_value = "small,large,latency,failover")]
    part: Vec<Part>,

    /// Run only these contenders
    #[arg(long, value_delimiter = ',', value_parser = contender())]
    contender: Vec<Contender>,

    /// Measured trials of each produce part on each contender; at most 100
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..=100))]
    pub(super) rounds: u32,

    /// The least unmeasured trials that Kafka gets before each produce part; at most 100
    #[arg(long, default_value_t = 2, value_parser = value_parser!(u32).range(..=100))]
    pub(super) warm_ups: u32,

    /// The longest that a new Kafka cluster is loaded while its JVMs still compile
    #[arg(long, default_value = "3m", value_parser = humantime::parse_duration)]
    pub(super) jit_limit: Duration,

    /// The longest that one trial writes, from 100ms to 30s; twice this for latency
    #[arg(long, default_value = "2s", value_parser = duration)]
    duration: Duration,

    /// The most that one trial writes to each replica, from 16MiB to 2GiB
    #[arg(long, default_value = "1GiB", value_parser = bytes::<2>)]
    bytes: u64,

    /// The records a second at which latency is measured, from 100 to 50000
    #[arg(long, default_value_t = 10_000, value_parser = value_parser!(u32).range(100..=50_000))]
    pub(super) rate: u32,

    /// Failovers of each contender, each on a new cluster; at most 100
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=100))]
    pub(super) failovers: u32,

    /// The partitions of a failover, from 3 to 50000
    #[arg(long, default_value_t = 10_000, value_parser = value_parser!(i32).range(3..=50_000))]
    pub(super) partitions: i32,

    /// A folder on the disk to measure [default: under Cargo's target folder]
    #[arg(long)]
    pub(super) dir: Option<PathBuf>,

    /// Passed by `cargo bench`.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Part {
    /// Throughput in small batches
    Small,
    /// Throughput in large batches
    Large,
    /// Produce latency at a fixed rate
    Latency,
    /// Tierlog after kill -9 of one broker
    Failover,
    /// The same for Kafka, which takes minutes to make the partitions
    KafkaFailover,
}

impl Options {
    pub(super) fn runs(&self, part: Part) -> bool {
        self.part.contains(&part)
    }

    pub(super) fn contenders(&self) -> Vec<Contender> {
        CONTENDERS.iter().copied().filter(|it| is_chosen(&self.contender, it)).collect()
    }

    pub(super) fn limit(&self) -> Limit {
        Limit { duration: self.duration, bytes: self.bytes }
    }
}

fn contender() -> impl TypedValueParser<Value = Contender> {
    PossibleValuesParser::new(CONTENDERS.iter().filter_map(ValueEnum::to_possible_value))
        .try_map(|name| Contender::from_str(&name, false))
}
