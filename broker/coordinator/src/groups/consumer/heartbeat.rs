//! ConsumerGroupHeartbeat: the one request by which a member joins, keeps up and leaves.

use std::time::Duration;

use tierlog_protocol::ErrorCode;

use super::member::{AWAY, JOINING, LEAVING, Profile};
use super::{Change, Consumer, HeartbeatRequest, Partitions, Rejection};
use crate::Text;
use crate::groups::config::MAX_PATTERNS;
use crate::groups::{Groups, MemberId, Step};

/// What a member is told.
#[derive(Debug, PartialEq, Eq)]
pub struct Standing {
    pub member: MemberId,
    pub epoch: i32,
    /// When to send the next heartbeat. Zero for a member that has left.
    pub interval: Duration,
    /// `None` if the member knows it already.
    pub assignment: Option<Partitions>,
}

impl Groups {
    pub fn consumer_heartbeat(
        &mut self,
        step: &mut Step,
        request: &HeartbeatRequest,
    ) -> Result<Standing, Rejection> {
        request.vet(&self.config.consumer)?;
        let member = match request.caller.member {
            "" => self.new_member_id(request.client_id),
            claimed => Text::clipped(claimed),
        };
        if request.epoch == JOINING {
            self.upgrade(step, Text::clipped(request.group), request.caller.instance)?;
        }
        let outcome = self.with_consumer(step, request.group, |group, step| match request.epoch {
            LEAVING | AWAY => group.see_off(step, request),
            _ => group.heartbeat(step, member, request),
        });
        let absent =
            || Rejection::new(ErrorCode::GroupIdNotFound, "There is no such consumer group.");
        outcome.ok_or_else(absent)?
    }
}

impl Consumer {
    fn heartbeat(
        &mut self,
        step: &mut Step,
        member: MemberId,
        request: &HeartbeatRequest,
    ) -> Result<Standing, Rejection> {
        let known = match request.epoch {
            JOINING => self.check_instance(&member, request).map(|()| Profile::default())?,
            _ => self.check_epoch(request)?.clone(),
        };
        if !request.pattern.is_none_or(|pattern| self.subscriptions.has_room_for(pattern)) {
            let reason = format!("The group has {MAX_PATTERNS} different patterns already.");
            return Err(Rejection::new(ErrorCode::InvalidRegularExpression, reason));
        }
        let profile = request.amend(known);
        self.subscriptions.look_through(
            &profile.pattern,
            &request.sight,
            request.pattern.is_some(),
        );
        self.enrol(step, &member, profile)?;
        let is_in_step = request.epoch == self.stored.holding(&member).epoch;
        let is_reassigned = self.reconcile(step, &member, request.owned.as_ref());

        let holding = self.stored.holding(&member);
        let is_news = is_reassigned || !is_in_step || request.is_complete();
        let pace = step.topics().pace_of(&self.id);
        Ok(Standing {
            member,
            epoch: holding.epoch,
            interval: pace.heartbeat_interval.unwrap_or(self.config.heartbeat_interval),
            assignment: is_news.then(|| holding.partitions()),
        })
    }

    /// A static member must leave before its next process joins. A classic one has no way to.
    fn check_instance(&self, member: &str, request: &HeartbeatRequest) -> Result<(), ErrorCode> {
        let Some(holder) = self.predecessor(member, request.caller.instance) else { return Ok(()) };
        let is_guest = self.stored.profiles.get(&holder).is_some_and(|it| it.guest.is_some());
        let is_released = is_guest || self.stored.holding(&holder).epoch == AWAY;
        is_released.then_some(()).ok_or(ErrorCode::UnreleasedInstanceId)
    }

    fn check_epoch(&self, request: &HeartbeatRequest) -> Result<&Profile, ErrorCode> {
        let (member, profile) = self.identify(request.caller)?;
        if profile.guest.is_some() {
            return Err(ErrorCode::UnknownMemberId);
        }
        let is_current =
            self.stored.holding(member).recognises(request.epoch, request.owned.as_ref());
        is_current.then_some(profile).ok_or(ErrorCode::FencedMemberEpoch)
    }

    fn see_off(
        &mut self,
        step: &mut Step,
        request: &HeartbeatRequest,
    ) -> Result<Standing, Rejection> {
        let member = self.identify(request.caller)?.0.clone();
        if request.epoch == AWAY {
            self.dues.cancel(&member);
            let holding = self.stored.holding(&member).set_aside(AWAY);
            self.write(step, Change::Holding(member.clone(), Some(holding)));
        } else {
            self.evict(step, &member, "it left");
        }
        Ok(Standing { member, epoch: request.epoch, interval: Duration::ZERO, assignment: None })
    }
}
