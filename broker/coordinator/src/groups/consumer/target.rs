//! The group's epoch, and the assignment that its members are to converge on.

use std::cmp::Reverse;

use super::assignor::{Assignor, Claim};
use super::change::{GroupEpoch, TargetEpoch};
use super::{Change, Consumer};
use crate::groups::Step;

impl Consumer {
    /// Outdates the target. It goes before the change that calls for it, so that no crash leaves a
    /// changed group with a target that looks current.
    pub(super) fn advance_epoch(&mut self, step: &mut Step) {
        // Epochs below one have meanings of their own.
        let epoch = self.stored.group.epoch.checked_add(1).unwrap_or(1);
        self.write(step, Change::Group(Some(GroupEpoch { epoch, ..self.stored.group })));
    }

    /// Draws up a new target if the members or their topics have changed.
    pub(super) fn update_target(&mut self, step: &mut Step) {
        self.subscriptions.resolve(step, &self.stored);
        let topics_hash = self.subscriptions.hash();
        if topics_hash != self.stored.group.topics_hash {
            if self.stored.target.epoch == self.stored.group.epoch {
                self.advance_epoch(step);
            }
            self.write(step, Change::Group(Some(GroupEpoch { topics_hash, ..self.stored.group })));
        }
        if self.stored.target.epoch != self.stored.group.epoch {
            self.draw_up_target(step);
        }
    }

    fn draw_up_target(&mut self, step: &mut Step) {
        // Static members go by instance, so that a restart does not change their ranges.
        let mut members = Vec::from_iter(&self.stored.profiles);
        members
            .sort_by_key(|&(id, it)| (it.instance.is_none(), it.instance.as_ref().unwrap_or(id)));
        let claims = Vec::from_iter(members.iter().map(|&(id, profile)| Claim {
            topics: self.subscriptions.topics_of(profile),
            previous: self.stored.target_of(id),
        }));
        let assignor = self.assignor();
        let targets = members.iter().zip(assignor.assign(&claims));
        let changes: Vec<_> = targets
            .filter(|((id, _), target)| self.stored.targets.get(*id) != Some(target))
            .map(|(&(id, _), target)| Change::Target(id.clone(), Some(target)))
            .collect();

        let (epoch, members, assignor) = (self.stored.group.epoch, members.len(), assignor.name());
        tracing::info!(group = ?self.id, epoch, members, assignor, "the group has a new target");
        self.uncounted_rebalances += u64::from(members > 0);
        changes.into_iter().for_each(|change| self.write(step, change));
        self.write(step, Change::TargetEpoch(Some(TargetEpoch { epoch, drawn_at: step.now() })));
    }

    /// The one that most members ask for. A tie goes to the one that the broker lists first.
    pub(super) fn assignor(&self) -> Assignor {
        let votes = |assignor: &Assignor| {
            let wishes = self.stored.profiles.values().filter_map(|it| it.assignor.as_deref());
            wishes.filter(|&wish| wish == assignor.name()).count()
        };
        let offered = self.config.assignors.iter().copied();
        offered.min_by_key(|it| Reverse(votes(it))).unwrap_or(Assignor::Uniform)
    }
}
