//! Rebuilds a log from its files, after the journal has been replayed into them.
//!
//! | What is found                          | Before the synced mark | After it                  |
//! |----------------------------------------|------------------------|---------------------------|
//! | a bad batch                            | damage                 | torn: cut the file there  |
//! | a segment that does not follow on      | damage                 | torn: remove it           |
//! | the last segment's end                 | damage                 | the log's end             |
//! | a segment that a compacted one covers  | remove it              | remove it                 |
//! | a sidecar that is missing or damaged   | scan the segment       | scan the segment          |
//!
//! Damage, or a file that cannot be read, takes the log offline and removes nothing.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use tierlog_protocol::{Moment, Offset, PartitionId};

use super::compaction::DRAFT_FILE;
use super::pieces::COPY_FILE;
use super::{Flush, Log, LogSpec, State};
use crate::checkpoint::Saved;
use crate::disk::{Open, Stat};
use crate::fault::Fault;
use crate::history::History;
use crate::journal::replay::Journaled;
use crate::mark::Mark;
use crate::segment::files::{LOG_SUFFIX, SIDECAR_SUFFIX, SegmentId, Stem};
use crate::segment::sidecar::{Head, Sidecar, if_intact};
use crate::segment::{Active, Sealed, Summary};
use crate::store::Shared;

const COPY_BYTES: usize = 1 << 20;

impl Log {
    /// Leaves everything that it keeps synced, so that the journal can start afresh.
    pub(crate) fn recover(
        shared: &Arc<Shared>,
        spec: &LogSpec,
        mut saved: Saved,
        journaled: Option<&Journaled>,
    ) -> Result<Arc<Self>, Fault> {
        saved.bounds =
            journaled.map_or(saved.bounds, |journaled| journaled.bounds.max(saved.bounds));
        saved.synced = saved.synced.max(journaled.map(|it| it.synced).unwrap_or_default());
        saved.synced = saved.synced.max(saved.bounds.local_start).max(saved.bounds.start);
        let names = shared.disk.list(&shared.files.dir(spec.id))?;
        let mut recovery = Recovery::new(shared, spec.id, saved, journaled, &names);
        let log = match recovery.run(spec) {
            Ok(mut state) => {
                if !names.is_empty() || saved.synced != Mark::default() {
                    state.recover_manifest(shared, spec.id)?;
                }
                Self::with_state(shared, spec, state)
            }
            Err(fault @ (Fault::Damaged { .. } | Fault::Disk(_))) => {
                shared.require_healthy()?;
                recovery.sync_as_found()?;
                let log =
                    Self::with_state(shared, spec, State::empty(spec, saved.bounds, saved.synced));
                log.halt(fault);
                log
            }
            Err(fault) => return Err(fault),
        };
        log.flush(Flush::Everything)?;
        for name in names.iter().filter(|name| [DRAFT_FILE, COPY_FILE].contains(&name.as_str())) {
            shared.disk.remove(&shared.files.dir(spec.id).join(name))?;
        }
        if !names.is_empty() {
            log.weigh();
        }
        Ok(log)
    }

    /// What the files hold, now that they have been cut to `saved`.
    pub(super) fn reread(&self, saved: Saved) -> Result<State, Fault> {
        let names = self.shared.disk.list(&self.shared.files.dir(self.id))?;
        Recovery::new(&self.shared, self.id, saved, None, &names).run(&self.spec())
    }
}

struct Recovery<'a> {
    shared: &'a Shared,
    partition: PartitionId,
    saved: Saved,
    journaled: Option<&'a Journaled>,
    segments: BTreeSet<Stem>,
    /// Those not known to be damaged.
    sidecars: BTreeSet<Stem>,
}

impl<'a> Recovery<'a> {
    fn new(
        shared: &'a Shared,
        partition: PartitionId,
        saved: Saved,
        journaled: Option<&'a Journaled>,
        names: &[String],
    ) -> Self {
        let stems = |suffix| names.iter().filter_map(|name| Stem::parse(name, suffix)).collect();
        let (segments, sidecars) = (stems(LOG_SUFFIX), stems(SIDECAR_SUFFIX));
        Self { shared, partition, saved, journaled, segments, sidecars }
    }

    fn run(&mut self, spec: &LogSpec) -> Result<State, Fault> {
        // Most sidecars are trusted on their head alone. One whose body then proves damaged is set
        // aside, and the walk starts over.
        let mut state = loop {
            if let Some(state) = self.walk(spec)? {
                break state;
            }
        };
        let end = state.end();
        if end < self.saved.synced {
            let cause = format!(
                "its segments end at offset {}, and {} was synced",
                end.offset, self.saved.synced.offset
            );
            return Err(Fault::damaged(self.shared.files.dir(self.partition).display(), cause));
        }
        self.remove_after(state.active.summary.base())?;
        let kept: BTreeSet<_> = state.local().map(|segment| segment.stem()).collect();
        let before_active = self.segments.range(..state.active.summary.stem());
        state.dropped = before_active.filter(|stem| !kept.contains(stem)).copied().collect();
        state.history.epochs.forget_before(self.saved.bounds.start.offset);
        (state.durable, state.journaled, state.suspect) = (end, end, end);
        let Saved { bounds, high, .. } = self.saved;
        state.high_watermark = high.max(bounds.local_start).max(bounds.start).min(end);
        Ok(state)
    }

