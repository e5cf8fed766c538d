//! A log of sizes alone. It carries out the same plans as a [`Log`](crate::Log) and feeds the same
//! meter, but has no bytes, files or clock, so that a year takes moments.
//!
//! Every decision is a call to [`plan`] or [`cleaner`](crate::cleaner). What the twin adds is
//! arithmetic in place of I/O: the size of a footer, and how much of a segment compaction keeps.
//! Its batches are all alike and have one offset each, and its bucket answers at once or not at all.

mod bucket;
mod compaction;
mod read;

use std::collections::VecDeque;
use std::time::Duration;

use tierlog_protocol::Moment;

use crate::config::LogConfig;
use crate::mark::{Bounds, Mark};
use crate::meter::{Levels, Requests, Tally};
use crate::plan::{self, Layout, Plan};
use crate::segment::Summary;
use crate::tier::StorageClass;
use bucket::Listing;
pub use read::{Cache, Reader, Served};

/// What is written to the log.
#[derive(Clone, Copy, Debug)]
pub struct Payload {
    pub batch_bytes: u32,
    pub batch_records: u32,
    /// How many keys the records are spread over, evenly and at random. `None` if each has its own.
    pub keys: Option<u64>,
}

/// An object that holds segments.
#[derive(Clone, Copy, Debug)]
pub struct Object {
    pub bytes: u64,
    pub class: Option<StorageClass>,
    pub created: Moment,
}

/// What the bucket is asked to do.
#[derive(Clone, Copy, Debug)]
pub enum Effect {
    Put(Object),
    Delete(Object),
    Get {
        class: Option<StorageClass>,
        count: u64,
        bytes: u64,
    },
    /// Requests for manifests and their pages, for ownership, and for sweeps.
    Upkeep(Requests),
}

#[derive(Debug)]
pub struct Twin {
    config: LogConfig,
    payload: Payload,
    cache_bytes: u64,

    bounds: Bounds,
    sealed: VecDeque<Summary>,
    active: Summary,
    listing: Listing,
    /// The end of the leading segments that are listed just as they are on disk.
    tiered_end: Mark,
    saved: Saved,
    is_cut_off: bool,
    has_new_retention: bool,

    tally: Tally,
    due: Moment,
    /// The log's length at which it is due, whatever the time.
    due_bytes: u64,
    next_round: Moment,
}

/// What compaction has saved in the segments that are readable, on disk, and only on disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Saved {
    readable: i64,
    local: i64,
    at_risk: i64,
}

impl Twin {
    /// `tally` is that of an empty partition.
    pub fn new(config: LogConfig, payload: Payload, cache_bytes: u64, tally: Tally) -> Self {
        Self {
            config,
            payload,
            cache_bytes,
            bounds: Bounds::default(),
            sealed: VecDeque::new(),
            active: Summary::empty(Mark::default()),
            listing: Listing::default(),
            tiered_end: Mark::default(),
            saved: Saved::default(),
            is_cut_off: false,
            has_new_retention: false,
            tally,
            due: Moment::MAX,
            due_bytes: u64::MAX,
            next_round: Moment::MAX,
        }
    }

    pub fn configure(&mut self, config: LogConfig) {
        self.has_new_retention |= self.config.retention != config.retention;
        (self.config, self.due, self.next_round) = (config, Moment::MIN, Moment::MIN);
        self.listing.reconsider();
    }

    /// Begins or ends an outage of the bucket.
    pub fn cut_off(&mut self, is_cut_off: bool) {
        (self.is_cut_off, self.due) = (is_cut_off, Moment::MIN);
    }

    /// When to call [`Self::tend`], if nothing is appended.
    pub fn due(&self) -> Moment {
        self.due
    }

    /// How many more batches make it due at once.
    pub fn batches_until_due(&self) -> u64 {
        let by_size = if self.active.is_empty() { 1 } else { self.room() + 1 };
        match self.due_bytes {
            u64::MAX => by_size,
            limit => {
                let growth = limit.saturating_sub(self.active.end.bytes);
                by_size.min(growth.div_ceil(self.payload.batch_bytes.into()))
            }
        }
    }

