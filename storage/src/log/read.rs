//! Reading whole batches, without copying them.

use std::sync::Arc;

use bytes::Bytes;
use tierlog_protocol::batch::{self, BatchError, HEADER_BYTES};
use tierlog_protocol::{Moment, Offset};
use tokio::sync::Notify;

use super::{Log, State, Watermarks};
use crate::fault::{Fault, blocking};
use crate::history::{Aborted, Aborts, History};
use crate::mark::Mark;
use crate::segment::cut::{self, Cut, Landmarks};
use crate::segment::files::{LOG_SUFFIX, SIDECAR_SUFFIX, Stem};
use crate::segment::index::{INTERVAL_BYTES, Index};
use crate::segment::sidecar::{Sidecar, if_intact};
use crate::segment::{Active, Summary};

/// Asks for the batches from the one that holds `offset` on.
#[derive(Clone, Copy, Debug)]
pub struct Read {
    pub offset: Offset,
    pub max_bytes: usize,
    /// Whether the first batch is wanted even if it is larger than `max_bytes`.
    pub at_least_one: bool,
    pub isolation: Isolation,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Isolation {
    /// Up to the high watermark.
    #[default]
    Uncommitted,
    /// Up to the last stable offset, with the aborted transactions listed.
    Committed,
}

impl Read {
    /// At least one batch, whatever becomes of its transaction.
    pub fn at(offset: Offset, max_bytes: usize) -> Self {
        Self { offset, max_bytes, at_least_one: true, isolation: Isolation::Uncommitted }
    }

    /// The aborted transactions to list beside `records`, by first offset.
    pub(super) fn aborted_among(self, records: &[u8], aborts: &Aborts) -> Vec<Aborted> {
        if self.isolation == Isolation::Uncommitted
            || aborts.marked_from(self.offset).next().is_none()
        {
            return Vec::new();
        }
        let Some(last) = batch::split(records).flatten().last() else { return Vec::new() };
        let mut aborted = Vec::from(aborts.overlapping(self.offset..last.header.end_offset()).0);
        aborted.sort_unstable_by_key(|aborted| aborted.first);
        aborted
    }
}

#[derive(Clone, Debug)]
pub struct Fetched {
    /// Whole batches of one segment.
    pub records: Bytes,
    pub aborted: Vec<Aborted>,
    pub watermarks: Watermarks,
    /// Whether they are from the bucket.
    pub cold: bool,
    /// The time from which retention counts their segment's age. Without records it means nothing.
    pub newest: Moment,
    /// How many readable bytes follow the records.
    pub bytes_behind: u64,
    pub(super) bytes_before: u64,
}

/// What the disk has for a read.
#[derive(Clone, Debug)]
pub enum Local {
    Read(Fetched),
    /// Only the bucket has the offset, and [`Log::read`] will return `at_most` bytes from it.
    Evicted {
        watermarks: Watermarks,
        at_most: usize,
    },
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum ReadError {
    /// The reader should choose another offset. Trouble with a disk or bucket is never this.
    #[error("offset {requested} is outside the log, which spans {}..{}", .log.start, .log.high)]
    OutOfRange { requested: Offset, log: Watermarks },
    #[error(transparent)]
    Fault(#[from] Fault),
}

/// Whether the caller's thread may wait for the disk.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wait {
    Never,
    ForDisk,
}

/// A log as one read sees it.
#[derive(Clone, Copy)]
pub(super) struct View {
    watermarks: Watermarks,
    /// Where this reader must stop.
    limit: Mark,
    suspect: Mark,
}

impl View {
    /// `records` begin at `position` in `segment`.
    pub(super) fn fetched(
        self,
        segment: &Summary,
        position: usize,
        records: Bytes,
        cold: bool,
    ) -> Fetched {
        let bytes_before = segment.start.bytes + position as u64;
        let bytes_behind = self.limit.bytes.saturating_sub(bytes_before + records.len() as u64);
        Fetched {
            records,
            aborted: Vec::new(),
            watermarks: self.watermarks,
            cold,
            newest: segment.newest(),
            bytes_behind,
            bytes_before,
        }
    }
}

impl Log {
    /// Reads from whichever tier has the offset.
    pub async fn read(self: &Arc<Self>, read: Read) -> Result<Fetched, ReadError> {
        match self.read_local(read, None).await? {
            Local::Read(fetched) => Ok(fetched),
            Local::Evicted { .. } => self.read_remote(read).await,
        }
    }

    /// Reads from memory or disk. `watcher` is told when the log next changes.
    pub async fn read_local(
        self: &Arc<Self>,
        read: Read,
        watcher: Option<&Arc<Notify>>,
    ) -> Result<Local, ReadError> {
        if let Some(local) = self.try_read(read, watcher, Wait::Never)? {
            return Ok(local);
        }
        let log = self.clone();
        blocking(move || Ok(log.try_read(read, None, Wait::ForDisk)?.ok_or(Fault::Closed)?)).await
    }

