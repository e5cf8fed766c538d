//! When a log is compacted, and which of its segments are merged.

use tierlog_protocol::{Moment, Offset};

use crate::config::Compaction;
use crate::segment::Summary;

#[derive(Debug, PartialEq, Eq)]
pub struct Round {
    pub segments: Vec<Summary>,
    /// The first offset that no earlier round has compared with those before it.
    pub dirty_from: Offset,
}

/// The round that is due over `candidates`, or else when one will be if nothing is appended.
pub fn next_round(
    rules: Compaction,
    now: Moment,
    candidates: impl Iterator<Item = Summary>,
) -> Result<Round, Moment> {
    let (mut segments, mut next_ripens) = (Vec::new(), Moment::MAX);
    for segment in candidates {
        let ripens = segment.newest() + rules.min_lag;
        if now < ripens && !rules.min_lag.is_zero() && segment.cleaned.is_none() {
            next_ripens = ripens;
            break;
        }
        segments.push(segment);
    }

    let clean_until =
        |segment: &Summary| segment.cleaned.map_or(segment.base(), |cleaned| cleaned.until);
    let clean =
        segments.iter().take_while(|segment| segment.end.offset <= clean_until(segment)).count();
    let bytes = |segments: &[Summary]| segments.iter().map(Summary::size).sum::<usize>() as f64;
    let dirty_due = segments.get(clean).map(|first| {
        // A round that ran out of memory is followed up at once.
        let is_worth_it = first.cleaned.is_some()
            || bytes(&segments[clean..]) >= bytes(&segments) * rules.min_dirty_ratio;
        if is_worth_it { now } else { first.first_append + rules.max_lag }
    });
    let horizons = segments.iter().filter_map(|segment| Some(segment.cleaned?.horizon));
    let due = horizons.chain(dirty_due).min().unwrap_or(Moment::MAX);
    match segments.last() {
        Some(last) if due <= now => {
            let dirty_from = segments.get(clean).map_or(last.end.offset, clean_until);
            Ok(Round { segments, dirty_from })
        }
        _ => Err(due.min(next_ripens)),
    }
}

/// How many of the leading `segments` fit in one, even if nothing is removed.
pub fn group_size(segments: &[Summary], max_bytes: u32) -> Option<usize> {
    let (base, mut bytes) = (segments.first()?.base(), 0);
    let fits = |segment: &&Summary| {
        bytes += segment.size();
        bytes <= max_bytes as usize && segment.end.offset.since(base) <= u32::MAX.into()
    };
    Some(segments.iter().take_while(fits).count().max(1))
}
