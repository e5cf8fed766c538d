//! Takes a file or an object apart for a person, with no broker.

use bytes::Bytes;

use crate::fault::Fault;
use crate::segment::Summary;
use crate::segment::sidecar::Sidecar;
use crate::tier::manifest::{Head, Page};
use crate::tier::{Footer, Name, RemoteSegment};

#[derive(Debug)]
pub enum Contents {
    /// Record batches, in one run for each segment.
    Batches(Vec<Run>),
    /// What a manifest, a page or an `.index` says of segments that are elsewhere.
    Listing { pages: Vec<String>, segments: Vec<Listed> },
}

#[derive(Debug)]
pub struct Run {
    pub position: usize,
    pub bytes: Bytes,
}

#[derive(Debug)]
pub struct Listed {
    pub summary: Summary,
    /// The object's name, and the segment's position in it.
    pub object: Option<(String, u64)>,
}

/// The batches are unchecked, so that what precedes any damage can still be shown.
pub fn inspect(bytes: Bytes, place: &str) -> Result<Contents, Fault> {
    let listing = |pages: &[Name], segments: &[RemoteSegment]| {
        let listed = |it: &RemoteSegment| Listed {
            summary: it.summary,
            object: Some((it.object.to_string(), it.position)),
        };
        let pages = pages.iter().map(Name::to_string).collect();
        Contents::Listing { pages, segments: segments.iter().map(listed).collect() }
    };
    Ok(match bytes.first_chunk() {
        Some(b"TLMF") => Head::decode(&bytes, place).map(|it| listing(&it.pages, &it.newest))?,
        Some(b"TLPG") => listing(&[], &Page::decode(Name::default(), &bytes, place)?.segments),
        Some(b"TLIX") => {
            let listed = Listed { summary: Sidecar::decode(&bytes, place)?.summary, object: None };
            Contents::Listing { pages: Vec::new(), segments: vec![listed] }
        }
        _ => Contents::Batches(runs(&bytes, place).unwrap_or(vec![Run { position: 0, bytes }])),
    })
}

/// `None` unless `object` is made of segments with footers.
fn runs(object: &Bytes, place: &str) -> Option<Vec<Run>> {
    let (mut rest, mut runs) = (object.clone(), Vec::new());
    while !rest.is_empty() {
        let (bytes, _) = Footer::split_last(&mut rest, place).ok()?;
        runs.push(Run { position: rest.len(), bytes });
    }
    runs.reverse();
    Some(runs)
}
