//! How a group stands, as the HTTP API tells it.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_billing::text::time;
use tierlog_protocol::Moment;

/// From the best to the worst.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Trend {
    /// Nothing is waiting.
    #[default]
    CaughtUp,
    /// Little is waiting beyond what arrived since the last commit.
    KeepingUp,
    Draining,
    /// The rates are not known yet, or nothing has been committed.
    Measuring,
    /// Records arrive faster than they are consumed, so the backlog never drains.
    FallingBehind,
    /// Records are waiting and none is consumed, so the backlog never drains.
    Stalled,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct GroupSummary {
    pub group: Arc<str>,
    /// `classic` or `consumer`.
    #[serde(rename = "type")]
    pub kind: String,
    /// As Kafka names it, such as `Stable` or `Empty`.
    pub state: String,
    pub topics: Vec<Arc<str>>,
    pub member_count: usize,
    /// The members of a stable group that have no partition.
    pub idle_members: usize,
    pub partition_count: usize,
    /// The offsets that are waiting.
    pub lag: u64,
    /// How long the oldest of them has waited.
    pub behind_ms: u64,
    /// The three rates are null until they have been measured.
    pub arrival_per_second: Option<f64>,
    pub consumption_per_second: Option<f64>,
    pub growth_per_second: Option<f64>,
    /// That of the member which is worst off.
    pub trend: Trend,
    /// Null while the trend is `measuring`, and for never.
    pub drain_ms: Option<u64>,
    /// The time until retention overtakes the group at these rates. Null if it does not.
    pub loss_in_ms: Option<u64>,
    /// The same, if the group were to stop now.
    pub headroom_ms: Option<u64>,
    /// Whether the backlog has passed `lag.max.records` or `lag.max.ms`, and not yet halved.
    pub over_threshold: bool,
    /// Whether `loss_in_ms` has come within `lag.loss.warning.ms`.
    pub near_loss: bool,
    /// The offsets in `losses`.
    pub missed: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct GroupDetail {
    #[serde(flatten)]
    pub summary: GroupSummary,
    /// What is wrong and what to do, in sentences.
    pub advice: Vec<String>,
    pub members: Vec<GroupMember>,
    pub partitions: Vec<PartitionLag>,
    /// The latest 100 that this run of the broker knows of, oldest first. The audit topic has all.
    pub losses: Vec<Loss>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct GroupMember {
    pub member: String,
    pub instance: Option<String>,
    pub client_id: String,
    pub host: String,
    /// Null if the member is not a consumer.
    pub partition_count: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PartitionLag {
    pub topic: Arc<str>,
    pub partition: u32,
    /// The member that has it.
    pub member: Option<String>,
    /// Null if the group has committed nothing here, and then so is the lag.
    pub committed: Option<i64>,
    pub start_offset: i64,
    pub end_offset: i64,
    pub lag: Option<u64>,
    pub behind_ms: Option<u64>,
    pub headroom_ms: Option<u64>,
}

/// Offsets that a group will never be given, unless it is moved back to skipped ones.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Loss {
    #[serde(with = "time")]
    #[schemars(with = "String")]
    pub time: Moment,
    pub cause: Cause,
    pub topic: Arc<str>,
    pub partition: u32,
    pub start_offset: i64,
    /// The first offset after them.
    pub end_offset: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// They left the log before the group reached them.
    Removed,
    /// They were still there, and an overtaken consumer jumped over them to the end.
    Skipped,
}

impl Trend {
    pub fn never_drains(self) -> bool {
        self >= Self::FallingBehind
    }
}

impl Loss {
    pub fn offsets(&self) -> u64 {
        self.end_offset.abs_diff(self.start_offset)
    }
}
