//! Evens out the members' loads, and moves as little as it can.
//!
//! In the end, no member has a partition that one with two fewer could take. If all want the same
//! topics, the loads differ by at most one and no other such assignment moves fewer partitions.

use std::collections::BTreeSet;

use tierlog_protocol::PartitionId;

use super::{Claim, Demand, Partitions, demands};

pub fn assign(claims: &[Claim]) -> Vec<Partitions> {
    let mut placed = Partitions::new();
    let kept = claims.iter().map(|claim| {
        let is_wanted =
            |it: &PartitionId| claim.topics.get(&it.topic).is_some_and(|&end| it.index < end);
        claim.previous.iter().copied().filter(|it| is_wanted(it) && placed.insert(*it)).collect()
    });
    let mut scales = Scales { claims, shares: kept.collect() };

    // The topics with the least choice go first, so that the others can make up for them.
    let mut demands = demands(claims);
    demands.sort_by_key(|demand| demand.members.len());
    demands.iter().for_each(|demand| scales.deal(demand, &placed));
    // Each move lowers the sum of the squares of the loads, so this ends.
    while scales.level() {}
    scales.shares
}

struct Scales<'a> {
    claims: &'a [Claim<'a>],
    shares: Vec<Partitions>,
}

/// Loads with their members, lightest first.
type Ranking = BTreeSet<(usize, usize)>;

impl Scales<'_> {
    fn rank(&self, members: impl Iterator<Item = usize>) -> Ranking {
        members.map(|member| (self.shares[member].len(), member)).collect()
    }

    /// Gives each of a topic's unplaced partitions to whoever has least.
    fn deal(&mut self, demand: &Demand, placed: &Partitions) {
        let all = (0..demand.partitions).map(|index| PartitionId { topic: demand.topic, index });
        let mut ranking = None;
        for partition in all.filter(|it| !placed.contains(it)) {
            let ranking = ranking.get_or_insert_with(|| self.rank(demand.members.iter().copied()));
            let Some((load, member)) = ranking.pop_first() else { return };
            self.shares[member].insert(partition);
            ranking.insert((load + 1, member));
        }
    }

    /// Takes from whoever has most, until nobody can take from it. Returns whether anything moved.
    fn level(&mut self) -> bool {
        let (mut ranking, mut moved) = (self.rank(0..self.shares.len()), false);
        while let Some((heavy, giver)) = ranking.pop_last() {
            let mut lighter = ranking.iter().take_while(|&&(light, _)| light + 1 < heavy);
            let found =
                lighter.find_map(|&(light, taker)| Some((light, taker, self.gift(giver, taker)?)));
            let Some((light, taker, partition)) = found else { continue };
            self.shares[giver].remove(&partition);
            self.shares[taker].insert(partition);
            ranking.remove(&(light, taker));
            ranking.extend([(heavy - 1, giver), (light + 1, taker)]);
            moved = true;
        }
        moved
    }

    /// One of `giver`'s partitions that `taker` wants. Each side skips what the other lacks.
    fn gift(&self, giver: usize, taker: usize) -> Option<PartitionId> {
        let mut offer = *self.shares[giver].last()?;
        loop {
            let (&topic, _) = self.claims[taker].topics.range(..=offer.topic).next_back()?;
            if topic == offer.topic {
                return Some(offer);
            }
            offer =
                *self.shares[giver].range(..=PartitionId { topic, index: u32::MAX }).next_back()?;
        }
    }
}
