//! Finds what a change to the metadata means for the books, by looking at it before and after.
//!
//! Every change passes through here, so no request can alter a topic unseen.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tierlog_access::quota::{Entity, Kind};
use tierlog_billing::Account;
use tierlog_billing::terms::{Calendar, Changed, Claim};
use tierlog_settings::{Overrides, Settings, TopicSettings};
use tierlog_storage::Fault;

use super::Actor;
use crate::broker::Broker;
use crate::metadata::{Document, Image, Topic, Write};

const ACCOUNT_KEY: &str = "billing.account";

/// What decides how long records stay, in Kafka's spelling.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Retention {
    retention_ms: i64,
    retention_bytes: i64,
    cleanup_policy: String,
}

impl From<TopicSettings> for Retention {
    fn from(topic: TopicSettings) -> Self {
        let policies = [topic.compacts.then_some("compact"), topic.deletes.then_some("delete")];
        Self {
            retention_ms: topic.retention.map_or(-1, |age| age.as_millis() as i64),
            retention_bytes: topic.retention_bytes.map_or(-1, |bytes| bytes as i64),
            cleanup_policy: policies.into_iter().flatten().collect::<Vec<_>>().join(","),
        }
    }
}

/// What must be committed with `writes`. It also notices defaults that a restart has changed.
pub fn consequences(
    broker: &Broker,
    before: &Image,
    writes: &[Write],
    who: &Actor,
) -> Result<Vec<Write>, Fault> {
    let after = before.after(writes)?;
    let settings = broker.settings.with_dynamic(after.dynamic(broker.node));
    let mut review =
        Review { before, settings, calendar: broker.calendar(), changed: Changed::default() };
    for name in writes.iter().filter_map(Image::topic_written) {
        review.topic(before.topic(name).map(|it| &**it), after.topic(name).map(|it| &**it));
    }
    review.capacity(&after);
    let defaults = review.defaults()?;
    let writes = super::writes(before, review.calendar.now, Some(who), review.changed);
    Ok(writes.into_iter().chain(defaults).collect())
}

struct Review<'a> {
    before: &'a Image,
    settings: Settings,
    calendar: Calendar,
    changed: Changed,
}

impl Review<'_> {
    fn topic(&mut self, old: Option<&Topic>, new: Option<&Topic>) {
        match (old, new) {
            (None, Some(new)) => {
                let (partitions, retention) =
                    (new.partitions.len(), self.retention(&new.overrides));
                let details = json!({ "partitions": partitions, "retention": retention, "settings": new.overrides });
                self.note("topic.created", new, details);
                self.claim(new, true);
            }
            (Some(old), Some(new)) => self.altered(old, new),
            (Some(old), None) => {
                self.note("topic.deleted", old, json!({ "partitions": old.partitions.len() }))
            }
            (None, None) => {}
        }
    }

    fn altered(&mut self, old: &Topic, new: &Topic) {
        let [from, to] = [old, new].map(|topic| self.retention(&topic.overrides));
        if from != to {
            self.note("topic.retention_changed", new, json!({ "from": from, "to": to }));
        }
        let [from, to] = [old, new].map(|topic| topic.partitions.len());
        if from != to {
            self.note("topic.partitions_added", new, json!({ "from": from, "to": to }));
        }
        let [from, to] = [(old, new), (new, old)].map(|(one, other)| {
            let differs =
                |(key, value): &(&String, &String)| other.overrides.get(*key) != Some(*value);
            one.overrides.iter().filter(differs).collect::<std::collections::BTreeMap<_, _>>()
        });
        if from != to {
            self.note("topic.settings_changed", new, json!({ "from": from, "to": to }));
        }
        if old.overrides.get(ACCOUNT_KEY) != new.overrides.get(ACCOUNT_KEY) {
            self.claim(new, false);
        }
    }

    /// An account pays for the produce quotas that name its users.
    fn capacity(&mut self, after: &Image) {
        let (quotas, terms) = (&after.access.quotas, &after.terms);
        if Arc::ptr_eq(quotas, &self.before.access.quotas) && Arc::ptr_eq(terms, &self.before.terms)
        {
            return;
        }
        let rate =
            |user: &String| Some(*quotas.of(&Entity::user(user))?.get(&Kind::Produce)? as u64);
        for (account, subscription) in terms.accounts() {
            let rate = subscription.users.iter().filter_map(rate).fold(0, u64::saturating_add);
            self.changed.edits.extend(terms.note_capacity(account, rate, self.calendar));
        }
    }

    /// Returns the write that remembers the default retention, if that is new.
    fn defaults(&mut self) -> Result<Option<Write>, Fault> {
        let defaults = self.settings.topic(&Overrides::new());
        let owner = defaults.account.as_deref().and_then(|name| name.parse().ok());
        self.changed.extend(self.before.terms.claim(Claim::Rest, owner, None, self.calendar));

        let (from, to) =
            (self.before.document::<Retention>(Document::DefaultRetention)?, defaults.into());
        if from.as_ref() == Some(&to) {
            return Ok(None);
        }
        if from.is_some() {
            let details = json!({ "topic": "*", "from": from, "to": to });
            self.changed.events.push(("topic.retention_changed", "*".into(), details));
        }
        Ok(Some(self.before.write_document(Document::DefaultRetention, Some(&to))))
    }

    fn claim(&mut self, topic: &Topic, is_new: bool) {
        let claim = Claim::Topic { id: topic.id, name: &topic.name, is_new };
        self.changed.extend(self.before.terms.claim(
            claim,
            named_owner(topic),
            None,
            self.calendar,
        ));
    }

    fn note(&mut self, kind: &'static str, topic: &Topic, details: Value) {
        let is_new = self.before.topic(&topic.name).is_none();
        let owner = || self.before.terms.owner(topic.id, &topic.name, self.calendar.open());
        let owner = named_owner(topic).filter(|_| is_new).unwrap_or_else(owner);
        self.changed.events.push(about_topic(kind, topic, Some(owner), details));
    }

    fn retention(&self, overrides: &Overrides) -> Retention {
        self.settings.topic(overrides).into()
    }
}

/// An event with the fields that every one about a topic has.
pub fn about_topic<'a>(
    kind: &'a str,
    topic: &Topic,
    owner: Option<Account>,
    mut details: Value,
) -> (&'a str, String, Value) {
    details["account"] = json!(owner);
    details["topic"] = json!(topic.name);
    details["topic_id"] = json!(topic.id.to_string());
    (kind, topic.name.to_string(), details)
}

fn named_owner(topic: &Topic) -> Option<Account> {
    topic.overrides.get(ACCOUNT_KEY)?.parse().ok()
}
