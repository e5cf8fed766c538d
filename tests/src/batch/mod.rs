//! Record batches in format 2, written from the specification. Every field is open to falsifying.

mod codec;
mod read;
mod write;

use bytes::Bytes;
use fastrand::Rng;

pub use self::codec::Codec;
pub use self::read::read_all;
pub use self::write::seal;
use crate::time::now_ms;

pub const HEADER_BYTES: usize = 61;
/// The attribute bit that says the broker's clock gave the timestamps.
pub const LOG_APPEND_TIME: i16 = 1 << 3;
/// The attribute bit of a batch that is part of a transaction.
pub const TRANSACTIONAL: i16 = 1 << 4;
/// The attribute bit of a transaction marker.
pub const CONTROL: i16 = 1 << 5;

const CODEC_MASK: i16 = 0b111;
/// The length field ends here, and counts what follows.
const LENGTH_END: usize = 12;
/// The CRC ends here, and covers what follows.
const CRC_END: usize = 21;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch {
    pub base_offset: i64,
    pub leader_epoch: i32,
    pub magic: i8,
    pub codec: Codec,
    /// The attributes other than the codec.
    pub flags: i16,
    pub last_offset_delta: i32,
    pub max_timestamp: i64,
    pub producer: Producer,
    pub base_sequence: i32,
    pub record_count: i32,
    pub records: Vec<Record>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub offset_delta: i32,
    pub timestamp: i64,
    pub key: Option<Bytes>,
    pub value: Option<Bytes>,
    pub headers: Vec<(Bytes, Option<Bytes>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Producer {
    pub id: i64,
    pub epoch: i16,
}

impl Producer {
    pub const NONE: Self = Self { id: -1, epoch: -1 };

    pub fn with_epoch(self, epoch: i16) -> Self {
        Self { epoch, ..self }
    }
}

impl Record {
    /// A record stamped with the present time.
    pub fn new(value: impl Into<Bytes>) -> Self {
        Self { timestamp: now_ms(), value: Some(value.into()), ..Self::default() }
    }

    /// Without a value, this is a tombstone.
    pub fn keyed(key: &str, value: Option<&str>) -> Self {
        let bytes = |text: &str| Bytes::from(text.to_owned());
        Self { key: Some(bytes(key)), value: value.map(bytes), ..Self::new("") }
    }
}

impl Batch {
    /// A valid batch, whose records it numbers.
    pub fn new(records: impl IntoIterator<Item = Record>) -> Self {
        let numbered = |(offset_delta, record)| Record { offset_delta, ..record };
        let records: Vec<_> = (0..).zip(records).map(numbered).collect();
        Self {
            base_offset: 0,
            leader_epoch: -1,
            magic: 2,
            codec: Codec::None,
            flags: 0,
            last_offset_delta: records.len() as i32 - 1,
            max_timestamp: records.iter().map(|record| record.timestamp).max().unwrap_or(-1),
            producer: Producer::NONE,
            base_sequence: -1,
            record_count: records.len() as i32,
            records,
        }
    }

    /// A record for each value.
    pub fn of(values: &[&str]) -> Self {
        Self::new(values.iter().map(|value| Record::new(value.to_string())))
    }

    /// A record for each timestamp.
    pub fn at(timestamps: &[i64]) -> Self {
        Self::new(timestamps.iter().map(|&timestamp| Record { timestamp, ..Record::new("timed") }))
    }

    /// One record with `bytes` of random value.
    pub fn random(rng: &mut Rng, bytes: usize) -> Self {
        let mut value = vec![0; bytes];
        rng.fill(&mut value);
        Self::new([Record::new(value)])
    }

    pub fn compressed(self, codec: Codec) -> Self {
        Self { codec, ..self }
    }

    pub fn by(self, producer: Producer, base_sequence: i32) -> Self {
        Self { producer, base_sequence, ..self }
    }

    pub fn transactional(self) -> Self {
        Self { flags: self.flags | TRANSACTIONAL, ..self }
    }

    /// Gives every record the same timestamp.
    pub fn stamped(mut self, timestamp: i64) -> Self {
        self.records.iter_mut().for_each(|record| record.timestamp = timestamp);
        Self { max_timestamp: timestamp, ..self }
    }

    /// The offset after the last record.
    pub fn end_offset(&self) -> i64 {
        self.base_offset + i64::from(self.last_offset_delta) + 1
    }

    /// The values as text.
    pub fn values(&self) -> impl Iterator<Item = String> {
        let values = self.records.iter().flat_map(|record| &record.value);
        values.map(|value| String::from_utf8_lossy(value).into_owned())
    }
}
