//! Turns the broker's values into the protocol's fields and sentinels, and back.

use std::collections::{BTreeMap, HashSet};
use std::hash::Hash;
use std::time::Duration;

use kafka_protocol::protocol::StrBytes;
use tierlog_coordinator::groups::{Caller, Partitions};
use tierlog_protocol::{ErrorCode, LeaderEpoch, TopicId};
use tierlog_storage::Isolation;

use super::Peer;
use crate::refusal::Refusal;

/// Stands for the authorized operations that a request did not ask about.
const OPERATIONS_OMITTED: i32 = i32::MIN;
/// Read, write, create, delete, alter, describe, describe configs and alter configs.
pub const ALL_TOPIC_OPERATIONS: i32 = 0b1101_1111_1000;
/// Create, alter, describe, cluster action, describe configs, alter configs and idempotent write.
pub const ALL_CLUSTER_OPERATIONS: i32 = 0b1_1111_1010_0000;
/// Read, delete, describe, describe configs and alter configs.
pub const ALL_GROUP_OPERATIONS: i32 = 0b1101_0100_1000;

pub fn operations(asked: bool, allowed: i32) -> i32 {
    if asked { allowed } else { OPERATIONS_OMITTED }
}

pub fn text(text: impl ToString) -> StrBytes {
    StrBytes::from_string(text.to_string())
}

/// The error code and the error message of an outcome.
pub fn error<T>(outcome: &Result<T, Refusal>) -> (i16, Option<StrBytes>) {
    outcome
        .as_ref()
        .err()
        .map_or((0, None), |refusal| (refusal.code.code(), refusal.message.as_ref().map(text)))
}

pub fn code(outcome: Result<(), ErrorCode>) -> i16 {
    outcome.err().map_or(0, |error| error.code())
}

pub fn caller<'a>(member: &'a str, instance: &'a Option<StrBytes>) -> Caller<'a> {
    Caller { member, instance: instance.as_deref() }
}

/// The slash is how Java prints an address, and tools expect it.
pub fn host(peer: &Peer) -> String {
    format!("/{}", peer.address.ip().to_canonical())
}

pub fn by_topic(partitions: &Partitions) -> impl Iterator<Item = (TopicId, Vec<i32>)> {
    let mut topics = BTreeMap::<_, Vec<_>>::new();
    for partition in partitions {
        topics.entry(partition.topic).or_default().push(partition.index.cast_signed());
    }
    topics.into_iter()
}

pub fn epoch(epoch: Option<LeaderEpoch>) -> i32 {
    epoch.map_or(-1, LeaderEpoch::get)
}

pub fn isolation(level: i8) -> Isolation {
    if level == 1 { Isolation::Committed } else { Isolation::Uncommitted }
}

/// A negative wait is no wait.
pub fn duration(millis: i32) -> Duration {
    Duration::from_millis(millis.try_into().unwrap_or(0))
}

/// The first item with each key. Most requests get one answer for a thing that they name twice.
pub fn distinct<'a, T, K: Hash + Eq>(items: &'a [T], key: impl Fn(&'a T) -> K) -> Vec<&'a T> {
    let mut seen = HashSet::new();
    items.iter().filter(|item| seen.insert(key(item))).collect()
}

/// The items that a request names more than once, which Kafka refuses.
pub struct Repeated<T>(HashSet<T>);

impl<T: Hash + Eq + Clone> Repeated<T> {
    pub fn among(items: impl IntoIterator<Item = T>) -> Self {
        let mut seen = HashSet::new();
        Self(items.into_iter().filter(|item| !seen.insert(item.clone())).collect())
    }

    pub fn refuse(&self, item: &T, noun: &str) -> Result<(), Refusal> {
        if self.0.contains(item) {
            return Err(Refusal::new(
                ErrorCode::InvalidRequest,
                format!("The request names this {noun} twice."),
            ));
        }
        Ok(())
    }
}
