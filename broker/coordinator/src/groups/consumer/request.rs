//! A ConsumerGroupHeartbeat, and the checks that need no group.

use std::time::Duration;

use tierlog_protocol::ErrorCode;

use super::member::{AWAY, JOINING, Profile};
use super::{Partitions, Sight};
use crate::groups::config::MAX_MEMBER_METADATA_BYTES;
use crate::groups::{Caller, ConsumerConfig};
use crate::{Pattern, Rejection, Text};

/// A field that is `None` is as it was in the member's last heartbeat.
#[derive(Clone, Debug, Default)]
pub struct HeartbeatRequest<'a> {
    pub group: &'a str,
    pub caller: Caller<'a>,
    /// Zero to join, -1 to leave, and -2 for a static member that means to come back.
    pub epoch: i32,
    pub client_id: &'a str,
    pub client_host: &'a str,
    pub rack: Option<&'a str>,
    pub rebalance_timeout: Option<Duration>,
    pub topics: Option<Vec<&'a str>>,
    pub pattern: Option<&'a str>,
    pub sight: Sight,
    pub assignor: Option<&'a str>,
    pub owned: Option<Partitions>,
    /// The client leaves its id to the coordinator, as clients did before KIP-1082.
    pub accepts_an_id: bool,
}

impl HeartbeatRequest<'_> {
    /// After this, every string fits in a [`Text`].
    pub(super) fn vet(&self, config: &ConsumerConfig) -> Result<(), Rejection> {
        if let Some(flaw) = self.flaw() {
            return Err(Rejection::new(ErrorCode::InvalidRequest, flaw));
        }
        let offered = Vec::from_iter(config.assignors.iter().map(|it| it.name()));
        if self.assignor.is_some_and(|wish| !offered.contains(&wish)) {
            let reason = format!("The assignor must be one of: {}.", offered.join(", "));
            return Err(Rejection::new(ErrorCode::UnsupportedAssignor, reason));
        }
        let compiled = self.pattern.filter(|it| !it.is_empty()).map(Pattern::new).transpose();
        compiled.map(drop).map_err(|it| Rejection::new(ErrorCode::InvalidRegularExpression, it))
    }

    fn flaw(&self) -> Option<&'static str> {
        let Caller { member, instance } = self.caller;
        let is_unfit = |name: &str| name.trim().is_empty() || name.len() > Text::MAX_BYTES;
        let joins = self.epoch == JOINING;
        let awaits_an_id = joins && self.accepts_an_id && member.is_empty();
        let topics = self.topics.as_deref().unwrap_or_default();
        let flaws = [
            (is_unfit(self.group), "The group id is blank or too long."),
            (is_unfit(member) && !awaits_an_id, "The member id is blank or too long."),
            (instance.is_some_and(is_unfit), "The instance id is blank or too long."),
            (self.rack.is_some_and(is_unfit), "The rack is blank or too long."),
            (self.epoch < AWAY, "The member epoch is below -2."),
            (
                self.epoch == AWAY && instance.is_none(),
                "Only a static member leaves with epoch -2.",
            ),
            (joins && self.rebalance_timeout.is_none(), "A member joins with a rebalance timeout."),
            (joins && !self.has_subscription(), "A member joins with topics or a pattern."),
            (
                joins && !self.owned.as_ref().is_some_and(Partitions::is_empty),
                "A member joins with an empty list of partitions.",
            ),
            (
                topics.iter().any(|name| name.len() > Text::MAX_BYTES)
                    || topics.iter().map(|name| name.len()).sum::<usize>()
                        > MAX_MEMBER_METADATA_BYTES,
                "The topics' names are too long.",
            ),
        ];
        flaws.into_iter().find_map(|(applies, flaw)| applies.then_some(flaw))
    }

    fn has_subscription(&self) -> bool {
        self.topics.is_some() || self.pattern.is_some()
    }

    /// A client says everything when it joins, and whenever it may have missed an answer.
    pub(super) fn is_complete(&self) -> bool {
        self.rebalance_timeout.is_some() && self.has_subscription() && self.owned.is_some()
    }

    /// `known`, with whatever this request changes.
    pub(super) fn amend(&self, known: Profile) -> Profile {
        let topics =
            self.topics.as_ref().map(|names| names.iter().copied().map(Text::clipped).collect());
        Profile {
            instance: self.caller.instance.map(Text::clipped).or(known.instance),
            rack: self.rack.map(Text::clipped).or(known.rack),
            client_id: Text::clipped(self.client_id),
            client_host: Text::clipped(self.client_host),
            topics: topics.unwrap_or(known.topics),
            pattern: self.pattern.map_or(known.pattern, Text::clipped),
            rebalance_timeout: self.rebalance_timeout.unwrap_or(known.rebalance_timeout),
            assignor: self.assignor.map(Text::clipped).or(known.assignor),
            guest: None,
        }
    }
}
