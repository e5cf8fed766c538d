//! LeaveGroup, and every other way out of a group.

use tierlog_protocol::ErrorCode;

use super::{Caller, Classic};
use crate::groups::{Groups, Step};

impl Groups {
    /// Removes members in one rebalance, and returns an outcome for each. An operator names a
    /// static member by its instance alone.
    pub fn leave(
        &mut self,
        step: &mut Step,
        group: &str,
        leavers: &[Caller],
    ) -> Result<Vec<Result<(), ErrorCode>>, ErrorCode> {
        if group.is_empty() {
            return Err(ErrorCode::InvalidGroupId);
        }
        let outcomes = self.with_classic(group, |classic| classic.leave(step, leavers));
        let outcomes = outcomes.or_else(|| {
            self.with_consumer(step, group, |consumer, step| {
                leavers.iter().map(|&leaver| consumer.let_go(step, leaver)).collect()
            })
        });
        Ok(outcomes.unwrap_or_else(|| vec![Err(ErrorCode::UnknownMemberId); leavers.len()]))
    }
}

impl Classic {
    fn leave(&mut self, step: &mut Step, leavers: &[Caller]) -> Vec<Result<(), ErrorCode>> {
        let size = self.members.len();
        let outcomes = leavers.iter().map(|&leaver| self.let_go(step, leaver)).collect();
        if self.members.len() < size {
            self.prepare_rebalance(step, "a member left");
        }
        self.check_barrier(step);
        outcomes
    }

    fn let_go(&mut self, step: &mut Step, leaver: Caller) -> Result<(), ErrorCode> {
        if self.invitations.cancel(leaver.member).is_some() {
            return Ok(());
        }
        let member = match leaver {
            Caller { member: "", instance: Some(instance) } => {
                self.members.holder_of(instance).ok_or(ErrorCode::UnknownMemberId)?
            }
            _ => self.members.identify(leaver)?.0,
        };
        self.evict(step, &member.clone(), "it left");
        Ok(())
    }

    /// Removes `member`, if it is one. The caller sees to the rebalance.
    pub(super) fn evict(&mut self, step: &mut Step, member: &str, reason: &str) {
        if self.dismiss(step, member, ErrorCode::UnknownMemberId) {
            tracing::info!(group = ?self.id, member, "removed a member: {reason}");
        }
    }

    /// Erases every trace of `member` and fails its parked request. False if it was not a member.
    pub(super) fn dismiss(&mut self, step: &mut Step, member: &str, error: ErrorCode) -> bool {
        if let Some(waiter) = self.joining.remove(member) {
            step.reply(waiter, Err(error));
        }
        if let Some(waiter) = self.syncing.remove(member) {
            step.reply(waiter, Err(error));
        }
        self.sessions.cancel(member);
        self.syncs_owed.cancel(member);
        self.leader.take_if(|leader| **leader == *member);
        self.members.remove(member).is_some()
    }
}
