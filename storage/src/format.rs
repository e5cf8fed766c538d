//! The envelope around everything that Tierlog stores in a format of its own.
//!
//! ```text
//! magic: 4 bytes | version: u16 | length: u32 | CRC-32C: u32 | payload
//! ```
//!
//! Integers are little-endian. The checksum covers the other three fields and the payload.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use tierlog_protocol::crc;

use crate::Fault;

pub const HEADER_BYTES: usize = 14;
const CHECKSUM_AT: usize = 10;

/// One kind of file, object or value, at the version that this build writes.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    pub magic: [u8; 4],
    pub version: u16,
}

impl Format {
    /// `value` in an envelope, encoded with postcard.
    pub fn encode(self, value: &impl Serialize) -> Vec<u8> {
        let mut bytes = serialize(value, vec![0; HEADER_BYTES]);
        self.seal(&mut bytes);
        bytes
    }

    /// Takes an encoded value off the front of `input`, which came from `place`.
    pub fn decode<'a, T: Deserialize<'a>>(
        self,
        input: &mut &'a [u8],
        place: impl Display,
    ) -> Result<T, Fault> {
        postcard::from_bytes(self.open(input, &place)?)
            .map_err(|cause| Fault::damaged(place, cause))
    }

    /// Fills in the header at the front of `envelope`, for the payload that is the rest of it.
    pub(crate) fn seal(self, envelope: &mut [u8]) {
        let (header, payload) = envelope.split_at_mut(HEADER_BYTES);
        header[..4].copy_from_slice(&self.magic);
        header[4..6].copy_from_slice(&self.version.to_le_bytes());
        header[6..CHECKSUM_AT].copy_from_slice(&(payload.len() as u32).to_le_bytes());
        let checksum = checksum(header, payload);
        header[CHECKSUM_AT..].copy_from_slice(&checksum);
    }

    /// The size, unverified, of the envelope that `bytes` starts with, if it is one of this kind.
    pub(crate) fn stated_size(self, bytes: &[u8]) -> Option<usize> {
        let length = bytes.strip_prefix(&self.magic)?.get(2..)?.first_chunk()?;
        Some(HEADER_BYTES + u32::from_le_bytes(*length) as usize)
    }

    /// Takes an envelope off the front of `input`, and returns its verified payload.
    pub(crate) fn open<'a>(
        self,
        input: &mut &'a [u8],
        place: impl Display,
    ) -> Result<&'a [u8], Fault> {
        let envelope = self.stated_size(input).and_then(|size| input.split_off(..size));
        let envelope =
            envelope.ok_or_else(|| Fault::damaged(&place, "it is cut short or of another kind"))?;
        let (header, payload) = envelope.split_at(HEADER_BYTES);
        if header[CHECKSUM_AT..] != checksum(header, payload) {
            return Err(Fault::damaged(place, "its checksum does not match"));
        }
        match u16::from_le_bytes([header[4], header[5]]) {
            found if found <= self.version => Ok(payload),
            found => {
                Err(Fault::TooNew { place: place.to_string().into(), found, known: self.version })
            }
        }
    }
}

/// Appends `value`, encoded with postcard, to `output`.
pub(crate) fn serialize(value: &impl Serialize, mut output: Vec<u8>) -> Vec<u8> {
    postcard::to_io(value, &mut output).expect("plain data always encodes into memory");
    output
}

fn checksum(header: &[u8], payload: &[u8]) -> [u8; 4] {
    crc::append(crc::of(&header[..CHECKSUM_AT]), payload).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: Format = Format { magic: *b"TEST", version: 1 };

    fn decode(mut bytes: &[u8]) -> Result<String, Fault> {
        SAMPLE.decode(&mut bytes, "the sample")
    }

    #[test]
    fn every_flipped_bit_and_every_cut_is_damage() {
        let whole = SAMPLE.encode(&"hello");
        assert_eq!(decode(&whole).unwrap(), "hello");
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 4;
            assert!(matches!(decode(&flipped), Err(Fault::Damaged { .. })), "flipped at {at}");
            assert!(matches!(decode(&whole[..at]), Err(Fault::Damaged { .. })), "cut at {at}");
        }
    }

    #[test]
    fn a_newer_version_is_refused_by_name() {
        let newer = Format { version: 2, ..SAMPLE }.encode(&"hello");
        assert_eq!(
            decode(&newer).unwrap_err().to_string(),
            "the sample has format version 2, and this Tierlog reads up to 1: upgrade Tierlog"
        );
    }
}
