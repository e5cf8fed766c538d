//! Carries out a round of compaction, across both tiers.
//!
//! Each group of segments is rewritten to a draft on disk, oldest first. The draft then takes the
//! group's place in one step: by a rename if the group is on disk, or else by a manifest. A segment
//! that is in both is replaced on disk, and stays there until the bucket has its new form too.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use tierlog_protocol::{Moment, Offset};

use super::rewrite::Draft;
use super::upload::Piece;
use super::{Flush, Log, State};
use crate::cleaner::{self, Keys, Outcomes, Round, Sieve};
use crate::disk::Open;
use crate::fault::{Fault, blocking};
use crate::meter::{Reason, Removal};
use crate::segment::files::{LOG_SUFFIX, SIDECAR_SUFFIX};
use crate::segment::{Sealed, Summary};
use crate::store::Shared;
use crate::tier::Footer;

pub(super) const DRAFT_FILE: &str = "cleaning";

/// Where a draft can take its group's place.
enum Tier {
    Disk,
    Bucket,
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
        let (outcome, log) = (self.run_round().await, self.clone());
        self.tend_at(Moment::MIN);
        blocking(move || log.remove_draft()).await.and(outcome)
    }

    async fn run_round(self: &Arc<Self>) -> Result<(), Fault> {
        let log = self.clone();
        let Some((segments, mut sieve)) = blocking(move || log.begin_round()).await? else {
            return Ok(());
        };
        let (mut rest, start) = (&segments[..], sieve.range.start);
        while let Some(group) = self.next_group(&mut rest) {
            let _loan = self.shared.space.borrow(bytes_of(&group))?;
            let log = self.clone();
            let draft;
            (draft, sieve) =
                blocking(move || log.rewrite(group, &mut sieve).map(|it| (it, sieve))).await?;
            if let Some(draft) = draft
                && !self.replace(draft, start).await?
            {
                return Ok(());
            }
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
        let start = state.bounds.start.offset;
        let sees_all = segments.first().is_some_and(|first| first.base() <= start);
        let mut sieve = Sieve {
            keys: Keys::within(rules.buffer_bytes),
            outcomes: Outcomes::default(),
            range: start..segments.last().map_or(dirty_from, |last| last.end.offset),
            producers_last: state.history.producers.last_batches().collect(),
            now,
            horizon: sees_all.then_some(now + rules.delete_retention),
            with_data: HashSet::new(),
        };
        drop(state);
        // With write caching, the markers that this round goes by may not be durable yet.
        self.flush(Flush::Everything)?;

        for segment in segments.iter().filter(|segment| dirty_from < segment.end.offset) {
            let input = self.input(segment)?;
            sieve.outcomes = input.outcomes();
            if let Some(full_at) = input.find_map(|batch| Ok(sieve.note(batch, dirty_from)?))? {
                sieve.range.end = full_at;
                break;
            }
        }
        segments.retain(|segment| segment.base() < sieve.range.end);
        Ok(Some((segments, sieve)))
    }

    /// Takes the leading segments that fit in one, and are in the same tier.
    fn next_group(&self, rest: &mut &[Summary]) -> Option<Vec<Summary>> {
        let state = self.state.lock();
        let evicted = rest.partition_point(|segment| segment.end <= state.bounds.local_start);
        let tier = if evicted == 0 { *rest } else { &rest[..evicted] };
        let count = cleaner::group_size(tier, self.segment_bytes(&state))?;
        rest.split_off(..count).map(<[Summary]>::to_vec)
    }

    /// Returns `false` if the log has changed too much since it started at `start`.
    async fn replace(self: &Arc<Self>, draft: Draft, start: Offset) -> Result<bool, Fault> {
        let _reshaping = self.reshaping.lock().await;
        let summary = draft.sidecar.summary;
        let removal = Removal {
            at: self.shared.time.now(),
            reason: Reason::Compaction,
            start: summary.base(),
            end: summary.end.offset,
            records: draft.dropped,
            bytes: bytes_of(&draft.replaces).saturating_sub(summary.size() as u64),
        };
        let (log, tier) = (self.clone(), self.state.lock().tier_of(&draft.replaces, start));
        match tier {
            None => return Ok(false),
            Some(Tier::Disk) => {
                blocking(move || log.swap(draft).and_then(|()| log.remove_dropped())).await?;
            }
            Some(Tier::Bucket) => {
                let uploader = &mut *self.uploader().await?;
                // An earlier draft, whose commit was in doubt, may replace other segments than this.
                self.settle(uploader).await?;
                if self.state.lock().tier_of(&draft.replaces, start).is_none() {
                    return Ok(false);
                }
                let piece = blocking(move || log.detach(&draft)).await?;
                let owned = self.commit(uploader, vec![vec![piece]]).await?;
                self.collect(uploader, owned).await?;
            }
        }
        self.shared.stats.compacted_bytes.add(removal.bytes);
        if removal.records > 0 {
            self.meter.removed(removal);
        }
        Ok(true)
    }

    /// The new name says which segments it replaces, so a crash leaves them or it, never a mix.
    fn swap(&self, Draft { replaces, mut sidecar, file, .. }: Draft) -> Result<(), Fault> {
        file.sync()?;
        let _maintaining = self.maintaining.lock();
        drop(self.writable()?);
        let (Shared { disk, files, time, .. }, summary) = (&*self.shared, sidecar.summary);
        sidecar.aborts.0.retain(|aborted| aborted.marker < summary.end.offset);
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
        // An eviction that was asked for meanwhile would now drop what the bucket does not have.
        state.condemned = state.condemned.min(summary.start);
        state.recount();
        self.update_meter(&state, now);
        self.tend_at(now);
        Ok(())
    }

    /// Takes the draft's name away, so that the next one cannot shrink the file under the upload.
    fn detach(&self, Draft { sidecar, .. }: &Draft) -> Result<Piece, Fault> {
        let batches = self.shared.disk.map_whole(&self.draft_path())?;
        self.remove_draft()?;
        Ok(Piece { summary: sidecar.summary, footer: Footer::encode(&batches, sidecar), batches })
    }

    pub(super) fn remove_draft(&self) -> Result<(), Fault> {
        Ok(self.shared.disk.remove_if_present(&self.draft_path())?)
    }

    pub(super) fn draft_path(&self) -> PathBuf {
        self.shared.files.dir(self.id).join(DRAFT_FILE)
    }
}

