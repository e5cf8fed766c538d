//! Moves a log's start: on request, for retention, and to evict what the bucket holds.
//!
//! The order is always the same: sync what the new bounds stand on, journal them, apply them, and
//! only then remove files.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::sync::Arc;

use tierlog_protocol::{Moment, Offset};
use tokio::sync::oneshot;

use super::{Flush, Log, Read, ReadError, State};
use crate::disk::Open;
use crate::fault::{Fault, blocking};
use crate::journal::Change;
use crate::mark::{Bounds, Mark};
use crate::meter::Reason;
use crate::plan::{self, Layout, Plan};
use crate::segment::Summary;
use crate::segment::files::{LOG_SUFFIX, SIDECAR_SUFFIX, Stem};

impl Log {
    /// Durably hides every record before `offset`, and returns the log's start.
    pub async fn delete_before(self: &Arc<Self>, offset: Offset) -> Result<Offset, ReadError> {
        let _reshaping = self.reshaping.lock().await;
        let (bounds, high_watermark) = {
            let state = self.state.lock();
            state.require_term(state.epoch)?;
            if offset > state.high_watermark.offset {
                return Err(ReadError::OutOfRange { requested: offset, log: state.watermarks() });
            }
            (state.bounds, state.high_watermark)
        };
        let start = match offset {
            _ if offset <= bounds.start.offset => {
                // Retention has hidden them, and their objects may still be waiting for a manifest.
                let mut state = self.state.lock();
                state.requested_start = state.requested_start.max(offset);
                self.tend_at(Moment::MIN);
                return Ok(bounds.start.offset);
            }
            _ if offset == high_watermark.offset => high_watermark,
            _ => match self.read(Read { at_least_one: false, ..Read::at(offset, 0) }).await {
                Ok(fetched) => Mark { offset, bytes: fetched.bytes_before },
                Err(ReadError::OutOfRange { log, .. }) => return Ok(log.start),
                Err(error) => return Err(error),
            },
        };
        if self.state.lock().config.is_pinned() {
            // The broker trims its state to a newer copy. That must reach the bucket with the new
            // start, or else a restore would find neither.
            let log = self.clone();
            blocking(move || log.seal()).await?;
        }
        self.state.lock().requested_start = offset;
        self.trim(Bounds { start, ..bounds }).await?;
        Ok(offset)
    }

    /// Does what is due on disk. Returns whether there is work in the bucket.
    pub(crate) async fn tend_disk(self: &Arc<Self>) -> Result<bool, Fault> {
        // Whoever holds this may be waiting for the bucket, and other logs must not wait with it.
        let Ok(_reshaping) = self.reshaping.try_lock() else {
            self.tend_at(Moment::MIN);
            return Ok(false);
        };
        let Some(mut plan) = self.plan() else { return Ok(false) };
        if plan.roll || self.needs(Flush::Sealed) {
            let log = self.clone();
            blocking(move || log.seal_if_due()).await?;
            plan = self.plan().ok_or(Fault::Closed)?;
        }
        if let Some(bounds) = plan.trim {
            self.trim(bounds).await?;
        }
        if !self.state.lock().dropped.is_empty() {
            let log = self.clone();
            blocking(move || log.remove_dropped()).await?;
        }
        self.tend_at(plan.next.min(self.expire_producers()));
        let is_unsettled = self.uploader.try_lock().is_ok_and(|uploader| !uploader.is_settled());
        let state = self.state.lock();
        Ok(is_unsettled && state.leads() || state.has_bucket_work(self.shared.time.now()))
    }

    /// Seals a leader's active segment, unless it is empty.
    pub(crate) fn seal(&self) -> Result<(), Fault> {
        let mut state = self.writable()?;
        if state.active.summary.is_empty() || !state.leads() {
            Ok(())
        } else {
            self.roll(&mut state)
        }
    }

