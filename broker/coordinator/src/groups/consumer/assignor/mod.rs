//! Dividing partitions among members. Each partition that anyone wants goes to exactly one who does.

mod range;
#[cfg(test)]
mod tests;
mod uniform;

use std::collections::BTreeMap;

use tierlog_protocol::TopicId;

use super::Partitions;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assignor {
    Uniform,
    Range,
}

/// One member, as an assignor sees it.
pub struct Claim<'a> {
    /// The topics that it wants, with the number of partitions of each.
    pub topics: BTreeMap<TopicId, u32>,
    /// Its last target, which may name partitions that are gone, unwanted or claimed twice.
    pub previous: &'a Partitions,
}

impl Assignor {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Uniform, Self::Range].into_iter().find(|it| it.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Uniform => "uniform",
            Self::Range => "range",
        }
    }

    /// A share for each claim, in their order.
    pub(super) fn assign(self, claims: &[Claim]) -> Vec<Partitions> {
        match self {
            Self::Uniform => uniform::assign(claims),
            Self::Range => range::assign(claims),
        }
    }
}

/// A topic, and the places of the claims that want it.
struct Demand {
    topic: TopicId,
    partitions: u32,
    members: Vec<usize>,
}

fn demands(claims: &[Claim]) -> Vec<Demand> {
    let mut demands = BTreeMap::new();
    for (member, claim) in claims.iter().enumerate() {
        for (&topic, &partitions) in &claim.topics {
            let new = Demand { topic, partitions, members: Vec::new() };
            demands.entry(topic).or_insert(new).members.push(member);
        }
    }
    demands.into_values().collect()
}
