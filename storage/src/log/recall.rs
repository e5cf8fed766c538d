//! Brings a restored log's segments back to the disk, so that later starts need no bucket.

use std::sync::Arc;

use tierlog_protocol::batch;

use super::{Log, Read};
use crate::disk::File;
use crate::fault::{Fault, blocking};
use crate::segment::Sealed;
use crate::segment::files::{SIDECAR_SUFFIX, Stem};
use crate::segment::sidecar::Sidecar;
use crate::tier::RemoteSegment;

impl Log {
    /// Call while every segment is only in the bucket, and nothing else uses the log.
    pub(super) async fn recall(self: &Arc<Self>) -> Result<(), Fault> {
        let manifest = self.manifest().await?;
        let segments: Vec<_> = manifest.segments_from(manifest.start().offset).copied().collect();
        let bytes = segments.iter().map(|segment| segment.summary.size() as u64).sum();
        let (_loan, log) = (self.shared.space.borrow(bytes)?, self.clone());
        blocking(move || {
            let download = |segment| log.download_to_disk(segment);
            log.take_back(segments.into_iter().map(download).collect::<Result<_, _>>()?)
        })
        .await
    }

    /// Returns the sidecar that it has saved beside the segment.
    fn download_to_disk(&self, segment: RemoteSegment) -> Result<Sidecar, Fault> {
        let (files, id) = (&self.shared.files, self.segment(segment.summary.stem()));
        let file = files.create(id)?;
        let mut sidecar = self.shared.bucket.runtime().block_on(self.copy(segment, &*file))?;
        file.sync()?;
        sidecar.aborts.0.retain(|aborted| aborted.marker < segment.summary.end.offset);
        self.shared.disk.overwrite(&files.path(id, SIDECAR_SUFFIX), &sidecar.encode())?.sync()?;
        Ok(sidecar)
    }

    async fn copy(&self, segment: RemoteSegment, file: &dyn File) -> Result<Sidecar, Fault> {
        let (source, end) = (self.source(segment), segment.summary.end.offset);
        let mut next = Some(segment.summary.base());
        while let Some(offset) = next.filter(|&offset| offset < end) {
            let read = source.read(Read::at(offset, usize::MAX), std::iter::empty());
            let (position, batches) = read.await?;
            file.write_at([&batches, &[]], position as u64)?;
            next = batch::split(&batches).flatten().last().map(|last| last.header.end_offset());
        }
        Ok(source.footer().await?.sidecar.clone())
    }

    /// Makes the segments that `sidecars` describe the log's sealed ones.
    fn take_back(&self, sidecars: Vec<Sidecar>) -> Result<(), Fault> {
        let (Some(first), Some(last)) = (sidecars.first(), sidecars.last()) else { return Ok(()) };
        let (files, _maintaining) = (&self.shared.files, self.maintaining.lock());
        // As after a roll, the next file shows that the last is sealed.
        files.create(self.segment(Stem::plain(last.summary.end.offset)))?;
        self.shared.disk.sync_dir(&files.dir(self.id))?;

        let mut state = self.state.lock();
        state.bounds.local_start = first.summary.start;
        for Sidecar { summary, aborts, .. } in sidecars {
            state.sealed.push_back(Sealed { summary, unsaved: None });
            state.history.aborts.0.extend(aborts.0);
        }
        state.recount();
        self.update_meter(&state, self.shared.time.now());
        drop(state);
        self.weigh();
        Ok(())
    }
}
