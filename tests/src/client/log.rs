//! Writes to a partition and reads from it.

use bytes::Bytes;
use fastrand::Rng;
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::list_offsets_response::ListOffsetsPartitionResponse;
use kafka_protocol::messages::{FetchRequest, ProduceResponse};

use super::{Answer, Client, only, outcome};
use crate::batch::{self, Batch, Producer};
use crate::request;
use crate::time::{now_ms, wait_for};
use crate::topic::Partition;

/// The base offset that a produce to one partition was given.
pub fn produced(response: ProduceResponse) -> Answer<i64> {
    let partition = only(only(response.responses).partition_responses);
    let result = outcome(partition.error_code).map(|()| partition.base_offset);
    assert!(result.is_ok() || partition.base_offset == -1, "a refusal names an offset");
    result
}

/// The whole batches that a fetch gave for one partition.
pub fn batches_of(partition: &PartitionData) -> Answer<Vec<Batch>> {
    let records = partition.records.clone().expect("records are never null");
    outcome(partition.error_code).map(|()| batch::read_all(records))
}

impl Client {
    pub fn new_producer(&mut self) -> Producer {
        let mut response = Default::default();
        wait_for("a producer id", || {
            response = self.call(&request::init_producer_id());
            !outcome(response.error_code).is_err_and(|error| error.is_retriable())
        });
        outcome(response.error_code).unwrap();
        Producer { id: response.producer_id.0, epoch: response.producer_epoch }
    }

    /// Produces with `acks=all` and returns the base offset.
    pub fn produce(&mut self, partition: &Partition, batch: &Batch) -> Answer<i64> {
        self.produce_bytes(partition, batch.encode())
    }

    pub fn produce_bytes(&mut self, partition: &Partition, records: Bytes) -> Answer<i64> {
        produced(self.call(&request::produce(partition, records)))
    }

    /// Produces a batch that must be accepted, and returns it as a consumer should find it.
    #[track_caller]
    pub fn append(&mut self, partition: &Partition, batch: Batch) -> Batch {
        let base_offset = self.produce(partition, &batch).unwrap();
        Batch { base_offset, leader_epoch: self.leader_epoch(partition), ..batch }
    }

    /// Appends `count` batches of some 4 KiB, each a millisecond younger than the one before.
    pub fn fill(&mut self, partition: &Partition, count: i64) -> Vec<Batch> {
        let (mut rng, now) = (Rng::with_seed(count as u64), now_ms());
        let append = |age| self.append(partition, Batch::random(&mut rng, 4000).stamped(now - age));
        (0..count).rev().map(append).collect()
    }

    /// Checks that each of `batches`, as [`Self::fill`] made them, is found by offset and by time.
    #[track_caller]
    pub fn assert_serves(&mut self, partition: &Partition, batches: &[Batch]) {
        for (index, batch) in batches.iter().enumerate() {
            let (offset, timestamp) = (batch.base_offset, batch.max_timestamp);
            assert!(self.read_from(partition, offset) == batches[index..], "from offset {offset}");
            assert_eq!(self.search(partition, timestamp), (offset, timestamp));
        }
    }

    /// Sends a fetch of one partition.
    pub fn fetch_one(&mut self, request: &FetchRequest) -> PartitionData {
        let response = self.call(request);
        outcome(response.error_code).unwrap();
        only(only(response.responses).partitions)
    }

    pub fn fetch(&mut self, partition: &Partition, offset: i64) -> Answer<Vec<Batch>> {
        batches_of(&self.fetch_one(&request::fetch(&[(partition, offset)])))
    }

    /// Every batch from the one that holds `offset` up to the high watermark.
    pub fn read_from(&mut self, partition: &Partition, mut offset: i64) -> Vec<Batch> {
        let end = self.end_offset(partition);
        let mut batches: Vec<Batch> = vec![];
        while offset < end {
            let request = request::long_poll(partition, offset).with_max_wait_ms(500);
            // A cold read may come back empty while its download runs.
            wait_for("the next batch", || {
                batches.extend(batches_of(&self.fetch_one(&request)).unwrap());
                batches.last().is_some_and(|last| offset < last.end_offset())
            });
            offset = batches.last().unwrap().end_offset();
        }
        batches
    }

    /// Every value in the partition, as text.
    pub fn values(&mut self, partition: &Partition) -> Vec<String> {
        let start = self.start_offset(partition);
        self.read_from(partition, start).iter().flat_map(Batch::values).collect()
    }

    pub fn list_offset(
        &mut self,
        partition: &Partition,
        timestamp: i64,
    ) -> Answer<ListOffsetsPartitionResponse> {
        let response = self.call(&request::list_offsets(partition, timestamp));
        let found = only(only(response.topics).partitions);
        outcome(found.error_code).map(|()| found)
    }

    /// The offset and the timestamp that a search for `timestamp` finds.
    pub fn search(&mut self, partition: &Partition, timestamp: i64) -> (i64, i64) {
        let found = self.list_offset(partition, timestamp).unwrap();
        (found.offset, found.timestamp)
    }

    pub fn start_offset(&mut self, partition: &Partition) -> i64 {
        self.search(partition, request::EARLIEST).0
    }

    pub fn end_offset(&mut self, partition: &Partition) -> i64 {
        self.search(partition, request::LATEST).0
    }

    /// The greatest epoch not above `epoch`, and the offset at which it ends.
    pub fn epoch_end(&mut self, partition: &Partition, epoch: i32) -> Answer<(i32, i64)> {
        let response = self.call(&request::offset_for_leader_epoch(partition, epoch));
        let end = only(only(response.topics).partitions);
        outcome(end.error_code).map(|()| (end.leader_epoch, end.end_offset))
    }

    /// What Fetch, ListOffsets and OffsetForLeaderEpoch tell a client whose epoch is `epoch`.
    pub fn claim_epoch(&mut self, partition: &Partition, epoch: i32) -> [Answer; 3] {
        let mut fetch = request::fetch(&[(partition, 0)]);
        let mut list = request::list_offsets(partition, request::LATEST);
        let mut end = request::offset_for_leader_epoch(partition, epoch);
        fetch.topics[0].partitions[0].current_leader_epoch = epoch;
        list.topics[0].partitions[0].current_leader_epoch = epoch;
        end.topics[0].partitions[0].current_leader_epoch = epoch;
        [
            outcome(self.fetch_one(&fetch).error_code),
            outcome(only(only(self.call(&list).topics).partitions).error_code),
            outcome(only(only(self.call(&end).topics).partitions).error_code),
        ]
    }

    /// Deletes the records before `offset` and returns the new log start.
    pub fn trim(&mut self, partition: &Partition, offset: i64) -> Answer<i64> {
        let response = self.call(&request::delete_records(partition, offset));
        let trimmed = only(only(response.topics).partitions);
        outcome(trimmed.error_code).map(|()| trimmed.low_watermark)
    }
}
