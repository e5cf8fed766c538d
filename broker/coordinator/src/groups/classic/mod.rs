//! The classic membership protocol, in which the members work out their own assignment.
//!
//! ```text
//!            a member joins              all have joined,
//!   Empty ──────────────────▶ Preparing ─────────────────▶ Completing
//!     ▲                        │  ▲  ▲    or time is up      │    │
//!     └────────────────────────┘  │  └───────────────────────┘    │ the leader syncs
//!           nobody is left        │   a member comes, goes        ▼
//!                                 └─────── or changes ───────── Stable
//! ```
//!
//! Only the two resting phases are stored, as a [`Roster`]. A new coordinator starts from the last
//! one, and the members of an interrupted rebalance find out by their next request.

mod applicant;
mod barrier;
mod describe;
mod handover;
mod join;
mod leave;
mod members;
mod roster;
mod session;
mod static_member;
mod subscription;
mod sync;

use std::collections::BTreeMap;

use tierlog_protocol::Moment;

pub use self::applicant::{Applicant, JoinRequest};
use self::barrier::Barrier;
pub use self::describe::{Description, MemberDescription};
pub use self::handover::Handover;
pub use self::join::{JoinOutcome, Joined, Peer};
use self::members::Members;
pub use self::members::{Caller, Member, Profile, Protocol};
pub use self::roster::Roster;
pub use self::subscription::TopicsInUse;
pub use self::sync::{SyncRequest, Synced};
use super::{GroupId, GroupState, MemberId, Step};
use crate::timetable::Timetable;
use crate::{Text, Waiter};

/// One group's membership.
#[derive(Default)]
pub struct Classic {
    id: GroupId,
    /// The durable state, and the only copy of the assignments. The other fields are soft.
    roster: Option<Roster>,

    phase: Phase,
    generation: i32,
    /// Such as `consumer` or `connect`. Empty if the group has never had a member.
    protocol_type: Text,
    /// This generation's protocol. For consumers, the name of an assignor.
    protocol: Option<Text>,
    leader: Option<MemberId>,
    members: Members,

    /// Members parked in JoinGroup. Empty outside [`Phase::Preparing`].
    joining: BTreeMap<MemberId, Waiter<JoinOutcome>>,
    /// Members parked in SyncGroup. Empty outside [`Phase::Completing`].
    syncing: BTreeMap<MemberId, Waiter<Synced>>,

    /// When each member's session lapses. A parked member has none, unless it is a newcomer.
    sessions: Timetable,
    /// Ids that were handed out and not yet used to join.
    invitations: Timetable,
    /// Members that have yet to send SyncGroup in this generation.
    syncs_owed: Timetable,

    uncounted_rebalances: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Empty,
    /// Waiting for the members to join.
    Preparing(Barrier),
    /// Waiting for the leader's assignment.
    Completing,
    Stable,
}

impl Classic {
    pub fn new(id: GroupId) -> Self {
        Self { id, ..Self::default() }
    }

    pub fn id(&self) -> &GroupId {
        &self.id
    }

    pub fn protocol_type(&self) -> &Text {
        &self.protocol_type
    }

    pub fn size(&self) -> usize {
        self.members.len()
    }

    pub fn state(&self) -> GroupState {
        match self.phase {
            Phase::Empty => GroupState::Empty,
            Phase::Preparing(_) => GroupState::PreparingRebalance,
            Phase::Completing => GroupState::CompletingRebalance,
            Phase::Stable => GroupState::Stable,
        }
    }

    /// Whether nobody is here, and nobody is expected.
    pub fn is_deserted(&self) -> bool {
        self.phase == Phase::Empty && self.invitations.is_empty()
    }

    /// Whether there is nothing to remember.
    pub fn is_blank(&self) -> bool {
        self.roster.is_none() && self.is_deserted()
    }

    /// The rebalances completed since the last call.
    pub fn take_rebalance_count(&mut self) -> u64 {
        std::mem::take(&mut self.uncounted_rebalances)
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        let barrier = match self.phase {
            Phase::Preparing(barrier) => Some(barrier.deadline),
            _ => None,
        };
        let timetables = [&self.sessions, &self.invitations, &self.syncs_owed];
        timetables.into_iter().filter_map(Timetable::earliest).chain(barrier).min()
    }

    pub fn expire(&mut self, step: &mut Step) {
        let now = step.now();
        let _unused = self.invitations.take_due(now);
        let (silent, unsynced) = (self.sessions.take_due(now), self.syncs_owed.take_due(now));
        for member in &silent {
            self.evict(step, member, "its session timed out");
        }
        for member in &unsynced {
            self.evict(step, member, "it did not ask for its assignment in time");
        }
        if !silent.is_empty() || !unsynced.is_empty() {
            self.prepare_rebalance(step, "a member timed out");
        }
        self.check_barrier(step);
    }
}
