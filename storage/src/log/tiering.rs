//! A log's side of the bucket: uploading, committing manifests, collecting garbage, reading back.
//!
//! The order is: upload, commit the manifest, and only then evict. To delete: move the log's start,
//! commit a manifest that calls the objects garbage, and only then delete them.

use std::sync::Arc;

use bytes::Bytes;
use futures::future::join_all;
use tierlog_protocol::batch::BatchError;
use tierlog_protocol::{Moment, Offset};

use super::{Fetched, Log, Read, ReadError, State};
use crate::fault::{Fault, blocking};
use crate::mark::Mark;
use crate::plan;
use crate::segment::files::LOG_SUFFIX;
use crate::segment::sidecar::if_intact;
use crate::segment::{Summary, cut};
use crate::tier::{Footer, Kind, Manifest, Name, RemoteSegment, Revision, Source, manifest_store};

/// Owned by whichever task is changing the partition's objects.
#[derive(Debug, Default)]
pub(super) struct Uploader {
    last_sequence: u64,
    /// Any of its PUTs may have landed unheard, so it is repeated, byte for byte, until it settles.
    unsettled: Option<Upload>,
}

impl Uploader {
    pub(super) fn is_idle(&self) -> bool {
        self.unsettled.is_none()
    }
}

#[derive(Debug)]
struct Upload {
    /// The maps in here pin their files, whatever retention does meanwhile.
    segments: Vec<(Name, [Bytes; 2])>,
    revision: Revision,
}

impl Log {
    /// Does one round of what is due in the bucket. Returns whether more is due.
    pub(crate) async fn tend_bucket(self: &Arc<Self>) -> Result<bool, Fault> {
        let manifest = self.manifest().await?;
        let mut uploader = self.uploader.lock().await;
        self.state.lock().require_serving()?;
        if uploader.unsettled.is_none() {
            let (log, last_sequence) = (self.clone(), uploader.last_sequence);
            *uploader = blocking(move || log.prepare_upload(&manifest, last_sequence)).await?;
        }
        if let Some(upload) = &mut uploader.unsettled {
            self.send(upload).await?;
            let committed = upload.revision.manifest.clone();
            uploader.unsettled = None;
            self.install(committed).await?;
        }

        let manifest = self.manifest().await?;
        if !manifest.garbage().is_empty() {
            let keys =
                manifest.garbage().iter().map(|garbage| garbage.kind.key(self.id, garbage.name));
            self.shared.bucket.delete(keys.collect(), &self.meter).await?;
            self.install(manifest.collected()).await?;
        }
        Ok(self.state.lock().has_bucket_work())
    }

    /// One past the last offset in the bucket, if that holds any.
    pub async fn tiered_end(self: &Arc<Self>) -> Result<Option<Offset>, Fault> {
        Ok(self.manifest().await?.end().map(|end| end.offset))
    }

    /// Returns once a closed log has no call to the bucket under way.
    pub(crate) async fn await_uploads(&self) {
        self.uploader.lock().await.unsettled = None;
    }

    pub(super) async fn read_remote(self: &Arc<Self>, read: Read) -> Result<Fetched, ReadError> {
        let fetched = async {
            let manifest = self.manifest().await?;
            let mut sources =
                manifest.segments_from(read.offset).map(|&segment| self.source(segment));
            let source =
                sources.next().filter(|source| source.segment.summary.base() <= read.offset);
            let source = source.ok_or_else(|| self.gap_in_manifest(read.offset))?;
            let local_start = self.state.lock().bounds.local_start;
            let next = sources.next().filter(|next| next.segment.summary.start < local_start);
            drop(sources);
            let (position, records) = source.read(read, next).await?;
            let aborted = read.aborted_among(&records, &source.footer().await?.aborts);
            Ok::<_, Fault>((source.segment.summary, position, records, aborted))
        }
        .await;
        // Looked at last: an object that retention deleted meanwhile is out of range, and no fault.
        let view = self.state.lock().view(read)?;
        let (segment, position, records, aborted) = fetched?;
        Ok(Fetched { aborted, ..view.fetched(&segment, position, records, true) })
    }

