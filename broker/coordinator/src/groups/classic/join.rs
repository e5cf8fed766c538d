//! JoinGroup: deciding who gets in, and whether that calls for a rebalance.

use std::time::Duration;

use bytes::Bytes;
use tierlog_protocol::ErrorCode;

use super::applicant::{Applicant, JoinRequest};
use super::{Classic, Phase};
use crate::groups::config::NEWCOMER_TIMEOUT;
use crate::groups::{Consumer, GroupConfig, Groups, InstanceId, MemberId, Step};
use crate::{Text, Waiter};

#[derive(Debug, PartialEq, Eq)]
pub enum JoinOutcome {
    /// The client must join again with this id. A client that keeps timing out then leaves behind
    /// only ids, and not members.
    Invited(MemberId),
    Joined(Joined),
}

/// A member's view of a generation.
#[derive(Debug, PartialEq, Eq)]
pub struct Joined {
    pub member: MemberId,
    pub generation: i32,
    pub protocol_type: Text,
    pub protocol: Text,
    pub leader: MemberId,
    /// Everyone, if this member leads; otherwise nobody.
    pub peers: Vec<Peer>,
    /// The leader is to keep the assignment that the group already has.
    pub skip_assignment: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Peer {
    pub member: MemberId,
    pub instance: Option<InstanceId>,
    pub metadata: Bytes,
}

impl Groups {
    /// On success `waiter` is answered, in this step or when the rebalance has gathered everyone.
    pub fn join(
        &mut self,
        step: &mut Step,
        request: &JoinRequest,
        waiter: Waiter<JoinOutcome>,
    ) -> Result<(), ErrorCode> {
        let group = Text::new(request.group).filter(|group| !group.is_empty());
        let group = group.ok_or(ErrorCode::InvalidGroupId)?;
        if !self.config.session_timeouts.contains(&request.session_timeout) {
            return Err(ErrorCode::InvalidSessionTimeout);
        }
        self.require_no_share(&group, ErrorCode::InconsistentGroupProtocol)?;
        let id = match request.caller.member {
            "" => self.new_member_id(request.caller.instance.unwrap_or(request.client_id)),
            _ if !self.groups.contains_key(&group) => return Err(ErrorCode::UnknownMemberId),
            claimed => Text::new(claimed).ok_or(ErrorCode::UnknownMemberId)?,
        };
        let applicant = Applicant::vet(request, id)?;
        self.require_room_for(&group)?;

        match self.consumer(&group).map(Consumer::size) {
            None => _ = self.get_or_create(group),
            Some(0) => self.downgrade(step, &group),
            Some(_) => {
                let outcome =
                    self.with_consumer(step, &group, |it, step| it.guest_join(step, applicant));
                step.reply(waiter, outcome.unwrap_or(Err(ErrorCode::UnknownMemberId)));
                return Ok(());
            }
        }
        let config = self.config.clone();
        self.with_classic(request.group, |classic| classic.join(step, &config, applicant, waiter))
            .unwrap_or(Err(ErrorCode::UnknownMemberId))
    }

    pub(in crate::groups) fn new_member_id(&mut self, prefix: &str) -> MemberId {
        let uuid = uuid::Builder::from_random_bytes(self.random.u128(..).to_be_bytes());
        let suffix = format!("-{}", uuid.as_uuid());
        let prefix = &prefix[..prefix.floor_char_boundary(Text::MAX_BYTES - suffix.len())];
        Text::clipped(&[prefix, &suffix].concat())
    }
}

impl Classic {
    fn join(
        &mut self,
        step: &mut Step,
        config: &GroupConfig,
        applicant: Applicant,
        waiter: Waiter<JoinOutcome>,
    ) -> Result<(), ErrorCode> {
        let caller = applicant.request.caller;
        let is_stranger = caller.member.is_empty();
        let predecessor = caller.instance.filter(|_| is_stranger);
        let predecessor = predecessor.and_then(|it| self.members.holder_of(it)).cloned();

        if !self.has_room_for(predecessor.as_ref().unwrap_or(&applicant.id), config.max_size) {
            self.invitations.cancel(caller.member);
            self.evict(step, caller.member, "the group is full");
            self.check_barrier(step);
            return Err(ErrorCode::GroupMaxSizeReached);
        }
        if !self.shares_a_protocol_with(&applicant) {
            return Err(ErrorCode::InconsistentGroupProtocol);
        }

        let is_dynamic = caller.instance.is_none();
        if let Some(predecessor) = predecessor {
            self.replace(step, &predecessor, applicant, waiter);
        } else if is_stranger && is_dynamic && applicant.request.accepts_invitation {
            self.invitations.set(&applicant.id, step.now() + applicant.request.session_timeout);
            step.reply(waiter, Ok(JoinOutcome::Invited(applicant.id)));
        } else if is_stranger || is_dynamic && self.invitations.contains(caller.member) {
            self.admit(step, config.initial_rebalance_delay, applicant, waiter);
        } else {
            self.rejoin(step, applicant, waiter)?;
        }
        Ok(())
    }