    /// `None` if the read would have to wait, and may not.
    fn try_read(
        &self,
        read: Read,
        watcher: Option<&Arc<Notify>>,
        wait: Wait,
    ) -> Result<Option<Local>, ReadError> {
        let mut state = self.state.lock();
        let view = state.view(read)?;
        if let Some(watcher) = watcher {
            state.watch(watcher);
        }
        if read.offset >= view.limit.offset {
            let end = Summary::empty(view.limit);
            return Ok(Some(Local::Read(view.fetched(&end, 0, Bytes::new(), false))));
        }
        if read.offset < state.bounds.local_start.max(state.condemned).offset {
            let remote = state
                .manifest
                .as_ref()
                .and_then(|manifest| manifest.segments_from(read.offset).next());
            let at_most = remote.map_or(usize::MAX, |segment| segment.summary.size());
            return Ok(Some(Local::Evicted { watermarks: view.watermarks, at_most }));
        }
        let segment =
            state.sealed_at(read.offset).map_or(state.active.summary, |sealed| sealed.summary);
        drop(state);

        let mut outcome = self.read_segment(view, &segment, read, wait);
        if outcome.is_ok() && read.isolation == Isolation::Uncommitted {
            return Ok(outcome?.map(Local::Read));
        }
        let state = self.state.lock();
        // A segment that went meanwhile took its file along, and its aborted transactions.
        let is_gone = !state.has(&segment);
        if let Ok(Some(fetched)) = &mut outcome {
            fetched.aborted = read.aborted_among(&fetched.records, &state.history.aborts);
        }
        drop(state);

        match outcome {
            _ if is_gone => self.try_read(read, None, wait),
            Err(fault) if matches!(fault, Fault::Damaged { .. }) || fault.is_missing_file() => {
                self.condemn(&segment, fault)?;
                self.try_read(read, None, wait)
            }
            fetched => Ok(fetched?.map(Local::Read)),
        }
    }

    /// Gives up a damaged segment for its copy in the bucket. Without one, the log goes offline.
    pub(super) fn condemn(&self, segment: &Summary, damage: Fault) -> Result<(), Fault> {
        let mut state = self.state.lock();
        state.require_serving()?;
        if state.tiered_end < segment.end {
            self.halt_locked(&mut state, damage.clone());
            return Err(damage);
        }
        tracing::warn!(partition = %self, "{damage}; reading from the bucket instead");
        state.condemned = state.condemned.max(segment.end);
        self.tend_at(Moment::MIN);
        Ok(())
    }

    fn read_segment(
        &self,
        view: View,
        segment: &Summary,
        read: Read,
        wait: Wait,
    ) -> Result<Option<Fetched>, Fault> {
        let (files, id) = (&self.shared.files, self.segment(segment.stem()));
        let visible = if segment.end.offset <= view.limit.offset {
            segment.size()
        } else {
            segment.size().min(view.limit.bytes_since(segment.start) as usize)
        };
        let find = |index: Index<'_>| Landmarks::find(index, segment, read, |_| visible);
        let Some(landmarks) = self.with_index(segment, wait, find)? else { return Ok(None) };
        let map = if wait == Wait::ForDisk {
            Some(files.map(id, visible)?)
        } else {
            files.ready_map(id, visible)
        };
        let Some(map) = map else { return Ok(None) };

        let mut suspect = segment.start.bytes + (landmarks.from as u64) < view.suspect.bytes;
        let mut bring_in = |range: std::ops::Range<usize>| match wait {
            _ if range.is_empty() || map.is_resident(range.clone()) => Ok(true),
            Wait::Never => Ok(false),
            Wait::ForDisk => {
                // The kernel reads ahead, so later reads may find the disk's bytes in memory.
                let mut state = self.state.lock();
                (suspect, state.suspect) = (true, state.suspect.max(segment.end));
                let passed = state.sealed_before(read.offset);
                drop(state);
                // A replay has moved on, and must not leave its wake to push live data out of memory.
                passed.into_iter().for_each(|stem| files.uncache(self.segment(stem)));
                map.load(range).map(|()| true)
            }
        };
        let reach = visible
            .min((landmarks.from + INTERVAL_BYTES + HEADER_BYTES).saturating_add(read.max_bytes));
        if !bring_in(landmarks.from..reach)? {
            return Ok(None);
        }
        let window = map.clone().bytes(landmarks.from..visible);
        let damaged = |cause| self.damage(segment, landmarks.from, cause);
        let Cut::Batches(range) = landmarks.cut(&window, read).map_err(damaged)? else {
            return Err(damaged(BatchError::Truncated));
        };
        if !bring_in(reach..range.end)? {
            return Ok(None);
        }

        let records = window.slice(range.start - landmarks.from..range.end - landmarks.from);
        if suspect {
            cut::verify(&records, segment)
                .map_err(|(at, cause)| self.damage(segment, range.start + at, cause))?;
        }
        Ok(Some(view.fetched(segment, range.start, records, false)))
    }

