//! The list of a partition's segments in the bucket.
//!
//! A manifest object lists the newest segments itself, and names immutable pages for the rest. So
//! a commit writes a few KiB however long the partition's history is.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tierlog_protocol::Offset;

use super::{Kind, Name};
use crate::fault::Fault;
use crate::format::Format;
use crate::mark::Mark;
use crate::segment::Summary;

const HEAD: Format = Format { magic: *b"TLMF", version: 1 };
const PAGE: Format = Format { magic: *b"TLPG", version: 1 };
const PAGE_SEGMENTS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemoteSegment {
    pub summary: Summary,
    pub object: Name,
    /// Where the segment's bytes begin in the object. Its footer follows them.
    pub position: u64,
    pub footer_bytes: u64,
}

impl RemoteSegment {
    fn stored_bytes(&self) -> u64 {
        self.summary.size() as u64 + self.footer_bytes
    }
}

/// An object that nothing names any more, and that may not have been deleted yet.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Garbage {
    pub kind: Kind,
    pub name: Name,
    bytes: u64,
}

/// The contents of a manifest object.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Head {
    /// `None` for a partition that has never committed one.
    name: Option<Name>,
    /// The log's start at the commit. Segments that end by then are garbage, even in a page.
    start: Mark,
    pub pages: Vec<Name>,
    newest: Vec<RemoteSegment>,
    garbage: Vec<Garbage>,
}

impl Head {
    pub fn decode(mut bytes: &[u8], place: &str) -> Result<Self, Fault> {
        HEAD.decode(&mut bytes, place)
    }
}

#[derive(Debug)]
pub struct Page {
    pub name: Name,
    segments: Vec<RemoteSegment>,
    own_bytes: u64,
    segment_bytes: u64,
}

impl Page {
    pub fn decode(name: Name, mut bytes: &[u8], place: &str) -> Result<Arc<Self>, Fault> {
        let own_bytes = bytes.len();
        Ok(Self::new(name, PAGE.decode(&mut bytes, place)?, own_bytes))
    }

    pub fn encode(&self) -> Vec<u8> {
        PAGE.encode(&self.segments)
    }

    fn new(name: Name, segments: Vec<RemoteSegment>, own_bytes: usize) -> Arc<Self> {
        let segment_bytes = segments.iter().map(RemoteSegment::stored_bytes).sum();
        Arc::new(Self { name, segments, own_bytes: own_bytes as u64, segment_bytes })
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

/// A manifest that is not committed yet, and the objects that commit it, in order.
#[derive(Debug)]
pub struct Revision {
    pub manifest: Manifest,
    pub objects: Vec<(Kind, Name, Bytes)>,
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

    pub fn garbage(&self) -> &[Garbage] {
        &self.head.garbage
    }

    /// The end of the last segment.
    pub fn end(&self) -> Option<Mark> {
        let last = self.head.newest.last().or_else(|| self.pages.last()?.segments.last());
        last.map(|segment| segment.summary.end)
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

    /// The next manifest: with `added`, and without what precedes `start`.
    pub fn revise(
        &self,
        start: Mark,
        added: &[RemoteSegment],
        mut next_name: impl FnMut() -> Name,
    ) -> Revision {
        let (spent, kept) =
            self.pages.split_at(self.pages.partition_point(|page| page.ends_by(start.offset)));
        let mut garbage = self.head.garbage.clone();
        let mut discard = |kind, name, bytes| garbage.push(Garbage { kind, name, bytes });
        self.expired(start)
            .for_each(|segment| discard(Kind::Segment, segment.object, segment.stored_bytes()));
        spent.iter().for_each(|page| discard(Kind::Page, page.name, page.own_bytes));
        self.head.name.into_iter().for_each(|name| discard(Kind::Manifest, name, self.head_bytes));

        let live = self.head.newest.iter().filter(|segment| start < segment.summary.end);
        let mut newest: Vec<_> = live.chain(added).copied().collect();
        let (mut pages, mut objects) = (kept.to_vec(), Vec::new());
        while newest.len() >= PAGE_SEGMENTS {
            let (name, segments) = (next_name(), newest.drain(..PAGE_SEGMENTS).collect());
            let bytes = PAGE.encode(&segments);
            pages.push(Page::new(name, segments, bytes.len()));
            objects.push((Kind::Page, name, bytes.into()));
        }

        let name = next_name();
        let head = Head {
            name: Some(name),
            start,
            pages: pages.iter().map(|page| page.name).collect(),
            newest,
            garbage,
        };
        let bytes = HEAD.encode(&head);
        let manifest = Self::assemble(head, bytes.len() as u64, pages);
        objects.push((Kind::Manifest, name, bytes.into()));
        Revision { manifest, objects }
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
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mark(segments: u32) -> Mark {
        Mark { offset: Offset::ZERO + segments * 10, bytes: u64::from(segments) * 1000 }
    }

    /// Commits `count` segments one by one, keeping the last `kept`. Returns the bytes of each commit.
    fn grow(count: u32, kept: u32) -> (Manifest, Vec<usize>) {
        let (mut manifest, mut costs, mut name) =
            (Manifest::default(), Vec::new(), Name::default());
        let mut next_name = || {
            name.sequence += 1;
            name
        };
        for number in 0..count {
            let summary = Summary { end: mark(number + 1), ..Summary::empty(mark(number)) };
            let added =
                RemoteSegment { summary, object: next_name(), position: 0, footer_bytes: 24 };
            let revision =
                manifest.revise(mark((number + 1).saturating_sub(kept)), &[added], &mut next_name);
            costs.push(revision.objects.iter().map(|(_, _, bytes)| bytes.len()).sum());
            manifest = revision.manifest.collected();
        }
        (manifest, costs)
    }

    #[test]
    fn a_commit_costs_about_the_same_after_a_long_history() {
        let (_, costs) = grow(16 * 256, u32::MAX);
        let per_page: Vec<usize> = costs.chunks(256).map(|page| page.iter().sum()).collect();
        assert!(per_page[15] < per_page[1] * 11 / 10, "{per_page:?}");
    }

    #[test]
    fn segments_expire_one_by_one_even_within_a_page() {
        let (manifest, _) = grow(900, 500);
        let bases = |from| {
            manifest.segments_from(from).map(|segment| segment.summary.base()).collect::<Vec<_>>()
        };
        assert_eq!(
            bases(Offset::ZERO),
            (400..900).map(|number| mark(number).offset).collect::<Vec<_>>()
        );
        assert_eq!(bases(mark(767).offset + 9)[..2], [mark(767).offset, mark(768).offset]);

        let own_bytes =
            manifest.head_bytes + manifest.pages.iter().map(|page| page.own_bytes).sum::<u64>();
        assert_eq!((manifest.pages.len(), manifest.stored_bytes() - own_bytes), (2, 500 * 1024));
    }
}
