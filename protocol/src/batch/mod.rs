//! Record batches in Kafka's format 2, the same on the wire, on disk and in the bucket.

mod builder;
mod codec;
mod compress;
mod header;
mod marker;
mod record;
mod retain;
mod valid;

#[cfg(test)]
mod tests;

pub use builder::BatchBuilder;
pub use codec::{Codec, MAX_DECOMPRESSED_BYTES};
pub use header::{HEADER_BYTES, Header, ProducerId, ProducerStamp, Sequence};
pub use marker::{Marker, Outcome};
pub use record::{Record, RecordHeader};
pub use valid::{Rules, ValidBatch};

use crate::{ErrorCode, Moment};

/// Why bytes are not an acceptable batch.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BatchError {
    #[error("the batch is cut short")]
    Truncated,
    #[error("the batch states a length of {0} bytes, which is less than its header")]
    Length(i32),
    #[error("the batch has format {0}; only format 2 is accepted")]
    Magic(i8),
    #[error("the batch's checksum does not match its bytes")]
    Checksum,
    #[error("the batch has {size} bytes, over the limit of {limit}")]
    TooLarge { size: usize, limit: usize },
    #[error("the batch decompresses to more than {MAX_DECOMPRESSED_BYTES} bytes")]
    TooLargeDecompressed,
    #[error("the batch has the unknown compression type {0}")]
    UnknownCodec(u8),
    #[error("zstd needs Produce version 7 or later")]
    ZstdTooEarly,
    #[error("the batch does not decompress: {0}")]
    Decompression(String),
    #[error("the batch could not be compressed: {0}")]
    Compression(String),
    #[error("{0}")]
    Invalid(&'static str),
    #[error("record {index} is malformed")]
    Record { index: u32 },
    #[error("record {index} has no key, which a compacted topic needs")]
    Keyless { index: u32 },
    #[error(
        "the timestamp {} of record {index} is outside the accepted range [{}, {}]",
        .timestamp.millis(), .earliest.millis(), .latest.millis()
    )]
    Timestamp { index: u32, timestamp: Moment, earliest: Moment, latest: Moment },
}

impl BatchError {
    /// What a producer is told.
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::Length(_) | Self::Checksum => ErrorCode::CorruptMessage,
            Self::TooLarge { .. } | Self::TooLargeDecompressed => ErrorCode::MessageTooLarge,
            Self::ZstdTooEarly | Self::UnknownCodec(_) => ErrorCode::UnsupportedCompressionType,
            Self::Compression(_) => ErrorCode::UnknownServerError,
            Self::Timestamp { .. } => ErrorCode::InvalidTimestamp,
            Self::Truncated
            | Self::Magic(_)
            | Self::Decompression(_)
            | Self::Invalid(_)
            | Self::Keyless { .. }
            | Self::Record { .. } => ErrorCode::InvalidRecord,
        }
    }

    /// The record at fault, where it is a single one.
    pub fn record_index(&self) -> Option<u32> {
        match self {
            Self::Record { index } | Self::Keyless { index } | Self::Timestamp { index, .. } => {
                Some(*index)
            }
            _ => None,
        }
    }
}

/// A view of one whole batch. Its contents are unchecked until [`Batch::verify`].
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    pub header: Header<'a>,
    body: &'a [u8],
}

impl<'a> Batch<'a> {
    /// The batch that `bytes` starts with.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, BatchError> {
        let header = Header::parse(bytes)?;
        let body = bytes.get(HEADER_BYTES..header.size()).ok_or(BatchError::Truncated)?;
        Ok(Self { header, body })
    }

    /// The batch's bytes, in order.
    pub fn parts(&self) -> [&'a [u8]; 2] {
        [self.header.0, self.body]
    }

    pub fn verify(&self) -> Result<(), BatchError> {
        let intact = self.header.checksum() == self.header.checksum_with(self.body);
        intact.then_some(()).ok_or(BatchError::Checksum)
    }

    /// Calls `visit` with each record in turn, until it returns something.
    pub fn find_map<T>(
        &self,
        visit: impl FnMut(Record<'_>) -> Option<T>,
    ) -> Result<Option<T>, BatchError> {
        self.find_map_within(MAX_DECOMPRESSED_BYTES, visit)
    }

    fn find_map_within<T>(
        &self,
        max_decompressed_bytes: usize,
        mut visit: impl FnMut(Record<'_>) -> Option<T>,
    ) -> Result<Option<T>, BatchError> {
        self.header.codec()?.with_plain(self.body, max_decompressed_bytes, |mut plain| {
            for index in 0..self.header.record_count() {
                let record =
                    Record::take(&mut plain, self.header).ok_or(BatchError::Record { index })?;
                if let Some(found) = visit(record) {
                    return Ok(Some(found));
                }
            }
            let surplus = BatchError::Invalid("the batch holds more than its record count says");
            plain.is_empty().then_some(None).ok_or(surplus)
        })
    }

    pub fn for_each(&self, mut visit: impl FnMut(Record<'_>)) -> Result<(), BatchError> {
        let visit_all = |record: Record<'_>| {
            visit(record);
            None::<()>
        };
        self.find_map(visit_all).map(drop)
    }
}

/// The batches in `bytes`, in order. The first error is the last item.
pub fn split(mut bytes: &[u8]) -> impl Iterator<Item = Result<Batch<'_>, BatchError>> {
    std::iter::from_fn(move || {
        let batch = (!bytes.is_empty()).then(|| Batch::parse(bytes))?;
        bytes = batch.as_ref().map_or(&[], |batch| &bytes[batch.header.size()..]);
        Some(batch)
    })
}
