//! The fixed 61 bytes that open a batch, read in place.

use serde::{Deserialize, Serialize};

use super::{BatchError, Codec};
use crate::{LeaderEpoch, Moment, Offset};

pub const HEADER_BYTES: usize = 61;

/// Where each field starts. The checksum covers everything from the attributes on.
pub(super) mod at {
    pub const BASE_OFFSET: usize = 0;
    pub const LENGTH: usize = 8;
    pub const LEADER_EPOCH: usize = 12;
    pub const MAGIC: usize = 16;
    pub const CHECKSUM: usize = 17;
    pub const ATTRIBUTES: usize = 21;
    pub const LAST_OFFSET_DELTA: usize = 23;
    pub const BASE_TIMESTAMP: usize = 27;
    pub const MAX_TIMESTAMP: usize = 35;
    pub const PRODUCER_ID: usize = 43;
    pub const PRODUCER_EPOCH: usize = 51;
    pub const BASE_SEQUENCE: usize = 53;
    pub const RECORD_COUNT: usize = 57;
}

pub(super) mod attribute {
    pub const CODEC: u16 = 0b111;
    pub const LOG_APPEND_TIME: u16 = 1 << 3;
    pub const TRANSACTIONAL: u16 = 1 << 4;
    pub const CONTROL: u16 = 1 << 5;
    pub const DELETE_HORIZON: u16 = 1 << 6;
}

pub(super) const MAGIC: i8 = 2;

/// A header of format 2 whose length is at least its own.
#[derive(Clone, Copy, Debug)]
pub struct Header<'a>(pub(super) &'a [u8; HEADER_BYTES]);

impl<'a> Header<'a> {
    /// The header that `bytes` starts with. The rest of the batch need not follow.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Self, BatchError> {
        if let Some(magic) = bytes.get(at::MAGIC).map(|byte| byte.cast_signed())
            && magic != MAGIC
        {
            return Err(BatchError::Magic(magic));
        }
        let header = Self(bytes.first_chunk().ok_or(BatchError::Truncated)?);
        let length = i32::from_be_bytes(header.field(at::LENGTH));
        if length < (HEADER_BYTES - at::LEADER_EPOCH) as i32 {
            return Err(BatchError::Length(length));
        }
        Ok(header)
    }

    /// The bytes of the whole batch, this header included.
    #[inline]
    pub fn size(self) -> usize {
        at::LEADER_EPOCH + u32::from_be_bytes(self.field(at::LENGTH)) as usize
    }

    #[inline]
    pub fn base_offset(self) -> Offset {
        Offset::new(i64::from_be_bytes(self.field(at::BASE_OFFSET))).unwrap_or(Offset::ZERO)
    }

    /// One past the last offset that the batch covers.
    #[inline]
    pub fn end_offset(self) -> Offset {
        self.base_offset() + self.last_offset_delta() + 1
    }

    pub fn leader_epoch(self) -> Option<LeaderEpoch> {
        LeaderEpoch::new(i32::from_be_bytes(self.field(at::LEADER_EPOCH)))
    }

    pub fn codec(self) -> Result<Codec, BatchError> {
        Codec::from_id((self.attributes() & attribute::CODEC) as u8)
    }

    #[inline]
    pub fn max_timestamp(self) -> Moment {
        Moment::from_millis(i64::from_be_bytes(self.field(at::MAX_TIMESTAMP)))
    }

    /// The broker's time of append, where it stands in for the records' own timestamps.
    #[inline]
    pub fn log_append_time(self) -> Option<Moment> {
        self.has(attribute::LOG_APPEND_TIME).then(|| self.max_timestamp())
    }

    /// When compaction may remove the batch's tombstones or marker, once it has decided.
    pub fn delete_horizon(self) -> Option<Moment> {
        self.has(attribute::DELETE_HORIZON).then(|| Moment::from_millis(self.base_timestamp()))
    }

    pub fn is_transactional(self) -> bool {
        self.has(attribute::TRANSACTIONAL)
    }

    pub fn is_control(self) -> bool {
        self.has(attribute::CONTROL)
    }

    pub fn record_count(self) -> u32 {
        u32::from_be_bytes(self.field(at::RECORD_COUNT))
    }

    /// `None` unless the batch comes from an idempotent producer.
    pub fn producer(self) -> Option<ProducerStamp> {
        let id = i64::from_be_bytes(self.field(at::PRODUCER_ID));
        let first = Sequence(i32::from_be_bytes(self.field(at::BASE_SEQUENCE)));
        (0 <= id).then(|| ProducerStamp {
            id: ProducerId(id),
            epoch: i16::from_be_bytes(self.field(at::PRODUCER_EPOCH)),
            first,
            last: first.after(self.last_offset_delta()),
        })
    }

    #[inline]
    pub(super) fn last_offset_delta(self) -> u32 {
        u32::from_be_bytes(self.field(at::LAST_OFFSET_DELTA))
    }

    #[inline]
    pub(super) fn base_timestamp(self) -> i64 {
        i64::from_be_bytes(self.field(at::BASE_TIMESTAMP))
    }

    #[inline]
    pub(super) fn attributes(self) -> u16 {
        u16::from_be_bytes(self.field(at::ATTRIBUTES))
    }

    pub(super) fn checksum(self) -> u32 {
        u32::from_be_bytes(self.field(at::CHECKSUM))
    }

    pub(super) fn checksum_with(self, body: &[u8]) -> u32 {
        crate::crc::append(crate::crc::of(&self.0[at::ATTRIBUTES..]), body)
    }

    #[inline]
    fn has(self, attribute: u16) -> bool {
        self.attributes() & attribute != 0
    }

    #[inline]
    fn field<const N: usize>(self, at: usize) -> [u8; N] {
        let mut field = [0; N];
        field.copy_from_slice(&self.0[at..at + N]);
        field
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ProducerId(pub i64);

/// A producer's count of its records in one partition. It wraps from `i32::MAX` to zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sequence(pub i32);

impl Sequence {
    #[must_use]
    pub fn after(self, count: u32) -> Self {
        Self(self.0.wrapping_add_unsigned(count) & i32::MAX)
    }
}

/// Who wrote a batch, and which of its records the batch holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProducerStamp {
    pub id: ProducerId,
    pub epoch: i16,
    pub first: Sequence,
    pub last: Sequence,
}
