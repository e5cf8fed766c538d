//! Recognising a member and keeping it alive, by Heartbeat or by OffsetCommit.

use tierlog_protocol::{ErrorCode, Moment};

use super::{Caller, Classic, Phase};
use crate::groups::{Consumer, Groups, MemberId, Step};

impl Groups {
    /// `RebalanceInProgress` is how a member learns that it must join again.
    pub fn heartbeat(
        &mut self,
        step: &mut Step,
        group: &str,
        caller: Caller,
        generation: i32,
    ) -> Result<(), ErrorCode> {
        let as_guest =
            |it: &mut Consumer, step: &mut Step| it.guest_heartbeat(step, caller, generation);
        if let Some(outcome) = self.with_consumer(step, group, as_guest) {
            return outcome;
        }
        self.as_member(group, |classic| {
            let member = classic.current_member(caller, generation)?;
            classic.renew_session(step.now(), &member);
            match classic.phase {
                Phase::Preparing(_) => Err(ErrorCode::RebalanceInProgress),
                _ => Ok(()),
            }
        })
    }

    /// Serves a request that only a member may make. A group that does not exist has none.
    pub(super) fn as_member(
        &mut self,
        group: &str,
        serve: impl FnOnce(&mut Classic) -> Result<(), ErrorCode>,
    ) -> Result<(), ErrorCode> {
        if group.is_empty() {
            return Err(ErrorCode::InvalidGroupId);
        }
        self.with_classic(group, serve).unwrap_or(Err(ErrorCode::UnknownMemberId))
    }
}

impl Classic {
    /// Members may commit while a rebalance gathers, which is their last chance before they give
    /// up their partitions, but not once the new generation has begun without an assignment.
    pub fn admit_commit(
        &mut self,
        now: Moment,
        caller: Caller,
        generation: i32,
    ) -> Result<(), ErrorCode> {
        if generation < 0 && self.phase == Phase::Empty {
            return Ok(());
        }
        let member = self.current_member(caller, generation)?;
        if self.phase == Phase::Completing {
            return Err(ErrorCode::RebalanceInProgress);
        }
        self.renew_session(now, &member);
        Ok(())
    }

    pub(super) fn current_member(
        &self,
        caller: Caller,
        generation: i32,
    ) -> Result<MemberId, ErrorCode> {
        let (id, _) = self.members.identify(caller)?;
        if generation == self.generation {
            Ok(id.clone())
        } else {
            Err(ErrorCode::IllegalGeneration)
        }
    }

    /// A parked member cannot heartbeat, so its session starts only when it is answered.
    pub(super) fn renew_session(&mut self, now: Moment, id: &MemberId) {
        let parked = self.joining.contains_key(id) || self.syncing.contains_key(id);
        if !parked && let Some(member) = self.members.get(id) {
            self.sessions.set(id, now + member.profile.session_timeout);
        }
    }
}
