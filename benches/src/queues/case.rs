//! The workloads, and the backlog of each.

use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;
use tierlog_load::{self as load, Batch, Limit, Load, Producers, Topic, Workers};

use super::Options;
use crate::versus::broker::Broker;

const WORKERS: usize = 20;
/// Enough requests at once that a broker which syncs takes small batches quickly.
const FILLERS: Producers = Producers { connections: 16, in_flight: 5 };

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Case {
    /// One partition, and 10 records a fetch from batches of 10
    Small,
    /// One partition, and 500 records a fetch from batches of 50
    Large,
    /// The same on 12 partitions
    Wide,
}

/// A topic that holds only copies of one batch.
pub struct Backlog {
    pub topic: Topic,
    pub batch: Batch,
}

impl Case {
    pub fn title(self) -> &'static str {
        match self {
            Self::Small => "20 workers, 1 partition, 10 records a fetch",
            Self::Large => "20 workers, 1 partition, 500 records a fetch",
            Self::Wide => "20 workers, 12 partitions, 500 records a fetch",
        }
    }

    pub fn workers(self, options: &Options) -> Workers {
        // 500 is the default of Kafka's share consumer.
        let records_per_fetch = if self == Self::Small { 10 } else { 500 };
        Workers { count: WORKERS, records_per_fetch, bytes_per_fetch: options.fetch_bytes }
    }

    pub fn backlog(self, broker: &Broker, options: &Options) -> Result<Backlog> {
        let (partitions, records_per_batch, bytes) = match self {
            Self::Small => (1, 10, options.bytes / 4),
            Self::Large => (1, 50, options.bytes),
            Self::Wide => (12, 50, options.bytes),
        };
        let topic = broker.create(partitions, &[])?;
        let batch = Batch::new(records_per_batch, options.record_bytes.into())?;
        if partitions == 1 {
            let limit = Limit { duration: Duration::MAX, bytes };
            load::produce(&topic, &batch, FILLERS, limit)?.run_and_verify()?;
        } else {
            load::fill(&topic, &batch, bytes)?;
        }
        Ok(Backlog { topic, batch })
    }
}
