//! How old the data is that consumers read.

use std::time::Duration;

use super::Usage;

/// Where each band of age begins.
pub const AGE_BANDS: [Duration; 10] = [
    Duration::ZERO,
    Duration::from_mins(10),
    Duration::from_hours(1),
    Duration::from_hours(6),
    Duration::from_hours(24),
    Duration::from_hours(3 * 24),
    Duration::from_hours(7 * 24),
    Duration::from_hours(14 * 24),
    Duration::from_hours(30 * 24),
    Duration::from_hours(90 * 24),
];

/// Bytes in each band but the first, which has what these leave of `bytes_out`.
pub type AgedBytes = [u64; AGE_BANDS.len() - 1];

/// Younger data has no age, so that a consumer that keeps up adds nothing to the ledger's rows.
const MIN_AGE: Duration = Duration::from_secs(1);

impl Usage {
    pub(super) fn note_age(&mut self, bytes: u64, age: Duration) {
        if age < MIN_AGE {
            return;
        }
        self.oldest_read_ms = self.oldest_read_ms.max(age.as_millis() as u64);
        if let Some(band) = AGE_BANDS[1..].iter().rposition(|&start| start <= age) {
            self.aged_bytes_out[band] += bytes;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_band_has_its_start_and_not_its_end() {
        let cases = [
            // (age in ms, its place among the aged bytes, the oldest read)
            (999, None, 0),
            (1000, None, 1000),
            (599_999, None, 599_999),
            (600_000, Some(0), 600_000),
            (7 * 86_400_000 - 1, Some(4), 7 * 86_400_000 - 1),
            (7 * 86_400_000, Some(5), 7 * 86_400_000),
            (u64::MAX, Some(8), u64::MAX),
        ];
        for (age, band, oldest) in cases {
            let mut usage = Usage::default();
            [3, 4].into_iter().for_each(|bytes| usage.note_age(bytes, Duration::from_millis(age)));
            let aged = std::array::from_fn(|place| if Some(place) == band { 7 } else { 0 });
            assert_eq!((usage.aged_bytes_out, usage.oldest_read_ms), (aged, oldest), "{age}");
        }
    }
}
