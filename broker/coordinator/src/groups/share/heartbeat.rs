//! ShareGroupHeartbeat: the one request by which a member joins, keeps up and leaves.

use std::time::Duration;

use tierlog_protocol::ErrorCode;

use super::{Share, Worker};
use crate::groups::config::MAX_MEMBER_METADATA_BYTES;
use crate::groups::{Groups, MemberId, ShareConfig, Standing, Step};
use crate::{Rejection, Text};

const JOINING: i32 = 0;
const LEAVING: i32 = -1;

/// A field that is `None` is as it was in the member's last heartbeat.
#[derive(Clone, Debug, Default)]
pub struct ShareHeartbeat<'a> {
    pub group: &'a str,
    pub member: &'a str,
    /// Zero to join, and -1 to leave.
    pub epoch: i32,
    pub client_id: &'a str,
    pub client_host: &'a str,
    pub rack: Option<&'a str>,
    pub topics: Option<Vec<&'a str>>,
}

impl ShareHeartbeat<'_> {
    /// That of a UUID with its hyphens.
    pub const MAX_MEMBER_CHARS: usize = 36;

    pub fn is_member_id(text: &str) -> bool {
        (1..=Self::MAX_MEMBER_CHARS).contains(&text.chars().count())
    }

    fn flaw(&self) -> Option<&'static str> {
        let topics = self.topics.as_deref().unwrap_or_default();
        let texts = || topics.iter().copied().chain([self.group]).chain(self.rack);
        Some(match self.epoch {
            _ if !Self::is_member_id(self.member) => "A member id has 1 to 36 characters.",
            _ if self.group.trim().is_empty() => "The group id is empty.",
            _ if self.rack.is_some_and(|it| it.trim().is_empty()) => "The rack is empty.",
            _ if texts().any(|it| it.len() > Text::MAX_BYTES) => "A name is too long.",
            _ if texts().map(|it| it.len() + 1).sum::<usize>() > MAX_MEMBER_METADATA_BYTES => {
                "The topics' names take over 4 MiB."
            }
            JOINING if topics.is_empty() => "A member that joins must name its topics.",
            epoch if epoch < LEAVING => "The member's epoch is below -1.",
            _ => return None,
        })
    }

    fn amend(&self, known: Worker) -> Worker {
        let topics = self.topics.as_ref().map(|it| it.iter().copied().map(Text::clipped).collect());
        Worker {
            rack: self.rack.map(Text::clipped).or(known.rack),
            client_id: Text::clipped(self.client_id),
            client_host: Text::clipped(self.client_host),
            topics: topics.unwrap_or(known.topics),
        }
    }
}

impl Groups {
    pub fn share_heartbeat(
        &mut self,
        step: &mut Step,
        request: &ShareHeartbeat,
    ) -> Result<Standing, Rejection> {
        if let Some(flaw) = request.flaw() {
            return Err(Rejection::new(ErrorCode::InvalidRequest, flaw));
        }
        if request.epoch == JOINING {
            self.found_share(step, request.group)?;
        }
        let member = Text::clipped(request.member);
        let outcome = self.with_share(request.group, |share, config| match request.epoch {
            LEAVING => share.see_off(step, member),
            _ => share.heartbeat(step, config, member, request),
        });
        outcome.ok_or_else(|| self.no_share(request.group))?
    }
}

impl Share {
    fn heartbeat(
        &mut self,
        step: &mut Step,
        config: &ShareConfig,
        member: MemberId,
        request: &ShareHeartbeat,
    ) -> Result<Standing, Rejection> {
        let known = self.members.get(&member);
        if known.is_none() && self.members.len() >= config.max_size {
            let reason = format!("The group has its group.share.max.size of {}.", config.max_size);
            return Err(Rejection::new(ErrorCode::GroupMaxSizeReached, reason));
        } else if known.is_none() && request.epoch != JOINING {
            return Err(ErrorCode::UnknownMemberId.into());
        } else if self.era.epoch < request.epoch {
            return Err(ErrorCode::FencedMemberEpoch.into());
        }
        let worker = request.amend(known.cloned().unwrap_or_default());
        let is_changed = known != Some(&worker);
        if is_changed {
            self.set_member(step, &member, Some(worker));
        }
        self.follow_topics(step, is_changed);
        self.sessions.set(&member, step.now() + self.session_timeout(step, config));

        let is_news = request.epoch != self.era.epoch || request.topics.is_some();
        let pace = step.topics().share_pace_of(&self.id);
        Ok(Standing {
            epoch: self.era.epoch,
            interval: pace.heartbeat_interval.unwrap_or(config.heartbeat_interval),
            assignment: is_news.then(|| self.assignment(&self.topics, &member)),
            member,
        })
    }

    fn see_off(&mut self, step: &mut Step, member: MemberId) -> Result<Standing, Rejection> {
        self.members.get(&member).ok_or(ErrorCode::UnknownMemberId)?;
        self.remove(step, &member, "it left");
        Ok(Standing { member, epoch: LEAVING, interval: Duration::ZERO, assignment: None })
    }
}
