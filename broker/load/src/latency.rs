//! Latency at a fixed rate.
//!
//! Each batch has its moment on a schedule, and is timed from that moment however late it leaves.
//! The sender never waits for an answer. So a stall counts against every batch that it delays.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::connection::Connection;
use super::consume::Consumer;
use super::{Batch, Topic, join, produce};

/// Time for the threads to start before the first batch is due.
const HEAD_START: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub struct Latencies {
    /// Until the producer has its answer.
    pub answer: Samples,
    /// Until a consumer, waiting on a connection of its own, has the batch.
    pub end_to_end: Samples,
}

/// One latency for each batch. Sorted, and never empty.
#[derive(Debug)]
pub struct Samples(Vec<Duration>);

impl Samples {
    /// By nearest rank: the least sample that `percent` of the samples do not exceed.
    pub fn percentile(&self, percent: usize) -> Duration {
        self.0[(self.0.len() * percent).div_ceil(100).clamp(1, self.0.len()) - 1]
    }
}

/// Writes to the first partition of an empty topic, and follows it.
pub fn measure_latency(
    topic: &Topic,
    batch: &Batch,
    records_per_second: u32,
    duration: Duration,
) -> Result<Latencies> {
    ensure!(records_per_second > 0, "the rate must be above 0");
    let Connection { mut requests, mut responses } = topic.connect()?;
    let mut consumer = Consumer::new(topic, batch, 0)?;
    let mut frame = produce::request(topic, batch, [0])?;

    // One batch goes round untimed, since a partition's first may have files to open.
    requests.send(&mut frame)?;
    produce::await_answer(&mut responses)?;
    consumer.await_batches()?;

    let interval = Duration::from_secs(batch.records().into()) / records_per_second;
    let schedule = Schedule::new(Instant::now() + HEAD_START, interval, duration)?;
    thread::scope(|scope| {
        let answer = scope.spawn(|| schedule.time(|| produce::await_answer(&mut responses)));
        let end_to_end = scope.spawn(|| schedule.time(|| consumer.await_batches()));
        for due in schedule.moments() {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            requests.send(&mut frame)?;
        }
        Ok(Latencies { answer: join(answer)?, end_to_end: join(end_to_end)? })
    })
}

struct Schedule {
    start: Instant,
    interval: Duration,
    batches: u32,
}

impl Schedule {
    fn new(start: Instant, interval: Duration, duration: Duration) -> Result<Self> {
        let batches = duration.div_duration_f64(interval).round() as u32;
        ensure!(batches > 0, "no batch falls due within {duration:?}");
        Ok(Self { start, interval, batches })
    }

    fn moments(&self) -> impl Iterator<Item = Instant> {
        (0..self.batches).map(|batch| self.start + self.interval * batch)
    }

    /// Times every batch. `await_batches` blocks until the next ones arrive, and counts them.
    fn time(&self, mut await_batches: impl FnMut() -> Result<u64>) -> Result<Samples> {
        let mut moments = self.moments();
        let mut samples = Vec::with_capacity(self.batches as usize);
        while samples.len() < self.batches as usize {
            let arrived = await_batches()? as usize;
            let now = Instant::now();
            samples.extend(moments.by_ref().take(arrived).map(|due| now - due));
        }
        samples.sort_unstable();
        Ok(Samples(samples))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_go_by_nearest_rank() {
        let samples = Samples((1..=150).map(Duration::from_millis).collect());
        let found = [0, 50, 99, 100].map(|percent| samples.percentile(percent).as_millis());
        assert_eq!(found, [1, 75, 149, 150]);
    }

    #[test]
    fn a_stall_counts_against_every_batch_that_it_delays() {
        let second = Duration::from_secs(1);
        let schedule = Schedule::new(Instant::now() - 3 * second, second, 3 * second).unwrap();

        let Samples(samples) = schedule.time(|| Ok(3)).unwrap();

        assert!(samples[0] >= second);
        assert_eq!(samples, [0, 1, 2].map(|earlier| samples[0] + earlier * second));
    }
}
