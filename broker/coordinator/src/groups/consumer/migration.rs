//! Changing a group's protocol while its members keep their partitions.
//!
//! The old records are deleted before the new ones are written, so no crash leaves a group of both
//! kinds. At worst it leaves members unknown, and they join again.

use bytes::Bytes;
use tierlog_protocol::ErrorCode;

use super::change::{GroupEpoch, TargetEpoch};
use super::guest::guest_profile;
use super::member::{Holding, Profile};
use super::{Change, Consumer, PROTOCOL_TYPE, Partitions, Rejection, embedded};
use crate::Text;
use crate::groups::classic::{self, Classic, Handover};
use crate::groups::{GroupId, GroupRecord, Groups, MemberId, Step};

type Guests = Vec<(MemberId, Profile, Partitions)>;

impl Groups {
    /// Makes `id` a consumer group, if it is not one, for a member that is about to join.
    pub(super) fn upgrade(
        &mut self,
        step: &mut Step,
        id: GroupId,
        instance: Option<&str>,
    ) -> Result<(), Rejection> {
        if self.consumer(&id).is_some() {
            return Ok(());
        }
        if self.is_share(&id) {
            return Err(Rejection::new(ErrorCode::GroupIdNotFound, "That is a share group's id."));
        }
        self.require_room_for(&id)?;
        let mut consumer = Consumer::new(id.clone(), self.config.consumer.clone());
        let group = self.get_or_create(id.clone());
        let Handover { generation, members } = group.classic.handover();
        if !members.is_empty() {
            consumer.check_upgrade(&group.classic)?;
        }
        let guests = read_guests(step, members).ok_or_else(|| {
            refusal("its members use an assignor or a format that the broker cannot stand in for")
        })?;
        let stays = |it: &Profile| instance.is_none() || it.instance.as_deref() != instance;
        if guests.iter().filter(|(_, it, _)| stays(it)).count() >= consumer.config.max_size {
            return Err(ErrorCode::GroupMaxSizeReached.into());
        }

        group.classic.disband(step);
        // As in Kafka, a group is born in epoch 1, and its first member takes it to 2.
        consumer.adopt(step, if guests.is_empty() { 1 } else { generation }, guests);
        group.consumer = Some(Box::new(consumer));
        Ok(())
    }

    /// Makes `id` a classic group, if it is a consumer group of guests alone, or of nobody.
    pub(in crate::groups) fn downgrade(&mut self, step: &mut Step, id: &str) {
        let max_size = self.config.max_size;
        let Some(group) = self.groups.get_mut(id) else { return };
        let Some(consumer) = group.consumer.as_ref().filter(|it| it.size() <= max_size) else {
            return;
        };
        let protocol_type = Text::clipped(PROTOCOL_TYPE);
        let inherit = |it| Classic::inherit(consumer.id.clone(), step.now(), protocol_type, it);
        let Some(roster) = consumer.handover().and_then(inherit) else { return };

        tracing::info!(group = id, members = consumer.size(), "the group is now a classic group");
        consumer.erase(step);
        step.write(GroupRecord::Group(consumer.id.clone(), Some(roster.clone())));
        group.consumer = None;
        self.with_classic(id, |classic| {
            classic.apply(roster);
            classic.resume(step, max_size);
        });
    }
}

impl Consumer {
    /// Whether there are members, and all of them are guests.
    pub fn has_only_guests(&self) -> bool {
        self.size() > 0 && self.stored.profiles.values().all(|it| it.guest.is_some())
    }

    fn check_upgrade(&self, classic: &Classic) -> Result<(), Rejection> {
        if !self.config.upgrades {
            return Err(refusal("group.consumer.migration.policy forbids it"));
        }
        if **classic.protocol_type() != *PROTOCOL_TYPE {
            return Err(refusal("its members are not consumers"));
        }
        Ok(())
    }

    /// The generation becomes the epoch, and the assignment both the target and what is held.
    fn adopt(&mut self, step: &mut Step, epoch: i32, guests: Guests) {
        if !guests.is_empty() {
            tracing::info!(group = ?self.id, members = guests.len(), "the group is now a consumer group");
        }
        self.write(step, Change::Group(Some(GroupEpoch { epoch, topics_hash: 0 })));
        for (id, profile, partitions) in guests {
            let assigned = partitions.iter().map(|&partition| (partition, epoch)).collect();
            let holding = Holding { epoch, previous_epoch: epoch, assigned, ..Holding::NOTHING };
            self.write(step, Change::Profile(id.clone(), Some(profile)));
            self.write(step, Change::Target(id.clone(), Some(partitions)));
            self.write(step, Change::Holding(id, Some(holding)));
        }
        self.write(step, Change::TargetEpoch(Some(TargetEpoch { epoch, drawn_at: step.now() })));
        self.resume(step);
    }

    /// `None` unless every member is a guest. The generation is the latest that any was told.
    fn handover(&self) -> Option<Handover> {
        let members = self.stored.profiles.iter().map(|(id, it)| {
            let guest = it.guest.as_ref()?;
            let profile = classic::Profile {
                instance: it.instance.clone(),
                client_id: it.client_id.clone(),
                client_host: it.client_host.clone(),
                rebalance_timeout: it.rebalance_timeout,
                session_timeout: guest.session_timeout,
            };
            let member = classic::Member { profile, protocols: guest.protocols.clone() };
            Some((id.clone(), member, self.embedded_assignment(id)))
        });
        let generation = self.stored.holdings.values().map(|it| it.epoch).fold(0, i32::max);
        Some(Handover { generation, members: members.collect::<Option<_>>()? })
    }
}

fn read_guests(step: &Step, members: Vec<(MemberId, classic::Member, Bytes)>) -> Option<Guests> {
    let guests = members.into_iter().map(|(id, member, assignment)| {
        Some((id, guest_profile(step, member)?.0, embedded::read_assignment(step, &assignment)?))
    });
    guests.collect()
}

fn refusal(cause: &str) -> Rejection {
    let reason = format!("This classic group cannot become a consumer group, since {cause}.");
    Rejection::new(ErrorCode::GroupIdNotFound, reason)
}
