//! A static member that restarts takes over its former self's place, if possible without a
//! rebalance (KIP-345). It gets a new member id, which fences the old process.

use tierlog_protocol::ErrorCode;

use super::applicant::Applicant;
use super::{Classic, JoinOutcome, Joined, Phase, Roster};
use crate::Waiter;
use crate::groups::{GroupRecord, MemberId, Step};

impl Classic {
    pub(super) fn replace(
        &mut self,
        step: &mut Step,
        old: &MemberId,
        Applicant { request, id, member, .. }: Applicant,
        waiter: Waiter<JoinOutcome>,
    ) {
        tracing::info!(group = ?self.id, ?old, new = ?id, "a static member came back");
        let was_leader = self.is_leader(old);
        if let Some((_, deadline)) = self.syncs_owed.cancel(old) {
            self.syncs_owed.set(&id, deadline);
        }
        self.dismiss(step, old, ErrorCode::FencedInstanceId);
        self.members.insert(id.clone(), member);
        if was_leader {
            self.leader = Some(id.clone());
        }

        let Some(roster) = self.amended_roster(step, old, &id) else {
            self.prepare_rebalance(step, "a static member came back and cannot simply resume");
            self.park_at_barrier(step, &id, waiter);
            return self.check_barrier(step);
        };
        step.write(GroupRecord::Group(self.id.clone(), Some(roster)));
        self.renew_session(step.now(), &id);

        let joined = match self.joined(&id) {
            joined if !was_leader => joined,
            joined if request.can_skip_assignment => Joined { skip_assignment: true, ..joined },
            // An older client that saw itself as leader would work out an assignment that a stable
            // group ignores. So it is told that its former self leads.
            joined => Joined { leader: old.clone(), peers: Vec::new(), ..joined },
        };
        step.reply(waiter, Ok(JoinOutcome::Joined(joined)));
    }

    /// The roster with `new` in the seat of `old`, or `None` if a rebalance is needed. That includes
    /// a group that awaits its assignment, since the leader is writing it for the old id.
    fn amended_roster(&self, step: &Step, old: &str, new: &str) -> Option<Roster> {
        let (stored, leader) = (self.roster.as_ref()?, self.leader.as_ref()?);
        if self.phase != Phase::Stable || self.members.elect_protocol(leader) != self.protocol {
            return None;
        }
        let assignment = |member: &str| stored.assignment(if member == new { old } else { member });
        Some(self.draw_up_roster(step.now(), assignment)).filter(Roster::fits_in_a_record)
    }
}
