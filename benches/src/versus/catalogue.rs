//! The suites and their workloads.

use anyhow::Result;
use tierlog_load::{Batch, Codec, Dialect, Producers};

use super::contender::Contender::{self, *};

/// Compressed values shrink by about this much.
const RATIO: u32 = 4;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum Suite {
    /// Throughput, CPU, latency, memory and start-up
    Headline,
    /// Kafka's own producer and consumer benchmarks
    Java,
    /// Codecs, partitions, connections, fan-out, transactions and commits
    More,
    /// Tierlog with tiering on, beside tiering off
    Tiering,
    /// Tierlog at rest with many partitions, and after kill -9
    Idle,
}

pub struct Workload {
    pub suite: Suite,
    pub name: &'static str,
    pub title: &'static str,
    pub kind: Kind,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Produce(Shape),
    Consume { consumers: usize },
    Steady { rate: u32, records_per_batch: u32, consumers: usize },
    Transactions(Dialect),
    Commits,
    Start,
    Java,
    Tiered,
    Disturbed,
    Idle { partitions: i32 },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    pub partitions: i32,
    pub value_bytes: usize,
    pub records_per_batch: u32,
    pub codec: Codec,
    pub connections: usize,
    pub in_flight: usize,
}

/// Five requests in flight is the default of Kafka's producer.
pub const BATCHED: Shape = Shape {
    partitions: 4,
    value_bytes: 1024,
    records_per_batch: 250,
    codec: Codec::None,
    connections: 4,
    in_flight: 5,
};
const SMALL: Shape = Shape { value_bytes: 100, records_per_batch: 2000, ..BATCHED };
const SINGLE: Shape =
    Shape { partitions: 32, records_per_batch: 1, connections: 32, in_flight: 1, ..BATCHED };
const WIDE: Shape = Shape { partitions: 1000, records_per_batch: 2, ..BATCHED };

macro_rules! workloads {
    ($($suite:ident $name:literal $title:literal $kind:expr;)*) => {
        &[$(Workload { suite: Suite::$suite, name: $name, title: $title, kind: $kind }),*]
    };
}

pub const WORKLOADS: &[Workload] = workloads! {
    // First, because it is the one that warms a JVM the most.
    Headline "single" "One record a request, 32 connections" Kind::Produce(SINGLE);
    Headline "batched" "Produce 1 KiB records in batches" Kind::Produce(BATCHED);
    Headline "small" "Produce 100 B records in batches" Kind::Produce(SMALL);
    Headline "wide" "Small batches, 1,000 partitions" Kind::Produce(WIDE);
    Headline "consume" "Consume from the page cache" Kind::Consume { consumers: 1 };
    Headline "latency" "Latency at 20,000 records/s"
        Kind::Steady { rate: 20_000, records_per_batch: 20, consumers: 1 };
    Headline "firehose" "One partition at 100,000 records/s"
        Kind::Steady { rate: 100_000, records_per_batch: 100, consumers: 0 };
    Headline "start" "Start on a new directory" Kind::Start;
    Java "java" "Kafka's perf tools" Kind::Java;
    More "single-small" "One 100 B record a request, 32 connections"
        Kind::Produce(Shape { value_bytes: 100, ..SINGLE });
    More "lz4" "Batches in lz4" Kind::Produce(Shape { codec: Codec::Lz4, ..BATCHED });
    More "zstd" "Batches in zstd" Kind::Produce(Shape { codec: Codec::Zstd, ..BATCHED });
    More "partitions-1" "Batches, 1 partition" Kind::Produce(Shape { partitions: 1, ..BATCHED });
    More "partitions-100" "Batches of 20, 100 partitions"
        Kind::Produce(Shape { partitions: 100, records_per_batch: 20, ..BATCHED });
    More "connections" "One record a request, 1,000 connections"
        Kind::Produce(Shape { connections: 1000, ..SINGLE });
    More "fan-out" "Fan-out to 10 consumers" Kind::Consume { consumers: 10 };
    More "transactions" "Transactions, KIP-890" Kind::Transactions(Dialect::Newest);
    More "transactions-classic" "Transactions, classic" Kind::Transactions(Dialect::Classic);
    More "commits" "Offset commits" Kind::Commits;
    // Last, because it leaves Kafka with the most to clear up.
    More "partitions-10000" "Small batches, 10,000 partitions"
        Kind::Produce(Shape { partitions: 10_000, ..WIDE });
    Tiering "tiered" "Produce 1 KiB records in batches" Kind::Tiered;
    Tiering "disturbed" "Live traffic at 20,000 records/s" Kind::Disturbed;
    Idle "idle-1000" "1,000 partitions" Kind::Idle { partitions: 1000 };
    Idle "idle-10000" "10,000 partitions" Kind::Idle { partitions: 10_000 };
};

impl Workload {
    pub fn contenders(&self) -> Vec<Contender> {
        match self.kind {
            Kind::Produce(BATCHED | SMALL) => vec![Kafka, KafkaFlush, Caching, Durable, Bare],
            Kind::Produce(_) if self.suite == Suite::Headline => {
                vec![Kafka, KafkaFlush, Caching, Durable]
            }
            Kind::Consume { consumers: 1 } => vec![Kafka, Caching, Durable, Bare],
            Kind::Tiered => vec![Durable, Minio, Folder],
            Kind::Disturbed => vec![Minio, Folder],
            Kind::Idle { .. } => vec![Folder],
            _ => vec![Kafka, Caching, Durable],
        }
    }
}

impl Shape {
    pub fn batch(&self) -> Result<Batch> {
        let ratio = if self.codec == Codec::None { 1 } else { RATIO };
        Batch::compressed(self.records_per_batch, self.value_bytes, self.codec, ratio)
    }

    pub fn producers(&self) -> Producers {
        Producers { connections: self.connections, in_flight: self.in_flight }
    }
}

impl Suite {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// What its brokers get beside their contender's settings.
    pub fn settings(self) -> &'static [&'static str] {
        match self {
            // So that work begins when it is asked for, and the time before it is not counted as busy.
            Self::Tiering => &["tier.interval.ms=50"],
            _ => &[],
        }
    }
}
