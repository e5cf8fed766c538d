//! The one record batch that a run sends, and expects back.

use std::io::Write;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use bytes::{Buf, BufMut, Bytes, BytesMut};
use kafka_protocol::records::{
    Compression, NO_PARTITION_LEADER_EPOCH, NO_PRODUCER_EPOCH, NO_PRODUCER_ID, NO_SEQUENCE, Record,
    RecordBatchEncoder, RecordEncodeOptions, TimestampType,
};
use lz4_flex::frame::{BlockSize, FrameEncoder, FrameInfo};

/// The base offset, length and leader epoch. A broker must leave the rest of a batch as it came.
const STAMPED_BYTES: usize = 16;
pub(super) const HEADER_BYTES: usize = 61;
const LENGTH_AT: usize = 8;
const CRC_AT: usize = 17;
/// The low byte of the attributes, which holds the codec and the flags.
const FLAGS_AT: usize = 22;
const TRANSACTIONAL: u8 = 0x10;
/// The producer's id, epoch and sequence.
const PRODUCER_AT: usize = 43;
/// The default of Kafka's producer.
const ZSTD_LEVEL: i32 = 3;

/// Numbered as in a batch's attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    None = 0,
    Lz4 = 3,
    Zstd = 4,
}

#[derive(Clone, Debug)]
pub struct Batch {
    encoded: Bytes,
    records: u32,
}

impl Batch {
    /// Uncompressed records with random values and no keys.
    pub fn new(records: u32, value_bytes: usize) -> Result<Self> {
        Self::compressed(records, value_bytes, Codec::None, 1)
    }

    /// One byte in `ratio` of each value is random, and the rest is the same in every value.
    pub fn compressed(records: u32, value_bytes: usize, codec: Codec, ratio: u32) -> Result<Self> {
        ensure!(records > 0 && ratio > 0, "a batch needs a record, and a ratio of 1 or more");
        #[expect(clippy::disallowed_methods, reason = "the broker under test runs on real time")]
        let timestamp = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis().try_into()?;
        let random_bytes = value_bytes.div_ceil(ratio as usize);
        let shared: Vec<_> = (b'a'..=b'z').cycle().take(value_bytes - random_bytes).collect();
        let value = || [&noise(random_bytes)[..], &shared].concat().into();
        let record = |index| record(index, timestamp, None, value());
        let plain = Self::of(&(0..records.try_into()?).map(record).collect::<Vec<_>>())?;

        let (header, body) = plain.encoded.split_at(HEADER_BYTES);
        let mut encoded = header.to_vec();
        match codec {
            Codec::None => return Ok(plain),
            Codec::Lz4 => {
                let frame = FrameInfo::new().block_size(BlockSize::Max64KB);
                let mut encoder = FrameEncoder::with_frame_info(frame, &mut encoded);
                encoder.write_all(body)?;
                encoder.finish()?;
            }
            Codec::Zstd => zstd::stream::copy_encode(body, &mut encoded, ZSTD_LEVEL)?,
        }
        encoded[FLAGS_AT] |= codec as u8;
        Ok(plain.resealed(encoded))
    }

    /// The same records as part of a transaction.
    pub(super) fn in_transaction(&self, producer: i64, epoch: i16, sequence: i32) -> Self {
        let mut encoded = self.encoded.to_vec();
        encoded[FLAGS_AT] |= TRANSACTIONAL;
        let mut fields = &mut encoded[PRODUCER_AT..];
        fields.put_i64(producer);
        fields.put_i16(epoch);
        fields.put_i32(sequence);
        self.resealed(encoded)
    }

    fn resealed(&self, mut encoded: Vec<u8>) -> Self {
        let (length, crc) = (encoded.len() - LENGTH_AT - 4, crc32c::crc32c(&encoded[CRC_AT + 4..]));
        (&mut encoded[LENGTH_AT..]).put_u32(length as u32);
        (&mut encoded[CRC_AT..]).put_u32(crc);
        Self { encoded: encoded.into(), records: self.records }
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

    pub fn encoded(&self) -> Bytes {
        self.encoded.clone()
    }

    /// Counts the copies of this batch in `log`, which must hold nothing else and run on from
    /// `offset` without a gap. A fetch may end in part of a batch; that part does not count.
    pub(super) fn count_in(&self, log: &[u8], mut offset: i64) -> Result<u64> {
        let same_length = |it: &[u8]| it == &self.encoded[LENGTH_AT..LENGTH_AT + 4];
        let as_sent = log.get(LENGTH_AT..LENGTH_AT + 4).is_none_or(same_length);
        ensure!(as_sent, "the batch at offset {offset} is not the one that was sent");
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
    fn a_compressed_batch_shrinks_by_about_the_ratio() {
        let plain = Batch::new(250, 1024).unwrap().size() as f64;
        for codec in [Codec::Lz4, Codec::Zstd] {
            let ratio = plain / Batch::compressed(250, 1024, codec, 4).unwrap().size() as f64;
            assert!((3.5..4.1).contains(&ratio), "{codec:?}: {ratio}");
        }
    }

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
