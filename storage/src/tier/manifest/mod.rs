//! The list of a partition's segments in the bucket.
//!
//! A manifest object lists the newest segments itself, and names immutable pages for the rest. So
//! a commit writes a few KiB however long the partition's history is.

mod revise;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tierlog_protocol::{Offset, PartitionId};

use super::{Kind, Name};
use crate::fault::Fault;
use crate::format::Format;
use crate::mark::Mark;
use crate::segment::Summary;
pub use revise::Revision;

const HEAD: Format = Format { magic: *b"TLMF", version: 1 };
const PAGE: Format = Format { magic: *b"TLPG", version: 1 };
pub const PAGE_SEGMENTS: usize = 256;
/// More than any object that is written, and small enough to add up.
const MAX_OBJECT_BYTES: u64 = 1 << 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemoteSegment {
    pub summary: Summary,
    pub object: Name,
    pub object_bytes: u64,
    /// Where the segment's bytes begin in the object. Its footer follows them.
    pub position: u64,
    pub footer_bytes: u64,
}

impl RemoteSegment {
    pub fn is_alone(&self) -> bool {
        self.position == 0 && self.held().is_some()
    }

    /// Segments expire and are replaced oldest first, so an object lasts as long as its last one.
    fn held(&self) -> Option<Object> {
        let end = self.position + self.summary.size() as u64 + self.footer_bytes;
        let object = Object { kind: Kind::Segment, name: self.object, bytes: self.object_bytes };
        (end == self.object_bytes).then_some(object)
    }

    fn is_possible(&self) -> bool {
        let sizes = [self.object_bytes, self.position, self.footer_bytes];
        self.summary.is_possible() && sizes.iter().all(|&size| size <= MAX_OBJECT_BYTES)
    }

    pub fn stored_bytes(&self) -> u64 {
        self.held().map_or(0, |object| object.bytes)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Object {
    kind: Kind,
    name: Name,
    pub bytes: u64,
}

impl Object {
    pub fn key(&self, partition: PartitionId) -> String {
        self.kind.key(partition, self.name)
    }
}

/// The contents of a manifest object.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Head {
    /// `None` for a partition that has never committed one.
    name: Option<Name>,
    /// The log's start at the commit. Segments that end by then are garbage, even in a page.
    start: Mark,
    pub pages: Vec<Name>,
    pub newest: Vec<RemoteSegment>,
    /// What nothing names any more, and may not have been deleted yet.
    garbage: Vec<Object>,
}

impl Head {
    pub fn decode(mut bytes: &[u8], place: &str) -> Result<Self, Fault> {
        let head: Self = HEAD.decode(&mut bytes, place)?;
        check(&head.newest, &head.garbage, place).map(|()| head)
    }
}

fn check(segments: &[RemoteSegment], garbage: &[Object], place: &str) -> Result<(), Fault> {
    let is_possible = segments.iter().all(RemoteSegment::is_possible)
        && garbage.iter().all(|object| object.bytes <= MAX_OBJECT_BYTES);
    is_possible.then_some(()).ok_or_else(|| Fault::damaged(place, "it lists an impossible object"))
}

#[derive(Debug)]
pub struct Page {
    pub name: Name,
    pub segments: Vec<RemoteSegment>,
    own_bytes: u64,
    segment_bytes: u64,
    has_cleaned: bool,
}

impl Page {
    pub fn decode(name: Name, mut bytes: &[u8], place: &str) -> Result<Arc<Self>, Fault> {
        let own_bytes = bytes.len();
        let segments: Vec<_> = PAGE.decode(&mut bytes, place)?;
        check(&segments, &[], place).map(|()| Self::new(name, segments, own_bytes))
    }

    pub fn encode(&self) -> Vec<u8> {
        PAGE.encode(&self.segments)
    }

    pub fn new(name: Name, segments: Vec<RemoteSegment>, own_bytes: usize) -> Arc<Self> {
        let segment_bytes = segments.iter().map(RemoteSegment::stored_bytes).sum();
        let has_cleaned = segments.iter().any(|segment| segment.summary.cleaned.is_some());
        Arc::new(Self { name, segments, own_bytes: own_bytes as u64, segment_bytes, has_cleaned })
    }

    fn object(&self) -> Object {
        Object { kind: Kind::Page, name: self.name, bytes: self.own_bytes }
    }

    fn begins_before(&self, offset: Offset) -> bool {
        self.segments.first().is_some_and(|first| first.summary.base() < offset)
    }

