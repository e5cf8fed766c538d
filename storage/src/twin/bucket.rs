//! A twin's objects: uploads, merges, manifests and sweeps.

use std::collections::VecDeque;
use std::ops::Range;

use tierlog_protocol::Moment;

use super::{Effect, Object, Saved, Twin};
use crate::mark::Mark;
use crate::meter::Requests;
use crate::plan;
use crate::segment::Summary;
use crate::segment::index::{ENTRY_BYTES, INTERVAL_BYTES};
use crate::tier::{CHECKED_BYTES, Name, PAGE_SEGMENTS, RemoteSegment, StorageClass};

/// Typical sizes, since numbers are stored in as few bytes as they need.
const FOOTER_BYTES: usize = 140;
const CHECKSUM_BYTES: usize = 5;
const MANIFEST_BYTES: u64 = 48;
const LISTED_BYTES: u64 = 48;
const KEYS_PER_LIST: usize = 1000;

#[derive(Clone, Copy, Debug)]
pub(super) struct Listed {
    pub segment: RemoteSegment,
    pub class: Option<StorageClass>,
    created: Moment,
}

impl Listed {
    /// The object that lasts as long as this segment does, if any.
    pub fn object(&self) -> Option<Object> {
        let bytes = self.segment.stored_bytes();
        (bytes > 0).then_some(Object { bytes, class: self.class, created: self.created })
    }
}

/// What the manifest lists.
#[derive(Debug, Default)]
pub(super) struct Listing {
    pub segments: VecDeque<Listed>,
    object_bytes: u64,
    last_name: Name,
    commits: u64,
    /// How many of the last segments are in no page yet.
    unpaged: usize,
    /// Whether a merge may have become due, and the end of the last one.
    may_merge: bool,
    merged_end: Mark,
    swept: Option<Moment>,
}

impl Listing {
    pub fn summaries(&self) -> impl Iterator<Item = Summary> {
        self.segments.iter().map(|listed| listed.segment.summary)
    }

    pub fn end(&self) -> Mark {
        self.segments.back().map(|last| last.segment.summary.end).unwrap_or_default()
    }

    /// How many segments end by this many bytes into the log.
    pub fn count_before(&self, bytes: u64) -> usize {
        match bytes < self.end().bytes {
            true => self.segments.partition_point(|it| it.segment.summary.end.bytes <= bytes),
            false => self.segments.len(),
        }
    }

    pub fn has(&self, summary: &Summary) -> bool {
        let found = self.segments.get(self.count_before(summary.start.bytes));
        found.is_some_and(|listed| listed.segment.summary == *summary)
    }

    pub fn stored_bytes(&self) -> u64 {
        let manifest = MANIFEST_BYTES + LISTED_BYTES * self.segments.len() as u64;
        self.object_bytes + if self.commits == 0 { 0 } else { manifest }
    }

    pub fn reconsider(&mut self) {
        self.may_merge = true;
    }

    fn expired(&self, start: Mark) -> impl Iterator<Item = &Listed> {
        self.segments.iter().take_while(move |listed| listed.segment.summary.end <= start)
    }

    /// Deletes the objects that end with these segments, which are about to leave the list.
    fn retire(&mut self, places: Range<usize>, effects: &mut impl FnMut(Effect)) {
        let paged = self.segments.len() - self.unpaged;
        self.unpaged -= places.end.saturating_sub(places.start.max(paged));
        for object in self.segments.range(places).filter_map(Listed::object) {
            self.object_bytes -= object.bytes;
            effects(Effect::Delete(object));
        }
    }
}

impl Twin {
    pub(super) fn tend_bucket(&mut self, now: Moment, effects: &mut impl FnMut(Effect)) {
        let commits = self.listing.commits;
        loop {
            let uploads = self.uploads();
            if !uploads.is_empty() || self.manifest_lags(now) {
                self.commit(now, uploads.chunks(1), effects);
                if self.config.compaction.is_some() || self.saved != Saved::default() {
                    self.recount();
                }
            }
            let has_merged = self.listing.may_merge && self.merge(now, effects);
            if self.tiered_end == self.active.start && !has_merged || uploads.is_empty() {
                break;
            }
        }
        if commits < self.listing.commits {
            self.sweep_if_due(now, effects);
        }
    }

