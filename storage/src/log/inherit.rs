//! Takes over a partition's objects from the leader before.
//!
//! That one may still commit a manifest, but deletes and evicts nothing once it is deposed. So the
//! new leader reads the highest manifest, outranks it with one of its own, and only then relies on it.

use std::sync::Arc;

use tierlog_protocol::{LeaderEpoch, Offset};

use super::upload::Uploader;
use super::{Log, Role, State};
use crate::Storage;
use crate::fault::{Fault, blocking};
use crate::mark::{Bounds, Mark};
use crate::tier::{Manifest, manifest_store};

impl Log {
    /// Reads the manifest from the bucket, unless the log has it.
    pub(super) async fn load_manifest(self: &Arc<Self>) -> Result<(), Fault> {
        let uploader = &mut *self.uploader().await?;
        if self.state.lock().manifest.is_none() {
            self.settle(uploader).await?;
        }
        if self.state.lock().manifest.is_some() {
            return Ok(());
        }
        let manifest = manifest_store::download(&self.shared.bucket, self.id, &self.meter).await?;
        let (gap, is_inherited) = {
            let state = self.state.lock();
            let Role::Leader(quorum) = &state.role else { return Err(Fault::NotLeader) };
            let is_inherited =
                manifest.name().is_some_and(|it| Some(it.epoch) < quorum.took_over_in);
            (state.first_missing_from(&manifest), is_inherited)
        };
        match gap {
            Some(offset) => Err(self.gap_in_manifest(offset)),
            None if is_inherited => self.outrank(uploader, &manifest).await,
            None => self.install(uploader.epoch, manifest).await,
        }
    }

    async fn outrank(
        self: &Arc<Self>,
        uploader: &mut Uploader,
        manifest: &Manifest,
    ) -> Result<(), Fault> {
        let (reach, end) =
            (manifest.end().unwrap_or_default().max(manifest.start()), self.state.lock().end());
        if end < reach {
            let cause =
                format!("it ends at offset {}, and the bucket has {}", end.offset, reach.offset);
            return Err(Fault::damaged(format!("partition {self}"), cause));
        }
        uploader.inherit(manifest);
        self.settle(uploader).await.map(drop)
    }

    /// Makes the disk agree with an inherited manifest, before that is installed.
    pub(super) async fn align(
        self: &Arc<Self>,
        epoch: LeaderEpoch,
        manifest: &Manifest,
    ) -> Result<(), Fault> {
        let (old, new) = {
            let state = &mut *self.writable()?;
            state.require_term(epoch)?;
            if manifest.end() == Some(state.end()) && !state.active.summary.is_empty() {
                self.roll(state)?;
            }
            let start = manifest.start().min(state.high_watermark);
            (
                state.bounds,
                state.bounds.max(Bounds { start, local_start: state.agrees_from(manifest) }),
            )
        };
        if old == new { Ok(()) } else { self.trim(new).await }
    }
}

impl Storage {
    /// For a leader that may lack records which were committed: goes on from the bucket, if that has
    /// any that it lacks. Call before it serves or commits. It must not be cancelled.
    pub async fn reclaim(
        self: &Arc<Self>,
        log: &Arc<Log>,
        epoch: LeaderEpoch,
    ) -> Result<(), Fault> {
        let manifest = manifest_store::download(self.bucket(), log.id, &log.meter).await?;
        let last = match manifest.last() {
            Some(&last) => Some(log.source(last).footer().await?.sidecar.clone()),
            None => None,
        };
        let end = manifest.end().unwrap_or_default().max(manifest.start());
        let history =
            last.clone().map(|last| last.resume("the bucket's last index")).transpose()?;
        let (epochs, aborts) = history.map(|(_, it)| (it.epochs, it.aborts)).unwrap_or_default();
        let final_offset = Offset::new(end.offset.get() - 1);
        let has_all = {
            let state = log.state.lock();
            let (own, theirs) = (&state.history.epochs, &epochs);
            let agrees = |offset| theirs.at(offset).zip(own.at(offset)).is_none_or(|(a, b)| a == b);
            state.halted.is_none() && end <= state.end() && final_offset.is_none_or(agrees)
        };
        if has_all {
            return Ok(());
        }
        tracing::warn!(partition = %log, "going on from the bucket, at offset {}", end.offset);
        let reshaping = log.reshaping.lock().await;
        self.restart(
            log,
            |state| state.epoch == epoch,
            Bounds { start: manifest.start(), local_start: end },
            last,
        )
        .await?;
        drop(reshaping);
        if log.state.lock().config.is_pinned() {
            log.recall().await?;
        }
        let (log, storage) = (log.clone(), self.clone());
        blocking(move || log.end_transactions(end, &aborts).and_then(|()| storage.sync())).await
    }
}

impl State {
    /// Only a leader knows the manifest.
    pub(super) fn forget_manifest(&mut self) {
        (self.manifest, self.trouble) = (None, None);
        self.recount();
    }

    /// Keeps the manifest only if no other leader can have committed one since.
    pub(super) fn doubt_manifest(&mut self, took_over_in: Option<LeaderEpoch>) {
        let own = self.manifest.as_ref().and_then(|manifest| manifest.name()).map(|it| it.epoch);
        if self.end() == Mark::default() && own.is_none() {
            // Whatever was committed is here, so nothing was.
            self.manifest = Some(Arc::default());
        } else if own < took_over_in {
            self.forget_manifest();
        }
    }

    /// Where the segments on disk begin to be just those of `manifest`. Two leaders may have
    /// compacted differently, and a log that is pieced together from both could revive a deleted key.
    fn agrees_from(&self, manifest: &Manifest) -> Mark {
        let end = manifest.end().filter(|_| self.leans_on_bucket()).unwrap_or_default();
        let covered = self.sealed.iter().map(|it| it.summary).take_while(|it| it.end <= end);
        let readable = covered.filter(|it| manifest.start().offset < it.end.offset);
        readable
            .filter(|it| manifest.find(it).is_none())
            .last()
            .map_or(Mark::default(), |it| it.end)
    }
}
