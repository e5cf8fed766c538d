//! The one record batch that a run sends, and expects back.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use bytes::{Buf, Bytes, BytesMut};
use kafka_protocol::records::{
    Compression, NO_PARTITION_LEADER_EPOCH, NO_PRODUCER_EPOCH, NO_PRODUCER_ID, NO_SEQUENCE, Record,
    RecordBatchEncoder, RecordEncodeOptions, TimestampType,
};

/// The base offset, length and leader epoch. A broker must leave the rest of a batch as it came.
const STAMPED_BYTES: usize = 16;

/// An uncompressed batch of records with random values.
#[derive(Clone, Debug)]
pub struct Batch {
    encoded: Bytes,
    records: u32,
}

impl Batch {
    /// Its records have no keys.
    pub fn new(records: u32, value_bytes: usize) -> Result<Self> {
        ensure!(records > 0, "a batch needs a record");
        #[expect(clippy::disallowed_methods, reason = "the broker under test runs on real time")]
        let timestamp = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis().try_into()?;
        let record = |index| record(index, timestamp, None, noise(value_bytes));
        Self::of(&(0..records.try_into()?).map(record).collect::<Vec<_>>())
    }

    pub(super) fn of(records: &[Record]) -> Result<Self> {
        let mut encoded = BytesMut::new();
        let options = RecordEncodeOptions { version: 2, compression: Compression::None };
        RecordBatchEncoder::encode(&mut encoded, records, &options)?;
        Ok(Self { encoded: encoded.freeze(), records: records.len().try_into()? })
    }

    pub fn records(&self) -> u32 {
        self.records
    }

    pub fn size(&self) -> usize {
        self.encoded.len()
    }

    pub(super) fn encoded(&self) -> Bytes {
        self.encoded.clone()
    }

    /// Counts the copies of this batch in `log`, which must hold nothing else and run on from
    /// `offset` without a gap. A fetch may end in part of a batch; that part does not count.
    pub(super) fn count_in(&self, log: &[u8], mut offset: i64) -> Result<u64> {
        let copies = log.chunks_exact(self.size());
        let count = copies.len() as u64;
        for copy in copies {
            let base = (&copy[..]).get_i64();
            ensure!(base == offset, "read offset {base} where {offset} was due");
            let intact = copy[STAMPED_BYTES..] == self.encoded[STAMPED_BYTES..];
            ensure!(intact, "the batch at offset {offset} is not the one that was sent");
            offset += i64::from(self.records);
        }
        Ok(count)
    }
}

pub(super) fn noise(bytes: usize) -> Bytes {
    let mut noise = vec![0; bytes];
    fastrand::fill(&mut noise);
    noise.into()
}

pub(super) fn record(index: i32, timestamp: i64, key: Option<Bytes>, value: Bytes) -> Record {
    Record {
        transactional: false,
        control: false,
        delete_horizon: false,
        partition_leader_epoch: NO_PARTITION_LEADER_EPOCH,
        producer_id: NO_PRODUCER_ID,
        producer_epoch: NO_PRODUCER_EPOCH,
        timestamp_type: TimestampType::Creation,
        offset: index.into(),
        // The encoder starts a new batch unless sequences rise in step with offsets.
        sequence: NO_SEQUENCE + index,
        timestamp,
        key,
        value: Some(value),
        headers: Default::default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_intact_copies_at_consecutive_offsets_count() {
        let batch = Batch::new(3, 10).unwrap();
        let at = |offset: i64| [&offset.to_be_bytes(), &batch.encoded[8..]].concat();
        let mut damaged = at(9);
        *damaged.last_mut().unwrap() ^= 1;
        let cases = [
            ("nothing", vec![], Some(0)),
            ("two copies", [at(6), at(9)].concat(), Some(2)),
            ("a cut tail", [&at(6), &at(9)[..20]].concat(), Some(1)),
            ("a gap", [at(6), at(12)].concat(), None),
            ("a repeat", [at(6), at(6)].concat(), None),
            ("a flipped bit", [at(6), damaged].concat(), None),
        ];

        for (case, log, count) in cases {
            assert_eq!(batch.count_in(&log, 6).ok(), count, "{case}");
        }
    }
}
