//! Who may commit and fetch offsets.

use tierlog_protocol::{ErrorCode, PartitionId};

use super::Consumer;
use super::member::Profile;
use crate::groups::{CommitRequest, Groups, PartitionCommit, Step};

impl Consumer {
    /// A commit can cross the heartbeat that raises its member's epoch. It still counts if the
    /// member has held each of its partitions ever since the epoch that it names (KIP-1251).
    pub fn admit_commit(&self, step: &Step, request: &CommitRequest) -> Result<(), ErrorCode> {
        let epoch = request.generation;
        if epoch < 0 && self.size() == 0 {
            return Ok(());
        }
        let (member, profile) = self.identify(request.caller)?;
        if profile.guest.is_none() && !request.knows_member_epochs {
            return Err(ErrorCode::UnsupportedVersion);
        }
        let holding = self.stored.holding(member);
        let has_held = |commit: &PartitionCommit| {
            let id = step.topic(commit.topic).zip(commit.partition.try_into().ok());
            // A partition that does not exist gets an error of its own.
            id.is_none_or(|(topic, index)| {
                let since = holding.held_since(&PartitionId { topic: topic.id, index });
                since.is_some_and(|since| since <= epoch)
            })
        };
        let is_timely = epoch == holding.epoch
            || epoch < holding.epoch && request.partitions.iter().all(has_held);
        is_timely.then_some(()).ok_or(wrong_epoch(profile))
    }
}

impl Groups {
    /// Anyone may fetch offsets, but one who claims to be a member must be up to date.
    pub fn admit_fetch(
        &self,
        group: &str,
        member: Option<&str>,
        epoch: i32,
    ) -> Result<(), ErrorCode> {
        let Some(group) = self.consumer(group).filter(|_| member.is_some() || epoch >= 0) else {
            return Ok(());
        };
        let member = member.unwrap_or_default();
        let profile = group.stored.profiles.get(member).ok_or(ErrorCode::UnknownMemberId)?;
        (epoch == group.stored.holding(member).epoch).then_some(()).ok_or(wrong_epoch(profile))
    }
}

fn wrong_epoch(profile: &Profile) -> ErrorCode {
    match profile.guest {
        Some(_) => ErrorCode::IllegalGeneration,
        None => ErrorCode::StaleMemberEpoch,
    }
}