    /// Follows the segments from the local start for as long as each begins where the last ended.
    fn walk(&mut self, spec: &LogSpec) -> Result<Option<State>, Fault> {
        let local_start = self.saved.bounds.local_start;
        let mut state = State {
            synced: self.saved.synced,
            ..State::empty(spec, self.saved.bounds, local_start)
        };
        // The sidecar that holds the history so far, unless `state` does.
        let mut unread =
            self.sidecars.range(..Stem::plain(local_start.offset)).next_back().copied();

        loop {
            let (start, found) = (state.end(), self.newest_at(state.end().offset));
            let stem = found.unwrap_or(Stem::plain(start.offset));
            let stat = found.map(|stem| self.stat(stem)).transpose()?;
            let head = self.described(stem, start)?;
            let described = head.as_ref().map(|head| head.summary);
            if described.is_some() && stat.is_none() {
                return Err(Fault::damaged(self.path(stem, LOG_SUFFIX).display(), "it is missing"));
            }
            if let (Some(summary), Some(stat)) = (described, stat)
                && summary.size() as u64 == stat.length
                && self.newest_at(summary.end.offset).is_some()
            {
                if head.is_some_and(|head| head.has_aborts) {
                    let Some((_, history)) = self.resume(stem)? else { return Ok(None) };
                    state.history.aborts.0.extend(history.aborts.0);
                }
                state.sealed.push_back(Sealed { summary, unsaved: None });
                (state.active, unread) = (Active::new(summary.end), Some(stem));
                state.sealed_on_disk = summary.end.min(state.synced);
                continue;
            }

            if described.is_some() && stem.is_cleaned() {
                return Err(self.incomplete(stem));
            }
            if let Some(source) = described.map(|_| stem).or(unread.take()) {
                let Some((segment, mut history)) = self.resume(source)? else { return Ok(None) };
                let mut aborts = std::mem::take(&mut state.history.aborts);
                // The history of a segment that has left the disk may stop short of this one.
                if source == stem {
                    aborts.0.append(&mut history.aborts.0);
                    (state.active, state.history) = (segment, history);
                } else if segment.summary.end == start {
                    state.history = history;
                }
                state.history.aborts = aborts;
                unread = None;
            }
            let Some(stat) = stat else { return Ok(Some(state)) };
            self.scan(stem, &mut state.active, &mut state.history, stat)?;
            let end = state.end();
            if end.offset == start.offset || self.newest_at(end.offset).is_none() {
                if stem.is_cleaned() {
                    return Err(self.incomplete(stem));
                }
                if state.sealed.iter().all(|sealed| sealed.unsaved.is_none()) {
                    state.described = described.map_or(start, |summary| summary.end);
                }
                return Ok(Some(state));
            }
            state.sealed.push_back(Sealed::new(&state.active, &state.history));
            state.active = Active::new(end);
        }
    }

    /// Of the files that begin at `base`, the one that compaction wrote last replaces the others.
    fn newest_at(&self, base: Offset) -> Option<Stem> {
        self.segments.range(Stem::plain(base)..Stem::plain(base + 1)).next_back().copied()
    }

    /// A compacted segment was synced whole, and after the file that follows it.
    fn incomplete(&self, stem: Stem) -> Fault {
        Fault::damaged(
            self.path(stem, LOG_SUFFIX).display(),
            "it is cut short, or the next segment is missing",
        )
    }

    /// What the sidecar of the segment at `start` says, if it has a usable one.
    fn described(&self, stem: Stem, start: Mark) -> Result<Option<Head>, Fault> {
        if !self.sidecars.contains(&stem) {
            return Ok(None);
        }
        let head = Sidecar::read_head(&*self.shared.disk, &self.path(stem, SIDECAR_SUFFIX));
        Ok(if_intact(head)?
            .filter(|Head { summary, .. }| summary.start == start && !summary.is_empty()))
    }

    fn resume(&mut self, stem: Stem) -> Result<Option<(Active, History)>, Fault> {
        let path = self.path(stem, SIDECAR_SUFFIX);
        let sidecar = Sidecar::decode(&self.shared.disk.read(&path)?.into(), path.display());
        let resumed = if_intact(sidecar.and_then(|sidecar| sidecar.resume(path.display())))?;
        if resumed.is_none() {
            self.sidecars.remove(&stem);
        }
        Ok(resumed)
    }