    /// Puts each of `objects` in place of whatever covered its offsets, and drops what has expired.
    pub(super) fn commit<'a>(
        &mut self,
        now: Moment,
        objects: impl Iterator<Item = &'a [Summary]>,
        effects: &mut impl FnMut(Effect),
    ) {
        let expired = self.listing.expired(self.bounds.start).count();
        self.listing.retire(0..expired, effects);
        self.listing.segments.drain(..expired);
        self.has_new_retention = false;
        let mut touches_page = false;
        for segments in objects {
            touches_page |= self.place(now, segments, effects);
        }

        let listing = &mut self.listing;
        let pages = (listing.unpaged / PAGE_SEGMENTS + usize::from(touches_page)) as u64;
        listing.unpaged %= PAGE_SEGMENTS;
        let delete = u64::from(listing.commits > 0) + u64::from(touches_page);
        listing.commits += 1;
        effects(Effect::Upkeep(Requests { put: 1 + pages, get: 1, list: 0, delete }));

        (self.tiered_end, self.due, self.next_round) = (listing.end(), Moment::MIN, Moment::MIN);
    }

    /// Returns whether the segments that it replaces were in a page.
    fn place(
        &mut self,
        now: Moment,
        segments: &[Summary],
        effects: &mut impl FnMut(Effect),
    ) -> bool {
        let (Some(first), Some(last)) = (segments.first(), segments.last()) else { return false };
        let batch_bytes = self.payload.batch_bytes as usize;
        let footer = |segment: &Summary| footer_bytes(segment.size(), batch_bytes);
        let bytes = segments.iter().map(|segment| segment.size() as u64 + footer(segment)).sum();
        let class = plan::class(&self.config, segments.len(), bytes);
        effects(Effect::Put(Object { bytes, class, created: now }));

        let listing = &mut self.listing;
        let from = listing.count_before(first.start.bytes);
        let is_paged = from < listing.segments.len() - listing.unpaged;
        let until = listing.count_before(last.end.bytes);
        listing.retire(from..until, effects);
        listing.last_name.sequence += 1;
        let (object, mut position) = (listing.last_name, 0);
        for (place, &summary) in (from..).zip(segments) {
            let footer_bytes = footer(&summary);
            let segment =
                RemoteSegment { summary, object, object_bytes: bytes, position, footer_bytes };
            let listed = Listed { segment, class, created: now };
            // In place where it can be, since the rest of the list would have to move.
            if place < until {
                listing.segments[place] = listed
            } else {
                listing.segments.insert(place, listed)
            }
            position += summary.size() as u64 + footer_bytes;
        }
        if from + segments.len() < until {
            listing.segments.drain(from + segments.len()..until);
        }
        if from + segments.len() + listing.unpaged >= listing.segments.len() && !is_paged {
            listing.unpaged += segments.len();
        }
        listing.object_bytes += bytes;
        listing.may_merge |= plan::is_small(bytes);
        is_paged
    }

    fn uploads(&self) -> Vec<Summary> {
        if !self.config.tiered || self.tiered_end == self.active.start {
            return Vec::new();
        }
        let unlisted = self.sealed_after(self.tiered_end).filter(|it| !self.listing.has(it));
        plan::uploads(self.layout(), unlisted)
    }

    fn manifest_lags(&self, now: Moment) -> bool {
        let mut expired = self.listing.expired(self.bounds.start).peekable();
        expired.peek().is_some() && {
            let bytes = expired.map(|listed| listed.segment.stored_bytes()).sum();
            self.has_new_retention
                || !plan::may_defer_expiry(&self.config, now, self.layout(), bytes)
        }
    }

    /// Returns whether there was anything to merge.
    fn merge(&mut self, now: Moment, effects: &mut impl FnMut(Effect)) -> bool {
        let listing = &mut self.listing;
        // As in a manifest, nothing before the last page is looked at.
        let recent = listing.segments.len().saturating_sub(listing.unpaged + PAGE_SEGMENTS);
        let from =
            listing.count_before(listing.merged_end.max(self.bounds.start).bytes).max(recent);
        let run =
            plan::merge(&self.config, now, listing.segments.range(from..).map(|it| it.segment));
        listing.may_merge = !run.is_empty();
        let Some(last) = run.last() else { return false };
        listing.merged_end = last.summary.end;

        for evicted in run.iter().filter(|it| it.summary.end <= self.bounds.local_start) {
            effects(Effect::Get { class: None, count: 1, bytes: evicted.object_bytes });
        }
        let summaries: Vec<_> = run.iter().map(|segment| segment.summary).collect();
        self.commit(now, [&summaries[..]].into_iter(), effects);
        if self.saved != Saved::default() {
            self.recount();
        }
        true
    }

    fn sweep_if_due(&mut self, now: Moment, effects: &mut impl FnMut(Effect)) {
        let listing = &mut self.listing;
        if plan::is_sweep_due(Some(*listing.swept.get_or_insert(now)), now) {
            listing.swept = Some(now);
            let objects = match listing.merged_end == Mark::default() {
                true => listing.segments.len(),
                false => listing.segments.iter().filter(|it| it.segment.position == 0).count(),
            };
            let list = (objects + listing.segments.len() / PAGE_SEGMENTS) / KEYS_PER_LIST + 1;
            effects(Effect::Upkeep(Requests { list: list as u64, get: 1, ..Requests::default() }));
        }
    }
}

fn footer_bytes(segment_bytes: usize, batch_bytes: usize) -> u64 {
    let entries = segment_bytes.saturating_sub(1) / INTERVAL_BYTES.next_multiple_of(batch_bytes);
    let checksums = segment_bytes.div_ceil(CHECKED_BYTES);
    (FOOTER_BYTES + entries * ENTRY_BYTES + checksums * CHECKSUM_BYTES) as u64
}
