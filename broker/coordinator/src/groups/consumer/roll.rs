//! Entering members in the group and striking them out, whichever protocol they speak.

use std::time::Duration;

use tierlog_protocol::ErrorCode;

use super::member::{JOINING, Profile};
use super::{Change, Consumer};
use crate::groups::{Caller, MemberId, Step};

impl Consumer {
    /// Finds the caller, unless it is a stranger or a static member that has been replaced.
    pub(super) fn identify(&self, caller: Caller) -> Result<(&MemberId, &Profile), ErrorCode> {
        if let Some(instance) = caller.instance {
            let holder = self.instances.get(instance).ok_or(ErrorCode::UnknownMemberId)?;
            if **holder != *caller.member {
                return Err(ErrorCode::FencedInstanceId);
            }
        }
        self.stored.profiles.get_key_value(caller.member).ok_or(ErrorCode::UnknownMemberId)
    }

    /// The other member that stands for the instance which `member` claims.
    pub(super) fn predecessor(&self, member: &str, instance: Option<&str>) -> Option<MemberId> {
        self.instances.get(instance?).filter(|holder| ***holder != *member).cloned()
    }

    /// Adds or updates a member, in the place of any predecessor, and renews its session.
    pub(super) fn enrol(
        &mut self,
        step: &mut Step,
        member: &MemberId,
        profile: Profile,
    ) -> Result<(), ErrorCode> {
        match self.predecessor(member, profile.instance.as_deref()) {
            Some(predecessor) => self.succeed(step, &predecessor, member),
            None if self.stored.profiles.contains_key(member) => {}
            None if self.size() < self.config.max_size => {}
            None => return Err(ErrorCode::GroupMaxSizeReached),
        }
        let known = self.stored.profiles.get(member);
        if known != Some(&profile) {
            if !known.is_some_and(|known| known.asks_the_same_as(&profile)) {
                self.advance_epoch(step);
            }
            self.set_profile(step, member, profile);
        }
        self.renew_session(step, member);
        Ok(())
    }

    /// Hands a static member's partitions to its next process. The others notice nothing.
    fn succeed(&mut self, step: &mut Step, old: &MemberId, new: &MemberId) {
        self.evict(step, new, "it took the place of a static member");
        let Some(profile) = self.stored.profiles.get(old).cloned() else { return };
        let target = self.stored.target_of(old).clone();
        let holding = self.stored.holding(old).set_aside(JOINING);

        // The target is outdated for the length of the exchange, in case a crash cuts it short.
        let target_epoch = self.stored.target;
        self.write(step, Change::TargetEpoch(None));
        self.strike_out(step, old);
        self.set_profile(step, new, profile);
        self.write(step, Change::Target(new.clone(), Some(target)));
        self.write(step, Change::Holding(new.clone(), Some(holding)));
        self.write(step, Change::TargetEpoch(Some(target_epoch)));
    }

    pub(super) fn renew_session(&mut self, step: &Step, member: &MemberId) {
        if let Some(profile) = self.stored.profiles.get(member) {
            self.sessions.set(member, step.now() + self.session_timeout(step, profile));
        }
    }

    pub(super) fn session_timeout(&self, step: &Step, profile: &Profile) -> Duration {
        (profile.guest.as_ref().map(|guest| guest.session_timeout))
            .or_else(|| step.topics().pace_of(&self.id).session_timeout)
            .unwrap_or(self.config.session_timeout)
    }

    /// Removes `member`, if it is one. Its partitions are free at once.
    pub(super) fn evict(&mut self, step: &mut Step, member: &MemberId, reason: &str) {
        if !self.stored.profiles.contains_key(member) {
            return;
        }
        tracing::info!(group = ?self.id, ?member, "removed a member: {reason}");
        self.advance_epoch(step);
        self.strike_out(step, member);
        // Otherwise the next heartbeat does it, once for all that have gone by then.
        if self.size() == 0 {
            self.update_target(step);
        }
    }

    fn set_profile(&mut self, step: &mut Step, member: &MemberId, profile: Profile) {
        self.unindex(member);
        self.instances.extend(profile.instance.clone().map(|instance| (instance, member.clone())));
        self.write(step, Change::Profile(member.clone(), Some(profile)));
    }

    fn strike_out(&mut self, step: &mut Step, member: &MemberId) {
        self.unindex(member);
        self.sessions.cancel(member);
        self.dues.cancel(member);
        Change::member_tombstones(member).into_iter().for_each(|change| self.write(step, change));
    }

    fn unindex(&mut self, member: &str) {
        self.subscriptions.outdate();
        if let Some(instance) = self.stored.profiles.get(member).and_then(|it| it.instance.as_ref())
        {
            self.instances.remove(instance);
        }
    }
}
