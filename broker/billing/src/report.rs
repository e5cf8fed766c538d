//! Usage by topic, account, hour or day.

use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_protocol::Moment;

use crate::text::{DAY, HOUR, time};
use crate::{Account, Entry, Invalid, Row, Totals, invalid};

/// A day of 10,000 topics by the hour. More is for an export, which streams.
const MAX_ROWS: usize = 250_000;

/// Stands for the topic of what belongs to none. No topic can have this name.
pub const NO_TOPIC: &str = "(no topic)";

/// What a report's rows stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Grouping {
    pub topic: bool,
    pub account: bool,
    pub step: Option<Duration>,
}

impl FromStr for Grouping {
    type Err = Invalid;

    fn from_str(list: &str) -> Result<Self, Invalid> {
        let mut by = Self::default();
        for word in list.split(',') {
            match (word.trim().to_ascii_lowercase().as_str(), by.step) {
                ("topic", _) => by.topic = true,
                ("account", _) => by.account = true,
                ("minute", None) => by.step = Some(HOUR / 60),
                ("hour", None) => by.step = Some(HOUR),
                ("day", None) => by.step = Some(DAY),
                _ => invalid!(
                    "by is {list:?}, which is not a list of topic, account, and minute, hour or day"
                ),
            }
        }
        Ok(by)
    }
}

/// Which rows are wanted.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub topic: Option<String>,
    pub account: Option<Account>,
    /// Whether those of the broker itself and of its own topics are.
    pub internal: bool,
}

impl Filter {
    pub fn admits(&self, row: &Row) -> bool {
        let is_topic = |topic: &str| row.topic.as_deref() == Some(topic);
        self.topic.as_deref().map_or(self.internal || row.account.is_some(), is_topic)
            && (self.account.is_none() || self.account == row.account)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UsageRow {
    /// All topics that had this name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<Account>,
    /// The range or the step, in whole periods and cut off at the present.
    #[serde(with = "time")]
    #[schemars(with = "String")]
    pub from: Moment,
    #[serde(with = "time")]
    #[schemars(with = "String")]
    pub to: Moment,
    /// Whether the open period is part of it.
    pub provisional: bool,
    /// Every row of the ledger before this time is in the bucket.
    #[serde(with = "time::option")]
    #[schemars(with = "Option<String>")]
    pub complete_through: Option<Moment>,
    #[serde(flatten)]
    pub totals: Totals,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Group {
    start: Option<Moment>,
    account: Option<Account>,
    topic: Option<Arc<str>>,
}

#[derive(Debug)]
pub struct Report {
    by: Grouping,
    filter: Filter,
    groups: HashMap<Group, Totals>,
}

impl Report {
    pub fn new(by: Grouping, filter: Filter) -> Self {
        Self { by, filter, groups: HashMap::default() }
    }

    pub fn add(&mut self, entry: &Entry) -> Result<(), Invalid> {
        let row = &entry.row;
        if !self.filter.admits(row) {
            return Ok(());
        }
        let group = Group {
            start: self.by.step.map(|step| row.period_start.floor(step)),
            account: self
                .by
                .account
                .then(|| row.account.clone().unwrap_or_else(Account::unassigned)),
            topic: self.by.topic.then(|| row.topic.clone().unwrap_or_else(|| NO_TOPIC.into())),
        };
        *self.groups.entry(group).or_default() += entry.into();
        if self.groups.len() > MAX_ROWS {
            invalid!(
                "the report has over {MAX_ROWS} rows: narrow it, or use `tierlog usage export`"
            );
        }
        Ok(())
    }

    /// In order of time, account and topic.
    pub fn finish(
        self,
        range: Range<Moment>,
        now: Moment,
        complete_through: Option<Moment>,
    ) -> Vec<UsageRow> {
        let mut groups: Vec<_> = self.groups.into_iter().collect();
        groups.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        let row = |(Group { start, account, topic }, totals)| {
            let step = start.zip(self.by.step).map(|(start, step)| start..start + step);
            let Range { start, end } = step.unwrap_or(range.clone());
            let (from, end) = (start.max(range.start), end.min(range.end));
            let (to, provisional) = (end.min(now), now < end);
            UsageRow { topic, account, from, to, provisional, complete_through, totals }
        };
        groups.into_iter().map(row).collect()
    }
}
