//! The names and numbers that identify records, partitions and brokers.

use std::fmt;
use std::ops::Add;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::batch::ProducerId;

/// A record's place in a partition. Never negative.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Offset(i64);

impl Offset {
    pub const ZERO: Self = Self(0);

    /// Refuses negatives: each request gives its own meaning to `-1`.
    pub fn new(raw: i64) -> Option<Self> {
        (0 <= raw).then_some(Self(raw))
    }

    pub fn get(self) -> i64 {
        self.0
    }

    /// How many offsets lie from `earlier` up to this one; zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> u64 {
        u64::try_from(self.0 - earlier.0).unwrap_or(0)
    }
}

impl Add<u32> for Offset {
    type Output = Self;

    fn add(self, count: u32) -> Self {
        Self(self.0.saturating_add(count.into()))
    }
}

impl fmt::Display for Offset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Counts a partition's changes of leader, restarts included. Never negative.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct LeaderEpoch(i32);

impl LeaderEpoch {
    pub const FIRST: Self = Self(0);

    /// Refuses negatives, which mean "unknown" on the wire.
    pub fn new(raw: i32) -> Option<Self> {
        (0 <= raw).then_some(Self(raw))
    }

    pub fn get(self) -> i32 {
        self.0
    }

    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

/// How many times a cluster has been restored from its bucket. Leader epochs and producer ids carry
/// it in their high bits, so that a broker from before a restore can never outrank one from after.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Generation(u16);

impl Generation {
    pub const FIRST: Self = Self(0);
    const EPOCH_BITS: u32 = 20;
    const PRODUCER_BITS: u32 = 40;

    /// Refuses one whose epochs would not fit.
    pub fn new(raw: u16) -> Option<Self> {
        (i32::from(raw) <= i32::MAX >> Self::EPOCH_BITS).then_some(Self(raw))
    }

    pub fn of(producer: ProducerId) -> Self {
        Self((producer.0 >> Self::PRODUCER_BITS) as u16)
    }

    pub fn get(self) -> u16 {
        self.0
    }

    pub fn next(self) -> Option<Self> {
        Self::new(self.0 + 1)
    }

    pub fn first_epoch(self) -> LeaderEpoch {
        LeaderEpoch(i32::from(self.0) << Self::EPOCH_BITS)
    }

    pub fn first_producer(self) -> ProducerId {
        ProducerId(i64::from(self.0) << Self::PRODUCER_BITS)
    }
}

/// A broker's `node.id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(pub i32);

/// Tells a topic from an earlier one of the same name. Prints as Kafka prints it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TopicId(pub Uuid);

impl TopicId {
    pub fn random() -> Self {
        Self(random_id())
    }
}

impl FromStr for TopicId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut bytes = [0; 16];
        let is_whole = URL_SAFE_NO_PAD.decode_slice(text, &mut bytes) == Ok(bytes.len());
        is_whole.then(|| Self(Uuid::from_bytes(bytes))).ok_or("it is not a topic id")
    }
}

impl fmt::Display for TopicId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&URL_SAFE_NO_PAD.encode(self.0))
    }
}

/// Fixed at a cluster's first start. Prints as Kafka prints it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClusterId(pub Uuid);

impl ClusterId {
    pub fn random() -> Self {
        Self(random_id())
    }
}

impl fmt::Display for ClusterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&URL_SAFE_NO_PAD.encode(self.0))
    }
}

/// An id that does not print with a leading dash, which command lines would take for a flag.
fn random_id() -> Uuid {
    loop {
        let id = Uuid::new_v4();
        if !URL_SAFE_NO_PAD.encode(id).starts_with('-') {
            return id;
        }
    }
}

/// One partition of one topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PartitionId {
    pub topic: TopicId,
    pub index: u32,
}

impl fmt::Display for PartitionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.topic, self.index)
    }
}
