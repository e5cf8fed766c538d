//! Who is in a group, and which protocols they have in common.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use tierlog_protocol::ErrorCode;

use crate::Text;
use crate::groups::{InstanceId, MemberId};

/// Who a request claims to be from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Caller<'a> {
    /// Empty if the client has no id yet.
    pub member: &'a str,
    pub instance: Option<&'a str>,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub profile: Profile,
    /// Best liked first, and no name twice.
    pub protocols: Vec<Protocol>,
}

/// What a member says about itself, protocols aside.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    pub instance: Option<InstanceId>,
    pub client_id: Text,
    pub client_host: Text,
    pub rebalance_timeout: Duration,
    pub session_timeout: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Protocol {
    pub name: Text,
    pub metadata: Bytes,
}

impl Member {
    /// What the member sent for `protocol`; nothing if it does not speak it.
    pub fn metadata(&self, protocol: Option<&Text>) -> &Bytes {
        static NOTHING: Bytes = Bytes::new();
        let offered = self.protocols.iter().find(|offered| Some(&offered.name) == protocol);
        offered.map_or(&NOTHING, |offered| &offered.metadata)
    }
}

/// The members, with two indexes over them.
#[derive(Debug, Default)]
pub struct Members {
    by_id: BTreeMap<MemberId, Member>,
    by_instance: BTreeMap<InstanceId, MemberId>,
    /// How many members speak each protocol.
    speakers: BTreeMap<Text, usize>,
}

impl Members {
    /// Replaces any member that has the same id.
    pub fn insert(&mut self, id: MemberId, member: Member) {
        self.remove(&id);
        if let Some(instance) = &member.profile.instance {
            self.by_instance.insert(instance.clone(), id.clone());
        }
        for protocol in &member.protocols {
            *self.speakers.entry(protocol.name.clone()).or_default() += 1;
        }
        self.by_id.insert(id, member);
    }

    pub fn remove(&mut self, id: &str) -> Option<Member> {
        let member = self.by_id.remove(id)?;
        if let Some(instance) = &member.profile.instance {
            self.by_instance.remove(instance);
        }
        for Protocol { name, .. } in &member.protocols {
            match self.speakers.get_mut(name) {
                Some(count @ 2..) => *count -= 1,
                _ => _ = self.speakers.remove(name),
            }
        }
        Some(member)
    }

    pub fn get(&self, id: &str) -> Option<&Member> {
        self.by_id.get(id)
    }

    /// The member that now stands for a static instance.
    pub fn holder_of(&self, instance: &str) -> Option<&MemberId> {
        self.by_instance.get(instance)
    }

    /// Finds the caller, unless it is a stranger or a static member that has been replaced.
    pub fn identify(&self, caller: Caller) -> Result<(&MemberId, &Member), ErrorCode> {
        if let Some(instance) = caller.instance {
            let holder = self.holder_of(instance).ok_or(ErrorCode::UnknownMemberId)?;
            if **holder != *caller.member {
                return Err(ErrorCode::FencedInstanceId);
            }
        }
        self.by_id.get_key_value(caller.member).ok_or(ErrorCode::UnknownMemberId)
    }

    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&MemberId, &Member)> {
        self.by_id.iter()
    }

    /// A group is as patient as its most patient member.
    pub fn rebalance_timeout(&self) -> Duration {
        self.by_id.values().map(|it| it.profile.rebalance_timeout).max().unwrap_or_default()
    }

    pub fn all_speak(&self, protocol: &str) -> bool {
        self.speakers.get(protocol).copied().unwrap_or(0) == self.len()
    }

    /// Each member votes for its favourite among the protocols that all speak. A tie goes the way
    /// that `leader` prefers.
    pub fn elect_protocol(&self, leader: &str) -> Option<Text> {
        let mut votes = BTreeMap::<&Text, usize>::new();
        for member in self.by_id.values() {
            if let Some(favourite) = member.protocols.iter().find(|it| self.all_speak(&it.name)) {
                *votes.entry(&favourite.name).or_default() += 1;
            }
        }
        let candidates = self.get(leader)?.protocols.iter().map(|protocol| &protocol.name);
        candidates.min_by_key(|name| Reverse(votes.get(name))).cloned()
    }
}
