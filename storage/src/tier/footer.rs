//! What follows a segment's bytes in its object.
//!
//! ```text
//! envelope of checksums | sidecar | the footer's own size: u64
//! ```
//!
//! The size comes last, so that an object can be read without its manifest.

use bytes::Bytes;

use crate::fault::Fault;
use crate::format::Format;
use crate::history::Aborts;
use crate::segment::sidecar::Sidecar;

const FORMAT: Format = Format { magic: *b"TLFT", version: 1 };

/// Each run of this many bytes of the segment has a CRC-32C.
pub const CHECKED_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub struct Footer {
    checksums: Vec<u32>,
    pub index: Bytes,
    pub aborts: Aborts,
}

impl Footer {
    pub fn encode(segment: &[u8], sidecar: &Sidecar) -> Bytes {
        let checksums: Vec<u32> = segment.chunks(CHECKED_BYTES).map(crc32c::crc32c).collect();
        let mut footer = [FORMAT.encode(&checksums), sidecar.encode()].concat();
        footer.extend((footer.len() as u64 + 8).to_le_bytes());
        footer.into()
    }

    pub fn decode(bytes: &Bytes, key: &str) -> Result<Self, Fault> {
        let mut rest = &bytes[..];
        let checksums = FORMAT.decode(&mut rest, key)?;
        let Sidecar { index, aborts, .. } = Sidecar::decode(&bytes.slice_ref(rest), key)?;
        Ok(Self { checksums, index, aborts })
    }

    /// Checks the segment's bytes from `position`, a multiple of [`CHECKED_BYTES`], on.
    pub fn verify(&self, position: usize, bytes: &[u8], key: &str) -> Result<(), Fault> {
        for (number, run) in (position / CHECKED_BYTES..).zip(bytes.chunks(CHECKED_BYTES)) {
            if self.checksums.get(number) != Some(&crc32c::crc32c(run)) {
                return Err(Fault::damaged(
                    key,
                    format!("the checksum of MiB {number} does not match"),
                ));
            }
        }
        Ok(())
    }
}
