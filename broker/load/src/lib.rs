//! A load generator for any single Kafka broker, light enough that the broker saturates first.
//!
//! A request is encoded once and sent again and again, so producers are not idempotent: a sequence
//! number would need a new CRC for each batch. All of them ask for `acks=all`. Every answer is
//! checked, and so is every byte that is read back.
//!
//! For traffic on a schedule of the caller's own, there are [`Mould`], [`producer`] and [`Reader`].
//!
//! This crate is internal to Tierlog and has no stable API.

#![deny(clippy::unwrap_used, clippy::panic)]

mod batch;
mod connection;
mod consume;
mod latency;
mod mould;
mod produce;
mod reader;
mod topic;

use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

pub use batch::Batch;
pub use consume::consume;
pub use latency::{Latencies, Samples, measure_latency};
pub use mould::Mould;
pub use produce::{Answers, Limit, Producers, Sender, produce, producer};
pub use reader::{Reader, Stretch};
pub use topic::Topic;

/// What a run moved, and how long that took.
#[derive(Clone, Copy, Debug)]
pub struct Moved {
    pub records: u64,
    /// Whole batches, as stored.
    pub bytes: u64,
    pub elapsed: Duration,
}

/// Gives each client a thread, and adds up the copies of `batch` that `work` says they moved.
fn in_parallel<C: Send>(
    clients: Vec<C>,
    batch: &Batch,
    work: impl Fn(C) -> Result<u64> + Sync,
) -> Result<Moved> {
    let start = Instant::now();
    let batches: u64 = thread::scope(|scope| {
        let spawn = |client| scope.spawn(|| work(client));
        let threads: Vec<_> = clients.into_iter().map(spawn).collect();
        threads.into_iter().map(join).sum::<Result<_>>()
    })?;
    Ok(Moved {
        records: batches * u64::from(batch.records()),
        bytes: batches * batch.size() as u64,
        elapsed: start.elapsed(),
    })
}

pub fn join<T>(thread: ScopedJoinHandle<'_, Result<T>>) -> Result<T> {
    thread.join().map_err(|_| anyhow!("a client's thread panicked"))?
}
