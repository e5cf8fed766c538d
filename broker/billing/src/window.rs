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

use crate::Row;

/// The terms of the formula for one period.
#[derive(Clone, Copy, Debug, Default)]
pub struct Included {
    pub window_ms: u64,
    /// N(p-1) + ... + N(p-k+1)
    pub between_bytes: u64,
    /// N(p-k)
    pub oldest_bytes: u64,
    /// M(p-k)
    pub oldest_fresh_byte_ms: u128,
    pub byte_ms: u128,
}

/// One partition's recent appends. Give it that partition's rows in order of period.
#[derive(Debug, Default)]
pub struct Window {
    recent: VecDeque<Appends>,
    /// The sum of every N so far.
    bytes: u64,
}

#[derive(Debug)]
struct Appends {
    start: Moment,
    bytes_before: u64,
    fresh_byte_ms: u128,
}

impl Window {
    /// `elapsed` is less than the row's period only while that is open, and pro-rates the result.
    pub fn included(&self, length: Duration, row: &Row, elapsed: Duration) -> Included {
        if length.is_zero() {
            return Included::default();
        }
        let oldest = row.period_start - length;
        let first = match self.recent.front() {
            // The usual case, in which this window is the longest, touches no other entry.
            Some(front) if oldest <= front.start => 0,
            _ => self.recent.partition_point(|appends| appends.start < oldest),
        };
        let since = |place| self.recent.get(place).map_or(0, |it| self.bytes - it.bytes_before);
        let leaving = self.recent.get(first).filter(|appends| appends.start == oldest);
        let between_bytes = since(first + usize::from(leaving.is_some()));
        let oldest_fresh_byte_ms = leaving.map_or(0, |appends| appends.fresh_byte_ms);

        let (period, elapsed) = (u128::from(row.period_ms), elapsed.as_millis());
        let earlier = (period * u128::from(since(first))).saturating_sub(oldest_fresh_byte_ms);
        let to_come = u128::from(row.bytes_in) * period.saturating_sub(elapsed);
        Included {
            window_ms: length.as_millis() as u64,
            between_bytes,
            oldest_bytes: since(first) - between_bytes,
            oldest_fresh_byte_ms,
            byte_ms: row.fresh_byte_ms.saturating_sub(to_come) + earlier * elapsed / period.max(1),
        }
    }

    /// Takes in a row, and forgets what no window of up to `longest` will need again.
    pub fn push(&mut self, row: &Row, longest: Duration) {
        if row.bytes_in > 0 && !longest.is_zero() {
            let (start, fresh_byte_ms) = (row.period_start, row.fresh_byte_ms);
            self.recent.push_back(Appends { start, bytes_before: self.bytes, fresh_byte_ms });
            self.bytes = self.bytes.saturating_add(row.bytes_in);
        }
        while self.recent.pop_front_if(|it| it.start <= row.period_start - longest).is_some() {}
    }
}
