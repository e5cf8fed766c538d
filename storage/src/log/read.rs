//! Reading whole batches, without copying them.

use std::sync::Arc;

use bytes::Bytes;
use tierlog_protocol::Offset;
use tierlog_protocol::batch::{BatchError, HEADER_BYTES};
use tokio::sync::Notify;

use super::{Log, State, Watermarks};
use crate::fault::{Fault, blocking};
use crate::history::History;
use crate::mark::Mark;
use crate::segment::cut::{self, Cut, Landmarks};
use crate::segment::files::{LOG_SUFFIX, SIDECAR_SUFFIX};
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
}

#[derive(Clone, Debug)]
pub struct Fetched {
    /// Whole batches of one segment.
    pub records: Bytes,
    pub watermarks: Watermarks,
    /// Whether they are from the bucket. [`Log::read_local`] then leaves `records` empty, and gives
    /// as `bytes_behind` the most that [`Log::read`] could return.
    pub cold: bool,
    /// How many readable bytes follow the records.
    pub bytes_behind: u64,
    pub(super) bytes_before: u64,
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
    high_watermark: Mark,
    inherited: Mark,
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
        let bytes_behind =
            self.high_watermark.bytes.saturating_sub(bytes_before + records.len() as u64);
        Fetched { records, watermarks: self.watermarks, cold, bytes_behind, bytes_before }
    }

    fn nothing(self) -> Fetched {
        self.fetched(&Summary::empty(self.high_watermark), 0, Bytes::new(), false)
    }
}

impl Log {
    /// Reads from whichever tier has the offset.
    pub async fn read(self: &Arc<Self>, read: Read) -> Result<Fetched, ReadError> {
        match self.read_local(read, None).await? {
            fetched if fetched.cold => self.read_remote(read).await,
            fetched => Ok(fetched),
        }
    }

    /// Reads from memory or disk. `watcher` is told when the log next changes.
    pub async fn read_local(
        self: &Arc<Self>,
        read: Read,
        watcher: Option<&Arc<Notify>>,
    ) -> Result<Fetched, ReadError> {
        if let Some(fetched) = self.try_read(read, watcher, Wait::Never)? {
            return Ok(fetched);
        }
        let log = self.clone();
        blocking(move || log.read_blocking(read)).await
    }

    /// As [`Self::read_local`], on a thread that may wait for the disk.
    pub fn read_blocking(&self, read: Read) -> Result<Fetched, ReadError> {
        Ok(self.try_read(read, None, Wait::ForDisk)?.ok_or(Fault::Closed)?)
    }

    /// `None` if the read would have to wait, and may not.
    fn try_read(
        &self,
        read: Read,
        watcher: Option<&Arc<Notify>>,
        wait: Wait,
    ) -> Result<Option<Fetched>, ReadError> {
        let mut state = self.state.lock();
        let view = state.view(read.offset)?;
        if let Some(watcher) = watcher {
            state.watch(watcher);
        }
        if read.offset >= view.watermarks.high {
            return Ok(Some(view.nothing()));
        }
        if read.offset < state.bounds.local_start.offset {
            let remote = state
                .manifest
                .as_ref()
                .and_then(|manifest| manifest.segments_from(read.offset).next());
            let bytes_behind = remote.map_or(u64::MAX, |segment| segment.summary.size() as u64);
            return Ok(Some(Fetched { cold: true, bytes_behind, ..view.nothing() }));
        }
        let segment =
            state.sealed_at(read.offset).map_or(state.active.summary, |sealed| sealed.summary);
        drop(state);

        match self.read_segment(view, &segment, read, wait) {
            // The segment was dropped meanwhile, so the offset is now in the bucket or gone.
            Err(_) if segment.end <= self.state.lock().bounds.local_start => {
                self.try_read(read, None, wait)
            }
            Err(fault @ Fault::Damaged { .. }) => {
                self.halt(fault.clone());
                Err(fault.into())
            }
            fetched => Ok(fetched?),
        }
    }

    fn read_segment(
        &self,
        view: View,
        segment: &Summary,
        read: Read,
        wait: Wait,
    ) -> Result<Option<Fetched>, Fault> {
        let (files, id) = (&self.shared.files, self.segment(segment.base()));
        let visible = segment.size().min(view.high_watermark.bytes_since(segment.start) as usize);
        let find = |index: Index<'_>| Landmarks::find(index, segment, read, |_| visible);
        let Some(landmarks) = self.with_index(segment, wait, find)? else { return Ok(None) };
        let map = if wait == Wait::ForDisk {
            Some(files.map(id, visible)?)
        } else {
            files.ready_map(id, visible)
        };
        let Some(map) = map else { return Ok(None) };

        let mut suspect = segment.start.bytes + (landmarks.from as u64) < view.inherited.bytes;
        let mut bring_in = |range: std::ops::Range<usize>| match wait {
            _ if range.is_empty() || map.is_resident(range.clone()) => Ok(true),
            Wait::Never => Ok(false),
            Wait::ForDisk => {
                suspect = true;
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
            cut::verify(&records, segment).map_err(damaged)?;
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
        let (files, id) = (&self.shared.files, self.segment(segment.base()));
        let state = self.state.lock();
        if state.active.summary.start == segment.start {
            return Ok(Some(lookup(Index(&state.active.index.0))));
        }
        // The segment may have grown and been sealed since the caller saw it.
        let sealed =
            state.sealed_at(segment.base()).filter(|sealed| sealed.summary.start == segment.start);
        let sealed = sealed.ok_or(Fault::Closed)?;
        let (summary, unsaved) =
            (sealed.summary, sealed.unsaved.as_ref().map(|sidecar| sidecar.index.clone()));
        drop(state);

        let index = match unsaved.or_else(|| files.index(id)) {
            Some(index) => index,
            None if wait == Wait::Never => return Ok(None),
            None => {
                let index = self.saved_sidecar(&summary)?.index;
                files.keep_index(id, index.clone());
                index
            }
        };
        Ok(Some(lookup(Index(&index))))
    }

    /// The sidecar of a sealed segment, from its file or else from the segment.
    pub(super) fn saved_sidecar(&self, summary: &Summary) -> Result<Sidecar, Fault> {
        let (disk, files, id) =
            (&*self.shared.disk, &self.shared.files, self.segment(summary.base()));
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
            summary.last_append,
            &mut history,
        );
        let whole = scanned
            .and((segment.summary.end == summary.end).then_some(()).ok_or(BatchError::Truncated));
        whole.map_err(|cause| self.damage(summary, segment.summary.size(), cause))?;
        Ok(Sidecar::of(&Active { summary: *summary, ..segment }, &history))
    }

    pub(super) fn damage(&self, segment: &Summary, from: usize, cause: BatchError) -> Fault {
        let path = self.shared.files.path(self.segment(segment.base()), LOG_SUFFIX);
        Fault::damaged(path.display(), format!("at or after byte {from}, {cause}"))
    }
}

impl State {
    /// An offset between the high watermark and the end is in range: it only has to wait.
    pub(super) fn view(&self, offset: Offset) -> Result<View, ReadError> {
        self.require_serving()?;
        let watermarks = self.watermarks();
        if !(watermarks.start..=self.end().offset).contains(&offset) {
            return Err(ReadError::OutOfRange { requested: offset, log: watermarks });
        }
        Ok(View { watermarks, high_watermark: self.high_watermark, inherited: self.inherited })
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
