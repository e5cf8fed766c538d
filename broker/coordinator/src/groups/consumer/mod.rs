//! The consumer protocol of KIP-848, in which the coordinator assigns and nobody waits at a barrier.
//!
//! ```text
//!   members or topics change        the assignor runs          each member, at its own pace
//!  ─────────────────────────▶ group ─────────────────▶ target ─────────────────────────────▶ member
//!                             epoch                    epoch    gives up, then takes on      epoch
//! ```
//!
//! No partition is ever held by two members: one is handed on only when its holder has said that it
//! let go, or has been removed.
//!
//! Each stage reads what the one before it wrote in the same step, so [`Consumer::write`] applies a
//! change at once. A change replaces all that its key names, so the runtime's `apply` repeats it
//! without effect.

mod assignor;
mod change;
mod commit;
mod describe;
mod embedded;
mod guest;
mod heartbeat;
mod member;
mod migration;
mod reconcile;
mod request;
mod roll;
mod subscriptions;
mod target;

use std::collections::{BTreeMap, BTreeSet};

use tierlog_protocol::{Moment, PartitionId};

pub use self::assignor::Assignor;
pub use self::change::Change;
use self::change::{GroupEpoch, TargetEpoch};
pub use self::describe::{ConsumerDescription, ConsumerMemberDescription};
pub use self::embedded::assigned_in;
pub use self::heartbeat::Standing;
use self::member::{Holding, Profile, Progress};
pub use self::request::HeartbeatRequest;
pub use self::subscriptions::Sight;
use self::subscriptions::Subscriptions;
use super::{ConsumerConfig, GroupId, GroupRecord, GroupState, InstanceId, MemberId, Step};
use crate::Rejection;
use crate::timetable::Timetable;

pub type Partitions = BTreeSet<PartitionId>;

/// The protocol type of every such group, and of the classic groups that can become one.
pub const PROTOCOL_TYPE: &str = "consumer";

/// One group's membership.
pub struct Consumer {
    id: GroupId,
    config: ConsumerConfig,
    stored: Stored,

    subscriptions: Subscriptions,
    /// The member that stands for each static instance.
    instances: BTreeMap<InstanceId, MemberId>,
    /// When each member's session lapses.
    sessions: Timetable,
    /// When a member must have done what a rebalance asked of it.
    dues: Timetable,
    uncounted_rebalances: u64,
}

/// The durable state. There is a field for each kind of key, so compaction may leave the records in
/// any order. A member exists while it has a profile.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Stored {
    group: GroupEpoch,
    target: TargetEpoch,
    profiles: BTreeMap<MemberId, Profile>,
    targets: BTreeMap<MemberId, Partitions>,
    holdings: BTreeMap<MemberId, Holding>,
}

impl Consumer {
    pub fn new(id: GroupId, config: ConsumerConfig) -> Self {
        Self {
            id,
            config,
            stored: Stored::default(),
            subscriptions: Subscriptions::default(),
            instances: BTreeMap::new(),
            sessions: Timetable::default(),
            dues: Timetable::default(),
            uncounted_rebalances: 0,
        }
    }

    pub fn apply(&mut self, change: Change) {
        fn set<T>(map: &mut BTreeMap<MemberId, T>, member: MemberId, value: Option<T>) {
            match value {
                Some(value) => map.insert(member, value),
                None => map.remove(&member),
            };
        }
        let stored = &mut self.stored;
        match change {
            Change::Group(epoch) => stored.group = epoch.unwrap_or_default(),
            Change::TargetEpoch(epoch) => stored.target = epoch.unwrap_or_default(),
            Change::Profile(member, profile) => set(&mut stored.profiles, member, profile),
            Change::Target(member, target) => set(&mut stored.targets, member, target),
            Change::Holding(member, holding) => set(&mut stored.holdings, member, holding),
        }
    }

    fn write(&mut self, step: &mut Step, change: Change) {
        step.write(GroupRecord::Consumer(self.id.clone(), change.clone()));
        self.apply(change);
    }

    /// Derives the soft state. Every member gets a fresh session, and fresh time to revoke.
    pub fn resume(&mut self, step: &Step) {
        self.subscriptions.resolve(step, &self.stored);
        for (id, profile) in &self.stored.profiles {
            self.instances.extend(profile.instance.clone().map(|instance| (instance, id.clone())));
            self.sessions.set(id, step.now() + self.session_timeout(step, profile));
            if self.stored.holding(id).progress == Progress::Revoking {
                self.dues.set(id, step.now() + profile.rebalance_timeout);
            }
        }
    }

    pub fn size(&self) -> usize {
        self.stored.profiles.len()
    }

    pub fn state(&self) -> GroupState {
        let Stored { group, target, profiles, .. } = &self.stored;
        if profiles.is_empty() {
            GroupState::Empty
        } else if target.epoch != group.epoch {
            GroupState::Assigning
        } else if profiles.keys().all(|id| self.stored.holding(id).has_reached(target.epoch)) {
            GroupState::Stable
        } else {
            GroupState::Reconciling
        }
    }

    /// When the last member went, which is when the empty target was drawn up.
    pub fn empty_since(&self) -> Option<Moment> {
        self.stored.profiles.is_empty().then_some(self.stored.target.drawn_at)
    }

    /// The targets drawn up since the last call.
    pub fn take_rebalance_count(&mut self) -> u64 {
        std::mem::take(&mut self.uncounted_rebalances)
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        self.sessions.earliest().into_iter().chain(self.dues.earliest()).min()
    }

    pub fn expire(&mut self, step: &mut Step) {
        for member in self.sessions.take_due(step.now()) {
            self.evict(step, &member, "its session timed out");
        }
        for member in self.dues.take_due(step.now()) {
            self.evict(step, &member, "it did not keep up with a rebalance");
        }
    }

    /// Writes a tombstone for every record, the group's own last.
    pub fn erase(&self, step: &mut Step) {
        let members = self.stored.profiles.keys().flat_map(Change::member_tombstones);
        for change in members.chain([Change::TargetEpoch(None), Change::Group(None)]) {
            step.write(GroupRecord::Consumer(self.id.clone(), change));
        }
    }

    #[cfg(test)]
    pub fn stored(&self) -> &Stored {
        &self.stored
    }
}

impl Stored {
    fn holding(&self, member: &str) -> &Holding {
        static NOTHING: Holding = Holding::NOTHING;
        self.holdings.get(member).unwrap_or(&NOTHING)
    }

    fn target_of(&self, member: &str) -> &Partitions {
        static NOTHING: Partitions = Partitions::new();
        self.targets.get(member).unwrap_or(&NOTHING)
    }
}
