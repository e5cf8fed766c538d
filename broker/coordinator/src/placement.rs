//! Which partition of an internal topic holds a key.

use std::num::NonZeroU32;

/// Kafka's choice, which tools that read the internal topics rely on: the magnitude of Java's
/// `String.hashCode`, modulo the partition count. The one hash without a magnitude counts as 0.
pub fn partition_for(key: &str, partitions: NonZeroU32) -> u32 {
    let mix = |hash: i32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
    let hash = key.encode_utf16().fold(0, mix);
    hash.checked_abs().map_or(0, i32::unsigned_abs) % partitions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_land_where_kafka_puts_them() {
        let cases = [
            ("", 0),
            ("console-consumer-12345", 6),
            ("my-group", 12),          // a negative hash
            ("polygenelubricants", 0), // hashes to i32::MIN
            ("grüße", 23),
            ("𝄞clef", 28), // a surrogate pair
        ];
        for (key, partition) in cases {
            assert_eq!(partition_for(key, NonZeroU32::new(50).unwrap()), partition, "{key}");
        }
    }
}
