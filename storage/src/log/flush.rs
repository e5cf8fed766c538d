//! Syncs a log's own files, and saves the sidecars that describe them.

use parking_lot::MutexGuard;

use super::{Log, State};
use crate::checkpoint::Saved;
use crate::disk::Open;
use crate::fault::Fault;
use crate::mark::Mark;
use crate::segment::files::{SIDECAR_SUFFIX, Stem};
use crate::segment::sidecar::Sidecar;
use crate::store::Shared;

/// An active segment's sidecar is worth rewriting once it would spare a start this much scanning.
const MIN_UNDESCRIBED_BYTES: u64 = 64 << 10;

/// Write-back starts once this much has gathered. The next commit may have to wait for it.
const WRITE_BACK_BYTES: u64 = 256 << 10;

/// How much of a log to sync. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flush {
    /// The sealed segments, with their sidecars.
    Sealed,
    /// All that the journal holds.
    Journaled,
    /// The active segment, with its sidecar.
    Everything,
}

/// What one flush has to do.
struct Chores {
    until: Mark,
    sealed_end: Mark,
    segments: Vec<Stem>,
    sealed_sidecars: Vec<Sidecar>,
    active_sidecar: Option<Sidecar>,
    sync_dir: bool,
    sync_root: bool,
}

impl Log {
    pub(crate) fn needs(&self, depth: Flush) -> bool {
        let state = self.state.lock();
        state.synced < state.flush_target(depth)
            || state.unsaved_sidecars().next().is_some()
            || state.wants_active_sidecar(depth)
    }

    /// Blocks on the disk, without holding up appends.
    pub(crate) fn flush(&self, depth: Flush) -> Result<(), Fault> {
        self.flush_holding(self.maintaining.lock(), depth)
    }

    /// Syncs what waits for the journal, unless the files are busy. Returns how far the log is synced.
    pub(crate) fn try_flush(&self) -> Result<Mark, Fault> {
        if let Some(maintaining) = self.maintaining.try_lock() {
            // Any failure short of a failed sync leaves the journal to do its usual work.
            self.flush_holding(maintaining, Flush::Journaled)
                .or_else(|_| self.shared.require_healthy())?;
        }
        let state = self.state.lock();
        // A log whose files are gone counts as synced, for the sake of checkpoints alone.
        Ok(if state.halted.is_none() { state.synced } else { Mark::default() })
    }

    /// Starts writing the active segment out. It may block, but does not wait for the disk.
    pub(crate) fn write_back(&self) {
        let stem = self.state.lock().active.summary.stem();
        self.shared.files.write_back(self.segment(stem));
    }

    fn flush_holding(&self, _maintaining: MutexGuard<'_, ()>, depth: Flush) -> Result<(), Fault> {
        self.shared.require_healthy()?;
        let Some(chores) = self.state.lock().chores(depth) else { return Ok(()) };
        match self.sync_data(&chores) {
            // Someone removed its files. Other logs still need their checkpoints.
            Err(fault) if fault.is_missing_file() => self.halt(fault),
            synced => synced?,
        }
        let mut state = self.state.lock();
        (state.synced, state.sealed_on_disk) = (chores.until, chores.sealed_end);
        drop(state);

        // Sidecars are derived, so a disk too full for them must not hold up what would free it.
        match self.save_sidecars(&chores) {
            Ok(()) => self.state.lock().note_saved(&chores),
            Err(fault) => tracing::warn!(partition = %self, "cannot save an index: {fault}"),
        }
        if chores.active_sidecar.is_some() || !chores.sealed_sidecars.is_empty() {
            self.weigh();
        }
        Ok(())
    }

    fn sync_data(&self, chores: &Chores) -> Result<(), Fault> {
        let Shared { disk, files, .. } = &*self.shared;
        for &stem in &chores.segments {
            self.shared.sync(&*files.open(self.segment(stem))?)?;
        }
        if chores.sync_dir {
            self.shared.sync(&*disk.open(&files.dir(self.id), Open::Folder)?)?;
        }
        if chores.sync_root {
            self.shared.sync(&*disk.open(files.root(), Open::Folder)?)?;
        }
        Ok(())
    }

