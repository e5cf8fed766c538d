//! The group coordinator: who belongs to each group, and how far each group has read.
//!
//! The two halves meet only in [`Group`]. `classic` is the membership protocol of JoinGroup and
//! SyncGroup, and `consumer` that of ConsumerGroupHeartbeat. `offsets` asks three things of them: who
//! may commit, which topics are in use, and since when nobody has been there. A `share` group has no
//! offsets here, and only takes its id from the same stock.

mod admin;
mod classic;
mod config;
mod consumer;
mod membership;
mod offsets;
mod record;
mod share;
mod survey;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::{BTreeMap, BTreeSet};

use tierlog_protocol::batch::{Outcome, ProducerId};
use tierlog_protocol::{ErrorCode, Moment};

pub use self::admin::{Census, GroupState, ListFilter, Listing};
use self::classic::Classic;
pub use self::classic::{
    Caller, Description, JoinOutcome, JoinRequest, Joined, MemberDescription, Peer, SyncRequest,
    Synced,
};
pub use self::config::{ConsumerConfig, GroupConfig, ShareConfig};
pub use self::consumer::{
    Assignor, ConsumerDescription, ConsumerMemberDescription, HeartbeatRequest, Partitions, Sight,
    Standing,
};
use self::consumer::{Change, Consumer};
use self::offsets::Offsets;
pub use self::offsets::{CommitRequest, Committed, OffsetsView, PartitionCommit};
pub use self::record::GroupRecord;
use self::share::Share;
pub use self::share::{ShareDescription, ShareHeartbeat, ShareMember, Worker};
pub use self::survey::{Reader, Survey};
use crate::timetable::Timetable;
use crate::{Machine, Text};

pub type GroupId = Text;
pub type MemberId = Text;
/// The `group.instance.id` by which a static member is known across its restarts.
pub type InstanceId = Text;

type Step = crate::Step<GroupRecord>;

/// The groups of one partition of `__consumer_offsets`.
pub struct Groups {
    config: GroupConfig,
    groups: BTreeMap<GroupId, Group>,
    /// No id is in both.
    shares: BTreeMap<GroupId, Share>,
    /// Each group's earliest deadline. [`Self::with_classic`] and its like keep it current.
    timers: Timetable,
    /// The groups for which each open transaction has committed offsets.
    in_transaction: BTreeMap<ProducerId, BTreeSet<GroupId>>,
    /// When to look for expired offsets. `None` until the replay is over.
    next_sweep: Option<Moment>,
    random: fastrand::Rng,
    rebalances: u64,
}

struct Group {
    /// Blank while the group is a consumer group.
    classic: Classic,
    consumer: Option<Box<Consumer>>,
    offsets: Offsets,
}

impl Groups {
    /// `seed` decides the member ids, so no two coordinators of a group may share one.
    pub fn new(config: GroupConfig, seed: u64) -> Self {
        Self {
            config,
            groups: BTreeMap::new(),
            shares: BTreeMap::new(),
            timers: Timetable::default(),
            in_transaction: BTreeMap::new(),
            next_sweep: None,
            random: fastrand::Rng::with_seed(seed),
            rebalances: 0,
        }
    }

    /// A group that exists always has room.
    fn require_room_for(&self, id: &str) -> Result<(), ErrorCode> {
        let has_room = self.groups.len() + self.shares.len() < self.config.max_groups
            || self.groups.contains_key(id);
        has_room.then_some(()).ok_or(ErrorCode::PolicyViolation)
    }

    /// For a request of a classic or consumer group, which is refused with `code`.
    fn require_no_share(&self, id: &str, code: ErrorCode) -> Result<(), ErrorCode> {
        if self.is_share(id) { Err(code) } else { Ok(()) }
    }

    fn get_or_create(&mut self, id: GroupId) -> &mut Group {
        self.groups.entry(id).or_insert_with_key(|id| Group {
            classic: Classic::new(id.clone()),
            consumer: None,
            offsets: Offsets::default(),
        })
    }

    /// The one way to change a classic group's membership. `None` if there is no such group.
    fn with_classic<T>(&mut self, id: &str, change: impl FnOnce(&mut Classic) -> T) -> Option<T> {
        let classic = &mut self.groups.get_mut(id).filter(|it| it.consumer.is_none())?.classic;
        let outcome = change(classic);
        self.rebalances += classic.take_rebalance_count();
        match classic.next_deadline() {
            Some(deadline) => self.timers.set(classic.id(), deadline),
            None => _ = self.timers.cancel(id),
        }
        Some(outcome)
    }

