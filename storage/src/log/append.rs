//! Appending, and waiting for an append to count.

use std::future::poll_fn;
use std::io::ErrorKind;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Poll, Waker};

use parking_lot::MutexGuard;
use tierlog_protocol::batch::{Header, ValidBatch};
use tierlog_protocol::{LeaderEpoch, Moment, Offset};

use super::{Log, State};
use crate::fault::Fault;
use crate::history::{SequenceError, Ticket, Written};
use crate::journal::Change;
use crate::mark::Mark;
use crate::segment::files::Stem;
use crate::segment::{Active, Sealed};

/// After any of these, the batch is not in the log.
#[derive(Debug, thiserror::Error)]
pub enum AppendError {
    #[error(transparent)]
    Sequence(#[from] SequenceError),
    #[error(transparent)]
    Fault(#[from] Fault),
}

/// Where a batch is. For a retry, that is where the original went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Appended {
    pub base: Offset,
    pub end: Offset,
    pub max_timestamp: Moment,
    pub log_start: Offset,
}

/// A log for the length of one leader epoch. Only through this is anything appended, so nothing that
/// was checked in one epoch lands in another, or is taken to be committed by another's watermark.
#[derive(Clone, Debug)]
pub struct Term {
    log: Arc<Log>,
    epoch: LeaderEpoch,
}

impl Deref for Term {
    type Target = Arc<Log>;

    fn deref(&self) -> &Arc<Log> {
        &self.log
    }
}

impl Term {
    pub fn new(log: Arc<Log>, epoch: LeaderEpoch) -> Self {
        Self { log, epoch }
    }

    pub fn epoch(&self) -> LeaderEpoch {
        self.epoch
    }

    pub fn log(&self) -> &Arc<Log> {
        &self.log
    }

    /// Writes `batch` to the page cache and starts its commit. It never waits for a sync.
    pub fn append(&self, now: Moment, batch: ValidBatch) -> Result<Appended, AppendError> {
        self.admit(now, batch, None)
    }

    pub(super) fn admit(
        &self,
        now: Moment,
        batch: ValidBatch,
        ticket: Option<Ticket>,
    ) -> Result<Appended, AppendError> {
        let mut state = self.lock()?;
        let producer = batch.header().producer();
        if let Some(producer) = producer {
            let producers = &state.history.producers;
            if let Some(original) = producers.check(producer)? {
                return Ok(state.appended(original));
            }
            producers.check_transaction(producer.id, batch.header().is_transactional(), ticket)?;
        }
        let appended = self.extend(&mut state, now, batch);
        if let (Err(_), Some(producer)) = (&appended, producer) {
            state.history.producers.expect(now, producer);
        }
        Ok(appended?)
    }

    /// Whether the high watermark has reached `end`.
    pub fn has_committed(&self, end: Offset) -> bool {
        self.state.lock().has_committed(self.epoch, end)
    }

    /// Returns once the high watermark has reached `end`. After an error, it may or may not have.
    pub async fn committed(&self, end: Offset) -> Result<(), Fault> {
        poll_fn(|context| {
            let mut state = self.state.lock();
            if state.has_committed(self.epoch, end) {
                return Poll::Ready(Ok(()));
            }
            state.require_term(self.epoch)?;
            let is_own = |(at, waker): &(_, Waker)| *at == end && waker.will_wake(context.waker());
            if !state.writers.last().is_some_and(is_own) {
                state.writers.push((end, context.waker().clone()));
            }
            Poll::Pending
        })
        .await
    }

    pub(super) fn lock(&self) -> Result<MutexGuard<'_, State>, Fault> {
        let state = self.writable()?;
        state.require_term(self.epoch).map(|()| state)
    }
}

impl Log {
    /// For a caller that no other broker can depose.
    pub fn term(self: &Arc<Self>) -> Term {
        Term::new(self.clone(), self.state.lock().epoch)
    }

    /// Whether the batch is a retry of one that the log has, and so would take no room.
    pub fn has_appended(&self, batch: Header<'_>) -> bool {
        let producers = &self.state.lock().history.producers;
        batch.producer().is_some_and(|sent| matches!(producers.check(sent), Ok(Some(_))))
    }

    pub(crate) fn producer_count(&self) -> usize {
        self.state.lock().history.producers.count()
    }

    pub(crate) fn keep_newest_producers(&self, count: usize) {
        self.state.lock().history.producers.keep_newest(count);
    }