    /// The index of the segment in the bucket that starts at `base`, unless it has expired.
    pub(super) async fn remote_index(
        self: &Arc<Self>,
        base: Offset,
    ) -> Result<Option<Bytes>, Fault> {
        let segment = self.manifest().await?.segments_from(base).next().copied();
        match segment.filter(|segment| segment.summary.base() == base) {
            Some(segment) => Ok(Some(self.source(segment).footer().await?.index.clone())),
            None => Ok(None),
        }
    }

    /// The committed manifest, read from the bucket if this run does not have it yet.
    pub(super) async fn manifest(self: &Arc<Self>) -> Result<Arc<Manifest>, Fault> {
        let known = || self.state.lock().manifest.clone();
        if let Some(manifest) = known() {
            return Ok(manifest);
        }
        // In a task of its own, so that it outlives a fetch that gives up.
        let log = self.clone();
        let loading = self.shared.bucket.runtime().spawn(async move {
            let _uploader = log.uploader.lock().await;
            if log.state.lock().manifest.is_some() {
                return Ok(());
            }
            let manifest = manifest_store::download(&log.shared.bucket, log.id, &log.meter).await?;
            let gap = log.state.lock().first_missing_from(&manifest);
            gap.map_or(Ok(()), |offset| Err(log.gap_in_manifest(offset)))?;
            log.install(manifest).await
        });
        loading.await.map_err(|_| Fault::Closed)??;
        known().ok_or(Fault::Closed)
    }

    /// Takes the copy on disk, unless it lacks segments that have already left the disk.
    pub(super) fn recover_manifest(&self) -> Result<(), Fault> {
        if self.state.lock().active.summary.start == Mark::default() {
            return Ok(());
        }
        let copy = if_intact(manifest_store::read_copy(
            &*self.shared.disk,
            &self.shared.files.dir(self.id),
        ))?;
        let mut state = self.state.lock();
        state.manifest = copy.filter(|copy| state.first_missing_from(copy).is_none()).map(Arc::new);
        Ok(())
    }

    fn prepare_upload(
        &self,
        manifest: &Manifest,
        mut last_sequence: u64,
    ) -> Result<Uploader, Fault> {
        let (due, start, epoch) = {
            let state = self.state.lock();
            (state.uploads(), state.bounds.start, state.epoch)
        };
        if due.is_empty() && manifest.expired(start).next().is_none() {
            return Ok(Uploader { last_sequence, unsettled: None });
        }
        let mut next_name = || {
            last_sequence += 1;
            Name { epoch, sequence: last_sequence }
        };
        let (mut segments, mut added) = (Vec::new(), Vec::new());
        for summary in due {
            let (object, parts) = (next_name(), self.object_of(&summary)?);
            added.push(RemoteSegment {
                summary,
                object,
                position: 0,
                footer_bytes: parts[1].len() as u64,
            });
            segments.push((object, parts));
        }
        let revision = manifest.revise(start, &added, next_name);
        Ok(Uploader { last_sequence, unsettled: Some(Upload { segments, revision }) })
    }

    /// A sealed segment's bytes, checked, so that no damage is passed on.
    pub(super) fn verified(&self, summary: &Summary) -> Result<Bytes, Fault> {
        let bytes = self
            .shared
            .disk
            .map_whole(&self.shared.files.path(self.segment(summary.stem()), LOG_SUFFIX))?;
        let whole = (bytes.len() == summary.size())
            .then_some(())
            .ok_or((bytes.len(), BatchError::Truncated));
        if let Err((position, cause)) = whole.and_then(|()| cut::verify(&bytes, summary)) {
            let fault = self.damage(summary, position, cause);
            self.halt(fault.clone());
            return Err(fault);
        }
        Ok(bytes)
    }

    /// A segment's bytes and its footer.
    fn object_of(&self, summary: &Summary) -> Result<[Bytes; 2], Fault> {
        let bytes = self.verified(summary)?;
        // A reader of the object must not need later segments, where the markers may be.
        let mut sidecar = self.sidecar(summary)?;
        sidecar.aborts =
            self.state.lock().history.aborts.overlapping(summary.base()..summary.end.offset);
        let footer = Footer::encode(&bytes, &sidecar);
        Ok([bytes, footer])
    }

