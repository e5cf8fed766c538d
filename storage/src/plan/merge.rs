//! Which small objects to merge into one.
//!
//! A PUT costs as much as 12.5 GETs at S3, GCS and Azure alike. Merging n objects takes at most n
//! GETs and two PUTs, and then saves each replay n - 1 GETs. With 32 it pays from the second replay,
//! and from the first if the segments were still on disk.
//!
//! The cheaper storage classes would spoil that sum: they bill a minimum size and duration, dearer
//! requests and each byte read. So neither what merging deletes nor what it writes is put in one.

use tierlog_protocol::Moment;

use crate::config::LogConfig;
use crate::tier::{RemoteSegment, StorageClass};

const MIN_OBJECTS: usize = 32;
const SMALL_BYTES: u64 = 256 << 10;
/// A merged object is one cold read.
const MAX_BYTES: u64 = MIN_OBJECTS as u64 * SMALL_BYTES;

pub fn is_small(object_bytes: u64) -> bool {
    object_bytes <= SMALL_BYTES
}

/// The class of a new object of `bytes` that holds `segments`, if not the bucket's default.
pub fn class(config: &LogConfig, segments: usize, bytes: u64) -> Option<StorageClass> {
    config.class.filter(|_| segments == 1 && !is_small(bytes))
}

/// The oldest run of neighbours among `segments` that is worth merging, or none.
pub fn merge(
    config: &LogConfig,
    now: Moment,
    segments: impl Iterator<Item = RemoteSegment>,
) -> Vec<RemoteSegment> {
    // Compaction merges segments by itself.
    if !(config.tiered && config.merges && config.compaction.is_none()) {
        return Vec::new();
    }
    let is_worth_it = |segment: &RemoteSegment| {
        let RemoteSegment { summary, object_bytes, .. } = segment;
        let is_young = config.retention.age.is_none_or(|age| now < summary.newest() + age / 2);
        is_small(*object_bytes) && segment.is_alone() && summary.cleaned.is_none() && is_young
    };
    let (mut run, mut bytes) = (Vec::new(), 0);
    for segment in segments {
        if is_worth_it(&segment) && bytes + segment.object_bytes <= MAX_BYTES {
            bytes += segment.object_bytes;
            run.push(segment);
        } else if run.len() < MIN_OBJECTS {
            (run, bytes) = (Vec::new(), 0);
        } else {
            break;
        }
    }
    if run.len() < MIN_OBJECTS { Vec::new() } else { run }
}
