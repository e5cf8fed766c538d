//! Takes in a segment that the leader has compacted. It has gaps, so it cannot be appended.

use bytes::Bytes;
use tierlog_protocol::Moment;

use super::{Flush, Intake};
use crate::disk::Open;
use crate::fault::Fault;
use crate::segment::files::{LOG_SUFFIX, SIDECAR_SUFFIX, Stem};
use crate::segment::sidecar::Sidecar;
use crate::segment::{Active, Sealed, Summary, cut};

pub(super) const COPY_FILE: &str = "copying";

impl Intake {
    pub(super) fn add_piece(
        &self,
        segment: Summary,
        position: usize,
        mut bytes: Bytes,
    ) -> Result<(), Fault> {
        let log = &self.log;
        let (disk, files) = (&*log.shared.disk, &log.shared.files);
        let (dir, piece) =
            (files.dir(log.id), bytes.split_to(bytes.len().min(segment.size() - position)));
        {
            let mut state = self.lock()?;
            let follows_on = position == 0 || state.copied.take() == Some((segment, position));
            (follows_on && state.end() == segment.start).then_some(()).ok_or(Fault::NotLeader)?;
            if !state.active.summary.is_empty() {
                log.roll(&mut state)?;
            }
        }
        disk.create_dir(&dir)?;
        let path = dir.join(COPY_FILE);
        let file = if position == 0 {
            disk.overwrite(&path, &[])?
        } else {
            disk.open(&path, Open::Existing)?
        };
        file.write_at([&piece, &[]], position as u64)?;
        file.sync()?;
        log.shared.stats.replicated_bytes.add(piece.len() as u64);
        if position + piece.len() < segment.size() {
            log.state.lock().copied = Some((segment, position + piece.len()));
            return Ok(());
        }
        let checked = cut::verify(&disk.map_whole(&path)?, &segment);
        checked.map_err(|(at, cause)| {
            Fault::damaged(path.display(), format!("at byte {at}, {cause}"))
        })?;
        self.add_segment(Sidecar::decode(&bytes, "the leader's index")?)
    }

    /// As with compaction, one rename puts it in its place, after the file that follows it.
    fn add_segment(&self, sidecar: Sidecar) -> Result<(), Fault> {
        let log = &self.log;
        log.flush(Flush::Everything)?;
        let (disk, files, summary) = (&*log.shared.disk, &log.shared.files, sidecar.summary);
        let (dir, path) =
            (files.dir(log.id), |suffix| files.path(log.segment(summary.stem()), suffix));
        let _maintaining = log.maintaining.lock();
        log.begin_mending(|state| self.is_current(state))?;
        let placed = (|| {
            files.create(log.segment(Stem::plain(summary.end.offset)))?;
            disk.overwrite(&path(SIDECAR_SUFFIX), &sidecar.encode())?.sync()?;
            disk.sync_dir(&dir)?;
            disk.sync_dir(files.root())?;
            disk.rename(&dir.join(COPY_FILE), &path(LOG_SUFFIX))?;
            disk.sync_dir(&dir)?;
            sidecar.resume(dir.display())
        })();
        let state = &mut *log.state.lock();
        let next = state.mending.take().map(|mending| mending.next);
        let outcome = placed.map(|(_, mut history)| {
            let mut aborts = std::mem::take(&mut state.history.aborts);
            aborts.0.append(&mut history.aborts.0);
            (history.aborts, state.active) = (aborts, Active::new(summary.end));
            state.history = history;
            state.sealed.push_back(Sealed { summary, unsaved: None });
            state.dropped.push(Stem::plain(summary.base()));
            let end = summary.end;
            (state.durable, state.journaled, state.synced) = (end, end, end);
            (state.sealed_on_disk, state.described, state.suspect) = (end, end, end);
            state.recount();
            log.tend_at(Moment::MIN);
        });
        next.into_iter().for_each(|(epoch, role)| log.take_role(state, epoch, role));
        outcome.inspect_err(|fault| log.halt_locked(state, fault.clone()))
    }
}
