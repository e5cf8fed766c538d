//! One open queue, as requests see it.
//!
//! Requests change it in memory, each change making a new revision. Whoever must not answer before
//! its change is durable waits for that revision to be saved.

use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use tierlog_coordinator::queues::{Acquired, Appetite, Progress, Rules, Stretch};
use tierlog_protocol::batch::{self, Header};
use tierlog_protocol::{ErrorCode, Moment, Offset};
use tierlog_storage::{Fetched, Term};
use tokio::sync::{Notify, watch};

use crate::refusal::Refusal;

const SAVE_PATIENCE: Duration = Duration::from_secs(10);
const MIN_READ_BYTES: u64 = 16 << 10;

#[derive(Debug)]
pub struct Queue {
    pub group: Arc<str>,
    pub log: Term,
    state: Mutex<State>,
    /// The revision that is durable, or why the queue has closed. Loading makes the first.
    saved: watch::Sender<Result<u64, ErrorCode>>,
    /// Tells its task of a change to save, or of a lock that lapses before its alarm.
    pub(super) nudge: Notify,
}

#[derive(Debug, Default)]
pub(super) struct State {
    /// `None` while it loads, and once it has closed.
    pub progress: Option<Progress>,
    pub revision: u64,
    /// Nothing is handed out while saves fail, since another broker may lead by now.
    pub is_stalled: bool,
    pub is_used: bool,
    pub alarm: Option<Moment>,
    /// Why its dead letters cannot be written.
    pub trouble: Option<String>,
    /// The size of a record at the last read.
    record_bytes: u64,
    /// Fetches that wait.
    watchers: Vec<Weak<Notify>>,
}

/// What one fetch takes from one queue.
#[derive(Debug)]
pub struct Delivery {
    pub acquired: Vec<Acquired>,
    /// The batches that hold those offsets.
    pub records: Bytes,
}

impl Delivery {
    pub fn count(&self) -> u64 {
        self.acquired.iter().map(Acquired::count).sum()
    }

    /// The acquired records' share of the batches, whose other records the worker did not ask for.
    pub fn billed_bytes(&self) -> u64 {
        let batches = batch::split(&self.records).flatten().map(|it| it.header);
        let sent: u64 = batches.map(|it| u64::from(it.record_count())).sum();
        (self.records.len() as u64 * self.count()).div_ceil(sent.max(1))
    }
}

impl Queue {
    /// Clients look for the leader again, and the queue is then opened anew.
    pub(super) const MOVED: ErrorCode = ErrorCode::NotLeaderOrFollower;

    pub(super) fn new(group: Arc<str>, log: Term) -> Self {
        let (saved, state) = (watch::Sender::new(Ok(0)), Mutex::default());
        Self { group, log, state, saved, nudge: Notify::new() }
    }

    /// Where to read for so many `records`, and about how many bytes. `None` if nothing can be handed
    /// out now. `watcher` is told when either may have changed.
    pub fn next_read(
        &self,
        rules: &Rules,
        records: u64,
        watcher: &Arc<Notify>,
    ) -> Result<Option<(Offset, usize)>, ErrorCode> {
        let mut state = self.lock();
        self.failure().map_or(Ok(()), Err)?;
        state.watch(watcher);
        state.is_used = true;
        let progress = state.progress.as_ref().filter(|_| !state.is_stalled);
        let bytes = records.min(rules.max_locks) * state.record_bytes * 2;
        let bytes = usize::try_from(bytes.max(MIN_READ_BYTES)).unwrap_or(usize::MAX);
        Ok(progress.and_then(|it| it.first_waiting(rules)).map(|offset| (offset, bytes)))
    }

    /// Why it has closed, if it has.
    pub fn failure(&self) -> Option<ErrorCode> {
        self.saved.borrow().err()
    }

    pub fn is_loading(&self) -> bool {
        *self.saved.borrow() == Ok(0)
    }