    /// Lends the index of a local segment. `None` if that would have to wait, and may not.
    pub(super) fn with_index<T>(
        &self,
        segment: &Summary,
        wait: Wait,
        lookup: impl FnOnce(Index<'_>) -> T,
    ) -> Result<Option<T>, Fault> {
        let (files, id) = (&self.shared.files, self.segment(segment.stem()));
        let state = self.state.lock();
        if state.active.summary.stem() == segment.stem() {
            return Ok(Some(lookup(Index(&state.active.index.0))));
        }
        // The segment may have grown and been sealed since the caller saw it.
        let sealed = state
            .sealed_at(segment.base())
            .filter(|sealed| sealed.summary.stem() == segment.stem());
        let sealed = sealed.ok_or(Fault::Closed)?;
        let (summary, unsaved) =
            (sealed.summary, sealed.unsaved.as_ref().map(|sidecar| sidecar.index.clone()));
        drop(state);

        let index = match unsaved.or_else(|| files.index(id)) {
            Some(index) => index,
            None if wait == Wait::Never => return Ok(None),
            None => {
                let index = self.sidecar(&summary)?.index;
                files.keep_index(id, index.clone());
                index
            }
        };
        Ok(Some(lookup(Index(&index))))
    }

    /// The sidecar of a sealed segment, from memory, from its file, or else from the segment.
    pub(super) fn sidecar(&self, summary: &Summary) -> Result<Sidecar, Fault> {
        let unsaved =
            self.state.lock().sealed_at(summary.base()).and_then(|sealed| sealed.unsaved.clone());
        if let Some(sidecar) = unsaved.filter(|sidecar| sidecar.summary.stem() == summary.stem()) {
            return Ok(sidecar);
        }
        let (disk, files, id) =
            (&*self.shared.disk, &self.shared.files, self.segment(summary.stem()));
        let path = files.path(id, SIDECAR_SUFFIX);
        let saved = disk
            .map_whole(&path)
            .map_err(Fault::from)
            .and_then(|bytes| Sidecar::decode(&bytes, path.display()));
        if let Some(sidecar) =
            if_intact(saved)?.filter(|sidecar| sidecar.summary.end == summary.end)
        {
            return Ok(sidecar);
        }
        let (mut segment, mut history) = (Active::new(summary.start), History::default());
        let scanned = segment.scan(
            &disk.map_whole(&files.path(id, LOG_SUFFIX))?,
            id.stem,
            summary.last_append,
            &mut history,
        );
        let whole = scanned
            .and((segment.summary.end == summary.end).then_some(()).ok_or(BatchError::Truncated));
        whole.map_err(|cause| self.damage(summary, segment.summary.size(), cause))?;
        Ok(Sidecar::of(&Active { summary: *summary, ..segment }, &history))
    }

    pub(super) fn damage(&self, segment: &Summary, from: usize, cause: BatchError) -> Fault {
        let path = self.shared.files.path(self.segment(segment.stem()), LOG_SUFFIX);
        Fault::damaged(
            path.display(),
            format!("in the batch at or just after byte {from}, {cause}"),
        )
    }
}

impl State {
    /// An offset between the high watermark and the end is in range: it only has to wait.
    pub(super) fn view(&self, Read { offset, isolation, .. }: Read) -> Result<View, ReadError> {
        self.require_serving()?;
        let watermarks = self.watermarks();
        let on_disk = self.bounds.start.max(self.bounds.local_start).max(self.condemned).offset;
        if !self.leads() && !(on_disk..=self.end().offset).contains(&offset) {
            // Only the leader can say what the log lacks, or read the bucket.
            return Err(Fault::NotLeader.into());
        } else if !(watermarks.start..=self.end().offset).contains(&offset) {
            return Err(ReadError::OutOfRange { requested: offset, log: watermarks });
        }
        let limit =
            if isolation == Isolation::Committed { self.stable() } else { self.high_watermark };
        Ok(View { watermarks, limit, suspect: self.suspect })
    }

    /// The sealed segment that ends just before `offset`.
    fn sealed_before(&self, offset: Offset) -> Option<Stem> {
        let place = self.sealed.binary_search_by_key(&offset, |sealed| sealed.summary.end.offset);
        Some(self.sealed[place.ok()?].summary.stem())
    }

    /// Whether `segment`, which was on disk, still is.
    pub(super) fn has(&self, segment: &Summary) -> bool {
        let current =
            self.sealed_at(segment.base()).map_or(&self.active.summary, |sealed| &sealed.summary);
        current.stem() == segment.stem()
    }

    fn watch(&mut self, watcher: &Arc<Notify>) {
        // Fetches that timed out are cleared away before the list would grow.
        if self.readers.len() == self.readers.capacity() {
            self.readers.retain(|reader| {
                reader.strong_count() > 0 && reader.as_ptr() != Arc::as_ptr(watcher)
            });
        }
        self.readers.push(Arc::downgrade(watcher));
    }
}
