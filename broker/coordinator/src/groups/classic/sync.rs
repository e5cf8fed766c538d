//! SyncGroup, the second half of a rebalance: the leader hands in the assignment, and every member
//! collects its part. Assignments are opaque bytes.

use std::collections::BTreeMap;
use std::mem;

use bytes::Bytes;
use tierlog_protocol::ErrorCode;

use super::{Caller, Classic, Phase, Roster};
use crate::groups::{GroupRecord, Groups, Step};
use crate::{Text, Waiter};

#[derive(Clone, Debug)]
pub struct SyncRequest<'a> {
    pub group: &'a str,
    pub caller: Caller<'a>,
    pub generation: i32,
    /// What the member believes was agreed, if it says (KIP-559).
    pub protocol_type: Option<&'a str>,
    pub protocol: Option<&'a str>,
    /// By member id. Only the leader's count.
    pub assignments: BTreeMap<&'a str, &'a [u8]>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Synced {
    pub protocol_type: Text,
    pub protocol: Text,
    pub assignment: Bytes,
}

impl Groups {
    /// On success `waiter` is answered, in this step or when the leader has synced.
    pub fn sync(
        &mut self,
        step: &mut Step,
        request: &SyncRequest,
        waiter: Waiter<Synced>,
    ) -> Result<(), ErrorCode> {
        if let Some(outcome) =
            self.with_consumer(step, request.group, |it, step| it.guest_sync(step, request))
        {
            step.reply(waiter, outcome);
            return Ok(());
        }
        self.as_member(request.group, |classic| classic.sync(step, request, waiter))
    }
}

impl Classic {
    fn sync(
        &mut self,
        step: &mut Step,
        request: &SyncRequest,
        waiter: Waiter<Synced>,
    ) -> Result<(), ErrorCode> {
        let member = self.current_member(request.caller, request.generation)?;
        if request.protocol_type.is_some_and(|named| *named != *self.protocol_type)
            || request.protocol.is_some_and(|named| Some(named) != self.protocol.as_deref())
        {
            return Err(ErrorCode::InconsistentGroupProtocol);
        }

        self.syncs_owed.cancel(&member);
        match (self.phase, &self.roster) {
            (Phase::Stable, Some(roster)) => step.reply(waiter, Ok(synced(roster, &member))),
            (Phase::Completing, _) => {
                self.sessions.cancel(&member);
                if let Some(superseded) = self.syncing.insert(member.clone(), waiter) {
                    step.reply(superseded, Err(ErrorCode::RebalanceInProgress));
                }
                if self.is_leader(&member) {
                    self.settle(step, &request.assignments);
                }
            }
            _ => return Err(ErrorCode::RebalanceInProgress),
        }
        Ok(())
    }

    /// Stores the leader's assignment and hands it out. A member left out gets an empty one.
    fn settle(&mut self, step: &mut Step, assignments: &BTreeMap<&str, &[u8]>) {
        let assignment =
            |member: &str| assignments.get(member).copied().map(Bytes::copy_from_slice);
        let roster = self.draw_up_roster(step.now(), assignment);
        if !roster.fits_in_a_record() {
            self.refuse_syncs(step, ErrorCode::UnknownServerError);
            return self.prepare_rebalance(step, "the assignment is too large to store");
        }

        let (generation, members) = (self.generation, self.members.len());
        tracing::info!(group = ?self.id, generation, members, "the group is stable");
        self.phase = Phase::Stable;
        self.uncounted_rebalances += 1;
        self.answer_syncs(step, |member| Ok(synced(&roster, member)));
        step.write(GroupRecord::Group(self.id.clone(), Some(roster)));
    }

    pub(super) fn refuse_syncs(&mut self, step: &mut Step, error: ErrorCode) {
        self.answer_syncs(step, |_| Err(error));
    }

    fn answer_syncs(
        &mut self,
        step: &mut Step,
        answer: impl Fn(&str) -> Result<Synced, ErrorCode>,
    ) {
        for (member, waiter) in mem::take(&mut self.syncing) {
            step.reply(waiter, answer(&member));
            self.renew_session(step.now(), &member);
        }
    }
}

fn synced(roster: &Roster, member: &str) -> Synced {
    Synced {
        protocol_type: roster.protocol_type.clone(),
        protocol: roster.protocol.clone().unwrap_or_default(),
        assignment: roster.assignment(member).unwrap_or_default(),
    }
}
