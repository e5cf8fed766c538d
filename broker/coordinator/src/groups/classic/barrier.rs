//! The first half of a rebalance: holding every JoinGroup until the members are all there.

use std::mem;
use std::time::Duration;

use tierlog_protocol::{ErrorCode, Moment};

use super::{Classic, JoinOutcome, Phase};
use crate::Waiter;
use crate::groups::{GroupRecord, MemberId, Step};
use crate::timetable::Timetable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Barrier {
    pub deadline: Moment,
    warm_up: Option<WarmUp>,
}

/// A group that was empty cannot know whom to wait for. It waits until a whole `delay` passes
/// without a newcomer, so that a fleet that starts together rebalances once (KIP-134).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct WarmUp {
    delay: Duration,
    limit: Moment,
    saw_newcomer: bool,
}

impl Classic {
    /// Starts a rebalance, unless one is gathering already or there is nothing to rebalance.
    /// The caller finishes its changes and then calls [`Self::check_barrier`].
    pub(super) fn prepare_rebalance(&mut self, step: &mut Step, reason: &str) {
        if matches!(self.phase, Phase::Completing | Phase::Stable) {
            tracing::info!(group = ?self.id, generation = self.generation, "rebalancing: {reason}");
            self.refuse_syncs(step, ErrorCode::RebalanceInProgress);
            self.syncs_owed = Timetable::default();
            self.raise_barrier(step.now() + self.members.rebalance_timeout());
        }
    }

    pub(super) fn prepare_for_newcomer(&mut self, step: &mut Step, delay: Duration) {
        match &mut self.phase {
            Phase::Empty => {
                let limit = step.now() + self.members.rebalance_timeout();
                let warm_up = Some(WarmUp { delay, limit, saw_newcomer: false });
                self.phase = Phase::Preparing(Barrier { deadline: step.now() + delay, warm_up });
            }
            Phase::Preparing(Barrier { warm_up: Some(warm_up), .. }) => warm_up.saw_newcomer = true,
            _ => self.prepare_rebalance(step, "a new member joined"),
        }
    }

    fn raise_barrier(&mut self, deadline: Moment) {
        self.phase = Phase::Preparing(Barrier { deadline, warm_up: None });
    }

    pub(super) fn park_at_barrier(
        &mut self,
        step: &mut Step,
        member: &MemberId,
        waiter: Waiter<JoinOutcome>,
    ) {
        self.sessions.cancel(member);
        if let Some(superseded) = self.joining.insert(member.clone(), waiter) {
            step.reply(superseded, Err(ErrorCode::RebalanceInProgress));
        }
    }

    /// Opens the barrier if its time has come. Follows every join, departure and timeout.
    pub(super) fn check_barrier(&mut self, step: &mut Step) {
        let Phase::Preparing(Barrier { deadline, warm_up }) = &mut self.phase else { return };
        let now = step.now();
        let all_here = self.joining.len() == self.members.len() && self.invitations.is_empty();
        match warm_up {
            None if all_here => self.open_barrier(step),
            _ if now < *deadline => {}
            Some(WarmUp { delay, limit, saw_newcomer }) if *saw_newcomer && now < *limit => {
                *saw_newcomer = false;
                *deadline = (now + *delay).min(*limit);
            }
            _ => self.open_barrier(step),
        }
    }

    fn open_barrier(&mut self, step: &mut Step) {
        self.evict_latecomers(step);
        let incumbent = self.leader.as_ref().filter(|leader| self.joining.contains_key(*leader));
        match incumbent.or(self.joining.keys().next()).cloned() {
            Some(leader) => self.start_generation(step, leader),
            None if self.members.is_empty() => self.become_empty(step),
            // Only absent static members remain. They will come back, or their sessions will lapse.
            None => self.keep_waiting(step.now()),
        }
    }

    /// A static member keeps its place for as long as its session lasts.
    fn evict_latecomers(&mut self, step: &mut Step) {
        let late = (self.members.iter())
            .filter(|(id, it)| it.profile.instance.is_none() && !self.joining.contains_key(*id));
        for member in Vec::from_iter(late.map(|(id, _)| id.clone())) {
            self.evict(step, &member, "it did not join the rebalance in time");
        }
    }

    /// Always moves the deadline forward, since a rebalance timeout of zero would spin.
    fn keep_waiting(&mut self, now: Moment) {
        self.raise_barrier(now + self.members.rebalance_timeout().max(Duration::from_secs(1)));
    }

    fn start_generation(&mut self, step: &mut Step, leader: MemberId) {
        self.advance(Phase::Completing, Some(leader));
        for (member, waiter) in mem::take(&mut self.joining) {
            step.reply(waiter, Ok(JoinOutcome::Joined(self.joined(&member))));
        }
        let sync_deadline = step.now() + self.members.rebalance_timeout();
        for (id, member) in self.members.iter() {
            self.sessions.set(id, step.now() + member.profile.session_timeout);
            self.syncs_owed.set(id, sync_deadline);
        }
    }

    fn become_empty(&mut self, step: &mut Step) {
        self.advance(Phase::Empty, None);
        tracing::info!(group = ?self.id, generation = self.generation, "the group is empty");
        let roster = self.draw_up_roster(step.now(), |_| None);
        step.write(GroupRecord::Group(self.id.clone(), Some(roster)));
    }

    fn advance(&mut self, phase: Phase, leader: Option<MemberId>) {
        self.phase = phase;
        // Negative generations are reserved for callers that are not members.
        self.generation = self.generation.checked_add(1).unwrap_or(1);
        self.protocol = leader.as_ref().and_then(|leader| self.members.elect_protocol(leader));
        self.leader = leader;
    }
}
