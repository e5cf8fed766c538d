//! Bounded decompression of a batch's records.

use std::cell::Cell;
use std::io::{self, Read};

use super::BatchError;

/// The most that one batch may decompress to: over a hundred times Kafka's default batch limit.
pub const MAX_DECOMPRESSED_BYTES: usize = 128 << 20;

/// A thread keeps its buffer for the next batch unless it has grown past this.
const KEPT_BUFFER_BYTES: usize = 4 << 20;

/// Opens the snappy framing of Java's xerial library, and is followed by two version numbers.
pub(super) const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    None = 0,
    Gzip = 1,
    Snappy = 2,
    Lz4 = 3,
    Zstd = 4,
}

/// What a thread reuses from batch to batch.
#[derive(Default)]
struct Scratch {
    plain: Vec<u8>,
    zstd: Option<zstd::zstd_safe::DCtx<'static>>,
}

thread_local! {
    static SCRATCH: Cell<Scratch> = Cell::default();
}

impl Codec {
    pub(super) fn from_id(id: u8) -> Result<Self, BatchError> {
        let codecs = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];
        codecs.get(usize::from(id)).copied().ok_or(BatchError::UnknownCodec(id))
    }

    /// Lends `body`, decompressed to at most `limit` bytes, to `read`.
    pub(super) fn with_plain<T>(
        self,
        body: &[u8],
        limit: usize,
        read: impl FnOnce(&[u8]) -> Result<T, BatchError>,
    ) -> Result<T, BatchError> {
        if self == Self::None {
            return read(body);
        }
        let mut scratch = SCRATCH.take();
        scratch.plain.clear();
        // A failure drops the scratch, and with it a zstd context that stopped within a frame.
        self.decompress(body, limit, &mut scratch)?;
        let result = read(&scratch.plain);
        if scratch.plain.capacity() <= KEPT_BUFFER_BYTES {
            SCRATCH.set(scratch);
        }
        result
    }

    fn decompress(
        self,
        body: &[u8],
        limit: usize,
        Scratch { plain, zstd }: &mut Scratch,
    ) -> Result<(), BatchError> {
        match self {
            Self::None => drain(body, limit, plain),
            Self::Gzip => drain(flate2::bufread::MultiGzDecoder::new(body), limit, plain),
            Self::Snappy => snappy(body, limit, plain),
            Self::Lz4 => drain(lz4_flex::frame::FrameDecoder::new(body), limit, plain),
            Self::Zstd => {
                drain(zstd::Decoder::with_context(body, zstd.get_or_insert_default()), limit, plain)
            }
        }
    }
}

fn drain(mut decoder: impl Read, limit: usize, plain: &mut Vec<u8>) -> Result<(), BatchError> {
    decoder.by_ref().take(limit as u64).read_to_end(plain).map_err(damaged)?;
    match decoder.read(&mut [0]).map_err(damaged)? {
        0 => Ok(()),
        _ => Err(BatchError::TooLargeDecompressed),
    }
}

/// Clients send either one raw block, or xerial's framing around several.
fn snappy(body: &[u8], limit: usize, plain: &mut Vec<u8>) -> Result<(), BatchError> {
    let Some(framed) = body.strip_prefix(XERIAL_MAGIC) else {
        return snappy_block(body, limit, plain);
    };
    let cut_short = || damaged(io::Error::from(io::ErrorKind::UnexpectedEof));
    let mut blocks = framed.get(8..).ok_or_else(cut_short)?;
    while !blocks.is_empty() {
        let (length, rest) = blocks.split_first_chunk().ok_or_else(cut_short)?;
        let length = u32::from_be_bytes(*length) as usize;
        let (block, rest) = rest.split_at_checked(length).ok_or_else(cut_short)?;
        snappy_block(block, limit, plain)?;
        blocks = rest;
    }
    Ok(())
}

fn snappy_block(block: &[u8], limit: usize, plain: &mut Vec<u8>) -> Result<(), BatchError> {
    let (start, length) = (plain.len(), snap::raw::decompress_len(block).map_err(damaged)?);
    // Snappy's densest element turns 3 bytes into 64, so a block cannot claim more than this.
    if length > block.len().saturating_mul(22) {
        return Err(damaged("a snappy block overstates its length"));
    }
    if length > limit - start {
        return Err(BatchError::TooLargeDecompressed);
    }
    plain.resize(start + length, 0);
    snap::raw::Decoder::new().decompress(block, &mut plain[start..]).map(drop).map_err(damaged)
}

fn damaged(cause: impl ToString) -> BatchError {
    BatchError::Decompression(cause.to_string())
}
