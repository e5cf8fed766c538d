//! What a log knows of its segments in the bucket, and reading them.

use std::sync::Arc;

use bytes::Bytes;
use tierlog_protocol::{LeaderEpoch, Moment, Offset, PartitionId};

use super::{Fetched, Log, Read, ReadError, State};
use crate::fault::{Fault, blocking};
use crate::mark::Mark;
use crate::segment::Summary;
use crate::segment::sidecar::if_intact;
use crate::store::Shared;
use crate::tier::{Kind, Manifest, RemoteSegment, Source, manifest_store};

impl Log {
    /// One past the last offset in the bucket, if that holds any.
    pub async fn tiered_end(self: &Arc<Self>) -> Result<Option<Offset>, Fault> {
        Ok(self.manifest().await?.end().map(|end| end.offset))
    }

    pub(super) async fn read_remote(self: &Arc<Self>, read: Read) -> Result<Fetched, ReadError> {
        let fetched = self.consult(async |manifest| {
            let local_start = self.state.lock().bounds.local_start;
            let mut segments = manifest.segments_from(read.offset).copied();
            let first = segments.next().filter(|first| first.summary.base() <= read.offset);
            let source = self.source(first.ok_or_else(|| self.gap_in_manifest(read.offset))?);
            let following = segments.take_while(move |next| next.summary.start < local_start);
            let (position, records) = source.read(read, following).await?;
            let aborted = read.aborted_among(&records, &source.footer().await?.sidecar.aborts);
            Ok((source.segment.summary, position, records, aborted))
        });
        let fetched = fetched.await;
        // Looked at last: an object that retention deleted meanwhile is out of range, and no fault.
        let view = self.state.lock().view(read)?;
        let (segment, position, records, aborted) = fetched?;
        Ok(Fetched { aborted, ..view.fetched(&segment, position, records, true) })
    }

    /// The index of a segment in the bucket, unless that has expired or been replaced.
    pub(super) async fn remote_index(
        self: &Arc<Self>,
        summary: Summary,
    ) -> Result<Option<Bytes>, Fault> {
        self.consult(async |manifest| match manifest.find(&summary) {
            Some(segment) => Ok(Some(self.source(segment).footer().await?.sidecar.index.clone())),
            None => Ok(None),
        })
        .await
    }

    /// Reads by the manifest, and again if a later one has replaced the object that was missed.
    async fn consult<T, F: Future<Output = Result<T, Fault>>>(
        self: &Arc<Self>,
        read: impl Fn(Arc<Manifest>) -> F,
    ) -> Result<T, Fault> {
        loop {
            let manifest = self.manifest().await?;
            match read(manifest.clone()).await {
                Err(Fault::Damaged { .. }) if self.manifest().await?.name() != manifest.name() => {}
                outcome => return outcome,
            }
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
        let loading = self.shared.bucket.runtime().spawn(async move { log.load_manifest().await });
        loading.await.map_err(|_| Fault::Closed)??;
        known().ok_or(Fault::NotLeader)
    }

    /// The manifest as the leader of `epoch` has it.
    pub(super) fn manifest_in(&self, epoch: LeaderEpoch) -> Result<Arc<Manifest>, Fault> {
        let state = self.state.lock();
        state.require_term(epoch)?;
        state.manifest.clone().ok_or(Fault::NotLeader)
    }

    /// Makes a committed manifest the log's own.
    pub(super) async fn install(
        self: &Arc<Self>,
        epoch: LeaderEpoch,
        manifest: Manifest,
    ) -> Result<(), Fault> {
        let log = self.clone();
        blocking(move || {
            let _maintaining = log.maintaining.lock();
            let (now, manifest) = (log.shared.time.now(), Arc::new(manifest));
            let mut state = log.state.lock();
            state.require_term(epoch)?;
            let previous = state.manifest.replace(manifest.clone());
            state.recount();
            state.ring();
            log.update_meter(&state, now);
            drop(state);

            log.tend_at(Moment::MIN);
            if log.shared.space.excess() > 0 {
                log.shared.upkeep.notify_one();
            }
            // The copy is derived, so a disk too full for it must not hold up what would free it.
            let (disk, dir) = (&*log.shared.disk, log.shared.files.dir(log.id));
            let copied = manifest_store::write_copy(disk, &dir, previous.as_deref(), &manifest);
            copied.unwrap_or_else(|fault| tracing::warn!("cannot copy a manifest: {fault}"));
            Ok(())
        })
        .await
    }

    pub(super) fn source(&self, segment: RemoteSegment) -> Source {
        Source {
            shared: self.shared.clone(),
            partition: self.id,
            segment,
            payer: self.meter.clone(),
        }
    }

    pub(super) fn gap_in_manifest(&self, offset: Offset) -> Fault {
        Fault::damaged(Kind::Manifest.prefix(self.id), format!("no segment holds offset {offset}"))
    }
}

impl State {
    /// Takes the copy on disk, unless it lacks segments that have already left the disk.
    pub(super) fn recover_manifest(
        &mut self,
        shared: &Shared,
        id: PartitionId,
    ) -> Result<(), Fault> {
        let copy = if_intact(manifest_store::read_copy(&*shared.disk, &shared.files.dir(id)))?;
        let never_sealed = self.active.summary.start == Mark::default();
        let copy = copy.filter(|copy| self.first_missing_from(copy).is_none());
        self.manifest = copy.or(never_sealed.then(Manifest::default)).map(Arc::new);
        self.recount();
        Ok(())
    }

