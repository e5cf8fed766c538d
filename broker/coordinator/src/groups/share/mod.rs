//! The membership of share groups (KIP-932).
//!
//! Members share partitions, so nothing is ever revoked or waited for. An assignment follows from the
//! members and their topics alone, and is not stored. The epoch rises whenever either changes, and
//! a member whose epoch is older is told its assignment again.

mod admin;
mod assignment;
mod heartbeat;
mod record;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

pub use self::admin::{ShareDescription, ShareMember};
pub use self::heartbeat::ShareHeartbeat;
use self::record::Era;
pub use self::record::{ShareChange, Worker};
use super::{GroupId, GroupRecord, Groups, MemberId, ShareConfig, Step};
use crate::timetable::Timetable;
use crate::{Text, Topic, Topics};

#[derive(Default)]
pub struct Share {
    id: GroupId,
    era: Era,
    members: BTreeMap<MemberId, Worker>,

    sessions: Timetable,
    /// The topics that exist and that some member wants.
    topics: BTreeMap<Text, Topic>,
    /// The version of the metadata that `topics` reflects. `None` after a member has changed.
    as_of: Option<Weak<dyn Topics>>,
}

impl Share {
    fn apply(&mut self, change: ShareChange) {
        match change {
            ShareChange::Group(era) => self.era = era.unwrap_or_default(),
            ShareChange::Member(id, Some(worker)) => _ = self.members.insert(id, worker),
            ShareChange::Member(id, None) => _ = self.members.remove(&id),
        }
    }

    /// Applies the change at once, for the rest of the step to see. The runtime repeats that.
    fn write(&mut self, step: &mut Step, change: ShareChange) {
        step.write(GroupRecord::Share(self.id.clone(), change.clone()));
        self.apply(change);
    }

    /// It goes before the change that calls for it, so that no crash leaves members unaware of that.
    fn advance_epoch(&mut self, step: &mut Step) {
        // Epochs below one have meanings of their own.
        let epoch = self.era.epoch.checked_add(1).unwrap_or(1);
        self.write(step, ShareChange::Group(Some(Era { epoch, ..self.era })));
    }

    fn set_member(&mut self, step: &mut Step, id: &MemberId, worker: Option<Worker>) {
        self.advance_epoch(step);
        self.write(step, ShareChange::Member(id.clone(), worker));
        self.as_of = None;
    }

    fn follow_topics(&mut self, step: &mut Step, is_epoch_new: bool) {
        let version = Arc::downgrade(step.topics());
        if self.as_of.replace(version.clone()).is_some_and(|seen| seen.ptr_eq(&version)) {
            return;
        }
        self.topics = self.wanted_topics(step);
        let topics_hash = Topic::hash_of(self.topics.values());
        if topics_hash != self.era.topics_hash {
            if !is_epoch_new {
                self.advance_epoch(step);
            }
            self.write(step, ShareChange::Group(Some(Era { topics_hash, ..self.era })));
        }
    }

    fn wanted_topics(&self, step: &Step) -> BTreeMap<Text, Topic> {
        let names = self.members.values().flat_map(|it| &it.topics);
        names.filter_map(|name| Some((name.clone(), step.topic(name)?))).collect()
    }

    fn session_timeout(&self, step: &Step, config: &ShareConfig) -> Duration {
        step.topics().share_pace_of(&self.id).session_timeout.unwrap_or(config.session_timeout)
    }

    fn remove(&mut self, step: &mut Step, member: &MemberId, why: &str) {
        tracing::info!(group = ?self.id, ?member, "removing a member, because {why}");
        self.sessions.cancel(member);
        self.set_member(step, member, None);
    }
}

impl Groups {
    pub(super) fn apply_share(&mut self, id: GroupId, change: ShareChange) {
        match change {
            ShareChange::Group(None) => _ = self.shares.remove(&id),
            ShareChange::Member(_, None) if !self.shares.contains_key(&id) => {}
            change => self.share_or_new(id).apply(change),
        }
    }

    /// Every member gets a fresh session.
    pub(super) fn resume_shares(&mut self, step: &mut Step) {
        for id in Vec::from_iter(self.shares.keys().cloned()) {
            self.with_share(&id, |share, config| {
                let deadline = step.now() + share.session_timeout(step, config);
                share.members.keys().for_each(|member| share.sessions.set(member, deadline));
            });
        }
    }

    pub(super) fn expire_share(&mut self, step: &mut Step, id: &str) {
        self.with_share(id, |share, _| {
            for member in share.sessions.take_due(step.now()) {
                share.remove(step, &member, "its session timed out");
            }
        });
    }

    fn share_or_new(&mut self, id: GroupId) -> &mut Share {
        self.shares.entry(id).or_insert_with_key(|id| Share { id: id.clone(), ..Share::default() })
    }

    /// The one way to change a share group's membership. `None` if there is no such group.
    fn with_share<T>(
        &mut self,
        id: &str,
        change: impl FnOnce(&mut Share, &ShareConfig) -> T,
    ) -> Option<T> {
        let share = self.shares.get_mut(id)?;
        let outcome = change(share, &self.config.share);
        match share.sessions.earliest() {
            Some(deadline) => self.timers.set(&share.id, deadline),
            None => _ = self.timers.cancel(id),
        }
        Some(outcome)
    }
}