    /// Sends what is left of `upload`: the segments, then the pages, then the manifest.
    async fn send(&self, upload: &mut Upload) -> Result<(), Fault> {
        let (bucket, stats) = (&self.shared.bucket, &self.shared.stats);
        let put = async |(name, parts): &(Name, [Bytes; 2])| {
            bucket.create(&Kind::Segment.key(self.id, *name), parts, &self.meter).await?;
            stats.uploaded_segments.add(1);
            stats.uploaded_bytes.add(parts.iter().map(|part| part.len() as u64).sum());
            Ok::<_, Fault>(())
        };
        let puts: Vec<_> = upload.segments.iter().map(put).collect();
        let outcomes = join_all(puts).await;
        let mut failed = outcomes.iter().map(Result::is_err);
        upload.segments.retain(|_| failed.next() == Some(true));
        outcomes.into_iter().collect::<Result<(), _>>()?;

        while let Some((kind, name, bytes)) = upload.revision.objects.first() {
            bucket
                .create(&kind.key(self.id, *name), std::slice::from_ref(bytes), &self.meter)
                .await?;
            upload.revision.objects.remove(0);
        }
        Ok(())
    }

    /// Makes a committed manifest the log's own.
    async fn install(self: &Arc<Self>, manifest: Manifest) -> Result<(), Fault> {
        let log = self.clone();
        blocking(move || {
            let _maintaining = log.maintaining.lock();
            let (now, manifest) = (log.shared.time.now(), Arc::new(manifest));
            let mut state = log.state.lock();
            state.require_serving()?;
            let previous = state.manifest.replace(manifest.clone());
            state.recount_saved();
            log.update_meter(&state, now);
            drop(state);

            log.tend_at(Moment::MIN);
            let dir = log.shared.files.dir(log.id);
            manifest_store::write_copy(&*log.shared.disk, &dir, previous.as_deref(), &manifest)
        })
        .await
    }

    fn source(&self, segment: RemoteSegment) -> Source {
        Source {
            shared: self.shared.clone(),
            partition: self.id,
            segment,
            payer: self.meter.clone(),
        }
    }

    fn gap_in_manifest(&self, offset: Offset) -> Fault {
        Fault::damaged(Kind::Manifest.prefix(self.id), format!("no segment holds offset {offset}"))
    }
}

impl State {
    /// The readable segments that are no longer on disk, oldest first. `None` if only a manifest
    /// that has yet to be read could tell.
    pub(super) fn only_in_bucket(&self) -> Option<impl Iterator<Item = Summary>> {
        if self.manifest.is_none() && self.bounds.start < self.bounds.local_start {
            return None;
        }
        let listed = self
            .manifest
            .iter()
            .flat_map(|manifest| manifest.segments_from(self.bounds.start.offset));
        Some(
            listed
                .map(|segment| segment.summary)
                .take_while(|segment| segment.end <= self.bounds.local_start),
        )
    }

    pub(super) fn has_bucket_work(&self) -> bool {
        let Some(manifest) = &self.manifest else {
            return self.config.tiered || self.only_in_bucket().is_none();
        };
        let has_garbage =
            !manifest.garbage().is_empty() || manifest.expired(self.bounds.start).next().is_some();
        has_garbage || !self.uploads().is_empty()
    }

    fn uploads(&self) -> Vec<Summary> {
        let synced = self
            .sealed
            .iter()
            .take_while(|sealed| self.config.tiered && sealed.summary.end <= self.sealed_on_disk);
        plan::uploads(self.layout(), synced.map(|sealed| sealed.summary))
    }

    /// The first readable offset that is neither on disk nor in `manifest`.
    fn first_missing_from(&self, manifest: &Manifest) -> Option<Offset> {
        let covered = manifest.end().unwrap_or_default().max(self.bounds.start);
        (covered < self.bounds.local_start).then_some(covered.offset)
    }
}
