//! Changes a log's objects: uploads, merges, manifests and garbage.
//!
//! The order is: put the objects, commit a manifest, and confirm that the bucket and the partition are
//! still this broker's. Only then may a local copy be evicted, or what the manifest calls garbage be deleted.

use std::sync::Arc;

use bytes::Bytes;
use futures::future::{join_all, try_join_all};
use tierlog_protocol::{LeaderEpoch, Moment};
use tokio::sync::MutexGuard;

use super::{Log, State};
use crate::fault::{Fault, blocking};
use crate::plan;
use crate::segment::Summary;
use crate::tier::{Footer, Kind, Manifest, Name, Owned, RemoteSegment, Revision, manifest_store};

/// Owned by whichever task is changing the partition's objects.
#[derive(Debug, Default)]
pub(super) struct Uploader {
    /// What it does, it does as the leader of this epoch.
    pub(super) epoch: LeaderEpoch,
    last_sequence: u64,
    /// Any of its PUTs may have landed unheard, so it is repeated, byte for byte, until it settles.
    unsettled: Option<Upload>,
    /// When this run last looked for orphans.
    pub(super) swept: Option<Moment>,
}

impl Uploader {
    pub(super) fn is_settled(&self) -> bool {
        self.unsettled.is_none()
    }

    /// A piece that is not on disk pins memory or a removed file, which no budget counts. Call only
    /// before the manifest has been tried: until then, to give up leaves nothing worse than orphans.
    fn abandon_unless_on_disk(&mut self, state: &State) {
        let objects = self.unsettled.iter().flat_map(|upload| &upload.objects);
        if !objects.flat_map(|(_, pieces)| pieces).all(|piece| state.has(&piece.summary)) {
            (self.unsettled, self.swept) = (None, Some(Moment::MIN));
        }
    }

    /// Begins to commit another leader's manifest as this one's.
    pub(super) fn inherit(&mut self, manifest: &Manifest) {
        let revision = manifest.revise(manifest.start(), &[], || self.next_name());
        self.unsettled = Some(Upload { objects: Vec::new(), revision, is_inherited: true });
    }

    fn next_name(&mut self) -> Name {
        self.last_sequence += 1;
        Name { epoch: self.epoch, sequence: self.last_sequence }
    }
}

#[derive(Debug)]
struct Upload {
    objects: Vec<(Name, Vec<Piece>)>,
    revision: Revision,
    is_inherited: bool,
}

/// A segment as an object holds it. Its map pins its file, whatever retention does meanwhile.
#[derive(Debug)]
pub(super) struct Piece {
    pub summary: Summary,
    pub batches: Bytes,
    pub footer: Bytes,
}

impl Piece {
    fn size(&self) -> u64 {
        (self.batches.len() + self.footer.len()) as u64
    }
}

impl Log {
    /// Lets the log use the bucket, whose metadata now describes it.
    pub fn announce(&self) {
        if !std::mem::replace(&mut self.state.lock().announced, true) {
            self.tend_at(Moment::MIN);
        }
    }

    /// Does one round of what is due in the bucket. Returns whether more is due.
    pub(crate) async fn tend_bucket(self: &Arc<Self>) -> Result<bool, Fault> {
        let round = async {
            self.manifest().await?;
            let uploader = &mut *self.uploader().await?;
            let settled = self.settle(uploader).await?;
            let uploaded = self.upload(uploader).await?;
            self.collect(uploader, uploaded.or(settled)).await?;
            self.merge(uploader).await?;
            self.sweep_if_due(uploader).await
        };
        let outcome = round.await;
        let mut state = self.state.lock();
        state.trouble = outcome.clone().err().filter(|_| state.leads());
        outcome.map(|()| state.has_bucket_work(self.shared.time.now()))
    }

