//! What operators ask of groups: to list, describe, count and delete them.

use tierlog_protocol::ErrorCode;

use super::{Description, Group, GroupId, GroupRecord, Groups, Step};
use crate::Text;

/// Where a group stands, in the terms that clients know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupState {
    Empty,
    PreparingRebalance,
    CompletingRebalance,
    Stable,
}

impl GroupState {
    pub const ALL: [Self; 4] =
        [Self::Empty, Self::PreparingRebalance, Self::CompletingRebalance, Self::Stable];

    pub fn name(self) -> &'static str {
        match self {
            Self::Empty => "Empty",
            Self::PreparingRebalance => "PreparingRebalance",
            Self::CompletingRebalance => "CompletingRebalance",
            Self::Stable => "Stable",
        }
    }
}

/// Which groups to list.
#[derive(Debug)]
pub struct ListFilter {
    states: Vec<GroupState>,
    classic: bool,
}

impl ListFilter {
    /// Names match in any case. An empty list lets everything through; an unknown name, nothing.
    pub fn new(states: &[&str], types: &[&str]) -> Self {
        let allows = |names: &[&str], name: &str| {
            names.is_empty() || names.iter().any(|named| named.trim().eq_ignore_ascii_case(name))
        };
        Self {
            states: GroupState::ALL.into_iter().filter(|it| allows(states, it.name())).collect(),
            classic: allows(types, CLASSIC),
        }
    }
}

const CLASSIC: &str = "classic";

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

impl Groups {
    pub fn list(&self, filter: &ListFilter) -> Vec<Listing> {
        (self.groups.values().map(|group| &group.classic))
            .filter(|classic| filter.classic && filter.states.contains(&classic.state()))
            .map(|classic| Listing {
                group: classic.id().clone(),
                group_type: CLASSIC,
                protocol_type: classic.protocol_type().clone(),
                state: classic.state(),
            })
            .collect()
    }

    pub fn describe(&self, group: &str) -> Result<Description, ErrorCode> {
        Ok(self.groups.get(group).ok_or(ErrorCode::GroupIdNotFound)?.classic.describe())
    }

    /// Deletes an empty group with its offsets.
    pub fn delete(&self, step: &mut Step, group: &str) -> Result<(), ErrorCode> {
        let Group { classic, offsets } =
            self.groups.get(group).ok_or(ErrorCode::GroupIdNotFound)?;
        if classic.state() != GroupState::Empty {
            return Err(ErrorCode::NonEmptyGroup);
        }
        for (topic, partition) in offsets.partitions() {
            step.write(GroupRecord::offset_tombstone(classic.id(), topic, partition));
        }
        step.write(GroupRecord::Group(classic.id().clone(), None));
        Ok(())
    }

    /// Adds these groups to `census`.
    pub fn count(&self, census: &mut Census) {
        census.rebalances += self.rebalances;
        for Group { classic, offsets } in self.groups.values() {
            census.groups[classic.state() as usize] += 1;
            census.members += classic.size();
            census.offsets += offsets.len();
        }
    }
}
