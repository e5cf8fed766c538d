//! The included window: what a partition was given within the last `k` periods is free.
//!
//! With periods of length L, bytes in N and fresh byte-time M:
//!
//! ```text
//! included(p) = M(p) + L * (N(p-1) + ... + N(p-k+1)) + (L * N(p-k) - M(p-k))
//! billable(p) = max(0, R(p) - included(p))
//! ```

use std::collections::VecDeque;
use std::time::Duration;

use tierlog_protocol::Moment;

use super::row::Row;

/// One partition's recent appends. Give it that partition's rows in order of period.
#[derive(Debug, Default)]
pub struct Window {
    /// The start, N and M of each period that had appends.
    recent: VecDeque<(Moment, u128, u128)>,
    bytes: u128,
}

impl Window {
    /// `elapsed` is less than the row's period only while that is open, and pro-rates what is included.
    pub fn billable(&mut self, length: Duration, row: &Row<'_>, elapsed: Duration) -> u128 {
        if length.is_zero() {
            return row.retained_byte_ms;
        }
        let (period, elapsed) = (u128::from(row.period_ms), elapsed.as_millis());
        let oldest = row.period_start - length;
        while let Some((_, bytes, _)) = self.recent.pop_front_if(|(start, ..)| *start < oldest) {
            self.bytes -= bytes;
        }
        let leaving = self
            .recent
            .front()
            .filter(|(start, ..)| *start == oldest)
            .map_or(0, |&(.., fresh)| fresh);
        let earlier = (period * self.bytes).saturating_sub(leaving) * elapsed / period.max(1);

        let bytes_in = u128::from(row.bytes_in);
        let own = row.fresh_byte_ms.saturating_sub(bytes_in * period.saturating_sub(elapsed));
        if bytes_in > 0 {
            self.recent.push_back((row.period_start, bytes_in, row.fresh_byte_ms));
            self.bytes += bytes_in;
        }
        row.retained_byte_ms.saturating_sub(own + earlier)
    }
}