    /// The turn to change the partition's objects. What an earlier epoch left unsettled is given up.
    pub(super) async fn uploader(&self) -> Result<MutexGuard<'_, Uploader>, Fault> {
        let mut uploader = self.uploader.lock().await;
        let state = self.state.lock();
        if uploader.epoch != state.epoch {
            (uploader.epoch, uploader.unsettled, uploader.swept) = (state.epoch, None, None);
        }
        state.require_term(uploader.epoch).map(|()| uploader)
    }

    /// Shows that this broker still led in `epoch` after this was called, and still had the bucket.
    pub(super) async fn confirm(&self, epoch: LeaderEpoch) -> Result<Owned, Fault> {
        let owned = self.shared.bucket.confirm(&self.meter).await?;
        if let Some(tenure) = self.shared.tenure.get() {
            tenure.confirm(self.id, epoch).await?;
        }
        Ok(owned)
    }

    /// Returns once a closed log has no call to the bucket under way.
    pub(crate) async fn await_uploads(&self) {
        self.uploader.lock().await.unsettled = None;
    }

    async fn upload(self: &Arc<Self>, uploader: &mut Uploader) -> Result<Option<Owned>, Fault> {
        let (due, lags) = {
            let state = self.state.lock();
            (state.uploads(), state.manifest_lags(self.shared.time.now()))
        };
        if due.is_empty() && !lags {
            return Ok(None);
        }
        let log = self.clone();
        let alone = move |summary| log.piece(&summary).map(|piece| vec![piece]);
        let objects =
            blocking(move || due.into_iter().map(alone).collect::<Result<_, _>>()).await?;
        self.commit(uploader, objects).await
    }

    async fn merge(self: &Arc<Self>, uploader: &mut Uploader) -> Result<(), Fault> {
        let run = self.state.lock().merges(self.shared.time.now());
        let Some(end) = run.last().map(|last| last.summary.end.offset) else { return Ok(()) };
        match try_join_all(run.into_iter().map(|segment| self.retrieve(segment))).await {
            Ok(pieces) => {
                let count = pieces.len() as u64;
                let owned = self.commit(uploader, vec![pieces]).await?;
                self.shared.stats.merged_objects.add(count);
                self.collect(uploader, owned).await
            }
            Err(damage @ Fault::Damaged { .. }) => {
                tracing::error!(partition = %self, "{damage}, so its neighbours stay unmerged");
                self.state.lock().mergeable_from = end;
                Ok(())
            }
            Err(fault) => Err(fault),
        }
    }

    /// A small segment, from the disk if it is still there, since that costs no request.
    async fn retrieve(self: &Arc<Self>, segment: RemoteSegment) -> Result<Piece, Fault> {
        let (log, summary) = (self.clone(), segment.summary);
        if self.state.lock().has(&summary)
            && let Ok(piece) = blocking(move || log.piece(&summary)).await
        {
            return Ok(piece);
        }
        let mut footer = self.source(segment).download_whole().await?;
        Ok(Piece { summary, batches: footer.split_to(summary.size()), footer })
    }

    fn piece(&self, summary: &Summary) -> Result<Piece, Fault> {
        let is_gone = |fault: &Fault| fault.is_missing_file() && !self.state.lock().has(summary);
        let (batches, sidecar) = self
            .whole_segment(summary)
            .map_err(|it| if is_gone(&it) { Fault::Closed } else { it })?;
        Ok(Piece { summary: *summary, footer: Footer::encode(&batches, &sidecar), batches })
    }

    /// Commits a manifest in which `objects` take the place of whatever covered their offsets.
    pub(super) async fn commit(
        self: &Arc<Self>,
        uploader: &mut Uploader,
        objects: Vec<Vec<Piece>>,
    ) -> Result<Option<Owned>, Fault> {
        self.settle(uploader).await?;
        let manifest = self.manifest_in(uploader.epoch)?;
        let start = {
            let mut state = self.state.lock();
            state.has_new_retention = false;
            state.bounds.start.max(manifest.start())
        };
        let (mut placed, mut named) = (Vec::new(), Vec::new());
        // Retention may have passed some since they were chosen.
        let is_wanted = |pieces: &Vec<Piece>| pieces.iter().any(|it| start < it.summary.end);
        for pieces in objects.into_iter().filter(is_wanted) {
            let name = uploader.next_name();
            placed.extend(place(name, &pieces));
            named.push((name, pieces));
        }
        let revision = manifest.revise(start, &placed, || uploader.next_name());
        uploader.unsettled = Some(Upload { objects: named, revision, is_inherited: false });
        self.settle(uploader).await
    }

    /// Finishes the upload that is under way, if there is one.
    pub(super) async fn settle(
        self: &Arc<Self>,
        uploader: &mut Uploader,
    ) -> Result<Option<Owned>, Fault> {
        let epoch = uploader.epoch;
        self.state.lock().require_term(epoch)?;
        let Some(upload) = &mut uploader.unsettled else { return Ok(None) };
        if let Err(fault) = self.put_objects(&mut upload.objects).await {
            uploader.abandon_unless_on_disk(&self.state.lock());
            return Err(fault);
        }
        if upload.revision.replaces {
            // A start that trusted an older copy would look for objects that are about to go.
            let (shared, dir) = (self.shared.clone(), self.shared.files.dir(self.id));
            blocking(move || manifest_store::remove_copy(&*shared.disk, &dir)).await?;
        }
        let bucket = &self.shared.bucket;
        while let Some((kind, name, bytes)) = upload.revision.objects.first() {
            let key = kind.key(self.id, *name);
            bucket.create(&key, std::slice::from_ref(bytes), &self.meter).await?;
            upload.revision.objects.remove(0);
        }
        let owned = self.confirm(epoch).await?;
        if upload.is_inherited {
            self.align(epoch, &upload.revision.manifest).await?;
        }
        self.install(epoch, upload.revision.manifest.clone()).await?;
        uploader.unsettled = None;
        Ok(Some(owned))
    }

    /// Leaves in `objects` those that failed.
    async fn put_objects(&self, objects: &mut Vec<(Name, Vec<Piece>)>) -> Result<(), Fault> {
        let (bucket, stats) = (&self.shared.bucket, &self.shared.stats);
        // Read at each try, so that a class which the bucket refuses can be set right.
        let config = self.state.lock().config.clone();
        let put = async |(name, pieces): &(Name, Vec<Piece>)| {
            let parts: Vec<_> =
                pieces.iter().flat_map(|it| [&it.batches, &it.footer]).cloned().collect();
            let bytes = pieces.iter().map(Piece::size).sum();
            let class = plan::class(&config, pieces.len(), bytes);
            bucket
                .create_in(class, &Kind::Segment.key(self.id, *name), &parts, &self.meter)
                .await?;
            stats.uploaded_segments.add(1);
            stats.uploaded_bytes.add(bytes);
            Ok::<_, Fault>(())
        };
        let puts: Vec<_> = objects.iter().map(put).collect();
        let outcomes = join_all(puts).await;
        let mut failed = outcomes.iter().map(Result::is_err);
        objects.retain(|_| failed.next() == Some(true));
        outcomes.into_iter().collect()
    }

    /// Deletes the garbage. `owned` is the confirmation that followed the last commit, if at hand.
    pub(super) async fn collect(
        self: &Arc<Self>,
        uploader: &Uploader,
        owned: Option<Owned>,
    ) -> Result<(), Fault> {
        let (bucket, manifest) = (&self.shared.bucket, self.manifest_in(uploader.epoch)?);
        if manifest.garbage().is_empty() {
            return Ok(());
        }
        let owned = match owned {
            Some(owned) => owned,
            None => self.confirm(uploader.epoch).await?,
        };
        let keys = manifest.garbage().iter().map(|garbage| garbage.key(self.id));
        bucket.delete(owned, keys.collect(), &self.meter).await?;
        self.install(uploader.epoch, manifest.collected()).await
    }
}

