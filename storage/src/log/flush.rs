//! Syncs a log's own files, and saves the sidecars that describe them.

use std::sync::Arc;

use tierlog_protocol::Offset;

use super::{Log, State};
use crate::checkpoint::Saved;
use crate::disk::File;
use crate::fault::Fault;
use crate::mark::Mark;
use crate::segment::files::SIDECAR_SUFFIX;
use crate::segment::sidecar::Sidecar;

/// An active segment's sidecar is worth rewriting once it would spare a start this much scanning.
const MIN_UNDESCRIBED_BYTES: u64 = 64 << 10;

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
    segments: Vec<Offset>,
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
        let _maintaining = self.maintaining.lock();
        self.shared.require_healthy()?;
        let Some(chores) = self.state.lock().chores(depth) else { return Ok(()) };
        let (disk, files) = (&*self.shared.disk, &self.shared.files);
        let fatal = |error| self.shared.fail(error);

        for &base in &chores.segments {
            files.open(self.segment(base))?.sync().map_err(fatal)?;
        }
        let sync_dir = || disk.sync_dir(&files.dir(self.id)).map_err(fatal);
        if chores.sync_dir {
            sync_dir()?;
        }
        if chores.sync_root {
            disk.sync_dir(files.root()).map_err(fatal)?;
        }
        self.state.lock().synced = chores.until;

        // A sealed segment's sidecar carries the producers' state on once the segment is gone.
        for sidecar in &chores.sealed_sidecars {
            self.save(sidecar)?.sync()?;
        }
        if !chores.sealed_sidecars.is_empty() {
            sync_dir()?;
        }
        chores.active_sidecar.as_ref().map(|sidecar| self.save(sidecar)).transpose()?;
        self.state.lock().note_saved(&chores);
        Ok(())
    }

    /// The log's line in a checkpoint.
    pub(crate) fn saved(&self) -> Option<Saved> {
        let state = self.state.lock();
        let saved =
            Saved { bounds: state.bounds, synced: state.synced, active: state.active.summary };
        (state.end() != Mark::default()).then_some(saved)
    }

    fn save(&self, sidecar: &Sidecar) -> Result<Arc<dyn File>, Fault> {
        let path = self.shared.files.path(self.segment(sidecar.summary.base()), SIDECAR_SUFFIX);
        Ok(self.shared.disk.overwrite(&path, &sidecar.encode())?)
    }
}

impl State {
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
        if matches!(self.halted, Some(Fault::Closed)) {
            return None;
        }
        let until = self.flush_target(depth).max(self.synced);
        let beyond_synced = self.local().rev().take_while(|segment| self.synced < segment.end);
        let unsynced: Vec<_> =
            beyond_synced.filter(|segment| !segment.is_empty() && segment.end <= until).collect();
        let sync_dir = unsynced.iter().any(|segment| self.synced <= segment.start);
        Some(Chores {
            until,
            segments: unsynced.iter().map(|segment| segment.base()).collect(),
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