    /// The readable segments that are no longer on disk, oldest first. `None` if only a manifest
    /// that has yet to be read could tell.
    pub(super) fn only_in_bucket(&self) -> Option<impl Iterator<Item = Summary>> {
        if self.manifest.is_none() && self.bounds.start < self.bounds.local_start {
            return None;
        }
        let start = self.bounds.start.offset;
        let listed = self.manifest.iter().flat_map(move |manifest| manifest.segments_from(start));
        let summaries = listed.map(|segment| segment.summary);
        Some(summaries.take_while(|segment| segment.end <= self.bounds.local_start))
    }

    /// The end of what the bucket has, even if as it was before compaction.
    pub(super) fn uploaded_end(&self) -> Mark {
        self.news.uploaded_end
    }

    /// Call when the bounds, the sealed segments or the manifest have changed.
    pub(super) fn recount(&mut self) {
        let (start, local_start) = (self.bounds.start.offset, self.bounds.local_start);
        let cleaned = || self.manifest.iter().flat_map(|manifest| manifest.cleaned_from(start));
        let mut news = self.news;
        let remote = match &self.manifest {
            Some(manifest) => {
                let last = cleaned().filter(|segment| segment.cleaned.is_some()).last();
                news.cleaned_end = last.map_or(Mark::default(), |segment| segment.end);
                news.uploaded_end = manifest.end().unwrap_or_default();
                (news.saved, news.stored_bytes) =
                    (cleaned().map(Summary::saved).sum(), manifest.stored_bytes());
                cleaned().take_while(|segment| segment.end <= local_start).map(Summary::saved).sum()
            }
            None if self.bounds.start < local_start => news.saved,
            None => 0,
        };
        let readable = || self.local().filter(|segment| start < segment.end.offset);
        let saved = (
            remote + readable().map(Summary::saved).sum::<i64>(),
            self.local().map(Summary::saved).sum(),
        );

        // Another leader may have compacted, in the bucket, what is plain here.
        let may_differ = |it: &Summary| it.cleaned.is_some() || it.start < news.cleaned_end;
        let is_listed = |segment| self.manifest.iter().any(|it| it.find(segment).is_some());
        let unlisted = || readable().filter(|it| may_differ(it) && !is_listed(it));
        let mut tiered_end = news.uploaded_end;
        if self.manifest.is_some() || self.leads() || !self.leans_on_bucket() {
            tiered_end = unlisted().next().map_or(tiered_end, |first| first.start.min(tiered_end));
        } else {
            // A follower leaves compacting to its leader, and gives up what that has rewritten.
            let sealed_end = tiered_end.min(self.active.summary.start);
            let last = unlisted().map(|it| it.end).rfind(|end| *end <= sealed_end);
            self.condemned = self.condemned.max(last.unwrap_or_default());
        }
        (self.news, self.saved, self.tiered_end) = (news, saved, tiered_end);
    }

    /// The first readable offset that is neither on disk nor in `manifest`.
    pub(super) fn first_missing_from(&self, manifest: &Manifest) -> Option<Offset> {
        let covered = manifest.end().unwrap_or_default().max(self.bounds.start);
        (covered < self.bounds.local_start).then_some(covered.offset)
    }
}
