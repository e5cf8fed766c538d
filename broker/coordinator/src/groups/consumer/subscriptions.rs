//! Which topics the members' names and patterns stand for.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, Weak};

use tierlog_protocol::TopicId;

use super::member::Profile;
use super::{Consumer, Stored};
use crate::groups::Step;
use crate::groups::classic::TopicsInUse;
use crate::groups::config::MAX_PATTERNS;
use crate::{Pattern, Text, Topic, Topics};

/// Which topics a member may know of. Its pattern matches no others.
#[derive(Clone, Default)]
pub struct Sight(Option<Arc<Sees>>);

type Sees = dyn Fn(&str) -> bool + Send + Sync;

impl Sight {
    /// `sees` is asked again whenever the metadata changes.
    pub fn limited_to(sees: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(sees)))
    }

    fn takes_in(&self, topic: &str) -> bool {
        self.0.as_ref().is_none_or(|sees| sees(topic))
    }
}

impl fmt::Debug for Sight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "some topics" } else { "all topics" })
    }
}

/// Soft state, worked out again whenever the members or the cluster's topics change.
#[derive(Default)]
pub struct Subscriptions {
    /// The version of the metadata that the rest reflects. `None` after a member has changed.
    as_of: Option<Weak<dyn Topics>>,
    patterns: BTreeMap<Text, Search>,
    /// For each pattern, that of the member who last gave it.
    sights: BTreeMap<Text, Sight>,
    /// The topics that exist and that some member wants.
    topics: BTreeMap<Text, Topic>,
    hash: i64,
}

struct Search {
    /// `None` if a stored pattern no longer compiles. It then matches nothing.
    pattern: Option<Pattern>,
    matches: Vec<Text>,
}

impl Subscriptions {
    pub fn outdate(&mut self) {
        self.as_of = None;
    }

    pub fn look_through(&mut self, pattern: &Text, sight: &Sight, is_given_now: bool) {
        if !pattern.is_empty() && (is_given_now || !self.sights.contains_key(pattern)) {
            self.sights.insert(pattern.clone(), sight.clone());
            self.outdate();
        }
    }

    pub fn resolve(&mut self, step: &Step, Stored { profiles, targets, .. }: &Stored) {
        let version = Arc::downgrade(step.topics());
        if self.as_of.replace(version.clone()).is_some_and(|seen| seen.ptr_eq(&version)) {
            return;
        }

        let wanted = profiles.values().map(|it| &it.pattern).filter(|it| !it.is_empty());
        let wanted = BTreeSet::from_iter(wanted);
        self.patterns.retain(|source, _| wanted.contains(source));
        self.sights.retain(|source, _| wanted.contains(source));
        let assigned = || BTreeSet::from_iter(targets.values().flatten().map(|it| it.topic));
        for source in wanted {
            // After a restart, a pattern keeps the topics that it had until its member is heard from.
            let sight = self.sights.get(source).ok_or_else(assigned);
            let is_visible = |name: &&str| match &sight {
                Ok(sight) => sight.takes_in(name),
                Err(assigned) => step.topic(name).is_some_and(|it| assigned.contains(&it.id)),
            };
            let new = || Search { pattern: Pattern::new(source).ok(), matches: Vec::new() };
            let Search { pattern, matches } =
                self.patterns.entry(source.clone()).or_insert_with(new);
            let is_match = |name: &&str| pattern.as_ref().is_some_and(|it| it.matches(name));
            *matches = step
                .topics()
                .names()
                .filter(is_match)
                .filter(is_visible)
                .map(Text::clipped)
                .collect();
        }

        let names = BTreeSet::from_iter(self.names(profiles.values()));
        let found = names.into_iter().filter_map(|name| Some((name.clone(), step.topic(name)?)));
        self.topics = found.collect();
        self.hash = Topic::hash_of(self.topics.values());
    }

    /// Changes when a wanted topic is created, grown or deleted.
    pub fn hash(&self) -> i64 {
        self.hash
    }

    pub fn has_room_for(&self, pattern: &str) -> bool {
        pattern.is_empty()
            || self.patterns.len() < MAX_PATTERNS
            || self.patterns.contains_key(pattern)
    }

    /// The member's topics, with the number of partitions of each.
    pub fn topics_of(&self, profile: &Profile) -> BTreeMap<TopicId, u32> {
        let topics = self.names([profile].into_iter()).filter_map(|name| self.topics.get(name));
        topics.map(|topic| (topic.id, topic.partitions)).collect()
    }

    pub fn names_by_id(&self) -> BTreeMap<TopicId, &Text> {
        self.topics.iter().map(|(name, topic)| (topic.id, name)).collect()
    }

    fn names<'a>(
        &'a self,
        profiles: impl Iterator<Item = &'a Profile>,
    ) -> impl Iterator<Item = &'a Text> {
        profiles.flat_map(|profile| {
            let matches =
                self.patterns.get(&profile.pattern).into_iter().flat_map(|it| &it.matches);
            profile.topics.iter().chain(matches)
        })
    }
}

impl Consumer {
    pub fn topics_in_use(&self) -> TopicsInUse<'_> {
        let names = self.subscriptions.names(self.stored.profiles.values());
        TopicsInUse::These(names.map(|name| &**name).collect())
    }
}
