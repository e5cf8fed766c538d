//! How fast one partition is written, and how fast one group reads it.
//!
//! Commits come in steps, seconds apart. So consumption is timed from commit to commit, and not by
//! when it happened to be looked at.

use std::collections::VecDeque;
use std::iter::Sum;
use std::time::Duration;

use tierlog_protocol::{Moment, Offset};

/// A window is covered by this many readings, and one more.
const STEPS: u32 = 4;
/// Rates are given once this fraction of a window has been seen.
const FIRST_PART: u32 = 6;

#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub at: Moment,
    pub end: Offset,
    pub appended_bytes: u64,
    /// The offsets that the group has got through since it was first seen.
    pub consumed: u64,
    pub committed_at: Moment,
}

/// Each is per second.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rates {
    pub arrival: f64,
    pub bytes: f64,
    pub consumption: f64,
}

#[derive(Debug, Default)]
pub struct Pace(VecDeque<Reading>);

impl Pace {
    pub fn note(&mut self, mut now: Reading, window: Duration) -> Option<Rates> {
        // A commit that is this old is no part of a rhythm: the consumer had stopped.
        now.committed_at = now.committed_at.clamp(now.at - window / 2, now.at);
        if self.0.back().is_none_or(|last| now.at.since(last.at) >= window / STEPS) {
            self.0.push_back(now);
        }
        while self.0.get(1).is_some_and(|second| now.at.since(second.at) >= window) {
            self.0.pop_front();
        }
        let then = self.0.front().filter(|then| now.at.since(then.at) >= window / FIRST_PART)?;
        let span = now.at.since(then.at);
        let rate = |count: u64, span: Duration| count as f64 / span.as_secs_f64().max(0.001);
        let between_commits = now.committed_at.since(then.committed_at).max(span / 2);
        Some(Rates {
            arrival: rate(now.end.since(then.end), span),
            bytes: rate(now.appended_bytes.saturating_sub(then.appended_bytes), span),
            consumption: rate(now.consumed - then.consumed, between_commits),
        })
    }

    /// For when the past says nothing of the future.
    pub fn forget(&mut self) {
        self.0.clear();
    }
}

impl Sum for Rates {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, it| Self {
            arrival: sum.arrival + it.arrival,
            bytes: sum.bytes + it.bytes,
            consumption: sum.consumption + it.consumption,
        })
    }
}
