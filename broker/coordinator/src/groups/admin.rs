//! What operators ask of groups: to list, describe, count and delete them.

use tierlog_protocol::ErrorCode;

use super::consumer::PROTOCOL_TYPE;
use super::{Description, Group, GroupId, GroupRecord, Groups, Share, Step};
use crate::Text;

/// Where a group stands, in the terms that clients know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupState {
    Empty,
    PreparingRebalance,
    CompletingRebalance,
    Stable,
    /// A consumer group whose target is out of date.
    Assigning,
    /// A consumer group whose members have not all reached their targets.
    Reconciling,
}

impl GroupState {
    pub const ALL: [Self; 6] = [
        Self::Empty,
        Self::PreparingRebalance,
        Self::CompletingRebalance,
        Self::Stable,
        Self::Assigning,
        Self::Reconciling,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Empty => "Empty",
            Self::PreparingRebalance => "PreparingRebalance",
            Self::CompletingRebalance => "CompletingRebalance",
            Self::Stable => "Stable",
            Self::Assigning => "Assigning",
            Self::Reconciling => "Reconciling",
        }
    }
}

/// Which groups to list.
#[derive(Debug)]
pub struct ListFilter {
    states: Vec<GroupState>,
    types: Vec<&'static str>,
}

impl ListFilter {
    /// Names match in any case. An empty list lets everything through; an unknown name, nothing.
    pub fn new(states: &[&str], types: &[&str]) -> Self {
        let allows = |names: &[&str], name: &str| {
            names.is_empty() || names.iter().any(|named| named.trim().eq_ignore_ascii_case(name))
        };
        Self {
            states: GroupState::ALL.into_iter().filter(|it| allows(states, it.name())).collect(),
            types: [CLASSIC, CONSUMER, SHARE].into_iter().filter(|it| allows(types, it)).collect(),
        }
    }
}

const CLASSIC: &str = "classic";
const CONSUMER: &str = "consumer";
pub(super) const SHARE: &str = "share";

#[derive(Debug, PartialEq, Eq)]
pub struct Listing {
    pub group: GroupId,
    pub group_type: &'static str,
    pub protocol_type: Text,
    pub state: GroupState,
}

/// Totals for metrics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    /// Groups in each state, in the order of [`GroupState::ALL`].
    pub groups: [usize; GroupState::ALL.len()],
    pub members: usize,
    pub offsets: usize,
    /// Rebalances completed since the groups were loaded.
    pub rebalances: u64,
}

impl Group {
    pub(super) fn listing(&self) -> Listing {
        let (group_type, protocol_type) = match self.consumer {
            Some(_) => (CONSUMER, Text::clipped(PROTOCOL_TYPE)),
            None => (CLASSIC, self.classic.protocol_type().clone()),
        };
        Listing { group: self.classic.id().clone(), group_type, protocol_type, state: self.state() }
    }
}

impl Groups {
    pub fn list(&self, filter: &ListFilter) -> Vec<Listing> {
        (self.groups.values().map(Group::listing).chain(self.shares.values().map(Share::listing)))
            .filter(|it| filter.types.contains(&it.group_type) && filter.states.contains(&it.state))
            .collect()
    }

    /// A consumer group is not found.
    pub fn describe(&self, group: &str) -> Result<Description, ErrorCode> {
        let group = self.groups.get(group).filter(|it| it.consumer.is_none());
        Ok(group.ok_or(ErrorCode::GroupIdNotFound)?.classic.describe())
    }

    /// Deletes an empty group with its offsets.
    pub fn delete(&self, step: &mut Step, group: &str) -> Result<(), ErrorCode> {
        let Some(group) = self.groups.get(group) else { return self.delete_share(step, group) };
        if group.state() != GroupState::Empty {
            return Err(ErrorCode::NonEmptyGroup);
        }
        for (topic, partition) in group.offsets.partitions() {
            step.write(GroupRecord::offset_tombstone(group.classic.id(), topic, partition));
        }
        group.erase(step);
        Ok(())
    }

    /// Adds these groups to `census`.
    pub fn count(&self, census: &mut Census) {
        census.rebalances += self.rebalances;
        for group in self.groups.values() {
            census.groups[group.state() as usize] += 1;
            census.members += group.size();
            census.offsets += group.offsets.len();
        }
        for share in self.shares.values() {
            census.groups[share.state() as usize] += 1;
            census.members += share.size();
        }
    }
}