fn bytes_of(segments: &[Summary]) -> u64 {
    segments.iter().map(|segment| segment.size() as u64).sum()
}

impl State {
    /// A round covers only synced and decided segments. In a tiered log they must be in the bucket
    /// too, or else a restore could find a record gone and what superseded it lost.
    fn next_round(&self, now: Moment) -> Result<Round, Moment> {
        let may =
            self.require_serving().is_ok() && (self.is_established() || !self.leans_on_bucket());
        let rules = self.config.compaction.filter(|_| may).ok_or(Moment::MAX)?;
        let (tiered, uploaded_end) = (self.config.tiered, self.uploaded_end());
        // A tiered leader must first learn what the bucket has made of its segments.
        let is_informed = self.manifest.is_some() || !(tiered && self.leads());
        let mut remote =
            self.only_in_bucket().filter(|_| is_informed).ok_or(Moment::MAX)?.peekable();
        // What is in the bucket is left alone once tiering is off, unless all of it is on disk too.
        let from = if tiered || remote.peek().is_none() { self.bounds.start } else { uploaded_end };
        let until = self.stable().min(self.sealed_on_disk);
        let until = if tiered { until.min(uploaded_end) } else { until };
        let segments = remote.filter(|_| tiered).chain(self.sealed_after(from));
        cleaner::next_round(rules, now, segments.take_while(|segment| segment.end <= until))
    }

    /// `None` if anything that a draft went by has changed since the log started at `start`.
    fn tier_of(&self, group: &[Summary], start: Offset) -> Option<Tier> {
        let manifest = self.manifest.as_ref().filter(|_| self.config.tiered && self.announced);
        let is_remote = |segment: &Summary| {
            segment.end <= self.bounds.local_start
                && manifest.is_some_and(|manifest| manifest.find(segment).is_some())
        };
        match group {
            _ if self.config.compaction.is_none() || self.bounds.start.offset != start => None,
            _ if group.iter().all(|segment| self.has(segment)) => Some(Tier::Disk),
            _ => group.iter().all(is_remote).then_some(Tier::Bucket),
        }
    }
}
