//! Reads stretches of a topic's partitions, whatever they hold, and no further than it is told to.

use anyhow::{Context, Result};
use bytes::Buf;
use kafka_protocol::ResponseError::{KafkaStorageError, OffsetOutOfRange};
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::FetchRequest;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};

use super::Topic;
use super::connection::{Connection, check};

const MAX_PARTITION_BYTES: u64 = 1 << 20;
const MAX_BYTES: i32 = 50 << 20;
const MAX_WAIT_MS: i32 = 100;
/// Where a batch has its length, which counts from there on, and its last offset's delta.
const LENGTH_END: usize = 12;
const LAST_DELTA_AT: usize = 23;

/// What is left to read of one partition.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    pub next: i64,
    pub end: i64,
    /// A fetch can be limited only in bytes, so it needs the size of the batches.
    pub batch_bytes: u32,
    pub batch_records: u32,
}

impl Stretch {
    fn max_bytes(self) -> u64 {
        let (records, bytes) = (self.batch_records.max(1), u64::from(self.batch_bytes.max(1)));
        let batches = self.end.abs_diff(self.next).div_ceil(records.into());
        batches.min(MAX_PARTITION_BYTES / bytes).max(1) * bytes
    }
}

pub struct Reader<'a> {
    connection: Connection,
    topic: &'a Topic,
    /// One for each partition, in order.
    pub stretches: Vec<Stretch>,
}

impl<'a> Reader<'a> {
    pub fn new(topic: &'a Topic, stretches: Vec<Stretch>) -> Result<Self> {
        Ok(Self { connection: topic.connect()?, topic, stretches })
    }

    pub fn is_done(&self) -> bool {
        self.stretches.iter().all(|stretch| stretch.end <= stretch.next)
    }

    /// Fetches once from the first `parallel` partitions that have something left. As consumers do,
    /// it skips what has expired, and leaves what the storage failed at for the next try.
    pub fn fetch(&mut self, parallel: usize) -> Result<()> {
        let response = self.connection.call(&self.request(parallel)?)?;
        check(response.error_code)?;
        let mut starts = None;
        for data in response.responses.iter().flat_map(|topic| &topic.partitions) {
            let place = usize::try_from(data.partition_index)?;
            let reached = match data.error_code.err() {
                Some(KafkaStorageError) => None,
                Some(OffsetOutOfRange) => {
                    let known = starts.take().map_or_else(|| self.topic.start_offsets(), Ok)?;
                    starts.insert(known).get(place).copied()
                }
                _ => check(data.error_code).map(|()| data.records.as_deref().and_then(end_of))?,
            };
            let stretch =
                self.stretches.get_mut(place).context("a fetch got the wrong partition")?;
            stretch.next = stretch.next.max(reached.unwrap_or(0));
        }
        Ok(())
    }

    fn request(&self, parallel: usize) -> Result<FetchRequest> {
        let open = (0..).zip(&self.stretches).filter(|(_, stretch)| stretch.next < stretch.end);
        let partitions = open.take(parallel).map(|(partition, stretch)| {
            Ok(FetchPartition::default()
                .with_partition(partition)
                .with_fetch_offset(stretch.next)
                .with_partition_max_bytes(stretch.max_bytes().try_into()?))
        });
        let topic = FetchTopic::default()
            .with_topic(self.topic.name())
            .with_partitions(partitions.collect::<Result<_>>()?);
        let request = FetchRequest::default().with_min_bytes(1).with_max_wait_ms(MAX_WAIT_MS);
        Ok(request.with_max_bytes(MAX_BYTES).with_topics(vec![topic]))
    }
}

/// The offset after the last whole batch in `log`.
fn end_of(mut log: &[u8]) -> Option<i64> {
    let batches = std::iter::from_fn(|| {
        let length = log.get(LENGTH_END - 4..LENGTH_END)?.get_u32() as usize;
        let mut batch = log.split_off(..LENGTH_END + length)?;
        let last_delta = batch.get(LAST_DELTA_AT..LAST_DELTA_AT + 4)?.get_i32();
        batch.get_i64().checked_add(i64::from(last_delta) + 1)
    });
    batches.last()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Batch;

    #[test]
    fn a_reader_moves_past_whole_batches_only() {
        let batch = Batch::new(3, 10).unwrap().encoded();
        let at = |offset: i64| [&offset.to_be_bytes(), &batch[8..]].concat();
        let log = [at(6), at(20)].concat();
        let ends = [0, 40, batch.len(), log.len() - 1, log.len()].map(|cut| end_of(&log[..cut]));
        assert_eq!(ends, [None, None, Some(9), Some(9), Some(23)]);
    }
}
