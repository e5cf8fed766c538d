//! The settings and the fixed limits of the group coordinator.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::Assignor;

/// The most that one request may write: a commit's offsets, or a group's roster.
pub const MAX_WRITE_BYTES: usize = 8 << 20;

/// The most protocols that a member may offer.
pub const MAX_PROTOCOLS: usize = 64;

/// The most metadata that a member may send, over all its protocols.
pub const MAX_MEMBER_METADATA_BYTES: usize = 4 << 20;

/// How long a new member may wait for its first generation. An old client that gives up on a
/// JoinGroup comes back as a stranger, and this clears away the member that it left behind.
pub const NEWCOMER_TIMEOUT: Duration = Duration::from_secs(5 * 60);

/// The most different patterns in a group. Each is tried on every topic when the topics change.
pub const MAX_PATTERNS: usize = 64;

/// The broker settings that govern groups.
#[derive(Clone, Debug)]
pub struct GroupConfig {
    /// `group.min.session.timeout.ms` to `group.max.session.timeout.ms`
    pub session_timeouts: RangeInclusive<Duration>,
    /// `group.initial.rebalance.delay.ms`
    pub initial_rebalance_delay: Duration,
    /// `group.max.size`
    pub max_size: usize,
    /// This partition's share of `group.max.count`
    pub max_groups: usize,
    /// `offset.metadata.max.bytes`
    pub max_offset_metadata: usize,
    /// `offsets.retention.minutes`
    pub offsets_retention: Duration,
    /// `offsets.retention.check.interval.ms`
    pub retention_check_interval: Duration,
    pub consumer: ConsumerConfig,
    pub share: ShareConfig,
}

/// The `group.share.*` settings that govern membership.
#[derive(Clone, Copy, Debug)]
pub struct ShareConfig {
    pub session_timeout: Duration,
    pub heartbeat_interval: Duration,
    pub max_size: usize,
}

/// The `group.consumer.*` settings.
#[derive(Clone, Debug)]
pub struct ConsumerConfig {
    pub session_timeout: Duration,
    pub heartbeat_interval: Duration,
    pub max_size: usize,
    /// The first is the default.
    pub assignors: Vec<Assignor>,
    /// Whether a classic group that has members may become a consumer group.
    pub upgrades: bool,
    /// Whether a consumer group that is left with classic members becomes a classic group.
    pub downgrades: bool,
}
