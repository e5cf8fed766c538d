//! Brings a log back from the bucket alone, by its manifest and its last footer.

use std::sync::Arc;

use tierlog_protocol::batch::{Marker, Outcome};

use super::Log;
use crate::fault::{Fault, blocking};
use crate::history::{Aborts, History};
use crate::mark::{Bounds, Mark};
use crate::segment::Active;
use crate::segment::files::SIDECAR_SUFFIX;
use crate::segment::sidecar::Sidecar;
use crate::tier::{Manifest, manifest_store};

impl Log {
    /// Call on a new log, before anything else uses it. The bucket must have been taken over.
    pub async fn restore(self: &Arc<Self>) -> Result<(), Fault> {
        let manifest = manifest_store::download(&self.shared.bucket, self.id, &self.meter).await?;
        let sidecar = match manifest.last() {
            Some(&last) => Some(self.source(last).footer().await?.sidecar.clone()),
            None => None,
        };
        let (end, aborts) = self.adopt(manifest, sidecar).await?;

        // The old broker may yet commit manifests, which from now on are outranked.
        let mut uploader = self.uploader().await?;
        let owned = self.commit(&mut uploader, Vec::new()).await?;
        self.collect(&uploader, owned).await?;
        drop(uploader);
        if self.state.lock().config.is_pinned() {
            self.recall().await?;
        }
        let log = self.clone();
        blocking(move || log.end_transactions(end, &aborts)).await
    }

    /// Makes a log that is only read a view of what the bucket now holds. It changes no object.
    pub async fn view_bucket(self: &Arc<Self>) -> Result<(), Fault> {
        let manifest = manifest_store::download(&self.shared.bucket, self.id, &self.meter).await?;
        self.adopt(manifest, None).await.map(drop)
    }

    /// Returns the log's end, and the aborts in `last`.
    async fn adopt(
        self: &Arc<Self>,
        manifest: Manifest,
        last: Option<Sidecar>,
    ) -> Result<(Mark, Aborts), Fault> {
        let end = manifest.end().unwrap_or_default().max(manifest.start());
        let (log, bounds) = (self.clone(), Bounds { start: manifest.start(), local_start: end });
        let aborts = blocking(move || log.resume_at(bounds, last)).await?;
        let epoch = self.state.lock().epoch;
        self.install(epoch, manifest).await?;
        Ok((end, aborts))
    }

    /// Makes the log one whose segments have all been evicted. Returns the last one's aborts.
    fn resume_at(&self, bounds: Bounds, last: Option<Sidecar>) -> Result<Aborts, Fault> {
        self.shared.disk.create_dir(&self.shared.files.dir(self.id))?;
        let ((history, aborts), end) = (self.keep_history(bounds, last)?, bounds.local_start);
        let state = &mut *self.state.lock();
        (state.bounds, state.history, state.active) = (bounds, history, Active::new(end));
        (state.high_watermark, state.durable, state.journaled) = (end, end, end);
        (state.synced, state.sealed_on_disk, state.described) = (end, end, end);
        Ok(aborts)
    }

    /// Saves the sidecar of the segment before the local start. Returns its history, and its aborts apart.
    pub(super) fn keep_history(
        &self,
        bounds: Bounds,
        last: Option<Sidecar>,
    ) -> Result<(History, Aborts), Fault> {
        let (disk, files) = (&*self.shared.disk, &self.shared.files);
        let Some(sidecar) = last else { return Ok(Default::default()) };
        let path = files.path(self.segment(sidecar.summary.stem()), SIDECAR_SUFFIX);
        disk.create_dir(&files.dir(self.id))?;
        disk.overwrite(&path, &sidecar.encode())?.sync()?;
        disk.sync_dir(&files.dir(self.id))?;
        disk.sync_dir(files.root())?;
        let (_, mut history) = sidecar.resume(path.display())?;
        history.epochs.forget_before(bounds.start.offset);
        let aborts = std::mem::take(&mut history.aborts);
        Ok((history, aborts))
    }

    /// Only decided data is uploaded, but its markers may have been lost. The footer has the outcomes.
    pub(super) fn end_transactions(
        self: &Arc<Self>,
        end: Mark,
        aborts: &Aborts,
    ) -> Result<(), Fault> {
        let time = &self.shared.time;
        for open in self.producers()?.iter().filter(|it| it.transaction_start.is_some()) {
            let is_aborted = aborts.marked_from(end.offset).any(|it| it.producer == open.id);
            let marker = Marker {
                producer: open.id,
                epoch: open.epoch,
                outcome: if is_aborted { Outcome::Abort } else { Outcome::Commit },
                coordinator_epoch: open.coordinator_epoch.unwrap_or(0),
            };
            self.extend(&mut *self.writable()?, time.now(), marker.to_batch(time.wall()))?;
        }
        Ok(())
    }
}
