//! A classic group as DescribeGroups shows it.

use bytes::Bytes;

use super::{Classic, Phase};
use crate::Text;
use crate::groups::{GroupState, InstanceId, MemberId};

/// During a rebalance the protocol and metadata are empty, and the assignments are the last ones.
#[derive(Debug, PartialEq, Eq)]
pub struct Description {
    pub state: GroupState,
    pub protocol_type: Text,
    pub protocol: Text,
    pub members: Vec<MemberDescription>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct MemberDescription {
    pub member: MemberId,
    pub instance: Option<InstanceId>,
    pub client_id: Text,
    pub client_host: Text,
    pub metadata: Bytes,
    pub assignment: Bytes,
}

impl Classic {
    pub fn describe(&self) -> Description {
        let roster = self.roster.as_ref();
        let protocol = roster
            .filter(|_| self.phase == Phase::Stable)
            .and_then(|roster| roster.protocol.as_ref());
        let members = self.members.iter().map(|(id, member)| MemberDescription {
            member: id.clone(),
            instance: member.profile.instance.clone(),
            client_id: member.profile.client_id.clone(),
            client_host: member.profile.client_host.clone(),
            metadata: member.metadata(protocol).clone(),
            assignment: roster.and_then(|roster| roster.assignment(id)).unwrap_or_default(),
        });
        Description {
            state: self.state(),
            protocol_type: self.protocol_type.clone(),
            protocol: protocol.cloned().unwrap_or_default(),
            members: members.collect(),
        }
    }
}
