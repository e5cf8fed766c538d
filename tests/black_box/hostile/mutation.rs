//! Ways to spoil a valid message.

use tierlog_tests::prelude::*;

/// The largest count in each encoding: 32 bits, an unsigned varint, and a zigzag varint.
pub const HUGE_I32: &[u8] = &[0x7f, 0xff, 0xff, 0xff];
pub const HUGE_VARINT: &[u8] = &[0xff, 0xff, 0xff, 0xff, 0x07];
const HUGE_ZIGZAG: &[u8] = &[0xfe, 0xff, 0xff, 0xff, 0x0f];

const EDGE_VALUES: &[&[u8]] = &[
    HUGE_I32,
    HUGE_VARINT,
    HUGE_ZIGZAG,
    &[0],
    &[0; 4],
    &[0xff; 2],
    &[0xff; 4],
    &[0xff; 11],
    &[0x80, 0, 0, 0],
    &[0x80, 0, 0, 0, 0, 0, 0, 0],
    &[0x7f, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff],
];

/// `bytes` with `value` in place of the `replaced` bytes at `at`.
pub fn spliced(bytes: &[u8], at: usize, replaced: usize, value: &[u8]) -> Vec<u8> {
    [&bytes[..at], value, bytes.get(at + replaced..).unwrap_or_default()].concat()
}

/// `bytes` after one to three random changes, none of them in the first `kept`.
pub fn mutated(rng: &mut Rng, bytes: &[u8], kept: usize) -> Vec<u8> {
    (0..rng.usize(1..=3)).fold(bytes.to_vec(), |bytes, _| {
        let at = rng.usize(kept..=bytes.len());
        let edge = EDGE_VALUES[rng.usize(..EDGE_VALUES.len())];
        match rng.u8(..8) {
            0 => bytes[..at].to_vec(),
            1 => spliced(&bytes, at, rng.usize(1..5), &[]),
            2 => spliced(&bytes, at, 1, edge),
            3..6 => spliced(&bytes, at, edge.len(), edge),
            _ => spliced(&bytes, at, 1, &[rng.u8(..)]),
        }
    })
}
