//! Committed offsets. All of this state is durable: requests here only read it and write records.

mod clamp;
mod commit;
mod committed;
mod fetch;
mod pending;
mod removal;

use std::collections::BTreeMap;

pub use self::commit::{CommitRequest, PartitionCommit};
pub use self::committed::Committed;
pub use self::fetch::OffsetsView;
use self::pending::Pending;
use crate::Text;

/// By topic name and partition. No topic is without a partition.
type ByPartition<T> = BTreeMap<Text, BTreeMap<i32, T>>;

/// One group's offsets.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Offsets {
    visible: ByPartition<Committed>,
    /// In the order of the log, and never empty.
    pending: ByPartition<Vec<Pending>>,
}

impl Offsets {
    pub fn insert(&mut self, topic: Text, partition: i32, committed: Committed) {
        let queue = self.pending.get_mut(&topic).and_then(|it| it.get_mut(&partition));
        queue.into_iter().flatten().for_each(Pending::supersede);
        self.visible.entry(topic).or_default().insert(partition, committed);
    }

    pub fn remove(&mut self, topic: &str, partition: i32) {
        remove(&mut self.visible, topic, partition);
        remove(&mut self.pending, topic, partition);
    }

    pub fn get(&self, topic: &str, partition: i32) -> Option<&Committed> {
        self.visible.get(topic)?.get(&partition)
    }

    pub fn len(&self) -> usize {
        self.visible.values().map(BTreeMap::len).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Text, i32, &Committed)> {
        self.visible.iter().flat_map(|(topic, partitions)| {
            partitions.iter().map(move |(&partition, committed)| (topic, partition, committed))
        })
    }

    /// Each partition that has an offset, visible or pending.
    pub fn partitions(&self) -> impl Iterator<Item = (&Text, i32)> {
        let only_pending = self.pending().filter(|&(topic, it)| self.get(topic, it).is_none());
        self.iter().map(|(topic, partition, _)| (topic, partition)).chain(only_pending)
    }
}

fn remove<T>(topics: &mut ByPartition<T>, topic: &str, partition: i32) {
    let Some(partitions) = topics.get_mut(topic) else { return };
    partitions.remove(&partition);
    if partitions.is_empty() {
        topics.remove(topic);
    }
}
