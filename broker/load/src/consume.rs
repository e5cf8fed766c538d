//! Reads back what was produced, with one fetch in flight as real consumers have.

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use kafka_protocol::messages::FetchRequest;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};

use super::connection::{Connection, PATIENCE, check};
use super::{Batch, Moved, Topic, in_parallel};

// The defaults of Kafka's consumer.
const MAX_PARTITION_BYTES: usize = 1 << 20;
const MAX_WAIT_MS: i32 = 500;

/// Reads a topic that holds only copies of `batch`, once through, on a connection per partition.
pub fn consume(topic: &Topic, batch: &Batch) -> Result<Moved> {
    let consumers = (0..).zip(topic.end_offsets()?).map(|(partition, end)| {
        Consumer::new(topic, batch, partition).map(|consumer| (consumer, end))
    });
    in_parallel(consumers.collect::<Result<_>>()?, batch, |(mut consumer, end)| {
        let mut batches = 0;
        while consumer.offset < end {
            batches += consumer.await_batches()?;
        }
        Ok(batches)
    })
}

/// Follows one partition from offset 0.
pub(super) struct Consumer<'a> {
    connection: Connection,
    topic: &'a Topic,
    batch: &'a Batch,
    partition: i32,
    offset: i64,
}

impl<'a> Consumer<'a> {
    pub fn new(topic: &'a Topic, batch: &'a Batch, partition: i32) -> Result<Self> {
        Ok(Self { connection: topic.connect()?, topic, batch, partition, offset: 0 })
    }

    /// Fetches until something comes, and returns how many batches did.
    pub fn await_batches(&mut self) -> Result<u64> {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            if let batches @ 1.. = self.fetch()? {
                self.offset += i64::try_from(batches)? * i64::from(self.batch.records());
                return Ok(batches);
            }
        }
        bail!("offset {} of partition {} never came", self.offset, self.partition)
    }

    fn fetch(&mut self) -> Result<u64> {
        let request = self.request()?;
        let response = self.connection.call(&request)?;
        check(response.error_code)?;
        let partitions = response.responses.iter().flat_map(|topic| &topic.partitions);
        let counts = partitions.map(|data| {
            check(data.error_code)?;
            ensure!(data.partition_index == self.partition, "a fetch got the wrong partition");
            self.batch.count_in(data.records.as_deref().unwrap_or_default(), self.offset)
        });
        counts.sum()
    }

    fn request(&self) -> Result<FetchRequest> {
        // Kafka fills a fetch with part of the next batch. Leave it no room to waste that way.
        let whole_batches = MAX_PARTITION_BYTES - MAX_PARTITION_BYTES % self.batch.size();
        let partition = FetchPartition::default()
            .with_partition(self.partition)
            .with_fetch_offset(self.offset)
            .with_partition_max_bytes(whole_batches.try_into()?);
        let topic =
            FetchTopic::default().with_topic(self.topic.name()).with_partitions(vec![partition]);
        let request = FetchRequest::default().with_min_bytes(1).with_max_wait_ms(MAX_WAIT_MS);
        Ok(request.with_topics(vec![topic]))
    }
}