    fn save_sidecars(&self, chores: &Chores) -> Result<(), Fault> {
        let Shared { disk, files, .. } = &*self.shared;
        let save = |sidecar: &Sidecar| {
            let path = files.path(self.segment(sidecar.summary.stem()), SIDECAR_SUFFIX);
            disk.overwrite(&path, &sidecar.encode())
        };
        // A sealed segment's sidecar carries the producers' state on once the segment is gone.
        for sidecar in &chores.sealed_sidecars {
            save(sidecar)?.sync()?;
        }
        if !chores.sealed_sidecars.is_empty() {
            self.shared.sync(&*disk.open(&files.dir(self.id), Open::Folder)?)?;
        }
        chores.active_sidecar.as_ref().map(save).transpose()?;
        Ok(())
    }

    /// The log's line in a checkpoint.
    pub(crate) fn saved(&self) -> Option<Saved> {
        let state = self.state.lock();
        let (bounds, active, high) = (state.bounds, state.active.summary, state.high_watermark);
        let saved = Saved { bounds, synced: state.synced, active, high };
        let decided = state.mending.as_ref().and_then(|mending| mending.saved);
        decided.unwrap_or((state.end() != Mark::default()).then_some(saved))
    }
}

impl State {
    /// Whether enough has gathered by `end` to write back. If so, the count starts again.
    pub(super) fn begin_write_back(&mut self, end: Mark) -> bool {
        let is_due = end.bytes_since(self.written_back.max(self.synced)) >= WRITE_BACK_BYTES;
        if is_due {
            self.written_back = end;
        }
        is_due
    }

    fn flush_target(&self, depth: Flush) -> Mark {
        let sealed_end = self.active.summary.start;
        match depth {
            Flush::Sealed => sealed_end,
            Flush::Journaled if self.journaled <= self.synced => sealed_end,
            Flush::Journaled | Flush::Everything => self.end(),
        }
    }

    fn unsaved_sidecars(&self) -> impl Iterator<Item = &Sidecar> {
        let described = self.sealed.partition_point(|sealed| sealed.summary.end < self.described);
        self.sealed.range(described..).filter_map(|sealed| sealed.unsaved.as_ref())
    }

    fn wants_active_sidecar(&self, depth: Flush) -> bool {
        let described = self.described.max(self.active.summary.start);
        depth == Flush::Everything && self.end().bytes_since(described) >= MIN_UNDESCRIBED_BYTES
    }

    fn chores(&self, depth: Flush) -> Option<Chores> {
        let is_void = self.mending.as_ref().is_some_and(|mending| mending.saved.is_some());
        if is_void || matches!(self.halted, Some(Fault::Closed)) {
            return None;
        }
        let until = self.flush_target(depth).max(self.synced);
        let beyond_synced = self.local().rev().take_while(|segment| self.synced < segment.end);
        let unsynced: Vec<_> =
            beyond_synced.filter(|segment| !segment.is_empty() && segment.end <= until).collect();
        let sealed_end = self.active.summary.start;
        let sync_dir = self.sealed_on_disk < sealed_end
            || unsynced.iter().any(|segment| self.synced <= segment.start);
        Some(Chores {
            until,
            sealed_end,
            segments: unsynced.iter().map(|segment| segment.stem()).collect(),
            sealed_sidecars: self.unsaved_sidecars().cloned().collect(),
            active_sidecar: self
                .wants_active_sidecar(depth)
                .then(|| Sidecar::of(&self.active, &self.history)),
            sync_dir,
            sync_root: sync_dir && self.synced == Mark::default(),
        })
    }

    fn note_saved(&mut self, chores: &Chores) {
        for saved in &chores.sealed_sidecars {
            let place = self
                .sealed
                .binary_search_by_key(&saved.summary.start, |sealed| sealed.summary.start);
            if let Ok(place) = place {
                self.sealed[place].unsaved = None;
            }
        }
        let newest = chores.active_sidecar.as_ref().or(chores.sealed_sidecars.last());
        self.described = newest.map_or(self.described, |sidecar| sidecar.summary.end);
    }
}