    /// Extends `segment` over the rest of its file, and cuts off a torn tail.
    fn scan(
        &self,
        stem: Stem,
        segment: &mut Active,
        history: &mut History,
        stat: Stat,
    ) -> Result<(), Fault> {
        let described = segment.summary.size() as u64;
        if described == stat.length {
            return Ok(());
        }
        let path = self.path(stem, LOG_SUFFIX);
        let (first_append, last_append) = self.append_times(stem.base, stat);
        let bytes = self.shared.disk.map_tail(&path, described)?;
        let scanned = segment.scan(&bytes, stem, last_append, history);
        if !segment.summary.is_empty() {
            segment.summary.note_append(first_append);
        }
        if !stem.is_cleaned() {
            self.write_again(&segment.summary, &bytes, described)?;
        }
        drop(bytes);

        let (Err(cause), good) = (scanned, segment.summary.size() as u64) else { return Ok(()) };
        if segment.summary.end < self.saved.synced || stat.length < described || stem.is_cleaned() {
            return Err(Fault::damaged(path.display(), format!("at byte {good}, {cause}")));
        }
        tracing::info!("cutting {} torn bytes off {}", stat.length - good, path.display());
        let file = self.shared.disk.open(&path, Open::Existing)?;
        file.truncate(good)?;
        self.shared.sync(&*file)
    }

    /// A sync that failed leaves its pages cached and marked as written. So what has neither been
    /// synced nor just been replayed must be written again, for the next sync to cover it.
    fn write_again(&self, segment: &Summary, bytes: &[u8], described: u64) -> Result<(), Fault> {
        let replayed = match self.journaled.map(|journaled| journaled.written) {
            Some((base, _)) if segment.base() < base => u64::MAX,
            Some((base, end)) if segment.base() == base => end,
            _ => 0,
        };
        let from = described.max(replayed).max(self.saved.synced.bytes_since(segment.start));
        let doubtful = bytes.get(from as usize..segment.size()).unwrap_or_default();
        if !doubtful.is_empty() {
            let file =
                self.shared.disk.open(&self.path(segment.stem(), LOG_SUFFIX), Open::Existing)?;
            for (part, position) in doubtful.chunks(COPY_BYTES).zip((from..).step_by(COPY_BYTES)) {
                file.write_at([&Vec::from(part), &[]], position)?;
            }
        }
        Ok(())
    }

    /// A segment's first and last append, from the best witness that there is.
    fn append_times(&self, base: Offset, stat: Stat) -> (Moment, Moment) {
        let checkpointed =
            Some(self.saved.active).filter(|active| active.base() == base && !active.is_empty());
        let journaled = self.journaled.and_then(|journaled| journaled.appends.get(&base));
        let last = match (journaled, checkpointed) {
            (Some(&(_, last)), _) => last,
            (None, Some(active)) if stat.length <= active.size() as u64 => active.last_append,
            (None, _) => stat.modified.min(self.shared.time.now()),
        };
        let first =
            checkpointed.map(|active| active.first_append).or(journaled.map(|&(first, _)| first));
        (first.unwrap_or(last), last)
    }

    /// Removes the segments beyond a gap, none of which was ever durable.
    fn remove_after(&self, last: Offset) -> Result<(), Fault> {
        let (disk, files) = (&*self.shared.disk, &self.shared.files);
        let stranded: Vec<_> = self.segments.range(Stem::plain(last + 1)..).copied().collect();
        for &stem in &stranded {
            files.forget(SegmentId { partition: self.partition, stem });
            disk.remove(&self.path(stem, LOG_SUFFIX))?;
        }
        if !stranded.is_empty() {
            disk.sync_dir(&files.dir(self.partition))?;
        }
        Ok(())
    }

    /// Keeps what the journal replayed into a damaged log, for whoever repairs it.
    fn sync_as_found(&self) -> Result<(), Fault> {
        let (disk, files) = (&*self.shared.disk, &self.shared.files);
        let replayed = self.journaled.iter().flat_map(|journaled| journaled.appends.keys());
        for stem in replayed.map(|&base| Stem::plain(base)).filter(|it| self.segments.contains(it))
        {
            disk.open(&self.path(stem, LOG_SUFFIX), Open::Existing)?.sync()?;
            disk.sync_dir(&files.dir(self.partition))?;
            disk.sync_dir(files.root())?;
        }
        Ok(())
    }

    fn stat(&self, stem: Stem) -> Result<Stat, Fault> {
        Ok(self.shared.disk.open(&self.path(stem, LOG_SUFFIX), Open::Existing)?.stat()?)
    }

    fn path(&self, stem: Stem, suffix: &str) -> PathBuf {
        self.shared.files.path(SegmentId { partition: self.partition, stem }, suffix)
    }
}