    /// A rebalance seats whoever comes first, which shrinks a group that is over the limit.
    fn has_room_for(&self, member: &str, max_size: usize) -> bool {
        match self.phase {
            Phase::Preparing(_) => {
                self.joining.contains_key(member) || self.joining.len() < max_size
            }
            _ => self.members.get(member).is_some() || self.members.len() < max_size,
        }
    }

    /// Holds the invariant that some protocol is spoken by all.
    fn shares_a_protocol_with(&self, applicant: &Applicant) -> bool {
        self.phase == Phase::Empty
            || self.protocol_type == applicant.protocol_type
                && applicant.member.protocols.iter().any(|it| self.members.all_speak(&it.name))
    }

    fn admit(
        &mut self,
        step: &mut Step,
        initial_delay: Duration,
        Applicant { id, member, protocol_type, .. }: Applicant,
        waiter: Waiter<JoinOutcome>,
    ) {
        if self.members.is_empty() {
            self.protocol_type = protocol_type;
            self.leader = Some(id.clone());
        }
        self.invitations.cancel(&id);
        self.members.insert(id.clone(), member);
        self.prepare_for_newcomer(step, initial_delay);
        self.park_at_barrier(step, &id, waiter);
        self.sessions.set(&id, step.now() + NEWCOMER_TIMEOUT);
        self.check_barrier(step);
    }

    fn rejoin(
        &mut self,
        step: &mut Step,
        Applicant { request, id, mut member, .. }: Applicant,
        waiter: Waiter<JoinOutcome>,
    ) -> Result<(), ErrorCode> {
        let (_, known) = self.members.identify(request.caller)?;
        let lost_its_answer = known.protocols == member.protocols
            && match self.phase {
                Phase::Completing => true,
                // A leader joins again to have the assignment redone, as when a topic has grown.
                Phase::Stable => !self.is_leader(&id),
                Phase::Empty | Phase::Preparing(_) => false,
            };
        if lost_its_answer {
            step.reply(waiter, Ok(JoinOutcome::Joined(self.joined(&id))));
            return Ok(());
        }

        member.profile.instance.clone_from(&known.profile.instance);
        self.members.insert(id.clone(), member);
        self.prepare_rebalance(step, "a member joined again");
        self.park_at_barrier(step, &id, waiter);
        self.check_barrier(step);
        Ok(())
    }

    pub(super) fn is_leader(&self, member: &str) -> bool {
        self.leader.as_deref() == Some(member)
    }

    /// The current generation, as `member` is to see it.
    pub(super) fn joined(&self, member: &MemberId) -> Joined {
        let peers = self.members.iter().map(|(id, peer)| Peer {
            member: id.clone(),
            instance: peer.profile.instance.clone(),
            metadata: peer.metadata(self.protocol.as_ref()).clone(),
        });
        Joined {
            member: member.clone(),
            generation: self.generation,
            protocol_type: self.protocol_type.clone(),
            protocol: self.protocol.clone().unwrap_or_default(),
            leader: self.leader.clone().unwrap_or_default(),
            peers: if self.is_leader(member) { peers.collect() } else { Vec::new() },
            skip_assignment: false,
        }
    }
}
