//! Changes a replica's log other than by appending: cuts it, empties it, or adds a compacted segment.
//!
//! The journal would replay old bytes over the new. So the order is: stop serving, let the journal
//! drain, take a checkpoint that claims only what will stay, change the files, and read them again.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tierlog_protocol::batch::{HEADER_BYTES, Header};
use tierlog_protocol::{LeaderEpoch, Moment, Offset};

use super::pieces::COPY_FILE;
use super::read::Wait;
use super::{Flush, Intake, Log, LogSpec, Role, State};
use crate::Storage;
use crate::checkpoint::Saved;
use crate::disk::Open;
use crate::fault::{Fault, blocking};
use crate::mark::{Bounds, Mark};
use crate::segment::Summary;
use crate::segment::files::{LOG_SUFFIX, SIDECAR_SUFFIX, Stem};
use crate::segment::index::Index;
use crate::segment::sidecar::Sidecar;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mend {
    /// In the leader's log, `epoch` is the last up to the follower's, and ends at `end`.
    Diverged { epoch: LeaderEpoch, end: Offset },
    /// The leader has compacted the segment that begins here and holds the follower's end.
    Rewind(Offset),
    /// Go on with the last sealed segment.
    Reopen,
    /// Drop everything, and begin here. The bytes are the sidecar of what precedes that, if any.
    Restart(Bounds),
    /// The bytes belong at `position` in a compacted segment. Its sidecar follows the last of them.
    Piece { segment: Summary, position: usize },
}

#[derive(Debug)]
pub(super) struct Mending {
    /// What checkpoints say of the log from now on, once that is decided.
    pub saved: Option<Option<Saved>>,
    /// The role to take afterwards.
    pub next: (LeaderEpoch, Role),
}

/// Where a log is to end.
#[derive(Clone, Copy)]
struct Cut {
    segment: Summary,
    end: Mark,
}

impl Storage {
    /// Does what a leader asks of its follower. It must not be cancelled.
    pub async fn mend(
        self: &Arc<Self>,
        intake: Intake,
        mend: Mend,
        bytes: Bytes,
    ) -> Result<(), Fault> {
        let log = &intake.log.clone();
        let _reshaping = log.reshaping.lock().await;
        let (end, floor, kept, high) = {
            let state = intake.lock()?;
            let (end, Bounds { start, local_start }) = (state.end().offset, state.bounds);
            let kept = match mend {
                Mend::Diverged { epoch, end: theirs } => {
                    theirs.min(state.history.epochs.end_of(epoch, end).map_or(end, |(_, own)| own))
                }
                Mend::Rewind(offset) => offset,
                _ => end,
            };
            (end, start.max(local_start).offset, kept, state.high_watermark.offset)
        };
        if let Mend::Piece { segment, position } = mend {
            return blocking(move || intake.add_piece(segment, position, bytes)).await;
        }
        if matches!(mend, Mend::Diverged { .. }) && kept < high {
            tracing::warn!(partition = %log, "the leader lacks offsets {kept}..{high}, which were committed");
        }
        let (may, own) = (|state: &State| intake.is_current(state), log.clone());
        let cut = match mend {
            Mend::Restart(bounds) => {
                let last =
                    (!bytes.is_empty()).then(|| Sidecar::decode(&bytes, "the leader's index"));
                return self.restart(log, may, bounds, last.transpose()?).await;
            }
            Mend::Reopen => {
                let segment = log.state.lock().reopenable().ok_or(Fault::NotLeader)?;
                Some(Cut { segment, end: segment.end })
            }
            _ if (floor..end).contains(&kept) => {
                tracing::debug!(partition = %log, "cutting offsets {kept}..{end}, to match the leader");
                self.stats().truncations.add(1);
                blocking(move || own.find_cut(kept)).await?
            }
            _ => None,
        };
        match cut {
            Some(cut) => self.cut(log, may, cut).await,
            None => self.restart(log, may, Bounds::default(), None).await,
        }
    }

    /// Empties a log that is offline, or that neither leads nor follows. It must not be cancelled.
    pub async fn discard(self: &Arc<Self>, log: &Arc<Log>) -> Result<(), Fault> {
        let _reshaping = log.reshaping.lock().await;
        let may =
            |state: &State| !state.leads() && (state.halted.is_some() || state.fetcher.is_none());
        self.restart(log, may, Bounds::default(), None).await
    }

