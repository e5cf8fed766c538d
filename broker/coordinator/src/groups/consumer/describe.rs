//! A group as ConsumerGroupDescribe shows it.

use tierlog_protocol::ErrorCode;

use super::{Assignor, Partitions};
use crate::Text;
use crate::groups::{GroupState, Groups, InstanceId, MemberId};

#[derive(Debug, PartialEq, Eq)]
pub struct ConsumerDescription {
    pub state: GroupState,
    pub epoch: i32,
    pub target_epoch: i32,
    pub assignor: Assignor,
    pub members: Vec<ConsumerMemberDescription>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct ConsumerMemberDescription {
    pub member: MemberId,
    pub instance: Option<InstanceId>,
    pub rack: Option<Text>,
    pub epoch: i32,
    pub client_id: Text,
    pub client_host: Text,
    pub topics: Vec<Text>,
    pub pattern: Text,
    /// With the partitions that it has yet to give up.
    pub assignment: Partitions,
    pub target: Partitions,
    pub is_classic: bool,
}

impl Groups {
    pub fn describe_consumers(&self, group: &str) -> Result<ConsumerDescription, ErrorCode> {
        if group.is_empty() {
            return Err(ErrorCode::InvalidGroupId);
        }
        let group = self.consumer(group).ok_or(ErrorCode::GroupIdNotFound)?;
        let stored = &group.stored;
        let members = stored.profiles.iter().map(|(id, profile)| ConsumerMemberDescription {
            member: id.clone(),
            instance: profile.instance.clone(),
            rack: profile.rack.clone(),
            epoch: stored.holding(id).epoch,
            client_id: profile.client_id.clone(),
            client_host: profile.client_host.clone(),
            topics: profile.topics.iter().cloned().collect(),
            pattern: profile.pattern.clone(),
            assignment: stored.holding(id).held(),
            target: stored.target_of(id).clone(),
            is_classic: profile.guest.is_some(),
        });
        Ok(ConsumerDescription {
            state: group.state(),
            epoch: stored.group.epoch,
            target_epoch: stored.target.epoch,
            assignor: group.assignor(),
            members: members.collect(),
        })
    }
}
