//! Committed offsets. All of this state is durable: requests here only read it and write records.

mod commit;
mod committed;
mod fetch;
mod removal;

use std::collections::BTreeMap;

pub use self::commit::{CommitRequest, PartitionCommit};
pub use self::committed::Committed;
pub use self::fetch::OffsetsView;
use crate::Text;

/// One group's offsets, by topic name and partition. No topic is without a partition.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Offsets(BTreeMap<Text, BTreeMap<i32, Committed>>);

impl Offsets {
    pub fn insert(&mut self, topic: Text, partition: i32, committed: Committed) {
        self.0.entry(topic).or_default().insert(partition, committed);
    }

    pub fn remove(&mut self, topic: &str, partition: i32) {
        let Some(partitions) = self.0.get_mut(topic) else { return };
        partitions.remove(&partition);
        if partitions.is_empty() {
            self.0.remove(topic);
        }
    }

    pub fn get(&self, topic: &str, partition: i32) -> Option<&Committed> {
        self.0.get(topic)?.get(&partition)
    }

    pub fn len(&self) -> usize {
        self.0.values().map(BTreeMap::len).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Text, i32, &Committed)> {
        self.0.iter().flat_map(|(topic, partitions)| {
            partitions.iter().map(move |(&partition, committed)| (topic, partition, committed))
        })
    }
}
