//! The settings of one log.

use std::time::Duration;

use crate::space::Standing;
use crate::tier::StorageClass;

#[derive(Clone, Debug, PartialEq)]
pub struct LogConfig {
    pub segment_bytes: u32,
    pub segment_age: Duration,
    /// How much consumers can read, across both tiers.
    pub retention: Retention,
    /// How much of what is in the bucket also stays on disk.
    pub local_retention: Retention,
    /// How long a segment outlasts its last append when its records' timestamps have already
    /// expired, as those of a backfill have.
    pub retention_grace: Duration,
    /// Whether sealed segments go to the bucket.
    pub tiered: bool,
    pub tier_max_lag: Duration,
    /// Whether small objects are merged when that saves requests.
    pub merges: bool,
    /// Where its large segments go, if not to the bucket's default class.
    pub class: Option<StorageClass>,
    pub standing: Standing,
    /// Whether appends skip the journal, and so are visible before they are durable.
    pub write_caching: bool,
    pub producer_expiration: Duration,
    /// When set, only the latest record of each key is sure to be kept.
    pub compaction: Option<Compaction>,
}

impl LogConfig {
    /// Keeps everything on disk for ever, and syncs it.
    pub const LOCAL: Self = Self {
        segment_bytes: 128 << 20,
        segment_age: Duration::MAX,
        retention: Retention::FOREVER,
        local_retention: Retention::FOREVER,
        retention_grace: Duration::ZERO,
        tiered: false,
        tier_max_lag: Duration::MAX,
        merges: false,
        class: None,
        standing: Standing::Tenant,
        write_caching: false,
        producer_expiration: Duration::MAX,
        compaction: None,
    };

    /// The broker must be able to start without the bucket, so its own state is never evicted.
    pub(crate) fn is_pinned(&self) -> bool {
        self.standing != Standing::Tenant && self.local_retention == Retention::FOREVER
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Compaction {
    /// The share of the cleanable bytes that must be new for a round to begin.
    pub min_dirty_ratio: f64,
    /// How long a record is left alone, at least and at most.
    pub min_lag: Duration,
    pub max_lag: Duration,
    /// How long a tombstone, or a marker without data, outlasts its first cleaning.
    pub delete_retention: Duration,
    /// Memory for the keys of one round.
    pub buffer_bytes: usize,
}

/// Limits on a log's history. `None` is unlimited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    pub age: Option<Duration>,
    pub bytes: Option<u64>,
}

impl Retention {
    pub const FOREVER: Self = Self { age: None, bytes: None };
}
