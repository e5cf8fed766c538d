//! Builds the batches that the broker writes itself.

use bytes::BufMut;

use super::header::{MAGIC, at, attribute};
use super::{Codec, HEADER_BYTES, ProducerId, RecordHeader, Sequence, ValidBatch};
use crate::{Moment, varint};

/// Collects records that share one timestamp.
#[derive(Debug)]
pub struct BatchBuilder {
    timestamp: Moment,
    producer: (ProducerId, i16, Sequence),
    attributes: u16,
    count: i32,
    body: Vec<u8>,
    record: Vec<u8>,
}

impl BatchBuilder {
    pub fn new(timestamp: Moment) -> Self {
        let producer = (ProducerId(-1), -1, Sequence(-1));
        Self { timestamp, producer, attributes: 0, count: 0, body: Vec::new(), record: Vec::new() }
    }

    #[must_use]
    pub fn with_producer(self, id: ProducerId, epoch: i16, first: Sequence) -> Self {
        Self { producer: (id, epoch, first), ..self }
    }

    /// For records that a coordinator writes on a producer's behalf, which have no sequence.
    #[must_use]
    pub fn in_transaction(self, id: ProducerId, epoch: i16) -> Self {
        Self { attributes: attribute::TRANSACTIONAL, ..self.with_producer(id, epoch, Sequence(-1)) }
    }

    /// Makes the batch a part of its producer's transaction.
    #[must_use]
    pub fn transactional(self) -> Self {
        Self { attributes: attribute::TRANSACTIONAL, ..self }
    }

    pub fn push(&mut self, key: Option<&[u8]>, value: Option<&[u8]>, headers: &[RecordHeader<'_>]) {
        let record = &mut self.record;
        record.clear();
        record.put_slice(&[0, 0]); // No attributes, and no distance from the batch's timestamp.
        varint::put(record, self.count.into());
        put_bytes(record, key);
        put_bytes(record, value);
        varint::put(record, headers.len() as i64);
        for &(name, value) in headers {
            put_bytes(record, Some(name));
            put_bytes(record, value);
        }
        put_bytes(&mut self.body, Some(record));
        self.count += 1;
    }

    /// The batch's size so far, uncompressed.
    pub fn size(&self) -> usize {
        HEADER_BYTES + self.body.len()
    }

    /// `None` if there are no records.
    pub fn finish(self) -> Option<ValidBatch> {
        self.finish_as(Codec::None)
    }

    /// As [`Self::finish`], but compressed with zstd.
    pub fn finish_compressed(mut self) -> Option<ValidBatch> {
        let Ok(compressed) = zstd::bulk::compress(&self.body, 1) else { return self.finish() };
        self.body = compressed;
        self.finish_as(Codec::Zstd)
    }

    fn finish_as(self, codec: Codec) -> Option<ValidBatch> {
        (self.count > 0).then(|| self.assemble(codec as u16))
    }

    pub(super) fn assemble(self, attributes: u16) -> ValidBatch {
        let length = (self.size() - at::LEADER_EPOCH) as u32;
        let (ProducerId(id), epoch, Sequence(first)) = self.producer;
        let mut batch = ValidBatch { header: [0; HEADER_BYTES], body: self.body.into() };
        batch.set(at::LENGTH, &length.to_be_bytes());
        batch.set(at::MAGIC, &MAGIC.to_be_bytes());
        batch.set(at::ATTRIBUTES, &(self.attributes | attributes).to_be_bytes());
        batch.set(at::LAST_OFFSET_DELTA, &(self.count - 1).to_be_bytes());
        batch.set(at::BASE_TIMESTAMP, &self.timestamp.millis().to_be_bytes());
        batch.set(at::MAX_TIMESTAMP, &self.timestamp.millis().to_be_bytes());
        batch.set(at::PRODUCER_ID, &id.to_be_bytes());
        batch.set(at::PRODUCER_EPOCH, &epoch.to_be_bytes());
        batch.set(at::BASE_SEQUENCE, &first.to_be_bytes());
        batch.set(at::RECORD_COUNT, &self.count.to_be_bytes());
        batch.update_checksum();
        batch
    }
}

fn put_bytes(output: &mut Vec<u8>, bytes: Option<&[u8]>) {
    varint::put(output, bytes.map_or(-1, |bytes| bytes.len() as i64));
    output.put_slice(bytes.unwrap_or_default());
}
