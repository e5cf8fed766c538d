//! In a cluster, brokers read their meters out to the one that keeps the books, which adds the
//! readings up in meters of its own. Where readings leave a gap or overlap, doubt goes the tenant's way.

use serde::{Deserialize, Serialize};
use tierlog_protocol::{LeaderEpoch, Moment};

use super::{Levels, Meter, Tally, Usage};

/// What a meter counted in a stretch of time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reading {
    /// The epoch in which its log led throughout, if it did.
    pub epoch: Option<LeaderEpoch>,
    pub since: Moment,
    pub(super) before: Levels,
    pub tally: Tally,
}

/// The part of a reading that one of the books' meters takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Share {
    /// What there is once, however many replicas there are: retained bytes, and the bucket's.
    Partition,
    /// A node's disk, reads and requests.
    Replica,
    Whole,
}

impl Share {
    pub fn of_levels(self, levels: Levels) -> Levels {
        match self {
            Self::Partition => Levels { local: 0, ..levels },
            Self::Replica => Levels { local: levels.local, ..Levels::default() },
            Self::Whole => levels,
        }
    }

    pub(super) fn of_usage(self, usage: Usage) -> Usage {
        let Usage {
            retained_byte_ms, bytes_in, fresh_byte_ms, partition_ms, remote_byte_ms, ..
        } = usage;
        match self {
            Self::Partition => Usage {
                retained_byte_ms,
                bytes_in,
                fresh_byte_ms,
                partition_ms,
                remote_byte_ms,
                ..Usage::default()
            },
            Self::Replica => Usage { local_byte_ms: usage.local_byte_ms, ..usage.counts() },
            Self::Whole => usage,
        }
    }
}

impl Usage {
    /// What is counted as it happens, and so cannot be had twice from readings that overlap.
    pub(super) fn counts(self) -> Self {
        let Self { bytes_out, cold_bytes_out, aged_bytes_out, oldest_read_ms, requests, .. } = self;
        Self {
            bytes_out,
            cold_bytes_out,
            aged_bytes_out,
            oldest_read_ms,
            requests,
            queue_requests: self.queue_requests,
            ..Self::default()
        }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.retained_byte_ms += other.retained_byte_ms;
        self.bytes_in += other.bytes_in;
        self.fresh_byte_ms += other.fresh_byte_ms;
        self.partition_ms += other.partition_ms;
        self.local_byte_ms += other.local_byte_ms;
        self.remote_byte_ms += other.remote_byte_ms;
        self.bytes_out += other.bytes_out;
        self.cold_bytes_out += other.cold_bytes_out;
        self.aged_bytes_out.iter_mut().zip(other.aged_bytes_out).for_each(|(sum, it)| *sum += it);
        self.oldest_read_ms = self.oldest_read_ms.max(other.oldest_read_ms);
        self.requests += other.requests;
        self.queue_requests += other.queue_requests;
    }
}

/// The reading that is under way, and those that wait to be taken.
#[derive(Debug)]
pub(super) struct Readings {
    since: Moment,
    before: Levels,
    ended: Vec<Reading>,
}

impl super::State {
    fn end_reading(&mut self, now: Moment) -> Option<Reading> {
        let (readings, tally) = (self.readings.as_mut()?, self.tally.restart(now));
        let since = std::mem::replace(&mut readings.since, tally.at());
        let before = std::mem::replace(&mut readings.before, tally.levels());
        Some(Reading { epoch: self.epoch, since, before, tally })
    }
}

impl Meter {
    /// From now on it keeps only what it has counted since it was last read.
    pub fn begin_readings(&self, now: Moment) {
        let mut state = self.0.state.lock();
        if state.readings.is_none() {
            let past = state.tally.restart(now);
            state.readings =
                Some(Readings { since: past.at(), before: past.levels(), ended: Vec::new() });
        }
    }

    /// Its log has begun or ceased to speak for the partition.
    pub(crate) fn turn(&self, now: Moment, epoch: Option<LeaderEpoch>) {
        let state = &mut *self.0.state.lock();
        if state.epoch != epoch {
            let ended = state.end_reading(now);
            state.readings.iter_mut().zip(ended).for_each(|(readings, it)| readings.ended.push(it));
            (state.epoch, state.changed) = (epoch, true);
        }
    }

    /// Oldest first. None if only time has passed, unless `even_idle`.
    pub fn take_readings(&self, now: Moment, even_idle: bool) -> Vec<Reading> {
        let state = &mut *self.0.state.lock();
        let is_wanted = std::mem::take(&mut state.changed) || even_idle;
        let last = state.end_reading(now).filter(|_| is_wanted);
        state.readings.iter_mut().flat_map(|it| it.ended.drain(..)).chain(last).collect()
    }

    pub fn absorb(&self, reading: &Reading, share: Share) {
        self.change(|tally| tally.absorb(reading, share));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use super::*;
    use crate::{TestClock, Timekeeper};

    const PERIOD: Duration = Duration::from_secs(10);

    fn at(second: i64) -> Moment {
        Moment::from_millis(second * 1000)
    }

    fn meter() -> Meter {
        let time = Timekeeper::new(Arc::new(TestClock::new(at(0))), None);
        Meter::new(Arc::new(time), Tally::new(PERIOD, at(0)))
    }

    /// A leader in `epoch` from `since` to `until`, whose log holds so many bytes from each second on.
    fn led(epoch: i32, since: i64, until: i64, sizes: &[(i64, u64)]) -> Vec<Reading> {
        let meter = meter();
        let hold = |&(second, bytes): &(i64, u64)| {
            meter.update(at(second), |it| (it.appended, it.retained) = (bytes, bytes))
        };
        let (before, during) =
            sizes.split_at(sizes.partition_point(|(second, _)| *second <= since));
        before.iter().for_each(hold);
        meter.turn(at(since), LeaderEpoch::new(epoch));
        meter.begin_readings(at(since));
        during.iter().filter(|(second, _)| *second <= until).for_each(hold);
        meter.take_readings(at(until), true)
    }

    #[test]
    fn readings_add_up_exactly_and_any_doubt_goes_the_tenants_way() {
        let sizes = &[(2, 100), (12, 300), (17, 400)];
        // The truth is 800 byte-seconds in the first period, and 2,900 in the second.
        let cases = [
            ("one leader", vec![led(0, 0, 20, sizes)], [800, 2900]),
            ("a clean handover", vec![led(0, 0, 14, sizes), led(1, 14, 20, sizes)], [800, 2900]),
            ("an idle gap", vec![led(0, 0, 5, sizes), led(1, 11, 20, sizes)], [800, 2900]),
            ("a write in the gap", vec![led(0, 0, 5, sizes), led(1, 15, 20, sizes)], [800, 2300]),
            ("two leaders at once", vec![led(0, 0, 14, sizes), led(1, 13, 19, sizes)], [800, 2700]),
        ];

        for (case, readings, expected) in cases {
            let books = meter();
            readings.concat().iter().for_each(|reading| books.absorb(reading, Share::Partition));
            let periods = Vec::from_iter(books.read(at(20)).closed().map(|period| period.usage));
            assert_eq!(
                Vec::from_iter(periods.iter().map(|it| it.retained_byte_ms / 1000)),
                expected,
                "{case}"
            );
            assert_eq!(Vec::from_iter(periods.iter().map(|it| it.bytes_in)), [100, 300], "{case}");
        }
    }
}
