//! What a twin serves to a consumer, and what that takes from the bucket.

use std::ops::Range;

use super::bucket::Listed;
use super::{Effect, Twin};
use crate::segment::Summary;
use crate::tier::Name;
use crate::tier::stride::{Stride, is_read_whole, readers_part};

/// The broker's cache for cold reads, and how many partitions read through it at once.
#[derive(Clone, Copy, Debug)]
pub struct Cache {
    pub bytes: u64,
    pub readers: usize,
}

impl Cache {
    /// Whether each reader's chunk stays until it has been read, as a twin assumes.
    pub fn holds_all(self) -> bool {
        self.chunk_bytes() * self.readers <= readers_part(self.bytes)
    }

    pub fn chunk_bytes(self) -> usize {
        Stride::among(self.readers, readers_part(self.bytes)).chunk_bytes
    }
}

/// A consumer's place, in bytes that were appended, and the last chunk that was fetched for it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reader {
    next: u64,
    cached: Option<(Name, usize)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Served {
    pub bytes: u64,
    pub cold_bytes: u64,
    /// What had expired before the reader came to it.
    pub missed_bytes: u64,
}

impl Reader {
    pub fn at(next: u64) -> Self {
        Self { next, cached: None }
    }

    pub(super) fn download(
        &mut self,
        Listed { segment, class, .. }: &Listed,
        part: Range<usize>,
        cache: Cache,
        effects: &mut impl FnMut(Effect),
    ) {
        let size = segment.summary.size();
        let cached = self.cached.filter(|(name, _)| *name == segment.object).map(|(_, last)| last);
        let (mut count, mut bytes, mut last) = (0, 0, 0);
        if cached.is_none() {
            count += 1;
            bytes += if is_read_whole(size) { segment.object_bytes } else { segment.footer_bytes };
        }
        if !is_read_whole(size) {
            let chunk_bytes = cache.chunk_bytes();
            let first = (part.start / chunk_bytes).max(cached.map_or(0, |last| last + 1));
            last = part.end.saturating_sub(1) / chunk_bytes;
            count += (last + 1).saturating_sub(first) as u64;
            bytes += size.min((last + 1) * chunk_bytes).saturating_sub(first * chunk_bytes) as u64;
        }
        self.cached = Some((segment.object, last));
        if count > 0 {
            effects(Effect::Get { class: *class, count, bytes });
        }
    }
}

impl Twin {
    /// Moves `reader` on to `until`.
    pub fn read(
        &self,
        reader: &mut Reader,
        until: u64,
        cache: Cache,
        effects: &mut impl FnMut(Effect),
    ) -> Served {
        let until = until.min(self.active.end.bytes).max(reader.next);
        let from = self.bounds.start.bytes.clamp(reader.next, until);
        let warm_from = self.bounds.local_start.bytes.clamp(from, until);
        let missed_bytes = from - std::mem::replace(&mut reader.next, until);

        let mut cold_bytes = 0;
        if from < warm_from {
            let listed = self.listing.segments.range(self.listing.count_before(from)..);
            for listed in listed.take_while(|it| it.segment.summary.start.bytes < warm_from) {
                let part = part_of(&listed.segment.summary, from..warm_from);
                cold_bytes += part.len() as u64;
                reader.download(listed, part, cache, effects);
            }
        }
        let warm_bytes = match self.saved.local {
            0 => until - warm_from,
            _ => {
                let local = self.sealed.iter().chain([&self.active]);
                local.map(|segment| part_of(segment, warm_from..until).len() as u64).sum()
            }
        };
        Served { bytes: cold_bytes + warm_bytes, cold_bytes, missed_bytes }
    }
}

/// Where a stretch of the appended bytes lies in a segment, which compaction may have shrunk.
fn part_of(segment: &Summary, bytes: Range<u64>) -> Range<usize> {
    let position = |bytes: u64| {
        let before = bytes.clamp(segment.start.bytes, segment.end.bytes) - segment.start.bytes;
        match segment.cleaned {
            None => before as usize,
            Some(cleaned) => (before as f64 / segment.span() as f64 * cleaned.size as f64) as usize,
        }
    };
    position(bytes.start)..position(bytes.end)
}
