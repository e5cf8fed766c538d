//! What is worth a request to the bucket.

use std::time::Duration;

use tierlog_protocol::Moment;

use super::{Layout, ripens};
use crate::config::LogConfig;
use crate::segment::Summary;

/// One manifest commits at most this many segments, and more than one only within these bytes.
const MAX_UPLOAD_SEGMENTS: usize = 16;
const MAX_UPLOAD_BYTES: usize = 128 << 20;
/// At list prices, a manifest's requests cost what 10 GiB do in a minute.
const MANIFEST_BYTE_MS: u128 = (10 << 30) * 60_000;
const MAX_DEFERRAL: Duration = Duration::from_hours(1);
const SWEEP_INTERVAL: Duration = Duration::from_hours(24);

/// The next segments to upload, of the sealed and synced ones in `local`.
pub fn uploads(layout: Layout, local: impl Iterator<Item = Summary>) -> Vec<Summary> {
    let covered = layout.tiered_end.max(layout.bounds.start);
    let waiting = local.skip_while(|segment| segment.end <= covered);
    let decided = waiting.take_while(|segment| segment.end <= layout.stable);
    let mut bytes = 0;
    let fits = |segment: &Summary| {
        let before = bytes;
        bytes += segment.size();
        before == 0 || bytes <= MAX_UPLOAD_BYTES
    };
    decided.take(MAX_UPLOAD_SEGMENTS).take_while(fits).collect()
}

/// Whether objects that retention has passed can wait for the next upload's manifest. One of their
/// own would add half to a steady partition's PUTs.
pub fn may_defer_expiry(config: &LogConfig, now: Moment, layout: Layout, bytes: u64) -> bool {
    let Layout { active, stable, .. } = layout;
    let will_upload = config.tiered && !active.is_empty() && active.start <= stable;
    let wait = ripens(config, &active).since(now);
    will_upload && wait <= MAX_DEFERRAL && u128::from(bytes) * wait.as_millis() <= MANIFEST_BYTE_MS
}

/// A run that died in mid-upload leaves its work to the next. So that one sweeps after its first
/// commit, and then daily, for PUTs that landed long after they were given up.
pub fn is_sweep_due(swept: Option<Moment>, now: Moment) -> bool {
    swept.is_none_or(|swept| swept + SWEEP_INTERVAL <= now)
}
