//! Byte-time accounting: usage is integrated at each change, never sampled.

mod ages;
mod reading;
mod removal;
mod tally;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_protocol::{LeaderEpoch, Moment};

use crate::{Clock, Timekeeper};

pub use ages::{AGE_BANDS, AgedBytes};
pub use reading::{Reading, Share};
pub use removal::{Reason, Removal};
pub use tally::{Levels, Period, Tally};

/// What one partition used in one period. It holds facts and no prices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// The integral of the bytes that consumers could read.
    pub retained_byte_ms: u128,
    pub bytes_in: u64,
    /// Each appended byte, times the rest of the period.
    pub fresh_byte_ms: u128,
    pub partition_ms: u64,

    pub local_byte_ms: u128,
    pub remote_byte_ms: u128,
    pub bytes_out: u64,
    /// The part of `bytes_out` that came from the bucket.
    pub cold_bytes_out: u64,
    /// The parts of `bytes_out` that were old, by [`AGE_BANDS`].
    pub aged_bytes_out: AgedBytes,
    /// A maximum, where the others are sums.
    pub oldest_read_ms: u64,
    pub requests: Requests,
    /// Share groups' fetches and acknowledgements.
    pub queue_requests: u64,
}

/// Requests sent to the bucket, retries included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Requests {
    pub put: u64,
    pub get: u64,
    pub list: u64,
    pub delete: u64,
}

impl std::ops::AddAssign for Requests {
    fn add_assign(&mut self, other: Self) {
        self.put += other.put;
        self.get += other.get;
        self.list += other.list;
        self.delete += other.delete;
    }
}

/// A [`Tally`] that a log, its readers and the ledger share.
#[derive(Clone, Debug)]
pub struct Meter(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    time: Arc<Timekeeper>,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    tally: Tally,
    /// Whether more than time has passed since the last checkpoint.
    changed: bool,
    /// The epoch in which its log speaks for the partition.
    epoch: Option<LeaderEpoch>,
    /// Only in a cluster.
    readings: Option<reading::Readings>,
}

impl Meter {
    pub(crate) fn new(time: Arc<Timekeeper>, tally: Tally) -> Self {
        let state = Mutex::new(State { tally, changed: true, epoch: None, readings: None });
        Self(Arc::new(Inner { time, state }))
    }

    /// Counts the requests that are sent before there is a storage to keep time.
    pub fn detached(clock: Arc<dyn Clock>) -> Self {
        let endless = Tally::new(Duration::from_millis(i64::MAX as u64), Moment::ZERO);
        Self::new(Arc::new(Timekeeper::new(clock, None)), endless)
    }

    /// Continues from a checkpoint, if there is one, and lets `correct` bring it up to date.
    pub fn resume(&self, saved: Option<Tally>, correct: impl FnOnce(&mut Tally)) {
        self.change(|tally| {
            if let Some(saved) = saved {
                *tally = saved;
            }
            correct(tally);
        });
    }

    pub fn update(&self, now: Moment, change: impl FnOnce(&mut Levels)) {
        self.update_for(Reason::Unrecorded, now, change);
    }

    /// The partition was deleted.
    pub fn end(&self, now: Moment) {
        self.update_for(Reason::TopicDeleted, now, Levels::end);
    }

    /// As [`Self::update`], for a change that may move the log's start.
    pub(crate) fn update_for(&self, reason: Reason, now: Moment, change: impl FnOnce(&mut Levels)) {
        self.change(|tally| {
            let mut levels = tally.levels();
            change(&mut levels);
            tally.set_for(reason, now, levels);
        });
    }

    /// Notes records that went from within the log.
    pub(crate) fn removed(&self, removal: Removal) {
        self.change(|tally| tally.removals.push(removal));
    }

    /// Counts bytes that went to a consumer, from a segment of this `age`.
    pub fn served(&self, now: Moment, bytes: u64, cold: bool, age: Duration) {
        self.change(|tally| {
            let usage = tally.open_at(now);
            usage.bytes_out += bytes;
            usage.cold_bytes_out += if cold { bytes } else { 0 };
            usage.note_age(bytes, age);
        });
    }

    pub fn queued(&self, now: Moment, requests: u64) {
        self.change(|tally| tally.open_at(now).queue_requests += requests);
    }

    pub fn requested(&self, requests: Requests) {
        let now = self.0.time.now();
        self.change(|tally| tally.open_at(now).requests += requests);
    }

    /// Takes the open period's requests off this meter, for another to count.
    pub fn take_requests(&self) -> Requests {
        std::mem::take(&mut self.0.state.lock().tally.open_at(Moment::MIN).requests)
    }

    pub fn levels(&self) -> Levels {
        self.0.state.lock().tally.levels()
    }

    /// The tally as of `now`.
    pub fn read(&self, now: Moment) -> Tally {
        let mut tally = self.0.state.lock().tally.clone();
        tally.advance(now);
        tally
    }

    /// The tally as of `now`, if it has changed or closed a period since this was last called.
    pub fn checkpoint(&self, now: Moment) -> Option<Tally> {
        let mut state = self.0.state.lock();
        state.tally.advance(now);
        let changed = std::mem::take(&mut state.changed);
        state.tally.removals.fix();
        (changed || state.tally.has_news()).then(|| state.tally.clone())
    }

    /// The news in the last checkpoint, whose open period starts at `open`, is in the books.
    pub fn published(&self, open: Moment) {
        self.change(|tally| {
            tally.forget_before(open);
            tally.removals.forget_fixed();
        });
    }

    fn change(&self, change: impl FnOnce(&mut Tally)) {
        let mut state = self.0.state.lock();
        change(&mut state.tally);
        state.changed = true;
    }
}