    fn ends_by(&self, offset: Offset) -> bool {
        self.segments.last().is_none_or(|last| last.summary.end.offset <= offset)
    }
}

/// A committed manifest with its pages. It never changes, and is cheap to copy.
#[derive(Clone, Debug, Default)]
pub struct Manifest {
    head: Head,
    /// The size of the object, which still lists garbage that has since been collected.
    head_bytes: u64,
    pages: Vec<Arc<Page>>,
    stored_bytes: u64,
}

impl Manifest {
    pub fn assemble(head: Head, head_bytes: u64, pages: Vec<Arc<Page>>) -> Self {
        let first_page = pages.first().map_or(&[][..], |page| &page.segments);
        let expired = first_page.iter().filter(|segment| segment.summary.end <= head.start);
        let stored_bytes = head_bytes
            + pages.iter().map(|page| page.own_bytes + page.segment_bytes).sum::<u64>()
            + head.newest.iter().map(RemoteSegment::stored_bytes).sum::<u64>()
            + head.garbage.iter().map(|garbage| garbage.bytes).sum::<u64>()
            - expired.map(RemoteSegment::stored_bytes).sum::<u64>();
        Self { head, head_bytes, pages, stored_bytes }
    }

    pub fn head(&self) -> (&Head, u64) {
        (&self.head, self.head_bytes)
    }

    pub fn pages(&self) -> &[Arc<Page>] {
        &self.pages
    }

    /// All that the partition keeps in the bucket, with footers, pages, this manifest and garbage.
    pub fn stored_bytes(&self) -> u64 {
        self.stored_bytes
    }

    pub fn garbage(&self) -> &[Object] {
        &self.head.garbage
    }

    /// `None` for a partition that has never committed a manifest.
    pub fn name(&self) -> Option<Name> {
        self.head.name
    }

    /// The log's start at the commit.
    pub fn start(&self) -> Mark {
        self.head.start
    }

    pub fn last(&self) -> Option<&RemoteSegment> {
        self.head.newest.last().or_else(|| self.pages.last()?.segments.last())
    }

    pub fn end(&self) -> Option<Mark> {
        self.last().map(|segment| segment.summary.end)
    }

    /// Every object that the partition needs.
    pub fn objects(&self) -> impl Iterator<Item = Object> {
        let segments = self.segments_from(Offset::ZERO).filter_map(RemoteSegment::held);
        segments.chain(self.pages.iter().map(|page| page.object())).chain(self.object())
    }

    /// The entry for just this form of a segment.
    pub fn find(&self, summary: &Summary) -> Option<RemoteSegment> {
        let found = self.segments_from(summary.base()).next().copied();
        found.filter(|found| {
            (found.summary.stem(), found.summary.end) == (summary.stem(), summary.end)
        })
    }

    /// As [`Self::segments_from`], but none from before the last page.
    pub fn recent_from(&self, offset: Offset) -> impl Iterator<Item = &RemoteSegment> {
        let first = self.pages.last().and_then(|page| page.segments.first());
        self.segments_from(first.map_or(offset, |first| first.summary.base().max(offset)))
    }

    /// As [`Self::segments_from`], but it passes over the pages that compaction has not touched.
    pub fn cleaned_from(&self, offset: Offset) -> impl Iterator<Item = &Summary> {
        let pages = self.pages.iter().filter(|page| page.has_cleaned);
        let listed = pages.flat_map(|page| &page.segments).chain(&self.head.newest);
        listed.map(|it| &it.summary).skip_while(move |summary| summary.end.offset <= offset)
    }

    /// The segments that end after `offset`, oldest first.
    pub fn segments_from(&self, offset: Offset) -> impl Iterator<Item = &RemoteSegment> {
        let offset = offset.max(self.head.start.offset);
        let pages = &self.pages[self.pages.partition_point(|page| page.ends_by(offset))..];
        let lists = pages.iter().map(|page| &page.segments).chain([&self.head.newest]);
        lists.flat_map(move |list| {
            &list[list.partition_point(|segment| segment.summary.end.offset <= offset)..]
        })
    }

    /// The segments that a log which starts at `start` no longer needs.
    pub fn expired(&self, start: Mark) -> impl Iterator<Item = &RemoteSegment> {
        self.segments_from(Offset::ZERO).take_while(move |segment| segment.summary.end <= start)
    }

    /// This manifest, once its garbage has been deleted.
    #[must_use]
    pub fn collected(&self) -> Self {
        Self::assemble(
            Head { garbage: Vec::new(), ..self.head.clone() },
            self.head_bytes,
            self.pages.clone(),
        )
    }

    fn object(&self) -> Option<Object> {
        self.head.name.map(|name| Object { kind: Kind::Manifest, name, bytes: self.head_bytes })
    }
}
