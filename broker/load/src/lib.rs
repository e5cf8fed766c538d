//! A load generator for any Kafka cluster, light enough that the broker saturates first.
//!
//! One thread drives all the connections of a run. A request is encoded once and sent again and
//! again, so producers outside transactions are not idempotent: a sequence number would need a new
//! CRC for each batch. All of them ask for `acks=all`. Every answer is checked, and so is every byte
//! that is read back.
//!
//! For traffic on a schedule of the caller's own, there are [`Mould`], [`producer`] and [`Reader`].
//!
//! This crate is internal to Tierlog and has no stable API.

#![deny(clippy::unwrap_used, clippy::panic)]

mod batch;
mod cluster;
mod commit;
mod connection;
mod consume;
mod cpu;
mod fleet;
mod latency;
mod mould;
mod produce;
mod reader;
mod scan;
mod share;
mod sweep;
mod topic;
mod transact;

use std::thread::ScopedJoinHandle;
use std::time::Duration;

use anyhow::{Result, anyhow};

pub use batch::{Batch, Codec};
pub use cluster::{Placement, controller, locate, ping, quorum_leader};
pub use commit::commit;
pub use consume::{Consumers, consume};
pub use cpu::{named_threads_time, process_time, thread_time};
pub use fleet::interrupt;
pub use latency::{Latencies, Pace, Samples, measure_latency};
pub use mould::Mould;
pub use produce::{Answers, Limit, Producers, Sender, fill, produce, producer};
pub use reader::{Reader, Stretch};
pub use share::{Crew, Workers, share};
pub use sweep::{Accepted, sweep};
pub use topic::Topic;
pub use transact::{Dialect, transact};

/// What a run moved, and how long that took.
#[derive(Clone, Copy, Debug)]
pub struct Moved {
    /// Batches, transactions or commits.
    pub operations: u64,
    pub records: u64,
    /// Whole batches, as stored.
    pub bytes: u64,
    pub elapsed: Duration,
}

impl Moved {
    fn copies(batch: &Batch, count: u64, elapsed: Duration) -> Self {
        let (records, bytes) = (count * u64::from(batch.records()), count * batch.size() as u64);
        Self { operations: count, records, bytes, elapsed }
    }

    pub fn per_second(&self, amount: u64) -> f64 {
        amount as f64 / self.elapsed.as_secs_f64()
    }
}

/// A run whose connections are open and whose requests are built, so that a caller who measures
/// [`Self::run`] measures neither that nor the check that follows.
pub trait Load {
    fn run(&mut self) -> Result<Moved>;

    /// Fails unless the cluster holds what it acknowledged.
    fn verify(&self, _moved: &Moved) -> Result<()> {
        Ok(())
    }

    fn run_and_verify(&mut self) -> Result<Moved> {
        let moved = self.run()?;
        self.verify(&moved).map(|()| moved)
    }
}

pub fn join<T>(thread: ScopedJoinHandle<'_, Result<T>>) -> Result<T> {
    thread.join().map_err(|_| anyhow!("a client's thread panicked"))?
}