    async fn cut(
        self: &Arc<Self>,
        log: &Arc<Log>,
        may: impl Fn(&State) -> bool,
        cut: Cut,
    ) -> Result<(), Fault> {
        let Saved { bounds, high, .. } = log.saved().unwrap_or_default();
        let saved = Saved { bounds, synced: cut.end, active: cut.segment, high: high.min(cut.end) };
        self.rebuild(log, may, Some(saved), move |log| {
            log.cut_files(cut)?;
            log.reread(saved)
        })
        .await
    }

    pub(super) async fn restart(
        self: &Arc<Self>,
        log: &Arc<Log>,
        may: impl Fn(&State) -> bool,
        bounds: Bounds,
        last: Option<Sidecar>,
    ) -> Result<(), Fault> {
        self.rebuild(log, may, None, move |log| {
            log.remove_files(SIDECAR_SUFFIX, |_| true)?;
            log.remove_files(LOG_SUFFIX, |_| true)?;
            let mut state = State::empty(&log.spec(), bounds, bounds.local_start);
            state.history = log.keep_history(bounds, last)?.0;
            Ok(state)
        })
        .await?;
        log.trim(bounds).await
    }

    /// Replaces the log's contents with what `change` makes of its files, of which `kept` stays.
    async fn rebuild(
        self: &Arc<Self>,
        log: &Arc<Log>,
        may: impl Fn(&State) -> bool,
        kept: Option<Saved>,
        change: impl FnOnce(&Log) -> Result<State, Fault> + Send + 'static,
    ) -> Result<(), Fault> {
        let is_blank = log.begin_mending(may)?;
        let voided = if is_blank { Ok(()) } else { self.void_journal(log, kept).await };
        let own = log.clone();
        blocking(move || {
            let maintaining = own.maintaining.lock();
            let is_closed = matches!(own.state.lock().halted, Some(Fault::Closed));
            let changed =
                voided.and_then(|()| if is_closed { Err(Fault::Closed) } else { change(&own) });
            let outcome = own.finish_mending(changed);
            own.weigh();
            drop(maintaining);
            outcome.and_then(|()| own.flush(Flush::Everything))
        })
        .await
    }

    async fn void_journal(
        self: &Arc<Self>,
        log: &Arc<Log>,
        kept: Option<Saved>,
    ) -> Result<(), Fault> {
        // The second is in a later commit than any of the log's entries, so a checkpoint passes those.
        for _ in 0..2 {
            log.journal_bounds(Bounds::default()).await.map_err(|_| Fault::Closed)?;
        }
        if kept.is_some() {
            let log = log.clone();
            blocking(move || log.flush(Flush::Everything)).await?;
        }
        if let Some(mending) = &mut log.state.lock().mending {
            mending.saved = Some(kept);
        }
        self.checkpoint_from_now().await
    }
}

impl Log {
    /// Whether it has neither records nor a start, nor damage.
    pub fn is_blank(&self) -> bool {
        let state = self.state.lock();
        state.end() == Mark::default() && matches!(state.halted, None | Some(Fault::Closed))
    }

    /// Returns whether the log is blank, and so has no entry in the journal.
    pub(super) fn begin_mending(&self, may: impl Fn(&State) -> bool) -> Result<bool, Fault> {
        self.shared.require_healthy()?;
        let mut state = self.state.lock();
        if !may(&state) {
            return Err(Fault::NotLeader);
        }
        state.mending = Some(Mending { saved: None, next: (state.epoch, state.role.clone()) });
        state.wake();
        Ok(state.end() == Mark::default() && state.halted.is_none())
    }

    fn finish_mending(&self, changed: Result<State, Fault>) -> Result<(), Fault> {
        let state = &mut *self.state.lock();
        let Some(Mending { next: (epoch, role), .. }) = state.mending.take() else { return Ok(()) };
        let outcome = match changed {
            _ if matches!(state.halted, Some(Fault::Closed)) => Err(Fault::Closed),
            Ok(new) => {
                let (config, announced, footprint) =
                    (state.config.clone(), state.announced, state.footprint);
                state.ring();
                *state = State { config, announced, footprint, ..new };
                state.forget_manifest();
                Ok(())
            }
            Err(fault) => {
                self.halt_locked(state, fault.clone());
                Err(fault)
            }
        };
        self.change_office(state, epoch, role);
        self.raise_high_watermark(state, self.shared.time.now());
        self.tend_at(Moment::MIN);
        outcome
    }

