use super::*;

fn mark(segments: u32) -> Mark {
    Mark { offset: Offset::ZERO + segments * 10, bytes: u64::from(segments) * 1000 }
}

/// Commits `count` segments one by one, keeping the last `kept`. Returns the bytes of each commit.
fn grow(count: u32, kept: u32) -> (Manifest, Vec<usize>) {
    let (mut manifest, mut costs, mut name) = (Manifest::default(), Vec::new(), Name::default());
    let mut next_name = || {
        name.sequence += 1;
        name
    };
    for number in 0..count {
        let summary = Summary { end: mark(number + 1), ..Summary::empty(mark(number)) };
        let added = RemoteSegment {
            summary,
            object: next_name(),
            object_bytes: 1024,
            position: 0,
            footer_bytes: 24,
        };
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

#[test]
fn a_replacement_rewrites_only_the_pages_that_it_touches() {
    let (manifest, _) = grow(1100, u32::MAX);
    let mut name = manifest.name().unwrap();
    let mut next_name = || {
        name.sequence += 1;
        name
    };
    let summary = Summary { end: mark(700), ..Summary::empty(mark(300)) };
    let object_bytes = summary.span() + 24;
    let merged =
        RemoteSegment { summary, object: next_name(), object_bytes, position: 0, footer_bytes: 24 };
    let Revision { manifest: revised, objects, replaces } =
        manifest.revise(mark(0), &[merged], next_name);

    let ends: Vec<_> = revised.segments_from(Offset::ZERO).map(|it| it.summary.end).collect();
    assert_eq!(ends, (1..=300).chain(700..=1100).map(mark).collect::<Vec<_>>());
    assert_eq!((replaces, objects.len(), revised.pages.len()), (true, 2, 3));
    assert_eq!(revised.garbage().len(), 400 + 2 + 1, "the segments, two pages and a manifest");
    let needed: u64 = revised.objects().map(|object| object.bytes).sum();
    assert_eq!(revised.collected().stored_bytes(), needed);
}
