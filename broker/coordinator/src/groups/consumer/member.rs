//! What a member asks for, and what it holds.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tierlog_protocol::PartitionId;

use super::Partitions;
use crate::Text;
use crate::groups::InstanceId;
use crate::groups::classic::Protocol;

/// The epoch with which a member joins.
pub const JOINING: i32 = 0;
/// The epoch with which a member leaves for good.
pub const LEAVING: i32 = -1;
/// The epoch of a static member that has stopped, and whose partitions wait for its return.
pub const AWAY: i32 = -2;

/// What a member says about itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    pub instance: Option<InstanceId>,
    pub rack: Option<Text>,
    pub client_id: Text,
    pub client_host: Text,
    pub topics: BTreeSet<Text>,
    /// Empty if there is none.
    pub pattern: Text,
    pub rebalance_timeout: Duration,
    pub assignor: Option<Text>,
    pub guest: Option<Guest>,
}

/// The rest of the profile of a member that speaks the classic protocol.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Guest {
    pub session_timeout: Duration,
    /// Best liked first.
    pub protocols: Vec<Protocol>,
}

impl Profile {
    pub fn asks_the_same_as(&self, other: &Self) -> bool {
        self.topics == other.topics
            && self.pattern == other.pattern
            && self.assignor == other.assignor
    }
}

/// Partitions, each with the member epoch in which it was handed over.
pub type Tenures = BTreeMap<PartitionId, i32>;

/// How far a member has come towards its target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holding {
    pub epoch: i32,
    pub previous_epoch: i32,
    pub progress: Progress,
    pub assigned: Tenures,
    /// No longer assigned, but still the member's until it says otherwise.
    pub revoking: Tenures,
}

/// The numbers are those of the record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// It has all that its epoch gives it.
    Settled = 0,
    /// It stays in its epoch until it has given some partitions up.
    Revoking = 1,
    /// Others still hold some of its partitions.
    Waiting = 2,
}

impl Holding {
    pub const NOTHING: Self = Self {
        epoch: JOINING,
        previous_epoch: LEAVING,
        progress: Progress::Settled,
        assigned: Tenures::new(),
        revoking: Tenures::new(),
    };

    pub fn has_reached(&self, epoch: i32) -> bool {
        self.progress == Progress::Settled && self.epoch == epoch
    }

    pub fn partitions(&self) -> Partitions {
        self.assigned.keys().copied().collect()
    }

    pub fn held(&self) -> Partitions {
        self.assigned.keys().chain(self.revoking.keys()).copied().collect()
    }

    pub fn held_since(&self, partition: &PartitionId) -> Option<i32> {
        self.assigned.get(partition).or_else(|| self.revoking.get(partition)).copied()
    }

    /// What is kept for a static member's next process, which starts with nothing to revoke.
    pub fn set_aside(&self, epoch: i32) -> Self {
        let assigned = self.assigned.keys().map(|&partition| (partition, JOINING)).collect();
        Self { epoch, assigned, ..Self::NOTHING }
    }

    /// A member that missed an answer is one epoch behind, which is harmless if it owns nothing
    /// that it should not.
    pub fn recognises(&self, epoch: i32, owned: Option<&Partitions>) -> bool {
        let is_entitled =
            |owned: &Partitions| owned.iter().all(|it| self.assigned.contains_key(it));
        epoch == self.epoch || epoch == self.previous_epoch && owned.is_some_and(is_entitled)
    }
}