    pub(super) fn writable(&self) -> Result<MutexGuard<'_, State>, Fault> {
        self.shared.require_healthy()?;
        let state = self.state.lock();
        state.require_serving().map(|()| state)
    }

    /// Writes a leader's batch that has passed its checks.
    pub(super) fn extend(
        self: &Arc<Self>,
        state: &mut State,
        now: Moment,
        mut batch: ValidBatch,
    ) -> Result<Appended, Fault> {
        batch.stamp(state.end().offset, state.epoch);
        let must_roll = state.office.as_ref().is_some_and(|office| office.must_roll);
        if must_roll && !state.active.summary.is_empty()
            || !state.active.has_room(batch.header(), self.segment_bytes(state))
        {
            self.roll(state)?;
        }
        self.write(state, batch.header(), batch.parts())?;
        self.written.fetch_add(batch.header().size() as u64, Ordering::Relaxed);
        state.office.iter_mut().for_each(|office| office.must_roll = false);
        state.ring();
        Ok(self.account(state, now, batch))
    }

    /// Takes in a batch that has just been written behind the log's end, and starts its commit.
    pub(super) fn account(
        self: &Arc<Self>,
        state: &mut State,
        now: Moment,
        batch: ValidBatch,
    ) -> Appended {
        let before = state.end();
        let (segment, position) = (state.active.summary.base(), state.active.summary.size());
        if state.append_moves_a_deadline(batch.header()) {
            self.tend_at(now);
        }
        state.active.push(now, batch.header());

        let (appended, end) = (state.appended(Written::of(batch.header())), state.end());
        let ended = state.history.apply(now, batch.batch(), before);
        state.ending.extend(ended.map(|start| (start, end)));
        // A marker that was lost after its coordinator moved on would hang the partition.
        let is_cached = state.config.write_caching && !batch.header().is_control();
        // Batches behind a marker, or behind those from before the setting changed, must wait.
        if is_cached && state.journaled <= state.durable {
            self.raise_durable(state, now, end);
        }
        // A transaction's batches must be durable with its marker. The journal is the cheap way,
        // unless the marker will have to sync the file anyway.
        let follows_cached = state.journaled.max(state.synced) < before;
        if !is_cached || batch.header().is_transactional() && !follows_cached {
            state.journaled = end;
            self.shared.journal.submit(
                self.clone(),
                Change::Append { segment, position, batch, end, follows_cached },
            );
        }
        appended
    }

    /// The journal holds everything up to `end`. Returns whether the file is worth writing back.
    pub(crate) fn confirm_append(&self, now: Moment, end: Mark) -> bool {
        let mut state = self.state.lock();
        // Whatever follows the last journaled batch was cached, and only waited for it.
        let end = if end == state.journaled { state.end() } else { end };
        self.raise_durable(&mut state, now, end);
        state.begin_write_back(end)
    }

    /// Seals the active segment. The next one's file is made at once, because its presence is what
    /// tells recovery that this one must not grow again.
    pub(super) fn roll(&self, state: &mut State) -> Result<(), Fault> {
        self.shared.files.create(self.segment(Stem::plain(state.end().offset)))?;
        state.sealed.push_back(Sealed::new(&state.active, &state.history));
        state.active = Active::new(state.end());
        state.ring();
        self.tend_at(Moment::MIN);
        Ok(())
    }

    /// Writes batches, of which `first` is the first, within the disk budget.
    pub(super) fn write(
        &self,
        state: &mut State,
        first: Header<'_>,
        parts: [&[u8]; 2],
    ) -> Result<(), Fault> {
        let claimed = self.claim(state, first, parts[0].len() + parts[1].len())?;
        self.write_file(state, parts).inspect_err(|_| self.shared.space.reweigh(claimed, 0))?;
        state.footprint += claimed;
        Ok(())
    }

    fn write_file(&self, state: &mut State, parts: [&[u8]; 2]) -> Result<(), Fault> {
        let file = self.shared.files.create(self.segment(state.active.summary.stem()))?;
        let position = state.active.summary.size() as u64;
        let Err(error) = file.write_at(parts, position) else { return Ok(()) };
        // No reader has seen the bytes that are cut off, so this is safe under a live map.
        let undone = file.truncate(position).is_ok();
        let may_pass = matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
        let fault = Fault::from(error);
        if !(undone && may_pass) {
            self.halt_locked(state, fault.clone());
        }
        Err(fault)
    }

    fn raise_durable(&self, state: &mut State, now: Moment, to: Mark) {
        state.durable = state.durable.max(to);
        state.fetcher.iter().for_each(|bell| bell.ring());
        self.raise_high_watermark(state, now);
    }
}

impl State {
    fn has_committed(&self, epoch: LeaderEpoch, end: Offset) -> bool {
        self.epoch == epoch && self.leads() && end <= self.high_watermark.offset
    }

    fn appended(&self, Written { base, end, max_timestamp }: Written) -> Appended {
        Appended { base, end, max_timestamp, log_start: self.bounds.start.offset }
    }

    /// Whether `batch` could make upkeep due sooner than it was planned.
    fn append_moves_a_deadline(&self, batch: Header<'_>) -> bool {
        let limited_by_size =
            self.config.retention.bytes.or(self.config.local_retention.bytes).is_some();
        let first_producer = self.history.producers.is_empty() && batch.producer().is_some();
        self.active.summary.is_empty() || limited_by_size || first_producer
    }
}
