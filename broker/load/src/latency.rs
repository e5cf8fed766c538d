//! Latency at a fixed rate.
//!
//! Each batch has its moment on a schedule, and is timed from that moment however late it leaves.
//! The sender never waits for an answer. So a stall counts against every batch that it delays.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::cluster::fleet;
use super::connection::Frame;
use super::consume::Follower;
use super::{Batch, Consumers, Moved, Topic, produce};

/// Time for the consumers' first fetches to arrive before the first batch is due.
const HEAD_START: Duration = Duration::from_millis(20);

/// Batches go to the partitions in turn, one in a request.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    pub records_per_second: u32,
    pub duration: Duration,
    /// Of the producer and of each consumer. A partition is written on only one, to keep its order.
    pub connections: usize,
    pub consumers: usize,
}

#[derive(Debug)]
pub struct Latencies {
    /// Until the producer has its answer.
    pub answer: Samples,
    /// Until a consumer, waiting on a connection of its own, has the batch.
    pub end_to_end: Samples,
    /// Its time is that of the schedule, or until the last answer if that is longer.
    pub moved: Moved,
    /// When each batch was due, and how long its answer took.
    timeline: Vec<(Instant, Duration)>,
}

impl Latencies {
    /// The answers to the batches that fell due within `span`.
    pub fn answers_within(&self, span: &Range<Instant>) -> Samples {
        let within = self.timeline.iter().filter(|(due, _)| span.contains(due));
        Samples::new(within.map(|&(_, took)| took).collect())
    }
}

/// One latency for each batch, sorted.
#[derive(Debug)]
pub struct Samples(Vec<Duration>);

impl Samples {
    fn new(mut samples: Vec<Duration>) -> Self {
        samples.sort_unstable();
        Self(samples)
    }

    /// By nearest rank: the least sample that `per_mille` of 1,000 samples do not exceed.
    pub fn per_mille(&self, per_mille: usize) -> Option<Duration> {
        self.0.get((self.0.len() * per_mille).div_ceil(1000).saturating_sub(1)).copied()
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn milliseconds(&self, per_mille: usize) -> Option<f64> {
        self.per_mille(per_mille).map(|it| it.as_nanos() as f64 / 1e6)
    }
}

impl Pace {
    /// How many batches fall due.
    pub fn batches(&self, records_per_batch: u32) -> u64 {
        let records = self.duration.as_secs_f64() * f64::from(self.records_per_second);
        (records / f64::from(records_per_batch)).round() as u64
    }
}

/// Writes to a topic that nobody else does, and follows it from its present end.
pub fn measure_latency(topic: &Topic, batch: &Batch, pace: Pace) -> Result<Latencies> {
    let (total, records) = (pace.batches(batch.records()), u64::from(batch.records()));
    ensure!(total > 0, "no batch falls due within {:?}", pace.duration);
    let (partitions, before) = (topic.partitions() as u64, topic.end_offsets()?);
    let share = |partition| total.saturating_sub(partition).div_ceil(partitions) * records;
    let spans: Vec<_> = (0..).zip(&before).map(|(it, &end)| end..end + share(it) as i64).collect();
    let consumers = Consumers { count: pace.consumers, connections: pace.connections };
    let mut followers = Follower::all(topic, batch, consumers, &spans);

    let (routes, mut requests) = (topic.routes(pace.connections.min(before.len())), vec![]);
    for (wire, route) in routes.iter().enumerate() {
        for &partition in &route.partitions {
            let frame = Frame::new(&produce::request(topic, batch, &[partition]))?;
            requests.push((partition, followers.len() + wire, frame));
        }
    }
    requests.sort_by_key(|&(partition, ..)| partition);
    requests.dedup_by_key(|&mut (partition, ..)| partition);
    let brokers = followers.iter().map(|it| it.broker).chain(routes.iter().map(|it| it.broker));
    let mut fleet = fleet(brokers)?;
    for (wire, follower) in followers.iter().enumerate() {
        follower.ask(&mut fleet.senders, wire)?;
    }

    let schedule = Schedule { start: Instant::now() + HEAD_START, records, pace };
    let mut awaited = vec![VecDeque::new(); followers.len() + routes.len()];
    let (mut sent, mut armed, mut last_answer) = (0, None, schedule.due(total));
    let (mut answer, mut end_to_end) = (vec![], vec![]);
    while (answer.len() + end_to_end.len()) < total as usize * (1 + pace.consumers) {
        let now = Instant::now();
        while sent < total && schedule.due(sent) <= now {
            let (_, wire, frame) = &requests[(sent % partitions) as usize];
            fleet.senders.send(*wire, frame)?;
            awaited[*wire].push_back(sent);
            sent += 1;
        }
        if sent < total && armed.replace(sent) != Some(sent) {
            fleet.wake_at(schedule.due(sent))?;
        }
        fleet.turn(|senders, wire, response| {
            let now = Instant::now();
            let Some(follower) = followers.get_mut(wire) else {
                ensure!(response.acknowledged()? == 1, "an answer left its batch out");
                let number = awaited[wire].pop_front().context("an answer had no request")?;
                answer.push((schedule.due(number), now - schedule.due(number)));
                last_answer = last_answer.max(now);
                return Ok(());
            };
            follower.take(response, |partition, offset, count| {
                let first = (offset - before[partition as usize]) as u64 / records;
                let numbers = (first..first + count).map(|it| it * partitions + partition as u64);
                end_to_end.extend(numbers.map(|number| now - schedule.due(number)));
            })?;
            follower.ask(senders, wire)
        })?;
    }
    let complete = topic.end_offsets()?.into_iter().eq(spans.iter().map(|span| span.end));
    ensure!(complete, "the topic does not hold what was acknowledged");
    let moved = Moved::copies(batch, total, last_answer - schedule.start);
    let (timeline, end_to_end) = (answer, Samples::new(end_to_end));
    let answer = Samples::new(timeline.iter().map(|&(_, took)| took).collect());
    Ok(Latencies { answer, end_to_end, moved, timeline })
}

struct Schedule {
    start: Instant,
    records: u64,
    pace: Pace,
}

impl Schedule {
    fn due(&self, batch: u64) -> Instant {
        self.start + Duration::from_secs(batch * self.records) / self.pace.records_per_second
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_go_by_nearest_rank() {
        let samples = Samples::new((1..=150).rev().map(Duration::from_millis).collect());
        let found = [0, 500, 990, 1000].map(|it| samples.milliseconds(it).unwrap());
        assert_eq!(found, [1.0, 75.0, 149.0, 150.0]);
        assert_eq!(Samples::new(vec![]).per_mille(500), None);
    }
}
