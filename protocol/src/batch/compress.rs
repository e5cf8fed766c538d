//! Compression, in the forms that every client reads. Java's is the strictest.

use std::io::{self, Write};

use lz4_flex::frame::{BlockMode, BlockSize, FrameEncoder, FrameInfo};

use super::codec::XERIAL_MAGIC;
use super::header::{at, attribute};
use super::{BatchError, Codec, HEADER_BYTES, MAX_DECOMPRESSED_BYTES, ValidBatch};

/// The version of the framing, and the oldest version that can read it.
const XERIAL_VERSIONS: [u8; 8] = [0, 0, 0, 1, 0, 0, 0, 1];
const XERIAL_BLOCK_BYTES: usize = 32 << 10;

impl ValidBatch {
    /// The same records in `codec`, if they then fit in `max_bytes`. A batch that is in `codec`
    /// already keeps its bytes.
    pub fn recompress(mut self, codec: Codec, max_bytes: usize) -> Result<Self, BatchError> {
        let current = self.header().codec()?;
        if current == codec {
            return Ok(self);
        }
        let compress = |plain: &[u8]| {
            codec.compress(plain).map_err(|error| BatchError::Compression(error.to_string()))
        };
        self.body = current.with_plain(&self.body, MAX_DECOMPRESSED_BYTES, compress)?.into();
        let size = HEADER_BYTES + self.body.len();
        if size > max_bytes {
            return Err(BatchError::TooLarge { size, limit: max_bytes });
        }
        let attributes = (self.header().attributes() & !attribute::CODEC) | codec as u16;
        self.set(at::ATTRIBUTES, &attributes.to_be_bytes());
        self.set(at::LENGTH, &((size - at::LEADER_EPOCH) as u32).to_be_bytes());
        self.update_checksum();
        Ok(self)
    }
}

impl Codec {
    /// Compresses at the codec's default level.
    pub(super) fn compress(self, plain: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::None => Ok(plain.to_vec()),
            Self::Gzip => gzip(plain),
            Self::Snappy => snappy(plain),
            Self::Lz4 => lz4(plain),
            Self::Zstd => zstd::bulk::compress(plain, zstd::DEFAULT_COMPRESSION_LEVEL),
        }
    }
}

fn gzip(plain: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(plain)?;
    encoder.finish()
}

/// In xerial's framing, as Kafka writes it.
fn snappy(plain: &[u8]) -> io::Result<Vec<u8>> {
    let mut framed = [XERIAL_MAGIC, &XERIAL_VERSIONS].concat();
    let mut encoder = snap::raw::Encoder::new();
    for block in plain.chunks(XERIAL_BLOCK_BYTES) {
        let block = encoder.compress_vec(block)?;
        framed.extend((block.len() as u32).to_be_bytes());
        framed.extend(block);
    }
    Ok(framed)
}

/// Java refuses linked blocks, and allocates the stated block size for each batch.
fn lz4(plain: &[u8]) -> io::Result<Vec<u8>> {
    let frame = FrameInfo::new().block_mode(BlockMode::Independent).block_size(BlockSize::Max64KB);
    let mut encoder = FrameEncoder::with_frame_info(frame, Vec::new());
    encoder.write_all(plain)?;
    Ok(encoder.finish()?)
}
