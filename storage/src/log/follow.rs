//! A follower's side of replication: taking in what its leader sends.
//!
//! It appends the same bytes and rolls in the same places, so that its marks are its leader's. It
//! never asks the bucket, and evicts by what its leader says is there.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::MutexGuard;
use serde::{Deserialize, Serialize};
use tierlog_protocol::batch::ValidBatch;
use tierlog_protocol::{LeaderEpoch, Moment, Offset};

use super::{Log, Mend, Shipment, State};
use crate::bell::Bell;
use crate::fault::Fault;
use crate::mark::Mark;
use crate::segment::Summary;

/// Where a follower stands when it asks to be fed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub(super) end: Mark,
    pub(super) last_epoch: Option<LeaderEpoch>,
    pub(super) progress: Progress,
    /// How many bytes it has of a compacted segment that is on its way.
    pub(super) copied: Option<(Summary, usize)>,
}

/// What a follower holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub(super) durable: Mark,
    pub(super) start: Offset,
    pub(super) local_start: Offset,
}

/// How a leader's log stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct News {
    pub(super) high: Mark,
    pub(super) start: Mark,
    pub(super) sealed_end: Mark,
    /// The rest is of its manifest.
    pub(super) uploaded_end: Mark,
    /// The end of the last compacted segment, and the bytes that all of those have saved.
    pub(super) cleaned_end: Mark,
    pub(super) saved: i64,
    pub(super) stored_bytes: u64,
}

/// A follower's request to be fed, for as long as its log stays as its leader takes it to be.
#[derive(Debug)]
pub struct Intake {
    pub(super) log: Arc<Log>,
    pub(super) bell: Arc<Bell>,
}

impl Log {
    /// Begins to follow the leader of `epoch`. `bell` rings when there is progress to report.
    pub fn follow(
        self: &Arc<Self>,
        epoch: LeaderEpoch,
        bell: Arc<Bell>,
    ) -> Result<(Intake, Position), Fault> {
        let mut state = self.writable()?;
        (!state.leads() && state.epoch == epoch).then_some(()).ok_or(Fault::NotLeader)?;
        state.fetcher = Some(bell.clone());
        state.forget_manifest();
        let (end, last_epoch) = (state.end(), state.history.epochs.latest());
        let position =
            Position { end, last_epoch, progress: state.progress(), copied: state.copied };
        Ok((Intake { log: self.clone(), bell }, position))
    }

    /// The epoch of its last batch and its end, by which an election compares replicas.
    pub fn reach(&self) -> Result<(Option<LeaderEpoch>, Offset), Fault> {
        let state = self.state.lock();
        state.require_serving().map(|()| (state.history.epochs.latest(), state.end().offset))
    }
}

impl Intake {
    pub fn log(&self) -> &Arc<Log> {
        &self.log
    }

    /// Also resets the bell.
    pub fn progress(&self) -> Result<Progress, Fault> {
        self.bell.reset();
        self.lock().map(|state| state.progress())
    }

    /// Never waits for a sync. Returns what must be [mended](crate::Storage::mend) first, if anything.
    pub fn take(&self, shipment: Shipment, bytes: &Bytes) -> Result<Option<Mend>, Fault> {
        match shipment {
            Shipment::Batches { segment, at } => self.take_batches(segment, at, bytes),
            Shipment::News(news) => self.take_news(news).map(|()| None),
            Shipment::Mend(mend) => Ok(Some(mend)),
        }
    }

    fn take_batches(&self, segment: Mark, at: Mark, bytes: &Bytes) -> Result<Option<Mend>, Fault> {
        let log = &self.log;
        let unfit = |cause: &dyn std::fmt::Display| {
            Fault::damaged(
                format!("what the leader of {log} sent from offset {}", at.offset),
                cause,
            )
        };
        let batches = ValidBatch::from_log(bytes, at.offset).map_err(|cause| unfit(&cause))?;
        let (Some(first), now) = (batches.first(), log.shared.time.now()) else { return Ok(None) };
        let state = &mut *self.lock()?;
        if state.end() != at || first.header().leader_epoch() < state.history.epochs.latest() {
            return Err(unfit(&"it does not follow on from this replica"));
        }
        if segment < at && state.reopenable().is_some() {
            return Ok(Some(Mend::Reopen));
        } else if segment == at && !state.active.summary.is_empty() {
            log.roll(state)?;
        }
        log.write(state, first.header(), [bytes, &[]])?;
        batches.into_iter().for_each(|batch| _ = log.account(state, now, batch));
        log.shared.stats.replicated_bytes.add(bytes.len() as u64);
        Ok(None)
    }

    fn take_news(&self, news: News) -> Result<(), Fault> {
        let log = &self.log;
        let state = &mut *self.lock()?;
        let old = std::mem::replace(&mut state.news, news);
        if news.sealed_end == state.end() && !state.active.summary.is_empty() {
            log.roll(state)?;
        }
        if (News { high: news.high, ..old }) != news {
            state.recount();
            log.tend_at(Moment::MIN);
        }
        if old.start < news.start && state.bounds.start < news.start {
            // A client that has deleted records is waiting for this.
            log.shared.upkeep.notify_one();
        }
        log.raise_high_watermark(state, log.shared.time.now());
        Ok(())
    }

    pub(super) fn is_current(&self, state: &State) -> bool {
        state.fetcher.as_ref().is_some_and(|bell| Arc::ptr_eq(bell, &self.bell))
    }

    pub(super) fn lock(&self) -> Result<MutexGuard<'_, State>, Fault> {
        Some(self.log.writable()?).filter(|state| self.is_current(state)).ok_or(Fault::NotLeader)
    }
}

impl Drop for Intake {
    fn drop(&mut self) {
        let mut state = self.log.state.lock();
        if self.is_current(&state) {
            state.fetcher = None;
        }
    }
}

impl State {
    fn progress(&self) -> Progress {
        let (start, local_start) =
            (self.bounds.start.offset, self.bounds.local_start.max(self.condemned).offset);
        Progress { durable: self.durable, start, local_start }
    }

    pub(super) fn own_news(&self) -> News {
        let (high, sealed_end) = (self.high_watermark, self.active.summary.start);
        News { high, start: self.bounds.start, sealed_end, ..self.news }
    }

    /// The last sealed segment, if nothing follows it. A leader that wrote nothing may have sealed it
    /// where its successor did not.
    pub(super) fn reopenable(&self) -> Option<Summary> {
        let last = self.sealed.back().map(|sealed| sealed.summary);
        last.filter(|last| self.active.summary.is_empty() && last.cleaned.is_none())
    }

    /// Whether a replica can do without what is in the bucket.
    pub(super) fn leans_on_bucket(&self) -> bool {
        self.config.tiered && !self.config.is_pinned()
    }
}
