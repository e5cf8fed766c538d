//! Kafka's variable-length integers: seven bits a byte, least significant first.

use bytes::BufMut;

/// Takes an unsigned integer of at most `MAX_BYTES` bytes off the front of `input`.
#[inline]
pub fn take_unsigned<const MAX_BYTES: usize>(input: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for (index, &byte) in input.iter().enumerate().take(MAX_BYTES) {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            *input = &input[index + 1..];
            return Some(value);
        }
    }
    None
}

#[inline]
pub fn take_i32(input: &mut &[u8]) -> Option<i32> {
    i32::try_from(unzigzag(take_unsigned::<5>(input)?)).ok()
}

#[inline]
pub fn take_i64(input: &mut &[u8]) -> Option<i64> {
    take_unsigned::<10>(input).map(unzigzag)
}

pub fn put(output: &mut impl BufMut, value: i64) {
    let mut rest = ((value << 1) ^ (value >> 63)).cast_unsigned();
    while rest >= 0x80 {
        output.put_u8(rest as u8 | 0x80);
        rest >>= 7;
    }
    output.put_u8(rest as u8);
}

#[inline]
fn unzigzag(value: u64) -> i64 {
    (value >> 1).cast_signed() ^ -(value & 1).cast_signed()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_have_kafkas_encoding() {
        let min = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1];
        let cases: &[(i64, &[u8])] =
            &[(0, &[0]), (-1, &[1]), (63, &[0x7e]), (64, &[0x80, 1]), (i64::MIN, &min)];
        for &(value, mut encoded) in cases {
            let mut output = Vec::new();
            put(&mut output, value);
            assert_eq!(output, encoded);
            assert_eq!(take_i64(&mut encoded), Some(value));
        }
    }

    #[test]
    fn an_integer_that_never_ends_is_refused() {
        assert_eq!(take_i32(&mut &[0x80, 0x80, 0x80, 0x80, 0x80, 0][..]), None);
        assert_eq!(take_i64(&mut &[0x80][..]), None);
    }
}
