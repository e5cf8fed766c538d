//! What follows a segment's bytes in its object.
//!
//! ```text
//! envelope of checksums | sidecar | the footer's own size: u64
//! ```
//!
//! The size comes last, so that an object can be read without its manifest.

use bytes::Bytes;
use tierlog_protocol::crc;

use crate::fault::Fault;
use crate::format::Format;
use crate::segment::sidecar::Sidecar;

const FORMAT: Format = Format { magic: *b"TLFT", version: 1 };

/// Each run of this many bytes of the segment has a CRC-32C.
pub const CHECKED_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub struct Footer {
    checksums: Vec<u32>,
    pub sidecar: Sidecar,
}

impl Footer {
    pub fn encode(segment: &[u8], sidecar: &Sidecar) -> Bytes {
        let checksums: Vec<u32> = segment.chunks(CHECKED_BYTES).map(crc::of).collect();
        let mut footer = [FORMAT.encode(&checksums), sidecar.encode()].concat();
        footer.extend((footer.len() as u64 + 8).to_le_bytes());
        footer.into()
    }

    pub fn decode(bytes: &Bytes, key: &str) -> Result<Self, Fault> {
        let mut rest = &bytes[..];
        let checksums = FORMAT.decode(&mut rest, key)?;
        let sidecar = Sidecar::decode(&bytes.slice_ref(rest), key)?;
        let is_whole = stated_size(bytes) == Some(bytes.len());
        is_whole.then_some(Self { checksums, sidecar }).ok_or_else(|| misfit(key))
    }

    /// Checks every byte of an object, from its last segment back to its first.
    pub fn verify_object(mut object: Bytes, key: &str) -> Result<(), Fault> {
        while !object.is_empty() {
            let (segment, footer) = Self::split_last(&mut object, key)?;
            footer.verify(0, &segment, key)?;
        }
        Ok(())
    }

    /// Takes the last segment and its footer off `object`.
    pub fn split_last(object: &mut Bytes, key: &str) -> Result<(Bytes, Self), Fault> {
        let take = |object: &mut Bytes, size: Option<usize>| {
            let start = size.and_then(|size| object.len().checked_sub(size));
            start.map(|start| object.split_off(start)).ok_or_else(|| misfit(key))
        };
        let size = stated_size(object);
        let footer = Self::decode(&take(object, size)?, key)?;
        Ok((take(object, Some(footer.sidecar.summary.size()))?, footer))
    }

    /// Checks the segment's bytes from `position`, a multiple of [`CHECKED_BYTES`], on.
    pub fn verify(&self, position: usize, bytes: &[u8], key: &str) -> Result<(), Fault> {
        for (number, run) in (position / CHECKED_BYTES..).zip(bytes.chunks(CHECKED_BYTES)) {
            if self.checksums.get(number) != Some(&crc::of(run)) {
                return Err(Fault::damaged(
                    key,
                    format!("the checksum of MiB {number} does not match"),
                ));
            }
        }
        Ok(())
    }
}

/// The size of the footer that `bytes` ends in.
fn stated_size(bytes: &[u8]) -> Option<usize> {
    usize::try_from(u64::from_le_bytes(*bytes.last_chunk()?)).ok()
}

fn misfit(key: &str) -> Fault {
    Fault::damaged(key, "a footer does not fit it")
}
