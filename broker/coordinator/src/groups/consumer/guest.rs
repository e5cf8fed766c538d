//! Serving the members that still speak the classic protocol.
//!
//! To such a guest, its member epoch is the generation and somebody else always leads. It is told to
//! rebalance whenever it has a step to take, and its JoinGroup says what it owns.

use bytes::Bytes;
use tierlog_protocol::ErrorCode;

use super::embedded::{self, Subscription};
use super::member::{Guest, Profile, Progress};
use super::{Consumer, PROTOCOL_TYPE, Partitions};
use crate::Text;
use crate::groups::classic::{Applicant, Member, Protocol};
use crate::groups::{Caller, JoinOutcome, Joined, MemberId, Step, SyncRequest, Synced};

impl Consumer {
    pub fn guest_join(
        &mut self,
        step: &mut Step,
        applicant: Applicant,
    ) -> Result<JoinOutcome, ErrorCode> {
        let Applicant { request, id, member, protocol_type } = applicant;
        let shared = member.protocols.iter().find(|it| self.all_guests_speak(&it.name));
        let protocol =
            shared.filter(|_| *protocol_type == *PROTOCOL_TYPE).map(|it| it.name.clone());
        let protocol = protocol.ok_or(ErrorCode::InconsistentGroupProtocol)?;
        match request.caller {
            Caller { member: "", instance: None } if request.accepts_invitation => {
                return Ok(JoinOutcome::Invited(id));
            }
            Caller { member: "", .. } => {}
            // No invitation is kept, since nobody waits for the invited.
            Caller { instance: None, .. } if !self.stored.profiles.contains_key(&id) => {}
            caller => _ = self.identify_guest(caller)?,
        }

        let (profile, owned) =
            guest_profile(step, member).ok_or(ErrorCode::InconsistentGroupProtocol)?;
        self.enrol(step, &id, profile)?;
        self.reconcile(step, &id, Some(&owned));
        self.dues.set(&id, step.now() + request.rebalance_timeout);
        Ok(JoinOutcome::Joined(Joined {
            generation: self.stored.holding(&id).epoch,
            member: id,
            protocol_type,
            protocol,
            leader: MemberId::default(),
            peers: Vec::new(),
            skip_assignment: false,
        }))
    }

    pub fn guest_sync(&mut self, step: &Step, request: &SyncRequest) -> Result<Synced, ErrorCode> {
        let (id, guest) = self.current_guest(request.caller, request.generation)?;
        let is_agreed = |it: &&Protocol| request.protocol.is_none_or(|named| *named == *it.name);
        let protocol = (guest.protocols.iter().find(is_agreed).map(|it| it.name.clone()))
            .filter(|_| request.protocol_type.is_none_or(|named| named == PROTOCOL_TYPE))
            .ok_or(ErrorCode::InconsistentGroupProtocol)?;
        let assignment = self.embedded_assignment(&id);
        self.dues.cancel(&id);
        self.renew_session(step, &id);
        Ok(Synced { protocol_type: Text::clipped(PROTOCOL_TYPE), protocol, assignment })
    }

    pub fn guest_heartbeat(
        &mut self,
        step: &mut Step,
        caller: Caller,
        generation: i32,
    ) -> Result<(), ErrorCode> {
        let (id, _) = self.current_guest(caller, generation)?;
        self.renew_session(step, &id);
        self.update_target(step);
        let is_revoking = self.stored.holding(&id).progress == Progress::Revoking;
        if !is_revoking && self.stored.next_holding(&id, None).is_none() {
            return Ok(());
        }
        if !self.dues.contains(&id) {
            let timeout = self.identify(caller)?.1.rebalance_timeout;
            self.dues.set(&id, step.now() + timeout);
        }
        Err(ErrorCode::RebalanceInProgress)
    }

    /// LeaveGroup, which is also how an operator removes a member of either kind.
    pub fn let_go(&mut self, step: &mut Step, leaver: Caller) -> Result<(), ErrorCode> {
        let member = match leaver {
            Caller { member: "", instance: Some(instance) } => {
                self.instances.get(instance).ok_or(ErrorCode::UnknownMemberId)?
            }
            _ => self.identify(leaver)?.0,
        };
        self.evict(step, &member.clone(), "it left");
        Ok(())
    }

    pub(super) fn embedded_assignment(&self, member: &str) -> Bytes {
        let partitions = self.stored.holding(member).partitions();
        embedded::write_assignment(&partitions, &self.subscriptions.names_by_id())
    }

    /// Holds the invariant that the guests could form a classic group.
    fn all_guests_speak(&self, protocol: &Text) -> bool {
        let mut guests = self.stored.profiles.values().filter_map(|it| it.guest.as_ref());
        guests.all(|guest| guest.protocols.iter().any(|it| it.name == *protocol))
    }

    fn identify_guest(&self, caller: Caller) -> Result<(MemberId, &Guest), ErrorCode> {
        let (id, profile) = self.identify(caller)?;
        Ok((id.clone(), profile.guest.as_ref().ok_or(ErrorCode::UnknownMemberId)?))
    }

    fn current_guest(
        &self,
        caller: Caller,
        generation: i32,
    ) -> Result<(MemberId, &Guest), ErrorCode> {
        let guest = self.identify_guest(caller)?;
        let is_current = generation == self.stored.holding(caller.member).epoch;
        is_current.then_some(guest).ok_or(ErrorCode::IllegalGeneration)
    }
}

/// A classic member's profile, and what it says that it owns. `None` if it is not a consumer.
pub fn guest_profile(step: &Step, member: Member) -> Option<(Profile, Partitions)> {
    let Member { profile, protocols } = member;
    let Subscription { topics, owned, rack } =
        Subscription::read(step, &protocols.first()?.metadata).ok()?;
    let profile = Profile {
        instance: profile.instance,
        rack,
        client_id: profile.client_id,
        client_host: profile.client_host,
        topics,
        pattern: Text::default(),
        rebalance_timeout: profile.rebalance_timeout,
        assignor: None,
        guest: Some(Guest { session_timeout: profile.session_timeout, protocols }),
    };
    Some((profile, owned))
}