    /// For a state that is made afresh, and then given its role.
    pub(super) fn spec(&self) -> LogSpec {
        let (id, label, state) = (self.id, self.label.clone(), self.state.lock());
        let (config, epoch) = (state.config.clone(), state.epoch);
        LogSpec { id, label, config, epoch, role: Role::Follower, created: Moment::ZERO }
    }

    /// The last place at or before `offset` where the log can end, unless that precedes its start.
    fn find_cut(&self, offset: Offset) -> Result<Option<Cut>, Fault> {
        let (segment, high, start) = {
            let state = self.state.lock();
            let segment = state.sealed_at(offset).map_or(state.active.summary, |it| it.summary);
            (segment, state.high_watermark, state.bounds.start)
        };
        // Consumers may have mapped what is below the high watermark, so that file must not shrink.
        if segment.cleaned.is_some() || offset < high.offset {
            let end = segment.start;
            return Ok((start <= end).then_some(Cut { segment: Summary::empty(end), end }));
        }
        let near = |index: Index<'_>| index.by_offset(offset.since(segment.base())).position;
        let mut position = self.with_index(&segment, Wait::ForDisk, near)?.unwrap_or_default();
        let (file, mut bytes) =
            (self.shared.files.open(self.segment(segment.stem()))?, [0; HEADER_BYTES]);
        loop {
            file.read_at(&mut bytes, position as u64)?;
            let header =
                Header::parse(&bytes).map_err(|cause| self.damage(&segment, position, cause))?;
            if offset < header.end_offset() {
                let end = Mark {
                    offset: header.base_offset(),
                    bytes: segment.start.bytes + position as u64,
                };
                return Ok(Some(Cut { segment, end }));
            }
            position += header.size();
        }
    }

    /// The log gets its new end before any segment goes, since a compacted one needs its successor.
    fn cut_files(&self, Cut { segment, end }: Cut) -> Result<(), Fault> {
        let (disk, files, id) =
            (&*self.shared.disk, &self.shared.files, self.segment(segment.stem()));
        let described = Sidecar::read_head(disk, &files.path(id, SIDECAR_SUFFIX));
        let is_still_true = described.is_ok_and(|head| head.summary.end <= end);
        let is_beyond = |stem: Stem| end.offset <= stem.base;
        self.remove_files(SIDECAR_SUFFIX, |it| is_beyond(it) || it == id.stem && !is_still_true)?;
        let dir = files.dir(self.id);
        files.forget(id);
        if end == segment.start {
            disk.create_dir(&dir)?;
            disk.overwrite(&dir.join(COPY_FILE), &[])?.sync()?;
            disk.rename(&dir.join(COPY_FILE), &files.path(id, LOG_SUFFIX))?;
        } else {
            let file = files.create(id)?;
            file.truncate(end.bytes_since(segment.start))?;
            self.shared.sync(&*file)?;
        }
        self.shared.sync(&*disk.open(&dir, Open::Folder)?)?;
        self.remove_files(LOG_SUFFIX, |stem| is_beyond(stem) && stem != id.stem)
    }

    /// Sidecars must go first, since one without its segment is damage.
    fn remove_files(&self, suffix: &str, goes: impl Fn(Stem) -> bool) -> Result<(), Fault> {
        let (disk, files) = (&*self.shared.disk, &self.shared.files);
        let (dir, names) = (files.dir(self.id), disk.list(&files.dir(self.id))?);
        let stems = names.iter().filter_map(|name| Stem::parse(name, suffix));
        let stems = BTreeSet::from_iter(stems.filter(|&stem| goes(stem)));
        for &stem in &stems {
            disk.remove_if_present(&files.path(self.segment(stem), suffix))?;
            files.forget(self.segment(stem));
            // Once those at the lowest offset have gone, recovery takes the rest for torn.
            if stems.first().is_some_and(|it| it.base == stem.base) || stems.last() == Some(&stem) {
                disk.sync_dir(&dir)?;
            }
        }
        Ok(())
    }
}
