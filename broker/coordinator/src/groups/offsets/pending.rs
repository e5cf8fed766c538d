//! Offsets committed in a transaction, which nobody sees until its marker.
//!
//! Of two commits for a partition, the one that is later in the log wins, whichever takes effect
//! first. Compaction keeps that one, so any other rule would change the answer at a restart.

use tierlog_protocol::batch::{Outcome, ProducerId};

use super::{Committed, Offsets};
use crate::groups::record::OffsetKey;
use crate::groups::{GroupRecord, Groups};
use crate::{Machine, Text};

/// One open transaction's commit for one partition.
#[derive(Debug, PartialEq, Eq)]
pub struct Pending {
    producer: ProducerId,
    /// `None` once a later commit has taken effect.
    committed: Option<Committed>,
}

impl Pending {
    pub(super) fn supersede(&mut self) {
        self.committed = None;
    }
}

impl Groups {
    pub(in crate::groups) fn hold_back(&mut self, producer: ProducerId, record: GroupRecord) {
        // Nothing else is ever written in a transaction.
        let GroupRecord::Offset(OffsetKey { group, topic, partition }, committed @ Some(_)) =
            record
        else {
            return self.apply(record);
        };
        self.in_transaction.entry(producer).or_default().insert(group.clone());
        let queue = self.get_or_create(group).offsets.pending_mut(topic, partition);
        queue.retain(|earlier| earlier.producer != producer);
        queue.push(Pending { producer, committed });
    }

    pub(in crate::groups) fn settle_offsets(&mut self, producer: ProducerId, outcome: Outcome) {
        for id in self.in_transaction.remove(&producer).unwrap_or_default() {
            if let Some(group) = self.groups.get_mut(&id) {
                group.offsets.settle(producer, outcome);
            }
        }
    }
}

impl Offsets {
    pub fn is_pending(&self, topic: &str, partition: i32) -> bool {
        self.pending.get(topic).is_some_and(|partitions| partitions.contains_key(&partition))
    }

    /// The partitions for which an open transaction has committed.
    pub fn pending(&self) -> impl Iterator<Item = (&Text, i32)> {
        let topics = self.pending.iter();
        topics.flat_map(|(topic, partitions)| partitions.keys().map(move |&index| (topic, index)))
    }

    fn pending_mut(&mut self, topic: Text, partition: i32) -> &mut Vec<Pending> {
        self.pending.entry(topic).or_default().entry(partition).or_default()
    }

    fn settle(&mut self, producer: ProducerId, outcome: Outcome) {
        self.pending.retain(|topic, partitions| {
            partitions.retain(|&partition, queue| {
                if let Some(place) = queue.iter().position(|it| it.producer == producer)
                    && let (Some(it), Outcome::Commit) = (queue.remove(place).committed, outcome)
                {
                    queue[..place].iter_mut().for_each(Pending::supersede);
                    self.visible.entry(topic.clone()).or_default().insert(partition, it);
                }
                !queue.is_empty()
            });
            !partitions.is_empty()
        });
    }
}
