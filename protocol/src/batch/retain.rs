//! Rewrites a batch without some of its records, for compaction.

use super::header::{at, attribute};
use super::{Batch, BatchError, HEADER_BYTES, Record, ValidBatch};
use crate::{Moment, varint};

impl Batch<'_> {
    /// The batch with only the records that `keep` accepts. It covers the same offsets and sequences
    /// as before, even if no record is left, and each record keeps its offset and timestamp.
    ///
    /// `delete_horizon` says when its tombstones or its marker may go (KIP-534).
    pub fn retain(
        &self,
        delete_horizon: Option<Moment>,
        mut keep: impl FnMut(&Record<'_>) -> bool,
    ) -> Result<ValidBatch, BatchError> {
        let header = self.header;
        let base_timestamp = delete_horizon.map_or(header.base_timestamp(), Moment::millis);
        let (mut plain, mut count, mut newest) = (Vec::new(), 0_i32, None);
        self.for_each(|record| {
            if keep(&record) {
                // Attributes and the timestamp come first, and the rest of the record is as it was.
                let mut head = vec![0];
                varint::put(&mut head, record.timestamp.millis().wrapping_sub(base_timestamp));
                varint::put(&mut plain, (head.len() + record.after_timestamp.len()) as i64);
                plain.extend(head);
                plain.extend(record.after_timestamp);
                (count, newest) = (count + 1, newest.max(Some(record.timestamp)));
            }
        })?;

        let mut attributes = header.attributes() & !attribute::DELETE_HORIZON;
        attributes |= delete_horizon.map_or(0, |_| attribute::DELETE_HORIZON);
        let body = if count == 0 {
            attributes &= !attribute::CODEC;
            plain
        } else {
            header
                .codec()?
                .compress(&plain)
                .map_err(|error| BatchError::Compression(error.to_string()))?
        };
        let length = (HEADER_BYTES + body.len() - at::LEADER_EPOCH) as u32;
        let mut batch = ValidBatch { header: *header.0, body: body.into() };
        batch.set(at::LENGTH, &length.to_be_bytes());
        batch.set(at::ATTRIBUTES, &attributes.to_be_bytes());
        batch.set(at::BASE_TIMESTAMP, &base_timestamp.to_be_bytes());
        batch.set(at::MAX_TIMESTAMP, &newest.map_or(-1, Moment::millis).to_be_bytes());
        batch.set(at::RECORD_COUNT, &count.to_be_bytes());
        batch.update_checksum();
        Ok(batch)
    }
}
