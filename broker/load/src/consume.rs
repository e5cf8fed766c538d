//! Reads back what was produced, with one fetch in flight on a connection as real consumers have.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::ops::Range;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use kafka_protocol::messages::FetchRequest;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};

use super::cluster::{Route, fleet};
use super::connection::{Frame, PATIENCE};
use super::fleet::{Fleet, Senders};
use super::scan::Scan;
use super::{Batch, Load, Moved, Topic};

// The defaults of Kafka's consumer.
const MAX_PARTITION_BYTES: usize = 1 << 20;
const MAX_FETCH_BYTES: usize = 50 << 20;
const MAX_WAIT_MS: i32 = 500;
/// What all connections together ask for at a time.
const MAX_TOTAL_BYTES: usize = 512 << 20;

/// Each consumer reads every partition.
#[derive(Clone, Copy, Debug)]
pub struct Consumers {
    pub count: usize,
    /// Of each consumer, which uses no more than there are partitions.
    pub connections: usize,
}

impl Consumers {
    pub const ONE: Self = Self { count: 1, connections: 1 };
}

struct Consumption<'a> {
    batch: &'a Batch,
    fleet: Fleet,
    followers: Vec<Follower<'a>>,
}

/// Reads a topic that holds only copies of `batch`, once through.
pub fn consume<'a>(
    topic: &'a Topic,
    batch: &'a Batch,
    consumers: Consumers,
) -> Result<impl Load + 'a> {
    let spans: Vec<_> = topic.end_offsets()?.into_iter().map(|end| 0..end).collect();
    let followers = Follower::all(topic, batch, consumers, &spans);
    Ok(Consumption { batch, fleet: fleet(followers.iter().map(|it| it.broker))?, followers })
}

impl Load for Consumption<'_> {
    fn run(&mut self) -> Result<Moved> {
        let (start, mut batches) = (Instant::now(), 0);
        for (wire, follower) in self.followers.iter().enumerate() {
            follower.ask(&mut self.fleet.senders, wire)?;
        }
        self.fleet.drain(|senders, wire, answer| {
            self.followers[wire].take(answer, |_, _, count| batches += count)?;
            self.followers[wire].ask(senders, wire)
        })?;
        Ok(Moved::copies(self.batch, batches, start.elapsed()))
    }
}

/// One connection of a consumer.
pub(super) struct Follower<'a> {
    pub broker: SocketAddr,
    topic: &'a Topic,
    batch: &'a Batch,
    /// The offsets that are left to read, by partition.
    left: BTreeMap<i32, Range<i64>>,
    max_bytes: usize,
    last_progress: Instant,
}

impl<'a> Follower<'a> {
    /// `spans` has the offsets to read of each partition.
    pub fn all(
        topic: &'a Topic,
        batch: &'a Batch,
        consumers: Consumers,
        spans: &[Range<i64>],
    ) -> Vec<Self> {
        let mut routes = topic.routes(consumers.connections);
        routes.sort_by(|a, b| a.partitions.cmp(&b.partitions));
        routes.dedup();
        let connections = routes.len() * consumers.count;
        let follower = |Route { broker, partitions }: &Route| {
            let left = partitions.iter().map(|&it| (it, spans[it as usize].clone()));
            let left = left.filter(|(_, span)| !span.is_empty()).collect();
            let max_bytes = (MAX_TOTAL_BYTES / connections).min(MAX_FETCH_BYTES);
            Self { broker: *broker, topic, batch, left, max_bytes, last_progress: Instant::now() }
        };
        routes.iter().cycle().take(connections).map(follower).collect()
    }

    /// Sends the next fetch, unless all is read.
    pub fn ask(&self, senders: &mut Senders, wire: usize) -> Result<()> {
        if self.left.is_empty() {
            return Ok(());
        }
        // Kafka fills a fetch with part of the next batch. Leave it no room to waste that way.
        let whole = |bytes: usize| ((bytes / self.batch.size()).max(1) * self.batch.size()) as i32;
        let partitions = self.left.iter().map(|(&partition, span)| {
            FetchPartition::default()
                .with_partition(partition)
                .with_fetch_offset(span.start)
                .with_partition_max_bytes(whole(MAX_PARTITION_BYTES))
        });
        let topic = FetchTopic::default()
            .with_topic(self.topic.name())
            .with_partitions(partitions.collect());
        let request = FetchRequest::default().with_min_bytes(1).with_max_wait_ms(MAX_WAIT_MS);
        let request = request.with_max_bytes(whole(self.max_bytes)).with_topics(vec![topic]);
        senders.send(wire, &Frame::new(&request)?)
    }

    /// Checks an answer, and tells `read` each partition, the first offset and the batches that came.
    pub fn take(&mut self, answer: Scan<'_>, mut read: impl FnMut(i32, i64, u64)) -> Result<()> {
        answer.fetched(|partition, log| {
            let span = self.left.get_mut(&partition).context("a fetch got the wrong partition")?;
            if let batches @ 1.. = self.batch.count_in(log, span.start)? {
                read(partition, span.start, batches);
                span.start += i64::try_from(batches)? * i64::from(self.batch.records());
                ensure!(span.start <= span.end, "partition {partition} holds more than was sent");
                if span.is_empty() {
                    self.left.remove(&partition);
                }
                self.last_progress = Instant::now();
            }
            Ok(())
        })?;
        ensure!(self.last_progress.elapsed() < PATIENCE, "no record came for {PATIENCE:?}");
        Ok(())
    }
}
