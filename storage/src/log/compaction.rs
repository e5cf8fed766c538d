//! Carries out a round of compaction.
//!
//! Each group of segments is rewritten to a draft, which is synced and then renamed. The new name
//! says which segments it replaces, so a crash leaves either them or it in force, never a mix.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use tierlog_protocol::batch::{self, BatchError};
use tierlog_protocol::{Moment, Offset};

use super::{Flush, Log, State};
use crate::cleaner::{self, Kept, Keys, Outcomes, Round, Sieve};
use crate::disk::Open;
use crate::fault::{Fault, blocking};
use crate::history::Aborts;
use crate::segment::files::{LOG_SUFFIX, SIDECAR_SUFFIX, Stem};
use crate::segment::sidecar::Sidecar;
use crate::segment::{Active, Sealed, Summary};
use crate::store::Shared;

const DRAFT_FILE: &str = "cleaning";
const WRITE_BYTES: usize = 1 << 20;

/// A group's replacement, synced under the draft's name.
struct Draft {
    replaces: Vec<Summary>,
    sidecar: Sidecar,
}

impl Log {
    /// Whether a round is due. If not, upkeep is asked to look again when one will be.
    pub(crate) fn wants_compaction(&self) -> bool {
        let now = self.shared.time.now();
        let round = self.state.lock().next_round(now);
        round.inspect_err(|&due| self.tend_at(due)).is_ok()
    }

    /// Runs the round that is due. It stops early if the log changes beneath it.
    pub(crate) async fn compact(self: &Arc<Self>) -> Result<(), Fault> {
        let outcome = self.run_round().await;
        let log = self.clone();
        blocking(move || Ok::<_, Fault>(log.shared.disk.remove_if_present(&log.draft_path())?))
            .await?;
        self.tend_at(Moment::MIN);
        outcome
    }

    async fn run_round(self: &Arc<Self>) -> Result<(), Fault> {
        let log = self.clone();
        let Some((segments, mut sieve)) = blocking(move || log.begin_round()).await? else {
            return Ok(());
        };
        let (start, segment_bytes) = (sieve.range.start, self.state.lock().config.segment_bytes);
        let groups: Vec<_> =
            cleaner::groups(&segments, segment_bytes).map(<[Summary]>::to_vec).collect();

        for group in groups {
            let log = self.clone();
            let draft;
            (draft, sieve) =
                blocking(move || log.rewrite(group, &mut sieve).map(|draft| (draft, sieve)))
                    .await?;
            let Some(draft) = draft else { continue };

            let (_reshaping, uploader) = (self.reshaping.lock().await, self.uploader.lock().await);
            if !(uploader.is_idle() && self.state.lock().can_replace(&draft.replaces, start)) {
                return Ok(());
            }
            let log = self.clone();
            blocking(move || log.swap(draft).and_then(|()| log.remove_dropped())).await?;
        }
        self.shared.stats.compactions.add(1);
        Ok(())
    }

    /// Reads the dirty records' keys. Returns the segments to rewrite, and how.
    fn begin_round(&self) -> Result<Option<(Vec<Summary>, Sieve)>, Fault> {
        let now = self.shared.time.now();
        let state = self.state.lock();
        let (Ok(Round { mut segments, dirty_from }), Some(rules)) =
            (state.next_round(now), state.config.compaction)
        else {
            return Ok(None);
        };
        let (start, end) =
            (state.bounds.start.offset, segments.last().map_or(dirty_from, |last| last.end.offset));
        let sees_all = segments.first().is_some_and(|first| first.base() <= start);
        let mut sieve = Sieve {
            keys: Keys::within(rules.buffer_bytes),
            outcomes: Outcomes::new(state.history.aborts.marked_from(Offset::ZERO)),
            range: start..end,
            producers_last: state.history.producers.last_batches().collect(),
            now,
            horizon: sees_all.then_some(now + rules.delete_retention),
            with_data: HashSet::new(),
        };
        drop(state);
        // With write caching, the markers that this round goes by may not be durable yet.
        self.flush(Flush::Everything)?;

        for segment in segments.iter().filter(|segment| dirty_from < segment.end.offset) {
            let bytes = self.verified(segment)?;
            if let Some(full_at) = note_keys(&mut sieve, &bytes, dirty_from)
                .map_err(|cause| self.damage(segment, 0, cause))?
            {
                sieve.range.end = full_at;
                break;
            }
        }
        segments.retain(|segment| segment.base() < sieve.range.end);
        Ok(Some((segments, sieve)))
    }

