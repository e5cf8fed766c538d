//! CRC-32C, by whichever library is faster for the length.

use crc_fast::{CrcAlgorithm, Digest};

/// From here on, carry-less multiplication makes up for the cost of setting it up.
const WIDE_BYTES: usize = 512;

pub fn of(bytes: &[u8]) -> u32 {
    append(0, bytes)
}

/// The checksum of what `crc` covers, followed by `bytes`.
pub fn append(crc: u32, bytes: &[u8]) -> u32 {
    if bytes.len() < WIDE_BYTES {
        return crc32c::crc32c_append(crc, bytes);
    }
    let mut digest = Digest::new_with_init_state(CrcAlgorithm::Crc32Iscsi, u64::from(!crc));
    digest.update(bytes);
    digest.finalize() as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_libraries_agree_at_any_length_and_alignment() {
        assert_eq!(of(b"123456789"), 0xe306_9283);
        let (mut random, mut bytes) = (fastrand::Rng::with_seed(1), vec![0; 70_000]);
        random.fill(&mut bytes);
        for length in (0..3000).chain([65_536, 69_000]) {
            let (crc, part) = (random.u32(..), &bytes[random.usize(..64)..][..length]);
            assert_eq!(append(crc, part), crc32c::crc32c_append(crc, part), "{length}");
        }
    }
}
