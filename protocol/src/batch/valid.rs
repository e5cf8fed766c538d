//! The gate for produced batches, and the proof of having passed it.

use std::ops::RangeInclusive;

use bytes::Bytes;

use super::header::{at, attribute};
use super::{Batch, BatchError, Codec, HEADER_BYTES, Header, MAX_DECOMPRESSED_BYTES};
use crate::{LeaderEpoch, Moment, Offset};

/// The timestamp of a record that has none.
const NO_TIMESTAMP: Moment = Moment::from_millis(-1);

/// What a topic and a request's version allow.
#[derive(Clone, Debug)]
pub struct Rules {
    pub max_bytes: usize,
    /// At most [`MAX_DECOMPRESSED_BYTES`].
    pub max_decompressed_bytes: usize,
    pub zstd_allowed: bool,
    pub keys_required: bool,
    pub timestamps: RangeInclusive<Moment>,
    /// When set, it replaces the records' own timestamps, which are then not checked.
    pub log_append_time: Option<Moment>,
}

impl Rules {
    pub const ANYTHING: Self = Self {
        max_bytes: usize::MAX,
        max_decompressed_bytes: MAX_DECOMPRESSED_BYTES,
        zstd_allowed: true,
        keys_required: false,
        timestamps: Moment::MIN..=Moment::MAX,
        log_append_time: None,
    };
}

/// One batch with a true checksum, record count and maximum timestamp, and consecutive offsets.
///
/// The header is a copy, so that it can be stamped. The body stays where it arrived.
#[derive(Clone, Debug)]
pub struct ValidBatch {
    pub(super) header: [u8; HEADER_BYTES],
    pub(super) body: Bytes,
}

impl ValidBatch {
    /// Checks the `records` field of a produce request.
    pub fn check(records: &Bytes, rules: &Rules) -> Result<Self, BatchError> {
        let batch = Batch::parse(records)?;
        check_header(batch.header, records.len(), rules)?;
        batch.verify()?;

        let mut valid = Self { header: *batch.header.0, body: records.slice(HEADER_BYTES..) };
        // A client can claim neither the broker's time for its records, nor that they were compacted.
        let attributes =
            batch.header.attributes() & !(attribute::LOG_APPEND_TIME | attribute::DELETE_HORIZON);
        valid.set(at::ATTRIBUTES, &attributes.to_be_bytes());

        let newest = check_records(valid.batch(), rules)?;
        if rules.log_append_time.is_some() {
            valid.set(at::ATTRIBUTES, &(attributes | attribute::LOG_APPEND_TIME).to_be_bytes());
        }
        valid.set(
            at::MAX_TIMESTAMP,
            &rules.log_append_time.unwrap_or(newest).millis().to_be_bytes(),
        );
        if valid.header[at::ATTRIBUTES..] != batch.header.0[at::ATTRIBUTES..] {
            valid.update_checksum();
        }
        Ok(valid)
    }

    /// The batches of another replica's log from `offset` on. They were checked when they were
    /// produced, so only their checksums and their order are.
    pub fn from_log(bytes: &Bytes, mut offset: Offset) -> Result<Vec<Self>, BatchError> {
        let take = |batch: Result<Batch<'_>, BatchError>| {
            let batch = batch?;
            batch.verify()?;
            if std::mem::replace(&mut offset, batch.header.end_offset())
                != batch.header.base_offset()
            {
                return Err(BatchError::Invalid("the batch does not follow the one before it"));
            }
            Ok(Self { header: *batch.header.0, body: bytes.slice_ref(batch.body) })
        };
        super::split(bytes).map(take).collect()
    }

    /// Gives the batch its place in a log. The checksum covers neither field.
    pub fn stamp(&mut self, base_offset: Offset, epoch: LeaderEpoch) {
        self.set(at::BASE_OFFSET, &base_offset.get().to_be_bytes());
        self.set(at::LEADER_EPOCH, &epoch.get().to_be_bytes());
    }

    pub fn header(&self) -> Header<'_> {
        Header(&self.header)
    }

    pub fn batch(&self) -> Batch<'_> {
        Batch { header: self.header(), body: &self.body }
    }

    /// The batch's bytes, in order.
    pub fn parts(&self) -> [&[u8]; 2] {
        [&self.header, &self.body]
    }

    pub(super) fn set(&mut self, at: usize, field: &[u8]) {
        self.header[at..at + field.len()].copy_from_slice(field);
    }

    pub(super) fn update_checksum(&mut self) {
        let checksum = self.header().checksum_with(&self.body);
        self.set(at::CHECKSUM, &checksum.to_be_bytes());
    }
}

fn check_header(header: Header<'_>, size: usize, rules: &Rules) -> Result<(), BatchError> {
    let require = |holds: bool, rule| holds.then_some(()).ok_or(BatchError::Invalid(rule));
    require(header.size() == size, "a produce request carries exactly one batch per partition")?;
    if header.codec()? == Codec::Zstd && !rules.zstd_allowed {
        return Err(BatchError::ZstdTooEarly);
    }
    if size > rules.max_bytes {
        return Err(BatchError::TooLarge { size, limit: rules.max_bytes });
    }
    require(header.0.starts_with(&[0; 8]), "the base offset of a produced batch must be zero")?;
    let count = header.record_count();
    require(0 < count.cast_signed(), "the batch holds no records")?;
    require(
        header.last_offset_delta() == count - 1,
        "the record count disagrees with the offset range",
    )?;
    require(!header.is_control(), "clients may not write control batches")?;
    require(
        header.producer().is_some() || !header.is_transactional(),
        "a transactional batch needs a producer id",
    )?;
    let sequenced = header.producer().is_none_or(|producer| 0 <= producer.first.0);
    require(sequenced, "a batch with a producer id needs a sequence of zero or more")
}

/// Walks every record of a batch based at zero, and returns the greatest timestamp.
fn check_records(batch: Batch<'_>, rules: &Rules) -> Result<Moment, BatchError> {
    let (mut index, mut newest) = (0, NO_TIMESTAMP);
    let fault = batch.find_map_within(rules.max_decompressed_bytes, |record| {
        let timestamp = record.timestamp;
        if record.offset != Offset::ZERO + index {
            return Some(BatchError::Record { index });
        }
        if rules.keys_required && record.key.is_none() {
            return Some(BatchError::Keyless { index });
        }
        if !rules.timestamps.contains(&timestamp)
            && timestamp != NO_TIMESTAMP
            && rules.log_append_time.is_none()
        {
            let (&earliest, &latest) = (rules.timestamps.start(), rules.timestamps.end());
            return Some(BatchError::Timestamp { index, timestamp, earliest, latest });
        }
        newest = newest.max(timestamp);
        index += 1;
        None
    })?;
    fault.map_or(Ok(newest), Err)
}