    pub(crate) fn seal_if_due(&self) -> Result<(), Fault> {
        let now = self.shared.time.now();
        let mut state = self.state.lock();
        state.require_serving()?;
        if state.plan(now, false).roll {
            self.roll(&mut state)?;
        }
        drop(state);
        self.flush(Flush::Sealed)
    }

    /// Syncs what `bounds` stand on and queues them. The receiver hears when they have applied.
    pub(crate) fn submit_trim(
        self: &Arc<Self>,
        bounds: Bounds,
    ) -> Result<oneshot::Receiver<()>, Fault> {
        let within_active = self.state.lock().active.summary.start < bounds.start;
        self.flush(if within_active { Flush::Everything } else { Flush::Sealed })?;
        self.sync_last_sidecar(bounds.local_start)?;
        Ok(self.journal_bounds(bounds))
    }

    pub(super) fn journal_bounds(self: &Arc<Self>, bounds: Bounds) -> oneshot::Receiver<()> {
        let (done, applied) = oneshot::channel();
        self.shared.journal.submit(self.clone(), Change::Trim { bounds, done });
        applied
    }

    /// The sidecar of the last segment to leave the disk carries the producers' state on. If it is
    /// from an earlier run, that may have died between writing and syncing it.
    fn sync_last_sidecar(&self, local_start: Mark) -> Result<(), Fault> {
        let state = self.state.lock();
        let sealed = state.sealed.iter().map(|sealed| &sealed.summary);
        let leaving = sealed.take_while(|segment| segment.end <= local_start).last();
        let inherited = leaving.filter(|last| last.end <= state.suspect).map(Summary::stem);
        drop(state);
        let Some(stem) = inherited else { return Ok(()) };
        let (disk, files) = (&*self.shared.disk, &self.shared.files);
        match disk.open(&files.path(self.segment(stem), SIDECAR_SUFFIX), Open::Existing) {
            Ok(sidecar) => Ok(sidecar.sync().and_then(|()| disk.sync_dir(&files.dir(self.id)))?),
            // A disk that was too full for it must still be able to drain.
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// The journal holds `bounds`.
    pub(crate) fn confirm_trim(&self, now: Moment, bounds: Bounds) {
        let mut state = self.state.lock();
        let bounds = state.bounds.max(bounds);
        state.bounds = bounds;
        while let Some(dropped) =
            state.sealed.pop_front_if(|sealed| sealed.summary.end <= bounds.local_start)
        {
            state.dropped.push(dropped.summary.stem());
        }
        state.history.epochs.forget_before(bounds.start.offset);
        state.history.aborts.forget_before(bounds.local_start.offset);
        state.recount();
        state.ring();
        self.update_meter(&state, now);
        self.tend_at(now);
    }

    /// Removes the files of dropped segments. The last sidecar before the local start stays, for the
    /// history in it.
    pub(crate) fn remove_dropped(&self) -> Result<(), Fault> {
        let maintaining = self.maintaining.lock();
        let (disk, files) = (&*self.shared.disk, &self.shared.files);
        let (dropped, local_start) = {
            let state = self.state.lock();
            (
                BTreeSet::from_iter(state.dropped.iter().copied()),
                Stem::plain(state.bounds.local_start.offset),
            )
        };
        let names = disk.list(&files.dir(self.id))?;
        let sidecars = names.iter().filter_map(|name| Stem::parse(name, SIDECAR_SUFFIX));
        let mut trimmed: BTreeSet<_> = sidecars.filter(|stem| *stem < local_start).collect();
        trimmed.pop_last();

        for &stem in trimmed.iter().chain(dropped.iter().filter(|stem| local_start <= **stem)) {
            disk.remove_if_present(&files.path(self.segment(stem), SIDECAR_SUFFIX))?;
        }
        // No later flush names these, and a checkpoint must not wait while they shrink.
        drop(maintaining);
        for &stem in &dropped {
            // A file that is not open goes more gently, and a reader may open it again meanwhile.
            files.forget(self.segment(stem));
            disk.remove_if_present(&files.path(self.segment(stem), LOG_SUFFIX))?;
            files.forget(self.segment(stem));
        }
        self.state.lock().dropped.retain(|stem| !dropped.contains(stem));
        self.weigh();
        Ok(())
    }

    /// Closes the log and lets go of its files, after which nothing writes to its folder.
    pub(crate) fn close_files(&self) {
        self.close();
        let _maintaining = self.maintaining.lock();
        let state = self.state.lock();
        let stems =
            state.local().map(|segment| segment.stem()).chain(state.dropped.iter().copied());
        stems.for_each(|stem| self.shared.files.forget(self.segment(stem)));
    }

    pub(crate) fn plan(&self) -> Option<Plan> {
        let (now, paused) = (self.shared.time.now(), self.shared.time.is_paused());
        let state = self.state.lock();
        state.require_serving().ok().map(|()| state.plan(now, paused))
    }

    pub(super) async fn trim(self: &Arc<Self>, bounds: Bounds) -> Result<(), Fault> {
        let log = self.clone();
        let applied = blocking(move || log.submit_trim(bounds)).await?;
        applied.await.map_err(|_| Fault::Closed)
    }

    /// Returns when to call this again.
    fn expire_producers(&self) -> Moment {
        let now = self.shared.time.now();
        let mut state = self.state.lock();
        let expiration = state.config.producer_expiration;
        state
            .history
            .producers
            .expire(now - expiration, now)
            .map_or(Moment::MAX, |seen| seen + expiration)
    }
}

impl State {
    /// Why the log starts where it does. Retention by size leaves at least its limit behind.
    pub(super) fn reason_for_start(&self) -> Reason {
        match self.config.retention.bytes {
            _ if self.bounds.start.offset == self.requested_start => Reason::DeleteRecords,
            Some(limit) if limit <= self.retained_bytes() => Reason::RetentionSize,
            _ => Reason::RetentionTime,
        }
    }

    pub(super) fn layout(&self) -> Layout {
        Layout {
            bounds: self.bounds,
            high_watermark: self.high_watermark,
            stable: self.stable(),
            tiered_end: self.tiered_end,
            condemned: self.condemned,
            saved: self.saved.0,
            active: self.active.summary,
        }
    }

    fn plan(&self, now: Moment, paused: bool) -> Plan {
        let sealed = || self.sealed.iter().map(|sealed| sealed.summary);
        if !self.is_established() {
            return self.plan_to_follow(now);
        }
        // Retention waits while the clock is in doubt, or the oldest segments are not known.
        let retained =
            self.only_in_bucket().filter(|_| !paused).map(|remote| remote.chain(sealed()));
        let plan =
            plan::plan(&self.config, now, self.layout(), retained.into_iter().flatten(), sealed());
        let inherited = self.told_bounds();
        let trim =
            Some(plan.trim.unwrap_or(inherited).max(inherited)).filter(|it| *it != self.bounds);
        Plan { trim, next: if paused { now } else { plan.next }, ..plan }
    }

    /// What a leader has dropped stays dropped, even if this replica takes over before it has done so.
    fn told_bounds(&self) -> Bounds {
        self.bounds.max(Bounds { start: self.news.start.min(self.high_watermark), ..self.bounds })
    }

    /// It neither rolls nor expires. It takes its start from its leader, and evicts what that has uploaded.
    fn plan_to_follow(&self, now: Moment) -> Plan {
        let bounds = self.told_bounds();
        let layout = Layout {
            bounds,
            active: Summary::empty(self.end()),
            stable: self.end(),
            ..self.layout()
        };
        let sealed = self.sealed.iter().map(|sealed| sealed.summary);
        let committed = sealed.take_while(|segment| segment.end <= self.high_watermark);
        let plan = plan::plan(&self.config, now, layout, std::iter::empty(), committed);
        let next = if self.high_watermark < self.active.summary.start { now } else { plan.next };
        Plan { trim: plan.trim.or((bounds != self.bounds).then_some(bounds)), next, ..plan }
    }
}