/// Where each of `pieces` lies in the object that holds them all.
fn place(object: Name, pieces: &[Piece]) -> impl Iterator<Item = RemoteSegment> {
    let object_bytes = pieces.iter().map(Piece::size).sum();
    pieces.iter().scan(0, move |end, piece| {
        let (position, footer_bytes) = (*end, piece.footer.len() as u64);
        *end += piece.size();
        Some(RemoteSegment { summary: piece.summary, object, object_bytes, position, footer_bytes })
    })
}

impl State {
    pub(super) fn has_bucket_work(&self, now: Moment) -> bool {
        let has_work = match &self.manifest {
            None => self.config.tiered || self.only_in_bucket().is_none(),
            Some(manifest) => {
                !manifest.garbage().is_empty()
                    || self.manifest_lags(now)
                    || !self.uploads().is_empty()
                    || !self.merges(now).is_empty()
            }
        };
        has_work && self.announced && self.is_established()
    }

    /// Whether the manifest lists expired segments that cannot wait, or a flush wants the log's
    /// start in it. What a client asked to delete never waits.
    fn manifest_lags(&self, now: Moment) -> bool {
        let Some(manifest) = &self.manifest else { return false };
        let expired = || manifest.expired(self.bounds.start);
        let may_wait = |first: &RemoteSegment| {
            let bytes = expired().map(RemoteSegment::stored_bytes).sum();
            self.requested_start < first.summary.end.offset
                && !self.has_new_retention
                && plan::may_defer_expiry(&self.config, now, self.layout(), bytes)
        };
        !expired().next().is_none_or(may_wait) || manifest.start() < self.flushed_start
    }

    /// Those that the manifest lacks, or has as they were before compaction.
    fn uploads(&self) -> Vec<Summary> {
        let Some(manifest) = self.manifest.as_ref().filter(|_| self.config.tiered) else {
            return Vec::new();
        };
        let unlisted = || {
            let synced =
                self.sealed_after(self.tiered_end).take_while(|it| it.end <= self.sealed_on_disk);
            synced.filter(|segment| manifest.find(segment).is_none())
        };
        let mut due = plan::uploads(self.layout(), unlisted());
        // A segment that another leader merged is replaced whole, or not at all.
        let splits = |it: &Summary| {
            manifest
                .segments_from(it.end.offset)
                .next()
                .is_some_and(|next| next.summary.start < it.end)
        };
        while let Some(last) = due.last().copied().filter(splits) {
            let Some(next) = unlisted().find(|it| it.start == last.end) else { return Vec::new() };
            due.push(next);
        }
        due
    }

    fn merges(&self, now: Moment) -> Vec<RemoteSegment> {
        let from = self.bounds.start.offset.max(self.mergeable_from);
        let recent = self.manifest.iter().flat_map(|manifest| manifest.recent_from(from));
        plan::merge(&self.config, now, recent.copied())
    }
}
