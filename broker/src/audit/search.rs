//! Finds the latest events in the audit topic.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tierlog_billing::Account;
use tierlog_billing::text::time;
use tierlog_protocol::Moment;
use tierlog_protocol::batch::Record;
use tierlog_storage::{Fault, Log};

use super::Event;
use crate::broker::Broker;
use crate::internal::AUDIT;
use crate::own_records;
use crate::peers::Question;
use crate::refusal::Refusal;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Search {
    pub range: Range<Moment>,
    /// A type, or the start of one.
    pub kind: Option<String>,
    pub topic: Option<String>,
    pub group: Option<String>,
    pub account: Option<Account>,
    pub limit: usize,
}

/// Oldest first, and each once.
pub async fn search(log: &Arc<Log>, search: &Search) -> Result<Vec<Event>, Fault> {
    let (written, mut seen) = (own_records::since(log, search.range.start).await?, HashSet::new());
    let pick =
        |record: Record<'_>| Ok(search.pick(record)?.filter(|it| seen.insert(it.id.clone())));
    let mut events = own_records::latest(log, written, search.limit, pick).await?;
    events.sort_by_key(|event| event.time);
    Ok(events)
}

/// A search, for the leader of the audit topic.
#[derive(Debug, Serialize, Deserialize)]
pub struct Find(pub Search);

impl Question for Find {
    const NAME: &str = "find";
    const PATIENCE: Duration = Duration::from_mins(1);
    type Answer = Vec<Event>;

    async fn answer(self, broker: &Broker) -> Result<Vec<Event>, Refusal> {
        Ok(search(broker.own_log(AUDIT)?.log(), &self.0).await?)
    }
}

impl Search {
    fn pick(&self, record: Record<'_>) -> Result<Option<Event>, Fault> {
        let header = |wanted: &str| {
            let value = record.headers().find(|(name, _)| *name == wanted.as_bytes());
            value.and_then(|(_, value)| str::from_utf8(value?).ok()).unwrap_or_default()
        };
        let (kind, subject) = (header("ce_type"), header("ce_subject"));
        let covers = |topic: &str| {
            subject.strip_suffix('*').map_or(subject == topic, |it| topic.starts_with(it))
        };
        let is_wanted = self.kind.as_deref().is_none_or(|it| kind.starts_with(it))
            && self.topic.as_deref().is_none_or(covers);
        let time = is_wanted.then(|| time::parse(header("ce_time"))).flatten();
        let Some(time) = time.filter(|time| self.range.contains(time)) else { return Ok(None) };

        let data: serde_json::Value = own_records::json(AUDIT, record)?;
        let names = |account: &Account| {
            data["account"] == account.as_str()
                || (kind == "ownership.changed" && data["from"] == account.as_str())
        };
        let is_wanted = self.account.as_ref().is_none_or(names)
            && self.group.as_ref().is_none_or(|group| data["group"] == *group)
            && (self.topic.is_none() || data["topic"].is_string());
        let (id, kind, subject) = (header("ce_id").into(), kind.into(), subject.into());
        Ok(is_wanted.then_some(Event { id, kind, subject, time, data }))
    }
}
