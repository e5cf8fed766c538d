//! The ways in to this crate's parsers for `tests/fuzz`. Each returns whether it took its input.

use bytes::Bytes;
use tierlog_protocol::{Moment, Offset, crc};

use crate::format::Format;
use crate::history::History;
use crate::mark::Mark;
use crate::segment::files::Stem;
use crate::segment::index::Index;
use crate::segment::sidecar::{self, Sidecar};
use crate::segment::{Active, Summary};
use crate::tier::manifest::{Head, Page};
use crate::tier::{Footer, Manifest, Name, RemoteSegment};

const PLACE: &str = "the input";

/// Scans a segment's file at one go, and again with a stop and a sidecar half way.
pub fn recover(file: &[u8]) -> bool {
    let (whole, history, is_intact) = scan(blank(), file);
    let (half, earlier, _) = scan(blank(), &file[..file.len() / 2]);
    let sidecar = Sidecar::decode(&Sidecar::of(&half, &earlier).encode().into(), PLACE);
    let resumed = sidecar.and_then(|it| it.resume(PLACE)).expect("a sidecar reads back");
    let (resumed, later, _) = scan(resumed, file);
    assert_eq!((whole.summary, whole.index.0, history), (resumed.summary, resumed.index.0, later));
    is_intact
}

pub fn footer_of(file: &[u8]) -> Vec<u8> {
    let (segment, history, _) = scan(blank(), file);
    Footer::encode(file, &Sidecar::of(&segment, &history)).into()
}

pub fn read_footer(input: &[u8]) -> bool {
    let mut footer = input.to_vec();
    let sidecar = reseal(&mut footer);
    reseal(sidecar);
    let (size, mended) = (sidecar.len(), with_true_body_checksum(sidecar));
    footer.splice(footer.len() - size.., mended);
    footer.extend((footer.len() as u64 + 8).to_le_bytes());

    let footer = Bytes::from(footer);
    Footer::verify_object(footer.clone(), PLACE).ok();
    let Ok(Footer { sidecar, .. }) = Footer::decode(&footer, PLACE) else { return false };
    let Summary { start, end, .. } = sidecar.summary;
    let last = Index(&sidecar.index).by_offset(end.offset.since(start.offset));
    assert!(last.position <= sidecar.summary.size());
    sidecar.aborts.overlapping(start.offset..end.offset);
    sidecar.resume(PLACE).map(|(mut segment, _)| segment.index.note(&segment.summary)).is_ok()
}

/// A manifest, and after it a page.
pub fn manifest() -> Vec<u8> {
    let segments = [0, 1, 2].map(segment);
    let revision = Manifest::default().revise(Mark::default(), &segments, Name::default);
    let head = revision.objects.iter().flat_map(|(.., bytes)| bytes.iter().copied());
    head.chain(Page::new(Name::default(), segments.into(), 0).encode()).collect()
}

pub fn read_manifest(input: &[u8]) -> bool {
    let mut input = input.to_vec();
    let page = reseal(&mut input);
    reseal(page);
    let page = Page::decode(Name::default(), page, PLACE);
    let (Ok(head), Ok(page)) = (Head::decode(&input, PLACE), page) else { return false };

    let manifest = Manifest::assemble(head, input.len() as u64, vec![page]);
    for listed in manifest.segments_from(Offset::ZERO) {
        manifest.find(&listed.summary);
        manifest.revise(listed.summary.start, &[*listed], Name::default);
    }
    let needed: u64 = manifest.objects().map(|object| object.bytes).sum();
    assert!(needed <= manifest.stored_bytes() + input.len() as u64);
    let emptied = manifest.revise(manifest.end().unwrap_or_default(), &[], Name::default).manifest;
    assert!(emptied.collected().stored_bytes() <= emptied.stored_bytes());
    true
}

fn blank() -> (Active, History) {
    (Active::new(Mark::default()), History::default())
}

fn scan((mut segment, mut history): (Active, History), file: &[u8]) -> (Active, History, bool) {
    let scanned = segment.scan(file, Stem::plain(Offset::ZERO), Moment::ZERO, &mut history);
    (segment, history, scanned.is_ok())
}

fn segment(number: u32) -> RemoteSegment {
    let mark = |count: u32| Mark { offset: Offset::ZERO + count, bytes: u64::from(count) * 100 };
    let summary = Summary { end: mark(number + 1), ..Summary::empty(mark(number)) };
    RemoteSegment {
        summary,
        object: Name::default(),
        object_bytes: 120,
        position: 0,
        footer_bytes: 20,
    }
}

/// Corrects the checksum of the envelope that `bytes` start with, and returns what follows it.
fn reseal(bytes: &mut [u8]) -> &mut [u8] {
    let Some(&[a, b, c, d]) = bytes.first_chunk() else { return bytes };
    let format = Format { magic: [a, b, c, d], version: 1 };
    let Some(size) = format.stated_size(bytes).filter(|&size| size <= bytes.len()) else {
        return bytes;
    };
    let (envelope, rest) = bytes.split_at_mut(size);
    format.seal(envelope);
    rest
}

fn with_true_body_checksum(mut input: &[u8]) -> Vec<u8> {
    let Ok(mut head) = sidecar::FORMAT.decode::<sidecar::Head>(&mut input, PLACE) else {
        return Vec::new();
    };
    head.checksum = head.body(input).map_or(0, crc::of);
    [&sidecar::FORMAT.encode(&head), input].concat()
}
