//! Compaction without records: what a round keeps is its expectation.
//!
//! With K keys chosen at random, a record outlives the n after it with the chance (1 - 1/K)^n.

use tierlog_protocol::batch::HEADER_BYTES;
use tierlog_protocol::{Moment, Offset};

use super::{Cache, Effect, Payload, Reader, Saved, Twin};
use crate::cleaner::{self, Keys, Round};
use crate::config::Compaction;
use crate::segment::{Cleaned, Summary};
use crate::tier::stride::readers_part;

impl Payload {
    /// How many distinct keys are expected in this many batches.
    fn distinct(self, batches: u64) -> f64 {
        let records = batches as f64 * f64::from(self.batch_records);
        match self.keys {
            Some(keys) if batches > 0 => {
                -(keys as f64) * (records * (-1.0 / keys as f64).ln_1p()).exp_m1()
            }
            _ => records,
        }
    }

    /// How many batches fill a round's memory with their keys, or else `u64::MAX`.
    pub fn batches_per_round(self, rules: Compaction) -> u64 {
        let distinct = Keys::capacity(rules.buffer_bytes);
        let records = match self.keys {
            None => distinct as f64,
            Some(keys) if keys <= distinct as u64 => return u64::MAX,
            Some(keys) => (-(distinct as f64) / keys as f64).ln_1p() / (-1.0 / keys as f64).ln_1p(),
        };
        ((records / f64::from(self.batch_records)) as u64).max(1)
    }

    /// The size of what is left of `base..end`, once every record before `until` has been compared.
    fn left_of(self, base: Offset, end: Offset, until: Offset) -> usize {
        let (compared, batch_bytes) = (end.min(until).since(base), f64::from(self.batch_bytes));
        let records = self.distinct(until.since(base)) - self.distinct(until.since(end));
        let header_bytes = HEADER_BYTES as f64;
        let record_bytes = (batch_bytes - header_bytes) / f64::from(self.batch_records);
        // A segment keeps its last batch, even if that is empty.
        let headers = records.clamp(1.0, compared.max(1) as f64) * header_bytes;
        (records * record_bytes + headers + end.since(until) as f64 * batch_bytes).round() as usize
    }
}

impl Twin {
    /// If none is due, the twin is due again by the time that one will be.
    pub(super) fn due_round(&mut self, now: Moment) -> Option<(Compaction, Round)> {
        let rules = self.config.compaction.filter(|_| !(self.is_cut_off && self.config.tiered))?;
        let round =
            (self.next_round <= now).then(|| cleaner::next_round(rules, now, self.cleanable()));
        let round = round.and_then(|round| round.inspect_err(|&due| self.next_round = due).ok());
        self.due = self.due.min(self.next_round);
        Some((rules, round?))
    }

    /// Call when compaction may have touched the bounds, the sealed segments or the listing.
    pub(super) fn recount(&mut self) {
        let (start, safe_end) = (self.bounds.start, self.safe_end());
        let is_cleaned = |segment: &Summary| segment.cleaned.is_some();
        // Compaction goes from the oldest on, so whatever it has touched comes first.
        let local = || self.sealed.iter().copied().take_while(is_cleaned);
        let remote = self.only_in_bucket().filter(|it| start < it.end).take_while(is_cleaned);
        let saved = |segment: Summary| segment.saved();
        self.saved = Saved {
            readable: remote.chain(local()).map(saved).sum(),
            local: local().map(saved).sum(),
            at_risk: local().filter(|segment| safe_end < segment.end).map(saved).sum(),
        };
        let rewritten = local().find(|segment| !self.listing.has(segment));
        self.tiered_end =
            rewritten.map_or(self.listing.end(), |it| it.start.min(self.listing.end()));
    }

    /// A tiered log compacts only what is in the bucket, and any other leaves that alone.
    fn cleanable(&self) -> impl Iterator<Item = Summary> {
        let (tiered, start, uploaded) = (self.config.tiered, self.bounds.start, self.listing.end());
        let remote = self.only_in_bucket().filter(move |segment| tiered && start < segment.end);
        let from = if tiered || self.bounds.local_start <= start { start } else { uploaded };
        remote.chain(self.sealed_after(from)).take_while(move |it| !tiered || it.end <= uploaded)
    }

    pub(super) fn compact(
        &mut self,
        now: Moment,
        rules: Compaction,
        Round { mut segments, dirty_from }: Round,
        effects: &mut impl FnMut(Effect),
    ) {
        let end = segments.last().map_or(dirty_from, |last| last.end.offset);
        let fitting = self.payload.batches_per_round(rules);
        let until = Offset::new(dirty_from.get() + fitting.min(end.since(dirty_from)) as i64);
        let until = until.unwrap_or(end);
        segments.retain(|segment| segment.base() < until);

        // Dirty segments are read for their keys too, which costs nothing more if the cache holds.
        let bytes: usize = segments.iter().map(Summary::size).sum();
        if bytes > 2 * readers_part(self.cache_bytes) {
            let dirty = segments.partition_point(|segment| segment.end.offset <= dirty_from);
            self.fetch(&segments[dirty..], effects);
        }
        self.fetch(&segments, effects);

        let mut rest = &segments[..];
        loop {
            let evicted = rest.partition_point(|segment| segment.end <= self.bounds.local_start);
            let tier = if evicted == 0 { rest } else { &rest[..evicted] };
            let count = cleaner::group_size(tier, self.config.segment_bytes);
            let Some(group) = count.and_then(|count| rest.split_off(..count)) else { break };
            match self.rewrite(group, until) {
                None => {}
                Some(draft) if evicted > 0 => self.commit(now, [&[draft][..]].into_iter(), effects),
                Some(draft) => {
                    let place = self.sealed.partition_point(|sealed| sealed.start < draft.start);
                    self.sealed[place] = draft;
                    self.sealed.drain(place + 1..place + group.len());
                }
            }
        }
        self.recount();
    }

    /// Downloads those of `segments` that have left the disk.
    fn fetch(&self, segments: &[Summary], effects: &mut impl FnMut(Effect)) {
        let (mut reader, cache) =
            (Reader::default(), Cache { bytes: self.cache_bytes, readers: 1 });
        for segment in segments.iter().take_while(|it| it.end <= self.bounds.local_start) {
            let listed = &self.listing.segments[self.listing.count_before(segment.start.bytes)];
            reader.download(listed, 0..segment.size(), cache, effects);
        }
    }

    /// `None` if the group is one segment that is as clean as this round would make it.
    fn rewrite(&self, group: &[Summary], until: Offset) -> Option<Summary> {
        let (first, last) = (group.first()?, group.last()?);
        let size = self.payload.left_of(first.base(), last.end.offset, until);
        let size = size.min(group.iter().map(Summary::size).sum());
        let generation = group.iter().map(|segment| segment.stem().generation).max()? + 1;
        let until = until.min(last.end.offset);
        let is_as_it_was = first.cleaned.is_some_and(|it| (it.size, it.until) == (size, until));
        (group.len() > 1 || !is_as_it_was).then_some(Summary {
            start: first.start,
            first_append: first.first_append,
            cleaned: Some(Cleaned { generation, size, until, horizon: Moment::MAX }),
            ..*last
        })
    }
}