    /// Locks what is to be had in `fetched`, which was read where [`Self::next_read`] said.
    pub fn acquire(
        &self,
        (now, rules): (Moment, &Rules),
        appetite: Appetite<'_>,
        from: Offset,
        (fetched, stretches): (&Fetched, Vec<Stretch>),
    ) -> Option<Delivery> {
        let headers = || batch::split(&fetched.records).flatten().map(|batch| batch.header);

        let mut state = self.lock();
        let progress = state.progress.as_mut()?;
        let has_missed = progress.follow_start(fetched.watermarks.start);
        let acquired = progress.acquire((now, rules), appetite, from, stretches);
        if has_missed {
            self.revise(&mut state);
        }
        let span = acquired.first()?.offsets.start..acquired.last()?.offsets.end;
        if state.alarm.is_none_or(|alarm| now + rules.lock < alarm) {
            state.alarm = Some(now + rules.lock);
            self.nudge.notify_one();
        }

        let size = |headers: &mut dyn Iterator<Item = Header<'_>>| headers.map(Header::size).sum();
        let start: usize = size(&mut headers().take_while(|it| it.end_offset() <= span.start));
        let end = size(&mut headers().take_while(|it| it.base_offset() < span.end));
        let first = batch::Header::parse(&fetched.records[start..]).ok()?;
        state.record_bytes = (first.size() as u64).div_ceil(first.record_count().max(1).into());
        Some(Delivery { acquired, records: fetched.records.slice(start..end) })
    }

    /// Returns the revision that holds the change. `None` unless the queue is open.
    pub fn change<T, E>(
        &self,
        change: impl FnOnce(&mut Progress) -> Result<T, E>,
    ) -> Option<Result<(T, u64), E>> {
        let mut state = self.lock();
        let outcome = change(state.progress.as_mut()?);
        Some(outcome.map(|it| (it, self.revise(&mut state))))
    }

    /// For a `change` that says whether it was one, and that nobody waits for.
    pub fn change_if(&self, change: impl FnOnce(&mut Progress) -> bool) {
        self.change(|progress| change(progress).then_some(()).ok_or(()));
    }

    /// Returns once `revision` is durable. After an error, it may or may not be.
    pub async fn saved(&self, revision: u64) -> Result<(), Refusal> {
        let mut saved = self.saved.subscribe();
        let settled = saved.wait_for(|it| !it.is_ok_and(|saved| saved < revision));
        match tokio::time::timeout(SAVE_PATIENCE, settled).await {
            Ok(Ok(settled)) => Ok((*settled).map(drop)?),
            _ => Err(Refusal::new(
                ErrorCode::RequestTimedOut,
                "The share group's state was not saved in time.",
            )),
        }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// `progress` is durable, as the first revision.
    pub(super) fn serve(&self, progress: Progress) {
        let mut state = self.lock();
        if self.is_loading() {
            (state.progress, state.revision) = (Some(progress), 1);
            self.note_saved(1);
            state.wake();
        }
    }

    pub(super) fn note_saved(&self, revision: u64) {
        self.saved.send_modify(|saved| *saved = saved.map(|_| revision));
    }

    /// Its locks end, and do not count as attempts.
    pub(super) fn close(&self, code: ErrorCode) {
        let mut state = self.lock();
        self.saved.send_modify(|saved| *saved = saved.and(Err(code)));
        state.progress = None;
        state.wake();
    }

    pub(super) async fn closed(&self) {
        self.saved.subscribe().wait_for(Result::is_err).await.ok();
    }

    fn revise(&self, state: &mut State) -> u64 {
        state.revision += 1;
        state.wake();
        self.nudge.notify_one();
        state.revision
    }
}

impl State {
    pub fn wake(&mut self) {
        self.watchers.drain(..).filter_map(|it| it.upgrade()).for_each(|it| it.notify_one());
    }

    fn watch(&mut self, watcher: &Arc<Notify>) {
        // Fetches that have ended are cleared away before the list would grow.
        if self.watchers.len() == self.watchers.capacity() {
            self.watchers.retain(|it| it.strong_count() > 0 && it.as_ptr() != Arc::as_ptr(watcher));
        }
        self.watchers.push(Arc::downgrade(watcher));
    }
}
