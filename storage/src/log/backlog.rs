//! What a log has yet to upload and why, and hurrying it.

use tierlog_protocol::{Moment, Offset};

use super::{Log, State};
use crate::fault::Fault;
use crate::mark::Mark;
use crate::segment::Summary;

/// The readable bytes that are not in the bucket.
#[derive(Clone, Debug)]
pub struct Backlog {
    pub bytes: u64,
    /// When the oldest of them was appended.
    pub since: Moment,
    pub hold: Hold,
}

/// Why the oldest byte of a backlog is still there.
#[derive(Clone, Debug)]
pub enum Hold {
    /// The topic does not tier.
    Disabled,
    /// Its segment takes appends until this time, or until it is full.
    Filling(Moment),
    /// The transaction that began at this offset is open.
    Transaction(Offset),
    /// The bucket's metadata does not describe the partition yet.
    Unannounced,
    Failing(Fault),
    Uploading,
}

/// What a flush waits for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Goal {
    start: Mark,
    end: Mark,
}

impl Log {
    pub fn backlog(&self) -> Result<Option<Backlog>, Fault> {
        let state = self.state.lock();
        state.require_serving()?;
        let Some(oldest) = state.not_uploaded().next() else { return Ok(None) };
        let (config, stable) = (&state.config, state.stable());
        let hold = match &state.trouble {
            _ if !config.tiered => Hold::Disabled,
            _ if oldest == state.active.summary => {
                Hold::Filling(oldest.first_append + config.tier_max_lag.min(config.segment_age))
            }
            _ if stable < oldest.end.min(state.high_watermark) => Hold::Transaction(stable.offset),
            _ if !state.announced => Hold::Unannounced,
            Some(fault) => Hold::Failing(fault.clone()),
            None => Hold::Uploading,
        };
        let bytes = state.not_uploaded().map(|segment| segment.size() as u64).sum();
        Ok(Some(Backlog { bytes, since: oldest.first_append, hold }))
    }

    /// Sends all that the log holds on its way to the bucket, with its start. It may touch the disk.
    pub fn begin_flush(&self) -> Result<Goal, Fault> {
        let mut state = self.writable()?;
        if !state.config.tiered {
            return Ok(Goal::default());
        }
        state.flushed_start = state.bounds.start;
        let goal = Goal { start: state.bounds.start, end: state.end() };
        drop(state);
        self.seal()?;
        self.tend_at(Moment::MIN);
        self.shared.upkeep.notify_one();
        Ok(goal)
    }

    /// Whether a restore would now bring the log back as it was when the flush began.
    pub fn has_reached(&self, goal: Goal) -> Result<bool, Fault> {
        let mut state = self.state.lock();
        state.require_term(state.epoch)?;
        let start = state.manifest.as_ref().map(|manifest| manifest.start()).unwrap_or_default();
        let is_reached = goal.start <= start && goal.end <= state.uploaded_end().max(start);
        if !is_reached && goal.end <= state.bounds.start {
            // Retention got there first, so only the start is left to commit.
            state.flushed_start = state.bounds.start;
            self.tend_at(Moment::MIN);
        }
        Ok(is_reached || !state.config.tiered)
    }
}

impl State {
    pub(super) fn not_uploaded(&self) -> impl Iterator<Item = Summary> {
        let covered = self.uploaded_end().max(self.bounds.start);
        let active = Some(self.active.summary).filter(|it| covered < it.end && !it.is_empty());
        self.sealed_after(covered).chain(active)
    }
}