    /// The one way to change a consumer group's membership. `None` if there is no such group.
    fn with_consumer<T>(
        &mut self,
        step: &mut Step,
        id: &str,
        change: impl FnOnce(&mut Consumer, &mut Step) -> T,
    ) -> Option<T> {
        let group = self.groups.get_mut(id)?;
        let consumer = group.consumer.as_mut()?;
        let outcome = change(consumer, step);
        self.rebalances += consumer.take_rebalance_count();
        match consumer.next_deadline() {
            Some(deadline) => self.timers.set(group.classic.id(), deadline),
            None => _ = self.timers.cancel(id),
        }
        if self.config.consumer.downgrades && consumer.has_only_guests() {
            self.downgrade(step, id);
        }
        Some(outcome)
    }

    fn consumer(&self, id: &str) -> Option<&Consumer> {
        self.groups.get(id)?.consumer.as_deref()
    }

    /// Ends one kind of membership, and with it the group if nothing else is left.
    fn end_membership(&mut self, id: &GroupId, end: impl FnOnce(&mut Group)) {
        let Some(group) = self.groups.get_mut(id) else { return };
        end(group);
        if group.consumer.is_none()
            && group.classic.is_blank()
            && group.offsets.partitions().next().is_none()
        {
            self.groups.remove(id);
            self.timers.cancel(id);
        }
    }
}

impl Machine for Groups {
    type Record = GroupRecord;

    fn apply(&mut self, record: GroupRecord) {
        match record {
            GroupRecord::Offset(key, Some(committed)) => {
                self.get_or_create(key.group).offsets.insert(key.topic, key.partition, committed);
            }
            GroupRecord::Offset(key, None) => {
                if let Some(group) = self.groups.get_mut(&key.group) {
                    group.offsets.remove(&key.topic, key.partition);
                }
            }
            GroupRecord::Group(id, Some(roster)) => self.get_or_create(id).classic.apply(roster),
            GroupRecord::Group(id, None) => {
                self.end_membership(&id, |group| group.classic = Classic::new(id.clone()));
            }
            GroupRecord::Share(id, change) => self.apply_share(id, change),
            GroupRecord::Consumer(id, Change::Group(None)) => {
                self.end_membership(&id, |group| group.consumer = None);
            }
            GroupRecord::Consumer(id, change) => {
                if self.consumer(&id).is_none() && !change.is_tombstone() {
                    let consumer = Consumer::new(id.clone(), self.config.consumer.clone());
                    self.get_or_create(id.clone()).consumer = Some(Box::new(consumer));
                }
                if let Some(consumer) = self.groups.get_mut(&id).and_then(|it| it.consumer.as_mut())
                {
                    consumer.apply(change);
                }
            }
        }
    }

    fn apply_in_transaction(&mut self, producer: ProducerId, record: GroupRecord) {
        self.hold_back(producer, record);
    }

    fn apply_marker(&mut self, producer: ProducerId, outcome: Outcome) {
        self.settle_offsets(producer, outcome);
    }

    fn resume(&mut self, step: &mut Step) {
        self.next_sweep = Some(step.now() + self.config.retention_check_interval);
        let max_size = self.config.max_size;
        for id in Vec::from_iter(self.groups.keys().cloned()) {
            self.with_classic(&id, |classic| classic.resume(step, max_size));
            self.with_consumer(step, &id, |consumer, step| consumer.resume(step));
        }
        self.resume_shares(step);
    }

    fn next_deadline(&self) -> Option<Moment> {
        self.timers.earliest().into_iter().chain(self.next_sweep).min()
    }

    fn expire(&mut self, step: &mut Step) {
        // The sweep goes first. It reads when a group became empty from the stored roster, which
        // would be stale for a group that the timers had emptied in this same step.
        if self.next_sweep.is_some_and(|due| due <= step.now()) {
            self.next_sweep = Some(step.now() + self.config.retention_check_interval);
            self.sweep(step);
        }
        for id in self.timers.take_due(step.now()) {
            self.with_classic(&id, |classic| classic.expire(step));
            self.with_consumer(step, &id, Consumer::expire);
            self.expire_share(step, &id);
        }
    }

    fn forget_deleted_topics(&mut self, step: &mut Step) {
        self.drop_orphaned_offsets(step);
    }
}
