//! Moving one member towards its target: first it gives up, then it takes on.

use tierlog_protocol::PartitionId;

use super::member::{Holding, Progress, Tenures};
use super::{Change, Consumer, Partitions, Stored};
use crate::groups::{MemberId, Step};

impl Consumer {
    /// `owned` is what the member says that it has, if it says. Returns whether its assignment changed.
    pub(super) fn reconcile(
        &mut self,
        step: &mut Step,
        member: &MemberId,
        owned: Option<&Partitions>,
    ) -> bool {
        self.update_target(step);
        let Some(next) = self.stored.next_holding(member, owned) else { return false };
        match self.stored.profiles.get(member) {
            Some(profile) if next.progress == Progress::Revoking => {
                self.dues.set(member, step.now() + profile.rebalance_timeout);
            }
            _ => _ = self.dues.cancel(member),
        }
        let is_reassigned = !next.assigned.keys().eq(self.stored.holding(member).assigned.keys());
        self.write(step, Change::Holding(member.clone(), Some(next)));
        is_reassigned
    }
}

impl Stored {
    /// `None` if the member stays as it is.
    pub(super) fn next_holding(&self, member: &str, owned: Option<&Partitions>) -> Option<Holding> {
        let (now, epoch) = (self.holding(member), self.target.epoch);
        let may_own =
            |some: &Tenures| some.keys().any(|it| owned.is_none_or(|all| all.contains(it)));
        if now.has_reached(epoch) || may_own(&now.revoking) {
            return None;
        }

        let target = self.target_of(member);
        let (mut assigned, revoking): (Tenures, Tenures) =
            now.assigned.iter().partition(|(partition, _)| target.contains(partition));
        if may_own(&revoking) {
            return Some(Holding { progress: Progress::Revoking, assigned, revoking, ..*now });
        }

        let mut free: Partitions =
            target.iter().filter(|it| !assigned.contains_key(it)).copied().collect();
        if !free.is_empty() {
            self.held_by_others(member).for_each(|taken| _ = free.remove(taken));
        }
        assigned.extend(free.into_iter().map(|partition| (partition, epoch)));
        let next = Holding {
            epoch,
            previous_epoch: if epoch == now.epoch { now.previous_epoch } else { now.epoch },
            progress: if assigned.len() < target.len() {
                Progress::Waiting
            } else {
                Progress::Settled
            },
            assigned,
            revoking: Tenures::new(),
        };
        (next != *now).then_some(next)
    }

    fn held_by_others(&self, member: &str) -> impl Iterator<Item = &PartitionId> {
        let others = self.holdings.iter().filter(move |(id, _)| ***id != *member);
        others.flat_map(|(_, holding)| holding.assigned.keys().chain(holding.revoking.keys()))
    }
}