    /// Appends `count` batches, evenly spaced from `first` to `last`. Both lie in one period of the
    /// meter, which can therefore take them all at their mean time.
    pub fn append(&mut self, count: u64, first: Moment, last: Moment) {
        let span = (last.millis() - first.millis()) as f64;
        let time = |number: u64| match number {
            0 => first,
            _ if number + 1 == count => last,
            _ => first + Duration::from_millis((span * number as f64 / (count - 1) as f64) as u64),
        };
        let mut done = 0;
        while done < count {
            let taken = self.room().min(count - done);
            if taken == 0 {
                self.roll();
                continue;
            }
            let (was_empty, active) = (self.active.is_empty(), &mut self.active);
            active.end.offset = active.end.offset + taken as u32;
            active.end.bytes += taken * u64::from(self.payload.batch_bytes);
            active.note_append(time(done));
            active.note_append(time(done + taken - 1));
            active.max_timestamp = active.last_append;
            if was_empty || self.due_bytes <= active.end.bytes {
                self.due = Moment::MIN;
            }
            done += taken;
        }
        self.meter(Moment::from_millis(first.millis().midpoint(last.millis())));
    }

    /// Does a round of upkeep.
    pub fn tend(&mut self, now: Moment, effects: &mut impl FnMut(Effect)) {
        let mut plan = self.plan(now);
        if plan.roll {
            self.roll();
            plan = self.plan(now);
        }
        self.due = plan.next;
        self.due_bytes = self.active.end.bytes.saturating_add(plan.growth);
        if let Some(bounds) = plan.trim {
            self.trim(bounds);
        }
        // As in a broker, a round does not see what the same turn uploads.
        let round = self.due_round(now);
        if !self.is_cut_off {
            self.tend_bucket(now, effects);
        }
        if let Some((rules, round)) = round {
            self.compact(now, rules, round, effects);
        }
        self.meter(now);
    }

    pub fn levels(&self) -> Levels {
        let end = self.active.end;
        Levels {
            exists: true,
            compacted: self.config.compaction.is_some(),
            offsets: None,
            appended: end.bytes,
            retained: end
                .bytes_since(self.bounds.start)
                .saturating_add_signed(-self.saved.readable),
            local: end
                .bytes_since(self.bounds.local_start)
                .saturating_add_signed(-self.saved.local),
            remote: self.listing.stored_bytes(),
        }
    }

    /// The readable bytes that are not in the bucket.
    pub fn at_risk(&self) -> u64 {
        self.active.end.bytes_since(self.safe_end()).saturating_add_signed(-self.saved.at_risk)
    }

    /// When the first of them was appended.
    pub fn at_risk_since(&self) -> Moment {
        self.sealed_after(self.safe_end()).next().unwrap_or(self.active).first_append
    }

    pub fn config(&self) -> &LogConfig {
        &self.config
    }

    pub fn objects(&self) -> impl Iterator<Item = Object> {
        self.listing.segments.iter().filter_map(|listed| listed.object())
    }

    pub fn into_tally(self) -> Tally {
        self.tally
    }

    fn safe_end(&self) -> Mark {
        self.listing.end().max(self.bounds.start)
    }

    fn room(&self) -> u64 {
        let batch_bytes = self.payload.batch_bytes as usize;
        plan::room(&self.active, self.config.segment_bytes, batch_bytes) as u64
    }

    fn layout(&self) -> Layout {
        Layout {
            bounds: self.bounds,
            high_watermark: self.active.end,
            stable: self.active.end,
            tiered_end: self.tiered_end,
            condemned: Mark::default(),
            saved: self.saved.readable,
            active: self.active,
        }
    }

    fn plan(&self, now: Moment) -> Plan {
        let sealed = || self.sealed.iter().copied();
        plan::plan(
            &self.config,
            now,
            self.layout(),
            self.only_in_bucket().chain(sealed()),
            sealed(),
        )
    }

    fn only_in_bucket(&self) -> impl Iterator<Item = Summary> {
        self.listing.summaries().take_while(|segment| segment.end <= self.bounds.local_start)
    }

    fn sealed_after(&self, mark: Mark) -> impl Iterator<Item = Summary> {
        let passed = match mark < self.active.start {
            true => self.sealed.partition_point(|segment| segment.end <= mark),
            false => self.sealed.len(),
        };
        self.sealed.range(passed..).copied()
    }

    fn roll(&mut self) {
        self.sealed.push_back(self.active);
        self.active = Summary::empty(self.active.end);
        (self.due, self.next_round) = (Moment::MIN, Moment::MIN);
    }

    fn trim(&mut self, bounds: Bounds) {
        if self.bounds.start < bounds.start {
            self.next_round = Moment::MIN;
        }
        self.bounds = bounds;
        while self.sealed.pop_front_if(|segment| segment.end <= bounds.local_start).is_some() {}
        if self.saved != Saved::default() {
            self.recount();
            // Less is readable than the plan went by, if what expired had been compacted.
            self.due = Moment::MIN;
        }
    }

    fn meter(&mut self, now: Moment) {
        let levels = self.levels();
        if levels != self.tally.levels() {
            self.tally.set(now, levels);
        }
    }
}
