//! What operators ask of share groups.

use std::collections::BTreeMap;

use tierlog_protocol::ErrorCode;

use super::{Share, ShareChange, Worker};
use crate::groups::admin::SHARE;
use crate::groups::{
    GroupId, GroupRecord, GroupState, Groups, Listing, MemberId, Partitions, Step,
};
use crate::{Rejection, Text, Topic};

#[derive(Debug)]
pub struct ShareDescription {
    pub state: GroupState,
    pub epoch: i32,
    pub members: Vec<ShareMember>,
    /// Those that exist, and that a member wants.
    pub topics: BTreeMap<Text, Topic>,
}

#[derive(Debug)]
pub struct ShareMember {
    pub id: MemberId,
    pub worker: Worker,
    pub assignment: Partitions,
}

impl Share {
    pub fn size(&self) -> usize {
        self.members.len()
    }

    pub fn state(&self) -> GroupState {
        if self.members.is_empty() { GroupState::Empty } else { GroupState::Stable }
    }

    pub fn listing(&self) -> Listing {
        let (group, protocol_type) = (self.id.clone(), Text::clipped(SHARE));
        Listing { group, group_type: SHARE, protocol_type, state: self.state() }
    }
}

impl Groups {
    pub fn share_ids(&self) -> impl Iterator<Item = &GroupId> {
        self.shares.keys()
    }

    pub fn is_share(&self, id: &str) -> bool {
        self.shares.contains_key(id)
    }

    pub fn describe_share(&self, step: &Step, id: &str) -> Result<ShareDescription, Rejection> {
        let share = self.shares.get(id).ok_or_else(|| self.no_share(id))?;
        let topics = share.wanted_topics(step);
        let members = share.members.iter().map(|(id, worker)| ShareMember {
            id: id.clone(),
            worker: worker.clone(),
            assignment: share.assignment(&topics, id),
        });
        let members = members.collect();
        Ok(ShareDescription { state: share.state(), epoch: share.era.epoch, members, topics })
    }

    /// Makes `id` a share group, unless it is one. Another kind of group keeps its id.
    pub fn found_share(&mut self, step: &mut Step, id: &str) -> Result<(), Rejection> {
        let id = Text::new(id).filter(|it| !it.is_empty()).ok_or(ErrorCode::InvalidGroupId)?;
        if self.groups.contains_key(&id) {
            return Err(self.no_share(&id));
        } else if !self.is_share(&id) {
            self.require_room_for(&id)?;
            self.share_or_new(id).advance_epoch(step);
        }
        Ok(())
    }

    pub fn require_empty_share(&self, id: &str) -> Result<(), Rejection> {
        let share = self.shares.get(id).ok_or_else(|| self.no_share(id))?;
        Ok(share.members.is_empty().then_some(()).ok_or(ErrorCode::NonEmptyGroup)?)
    }

    pub(in crate::groups) fn delete_share(
        &self,
        step: &mut Step,
        id: &str,
    ) -> Result<(), ErrorCode> {
        self.require_empty_share(id).map_err(|it| it.code)?;
        step.write(GroupRecord::Share(Text::clipped(id), ShareChange::Group(None)));
        Ok(())
    }

    pub(super) fn no_share(&self, id: &str) -> Rejection {
        let reason = match self.groups.contains_key(id) {
            true => format!("The group {id:.255} is a consumer group, and not a share group."),
            false => format!("There is no share group {id:.255}."),
        };
        Rejection::new(ErrorCode::GroupIdNotFound, reason)
    }
}
