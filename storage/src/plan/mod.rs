//! When to roll, expire, evict, upload and merge: pure functions of a log's segments, settings and time.
//!
//! A [`Log`](crate::Log) carries them out on files and objects, and a [`Twin`](crate::twin::Twin) on
//! sizes alone.

mod bucket;
mod merge;
mod relief;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tierlog_protocol::Moment;

use crate::config::{LogConfig, Retention};
use crate::mark::{Bounds, Mark};
use crate::segment::Summary;
pub use bucket::{is_sweep_due, may_defer_expiry, uploads};
pub use merge::{class, is_small, merge};
pub use relief::{Holding, Relief, relieve};

/// An eviction looks over the partition's whole folder. So a backlog leaves the disk in steps of at
/// least this fraction of it, or else draining it would take time in the square of its length.
const BACKLOG_STEPS: u64 = 64;

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub bounds: Bounds,
    pub high_watermark: Mark,
    /// Every transaction before this has its outcome.
    pub stable: Mark,
    /// The end of what the committed manifest lists just as it is on disk.
    pub tiered_end: Mark,
    /// The end of the tiered segments that must leave the disk at once.
    pub condemned: Mark,
    /// The bytes that compaction has saved in the readable segments.
    pub saved: i64,
    pub active: Summary,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Plan {
    /// Seal the active segment, and then plan again.
    pub roll: bool,
    pub trim: Option<Bounds>,
    /// When to plan again if nothing else happens.
    pub next: Moment,
    /// How many more bytes bring a segment to a limit of size.
    pub growth: u64,
}

/// `retained` are the sealed segments of both tiers, and `local` those on disk, oldest first.
pub fn plan(
    config: &LogConfig,
    now: Moment,
    layout: Layout,
    retained: impl Iterator<Item = Summary>,
    local: impl Iterator<Item = Summary>,
) -> Plan {
    let Layout { bounds, high_watermark, stable, tiered_end, condemned, active, .. } = layout;
    let readable = retained.filter(|segment| {
        bounds.start.offset < segment.end.offset && segment.end <= high_watermark
    });
    let mut saved_later = layout.saved;
    let (expired, next_expiry) = due_prefix(readable, now, |segment| {
        saved_later -= segment.saved();
        expiry(
            config,
            active.end.bytes_since(segment.end).saturating_add_signed(-saved_later),
            segment,
        )
    });
    let start = bounds.start.max(expired);

    let (evicted, next_eviction) = due_prefix(local, now, |segment| match segment.end {
        end if end <= start.max(condemned) => Due::NOW,
        end if end <= tiered_end => {
            outlived(config.local_retention, active.end.bytes_since(end), segment.last_append)
        }
        _ => Due::NEVER,
    });
    let backlog = if config.tiered { stable.min(active.start).bytes_since(tiered_end) } else { 0 };
    let can_wait = start.max(condemned) <= bounds.local_start
        && evicted.bytes_since(bounds.local_start) < backlog / BACKLOG_STEPS;
    let local_start = if can_wait { bounds.local_start } else { evicted };
    let trimmed = bounds.max(Bounds { start, local_start });

    let roll_at = match active {
        _ if active.is_empty() => Moment::MAX,
        _ if active.end <= start => Moment::MIN,
        _ => ripens(config, &active),
    };
    // An active segment expires whole, and only after all that precede it.
    let is_oldest = active.start <= start && !active.is_empty();
    let roll_at = if is_oldest { roll_at.min(expiry(config, 0, &active).at) } else { roll_at };

    // No one announces the commit or the marker that lets a sealed segment expire or upload.
    let next_commit = if stable < active.start { now } else { Moment::MAX };
    Plan {
        roll: roll_at <= now,
        trim: (trimmed != bounds).then_some(trimmed),
        next: roll_at.min(next_expiry.at).min(next_eviction.at).min(next_commit),
        growth: next_expiry.growth.min(next_eviction.growth),
    }
}

/// How many more batches of this size the active segment takes before it is sealed.
pub fn room(active: &Summary, max_bytes: u32, batch_bytes: usize) -> usize {
    let fitting = (max_bytes as usize).saturating_sub(active.size()) / batch_bytes;
    fitting.max(active.is_empty().into())
}

/// When the active segment, if it has any records, is sealed for its age.
fn ripens(config: &LogConfig, active: &Summary) -> Moment {
    let tier_lag = if config.tiered { config.tier_max_lag } else { Duration::MAX };
    let compaction_lag = config.compaction.map_or(Duration::MAX, |rules| rules.max_lag);
    active.first_append + config.segment_age.min(tier_lag).min(compaction_lag)
}

/// At a time, or once the log has grown by some bytes, whichever comes first.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Due {
    pub at: Moment,
    pub growth: u64,
}

impl Due {
    const NOW: Self = Self { at: Moment::MIN, growth: 0 };
    const NEVER: Self = Self { at: Moment::MAX, growth: u64::MAX };
}

/// The end of the leading segments that are due, and when the one after them will be.
fn due_prefix(
    segments: impl Iterator<Item = Summary>,
    now: Moment,
    mut due: impl FnMut(&Summary) -> Due,
) -> (Mark, Due) {
    let mut end = Mark::default();
    for segment in segments {
        match due(&segment) {
            later if now < later.at => return (end, later),
            _ => end = segment.end,
        }
    }
    (end, Due::NEVER)
}

pub fn expiry(config: &LogConfig, bytes_after: u64, segment: &Summary) -> Due {
    let newest = segment.newest();
    let grace = config.retention.age.map(|age| age.saturating_sub(config.retention_grace));
    outlived(
        config.retention,
        bytes_after,
        newest.max(segment.last_append - grace.unwrap_or_default()),
    )
}

/// When a segment that dates from `since` passes `retention`. By size it does so, as in Kafka, once
/// the segments after it fill the limit by themselves.
fn outlived(retention: Retention, bytes_after: u64, since: Moment) -> Due {
    match retention.bytes.map_or(u64::MAX, |limit| limit.saturating_sub(bytes_after)) {
        0 => Due::NOW,
        growth => Due { at: retention.age.map_or(Moment::MAX, |age| since + age), growth },
    }
}

#[cfg(test)]
mod tests;
