//! From one manifest to the next.

use std::sync::Arc;

use bytes::Bytes;

use super::{HEAD, Head, Manifest, PAGE, PAGE_SEGMENTS, Page, RemoteSegment};
use crate::mark::Mark;
use crate::tier::{Kind, Name};

/// A manifest that is not committed yet, and the objects that commit it, in order.
#[derive(Debug)]
pub struct Revision {
    pub manifest: Manifest,
    pub objects: Vec<(Kind, Name, Bytes)>,
    /// Whether it makes garbage of segments that have not expired.
    pub replaces: bool,
}

impl Manifest {
    /// The next manifest: without what precedes `start`, and with `placed` instead of whatever covers
    /// the same offsets. Only the pages that those touch are written again.
    pub fn revise(
        &self,
        start: Mark,
        placed: &[RemoteSegment],
        mut next_name: impl FnMut() -> Name,
    ) -> Revision {
        let spent = self.pages.partition_point(|page| page.ends_by(start.offset));
        let (spent, kept) = self.pages.split_at(spent);
        let [before, touched, after] = split_around(kept, placed);
        let mut garbage = self.head.garbage.clone();
        garbage.extend(self.expired(start).filter_map(RemoteSegment::held));
        garbage.extend(spent.iter().chain(touched).map(|page| page.object()).chain(self.object()));

        let live = |segment: &&RemoteSegment| start < segment.summary.end;
        let mut newest: Vec<_> = self.head.newest.iter().filter(live).copied().collect();
        let mut loose: Vec<_> =
            touched.iter().flat_map(|page| &page.segments).filter(live).copied().collect();
        if after.is_empty() {
            loose.append(&mut newest);
        }
        let replaced: Vec<_> = loose.extract_if(.., |old| covers(placed, old)).collect();
        garbage.extend(replaced.iter().filter_map(RemoteSegment::held));
        loose.extend(placed.iter().filter(live));
        loose.sort_by_key(|segment| segment.summary.start);
        if after.is_empty() {
            newest = loose.split_off(loose.len() / PAGE_SEGMENTS * PAGE_SEGMENTS);
        }

        let (mut pages, mut objects) = (before.to_vec(), Vec::new());
        for segments in loose.chunks(PAGE_SEGMENTS) {
            let (name, bytes) = (next_name(), PAGE.encode(&segments));
            pages.push(Page::new(name, segments.to_vec(), bytes.len()));
            objects.push((Kind::Page, name, bytes.into()));
        }
        pages.extend_from_slice(after);

        let (name, page_names) = (next_name(), pages.iter().map(|page| page.name).collect());
        let head = Head { name: Some(name), start, pages: page_names, newest, garbage };
        let bytes = HEAD.encode(&head);
        let manifest = Self::assemble(head, bytes.len() as u64, pages);
        objects.push((Kind::Manifest, name, bytes.into()));
        Revision { manifest, objects, replaces: !replaced.is_empty() }
    }
}

/// The pages before `placed`, those to write again, and those after. A page that has shrunk is
/// written again with the next, so that compaction does not leave ever smaller ones.
fn split_around<'a>(pages: &'a [Arc<Page>], placed: &[RemoteSegment]) -> [&'a [Arc<Page>]; 3] {
    let (Some(first), Some(last)) = (placed.first(), placed.last()) else {
        return [pages, &[], &[]];
    };
    let mut from = pages.partition_point(|page| page.ends_by(first.summary.base()));
    let until = pages.partition_point(|page| page.begins_before(last.summary.end.offset));
    let has_shrunk = |page: &Arc<Page>| page.segments.len() < PAGE_SEGMENTS / 2;
    from -= usize::from(from < until && pages[..from].last().is_some_and(has_shrunk));
    [&pages[..from], &pages[from..until], &pages[until..]]
}

fn covers(placed: &[RemoteSegment], old: &RemoteSegment) -> bool {
    let base = old.summary.base();
    placed.iter().any(|new| (new.summary.base()..new.summary.end.offset).contains(&base))
}
