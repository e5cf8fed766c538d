//! Reads whole segments from either tier, and writes what compaction keeps of them to a draft.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use tierlog_protocol::batch::{self, Batch, BatchError};
use tierlog_protocol::{Moment, Offset};

use super::{Log, Read};
use crate::cleaner::{Kept, Outcomes, Sieve};
use crate::disk::{File, STEP_BYTES};
use crate::fault::Fault;
use crate::history::Aborts;
use crate::segment::files::{LOG_SUFFIX, Stem};
use crate::segment::sidecar::Sidecar;
use crate::segment::{Active, Summary, cut};
use crate::tier::Source;

/// A group's replacement. Its sidecar lists every aborted transaction that overlaps it.
pub(super) struct Draft {
    pub replaces: Vec<Summary>,
    pub sidecar: Sidecar,
    pub file: Arc<dyn File>,
    /// How many records it leaves out.
    pub dropped: u64,
}

/// A sealed segment that is being read from end to end.
pub(super) struct Input<'a> {
    log: &'a Log,
    sidecar: Sidecar,
    body: Body,
}

enum Body {
    Local(Bytes),
    Remote(Source),
}

/// Why a walk over a segment stopped.
#[derive(Debug, thiserror::Error)]
pub(super) enum Broken {
    #[error(transparent)]
    Batch(#[from] BatchError),
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl Input<'_> {
    pub fn outcomes(&self) -> Outcomes {
        Outcomes::new(self.sidecar.aborts.marked_from(Offset::ZERO))
    }

    /// Calls `visit` with each batch until it returns something. Blocks on the disk and the bucket.
    pub fn find_map<T>(
        &self,
        mut visit: impl FnMut(Batch<'_>) -> Result<Option<T>, Broken>,
    ) -> Result<Option<T>, Fault> {
        let summary = &self.sidecar.summary;
        let explain = |broken| match broken {
            Broken::Batch(cause) => self.log.damage(summary, 0, cause),
            Broken::Fault(fault) => fault,
        };
        let mut offset = summary.base();
        while offset < summary.end.offset {
            self.log.state.lock().require_serving()?;
            for batch in batch::split(&self.batches_from(offset)?) {
                let batch = batch.map_err(|cause| explain(cause.into()))?;
                if let Some(found) = visit(batch).map_err(explain)? {
                    return Ok(Some(found));
                }
                offset = batch.header.end_offset();
            }
        }
        Ok(None)
    }

    fn batches_from(&self, offset: Offset) -> Result<Bytes, Fault> {
        match &self.body {
            Body::Local(all) if offset == self.sidecar.summary.base() => Ok(all.clone()),
            Body::Local(all) => {
                Err(self.log.damage(&self.sidecar.summary, all.len(), BatchError::Truncated))
            }
            Body::Remote(source) => {
                let read = source.read(Read::at(offset, usize::MAX), std::iter::empty());
                Ok(self.log.shared.bucket.runtime().block_on(read)?.1)
            }
        }
    }
}

/// A draft that is being written.
struct Output {
    file: Arc<dyn File>,
    /// If not, it is uploaded from the page cache and removed, and may never need the disk.
    stays_on_disk: bool,
    segment: Active,
    unwritten: Vec<u8>,
    /// The offsets of the markers that were kept.
    markers: HashSet<Offset>,
    horizon: Moment,
    is_changed: bool,
    dropped: u64,
}

impl Output {
    fn push(&mut self, at: Moment, batch: Batch<'_>) -> Result<(), Fault> {
        self.markers.extend(batch.header.is_control().then(|| batch.header.base_offset()));
        self.segment.push(at, batch.header);
        batch.parts().iter().for_each(|part| self.unwritten.extend_from_slice(part));
        if self.unwritten.len() >= STEP_BYTES { self.write() } else { Ok(()) }
    }

    fn write(&mut self) -> Result<(), Fault> {
        let position = self.segment.summary.size() - self.unwritten.len();
        self.file.write_at([&self.unwritten, &[]], position as u64)?;
        self.unwritten.clear();
        if self.stays_on_disk {
            self.file.sync()?;
        }
        Ok(())
    }
}

impl Log {
    /// `None` if the group is one segment that is as clean as this round would make it.
    pub(super) fn rewrite(
        &self,
        group: Vec<Summary>,
        sieve: &mut Sieve,
    ) -> Result<Option<Draft>, Fault> {
        let (Some(&first), Some(&last)) = (group.first(), group.last()) else { return Ok(None) };
        let stays_on_disk = self.state.lock().has(&first);
        let mut output = Output {
            stays_on_disk,
            file: self.shared.disk.overwrite(&self.draft_path(), &[])?,
            segment: Active::new(first.start),
            unwritten: Vec::new(),
            markers: HashSet::new(),
            horizon: Moment::MAX,
            is_changed: group.len() > 1,
            dropped: 0,
        };
        let (mut aborts, mut last_sidecar) = (Aborts::default(), None);
        for segment in &group {
            let input = self.input(segment)?;
            copy_survivors(&input, sieve, last.end.offset, &mut output)?;
            let overlapping = input.sidecar.aborts.marked_from(Offset::ZERO);
            aborts.0.extend(overlapping.filter(|aborted| match aborted.marker {
                marker if marker < segment.end.offset => output.markers.contains(&marker),
                _ => *segment == last,
            }));
            last_sidecar = Some(input.sidecar);
        }

        let (until, horizon) = (sieve.range.end.min(last.end.offset), output.horizon);
        let is_as_it_was =
            first.cleaned.is_some_and(|it| (it.until, it.horizon) == (until, horizon));
        let Some(sidecar) = last_sidecar.filter(|_| output.is_changed || !is_as_it_was) else {
            return Ok(None);
        };
        output.write()?;
        let Output { file, mut segment, dropped, .. } = output;
        let generation = group.iter().map(|it| it.stem().generation).max().unwrap_or(0) + 1;
        let stem = Stem { base: first.base(), generation, span: last.end.bytes_since(first.start) };
        segment.summary.note_append(first.first_append);
        segment.finish_cleaning(stem, until, horizon);
        let sidecar = sidecar.replaced_by(segment, aborts);
        Ok(Some(Draft { sidecar, replaces: group, file, dropped }))
    }

    /// Blocks on the disk and the bucket.
    pub(super) fn input(&self, segment: &Summary) -> Result<Input<'_>, Fault> {
        let is_local = || self.state.lock().has(segment);
        let local = is_local().then(|| self.whole_segment(segment));
        if let Some(local) = local.filter(|local| local.is_ok() || is_local()) {
            let (batches, sidecar) = local?;
            return Ok(Input { log: self, sidecar, body: Body::Local(batches) });
        }
        let listed = self.state.lock().manifest.as_ref().and_then(|it| it.find(segment));
        let source = self.source(listed.ok_or(Fault::Closed)?);
        let sidecar = self.shared.bucket.runtime().block_on(source.footer())?.sidecar.clone();
        Ok(Input { log: self, sidecar, body: Body::Remote(source) })
    }

    /// A sealed segment on disk, checked so that no damage is passed on. Its sidecar lists every
    /// aborted transaction that overlaps it, so that a reader needs no later segment.
    pub(super) fn whole_segment(&self, summary: &Summary) -> Result<(Bytes, Sidecar), Fault> {
        let path = self.shared.files.path(self.segment(summary.stem()), LOG_SUFFIX);
        let bytes = self.shared.disk.map_whole(&path)?;
        let whole = (bytes.len() == summary.size()).then_some(());
        let whole = whole.ok_or((bytes.len(), BatchError::Truncated));
        if let Err((position, cause)) = whole.and_then(|()| cut::verify(&bytes, summary)) {
            let damage = self.damage(summary, position, cause);
            return self.condemn(summary, damage.clone()).and(Err(damage));
        }
        let sidecar = self.sidecar(summary)?;
        let state = self.state.lock();
        // A segment that went meanwhile took its aborted transactions along.
        state.has(summary).then_some(()).ok_or(Fault::Closed)?;
        let aborts = state.history.aborts.overlapping(summary.base()..summary.end.offset);
        Ok((bytes, sidecar.with_aborts(aborts)))
    }
}

fn copy_survivors(
    input: &Input<'_>,
    sieve: &mut Sieve,
    group_end: Offset,
    output: &mut Output,
) -> Result<(), Fault> {
    let appended = input.sidecar.summary.last_append;
    sieve.outcomes = input.outcomes();
    let copy = |batch: Batch<'_>| {
        let (kept, due) = sieve.sift(batch, batch.header.end_offset() == group_end)?;
        output.horizon = output.horizon.min(due);
        output.is_changed |= !matches!(kept, Kept::Whole);
        let survivor = match &kept {
            Kept::Whole => Some(batch),
            Kept::Part(part) => Some(part.batch()),
            Kept::Nothing => None,
        };
        let count = |batch: Batch<'_>| u64::from(batch.header.record_count());
        output.dropped += count(batch) - survivor.map_or(0, count);
        survivor.map_or(Ok(()), |batch| output.push(appended, batch))?;
        Ok(None::<()>)
    };
    input.find_map(copy).map(drop)
}