    /// `None` if the group is one segment that is as clean as this round would make it.
    fn rewrite(&self, group: Vec<Summary>, sieve: &mut Sieve) -> Result<Option<Draft>, Fault> {
        let (Some(first), Some(last)) = (group.first(), group.last()) else { return Ok(None) };
        let file = self.shared.disk.overwrite(&self.draft_path(), &[])?;
        let (mut output, mut buffer) = (Active::new(first.start), Vec::new());
        let (mut horizon, mut changed, mut markers) = (Moment::MAX, false, HashSet::new());

        for segment in &group {
            self.state.lock().require_serving()?;
            for batch in batch::split(&self.verified(segment)?) {
                let damaged = |cause| self.damage(segment, 0, cause);
                let batch = batch.map_err(damaged)?;
                let (kept, due) = sieve
                    .sift(batch, batch.header.end_offset() == last.end.offset)
                    .map_err(damaged)?;
                (horizon, changed) = (horizon.min(due), changed || !matches!(kept, Kept::Whole));
                let batch = match &kept {
                    Kept::Whole => batch,
                    Kept::Part(part) => part.batch(),
                    Kept::Nothing => continue,
                };
                markers.extend(batch.header.is_control().then(|| batch.header.base_offset()));
                output.push(segment.last_append, batch.header);
                batch.parts().iter().for_each(|part| buffer.extend_from_slice(part));
                if buffer.len() >= WRITE_BYTES || output.summary.end.offset == last.end.offset {
                    file.write_at([&buffer, &[]], (output.summary.size() - buffer.len()) as u64)?;
                    buffer.clear();
                }
            }
        }

        let until = sieve.range.end.min(last.end.offset);
        let is_as_it_was = first
            .cleaned
            .is_some_and(|cleaned| (cleaned.until, cleaned.horizon) == (until, horizon));
        if group.len() == 1 && !changed && is_as_it_was {
            return Ok(None);
        }
        file.sync()?;
        let generation =
            group.iter().map(|segment| segment.stem().generation).max().unwrap_or(0) + 1;
        output.summary.note_append(first.first_append);
        output.finish_cleaning(
            Stem { base: first.base(), generation, span: last.end.bytes_since(first.start) },
            until,
            horizon,
        );

        let mut aborts =
            Aborts(self.state.lock().history.aborts.marked_from(first.base()).collect());
        aborts.0.retain(|aborted| markers.contains(&aborted.marker));
        Ok(Some(Draft {
            sidecar: self.sidecar(last)?.replaced_by(output, aborts),
            replaces: group,
        }))
    }

    fn swap(&self, Draft { replaces, sidecar }: Draft) -> Result<(), Fault> {
        let _maintaining = self.maintaining.lock();
        self.shared.require_healthy()?;
        self.state.lock().require_serving()?;
        let (Shared { disk, files, stats, time, .. }, summary) = (&*self.shared, sidecar.summary);
        let path = |suffix| files.path(self.segment(summary.stem()), suffix);
        let folder = disk.open(&files.dir(self.id), Open::Folder)?;
        disk.overwrite(&path(SIDECAR_SUFFIX), &sidecar.encode())?.sync()?;
        disk.rename(&self.draft_path(), &path(LOG_SUFFIX))?;
        self.shared.sync(&*folder)?;

        let now = time.now();
        let mut state = self.state.lock();
        let place = state.sealed.partition_point(|sealed| sealed.summary.start < summary.start);
        state.sealed.drain(place..place + replaces.len());
        state.sealed.insert(place, Sealed { summary, unsaved: None });
        state.dropped.extend(replaces.iter().map(Summary::stem));
        state.history.aborts.replace(summary.base()..summary.end.offset, sidecar.aborts);
        state.recount_saved();
        self.update_meter(&state, now);
        stats
            .compacted_bytes
            .add(replaces.iter().map(Summary::size).sum::<usize>().saturating_sub(summary.size())
                as u64);
        Ok(())
    }

    fn draft_path(&self) -> PathBuf {
        self.shared.files.dir(self.id).join(DRAFT_FILE)
    }
}

/// Returns the offset of the first record whose key did not fit.
fn note_keys(
    sieve: &mut Sieve,
    batches: &[u8],
    from: Offset,
) -> Result<Option<Offset>, BatchError> {
    let from = from.max(sieve.range.start);
    for batch in batch::split(batches) {
        let batch = batch?;
        if from < batch.header.end_offset() && sieve.outcomes.counts(batch.header) {
            let full_at = batch.find_map(|record| {
                let key = record.key.filter(|_| from <= record.offset)?;
                (!sieve.keys.note(key, record.offset)).then_some(record.offset)
            })?;
            if full_at.is_some() {
                return Ok(full_at);
            }
        }
    }
    Ok(None)
}

impl State {
    /// Only segments that are synced and decided, and that have no copy in the bucket, are compacted.
    fn next_round(&self, now: Moment) -> Result<Round, Moment> {
        let rules = self.config.compaction.filter(|_| self.halted.is_none()).ok_or(Moment::MAX)?;
        let layout = self.layout();
        let sealed = self.sealed.iter().map(|sealed| sealed.summary);
        let untiered = sealed.skip_while(|segment| {
            segment.start < layout.tiered_end || segment.end <= layout.bounds.start
        });
        cleaner::next_round(
            rules,
            now,
            untiered.take_while(|segment| segment.end <= layout.stable.min(self.sealed_on_disk)),
        )
    }

    /// Whether nothing that a draft went by has changed since the log started at `start`.
    fn can_replace(&self, segments: &[Summary], start: Offset) -> bool {
        let is_replaceable =
            |segment: &Summary| self.has(segment) && self.layout().tiered_end <= segment.start;
        self.config.compaction.is_some()
            && self.bounds.start.offset == start
            && segments.iter().all(is_replaceable)
    }
}
