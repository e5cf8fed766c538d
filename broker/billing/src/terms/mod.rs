//! Who owned which topics, and at which prices, at every time.
//!
//! The terms are part of the cluster's metadata, as JSON under these keys:
//!
//! | Key                | Value                                              |
//! |--------------------|----------------------------------------------------|
//! | `plans/<name>`     | the versions of a [`Plan`]                         |
//! | `accounts/<name>`  | a [`Subscription`]                                 |
//! | `topics/<id>`      | the owners that a topic's `billing.account` named  |
//! | `prefixes/<text>`  | the owners of the topics whose names begin so      |
//! | `rest`             | the owners that `log.billing.account` named        |
//! | `capacity/<name>`  | an account's produce quota, at each period's most  |

mod change;
mod owners;
mod tenancy;
mod timeline;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Serialize};
use tierlog_protocol::{Moment, TopicId};

use crate::text::time;
use crate::{Account, Decimal, Month, Plan};
pub use change::{AccountChange, Calendar, Changed, Edit};
pub use owners::Claim;
pub use timeline::{Timeline, Version};

/// `None` gives a claim up.
type Owners = Timeline<Option<Account>>;

#[derive(Clone, Debug, Default)]
pub struct Terms {
    plans: BTreeMap<String, Timeline<Arc<Plan>>>,
    accounts: BTreeMap<Account, Subscription>,
    topics: BTreeMap<TopicId, Owners>,
    prefixes: BTreeMap<String, Owners>,
    rest: Owners,
    /// In bytes a second.
    capacity: BTreeMap<Account, Timeline<u64>>,
    prices_unassigned: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subscription {
    /// When the account was made.
    #[serde(with = "time")]
    pub since: Moment,
    /// The names of its plans. Before the first it has the default plan; `None` is no plan at all.
    pub plans: Timeline<Option<String>>,
    /// For a month, in its plan's currency.
    pub budget: Option<Decimal>,
    /// The month and the budget that it was last warned of.
    pub warned: Option<(Month, Decimal)>,
    /// Those who may see its usage, and whose produce quotas it pays for. None is in two accounts.
    #[serde(default)]
    pub users: BTreeSet<String>,
    /// Its topics take no more records while they retain this much.
    pub max_retained_bytes: Option<u64>,
}

impl Subscription {
    /// Whether it had been made by the month's end, or has a plan that reaches back so far.
    pub fn exists_in(&self, month: Month) -> bool {
        self.since < month.end() || self.plans.versions().iter().any(|it| it.from < month.end())
    }
}

/// A part of a month in which an account had one version of one plan, or none.
#[derive(Clone, Debug)]
pub struct Stretch {
    pub range: Range<Moment>,
    pub plan: Option<Arc<Plan>>,
}

impl Terms {
    /// Takes in a change to one key.
    pub fn apply(&mut self, key: &str, json: Option<&str>) -> serde_json::Result<()> {
        match key.split_once('/').unwrap_or((key, "")) {
            ("plans", name) => assign(&mut self.plans, name.into(), json),
            ("accounts", name) => assign(&mut self.accounts, parse(name)?, json),
            ("topics", id) => assign(&mut self.topics, parse(id)?, json),
            ("prefixes", prefix) => assign(&mut self.prefixes, prefix.into(), json),
            ("capacity", name) => assign(&mut self.capacity, parse(name)?, json),
            ("rest", _) => serde_json::from_str(json.unwrap_or("[]")).map(|it| self.rest = it),
            _ => Err(Error::custom("the key has no meaning")),
        }
    }

    pub fn plans(&self) -> impl Iterator<Item = &Timeline<Arc<Plan>>> {
        self.plans.values()
    }

    /// Those that were given a plan, a prefix or a budget.
    pub fn accounts(&self) -> impl Iterator<Item = (&Account, &Subscription)> {
        self.accounts.iter()
    }

    pub fn account(&self, account: &Account) -> Option<&Subscription> {
        self.accounts.get(account)
    }

    pub fn plan_of(&self, account: &Account, at: Moment) -> Option<&Arc<Plan>> {
        self.plans.get(self.plan_name(account, at)?)?.at(at)
    }

    pub fn longest_window(&self) -> Duration {
        let plans = self.plans.values().flat_map(Timeline::versions);
        plans.map(|plan| plan.value.longest_window()).max().unwrap_or_default()
    }

    /// They cover the month, in order.
    pub fn stretches(&self, account: &Account, month: Month) -> Vec<Stretch> {
        let own = self.accounts.get(account).map_or(&[][..], |it| it.plans.versions());
        let names = own.iter().filter_map(|it| it.value.as_deref()).chain([Plan::DEFAULT]);
        let versions = names.filter_map(|name| self.plans.get(name)).flat_map(Timeline::versions);
        let changes = own.iter().map(|it| it.from).chain(versions.map(|it| it.from));

        let mut stretches: Vec<Stretch> = Vec::new();
        for start in cuts(month, changes) {
            let plan = self.plan_of(account, start).cloned();
            match stretches.last_mut() {
                Some(last) if last.plan == plan => continue,
                Some(last) => last.range.end = start,
                None => {}
            }
            stretches.push(Stretch { range: start..month.end(), plan });
        }
        stretches
    }

    /// The last plan that the account has in the month.
    pub fn last_plan(&self, account: &Account, month: Month) -> Option<Arc<Plan>> {
        self.stretches(account, month).into_iter().rev().find_map(|stretch| stretch.plan)
    }

    /// Every time in the month at which some account's stretch may begin.
    pub fn cuts(&self, month: Month) -> BTreeSet<Moment> {
        let plans = self.plans.values().flat_map(Timeline::versions).map(|it| it.from);
        let accounts = self.accounts.values().flat_map(|it| it.plans.versions()).map(|it| it.from);
        cuts(month, plans.chain(accounts))
    }

    /// The plans as they were known at `moment`.
    #[must_use]
    pub fn as_known_at(&self, moment: Moment) -> Self {
        let (mut plans, mut accounts) = (self.plans.clone(), self.accounts.clone());
        plans.values_mut().for_each(|plan| plan.forget_made_after(moment));
        accounts.values_mut().for_each(|account| account.plans.forget_made_after(moment));
        Self { plans, accounts, ..Self::default() }
    }

    /// Terms in which every account has always had `plan`, to try it on past usage.
    pub fn only(plan: Plan) -> Self {
        let version = Version { from: Moment::MIN, made: Moment::MIN, value: Arc::new(plan) };
        let plans = [(Plan::DEFAULT.into(), Timeline::default().with(version))];
        Self { plans: plans.into(), prices_unassigned: true, ..Self::default() }
    }

    fn plan_name(&self, account: &Account, at: Moment) -> Option<&str> {
        match self.accounts.get(account).and_then(|it| it.plans.at(at)) {
            Some(own) => own.as_deref(),
            None => (self.prices_unassigned || !account.is_unassigned()).then_some(Plan::DEFAULT),
        }
    }
}

fn cuts(month: Month, changes: impl Iterator<Item = Moment>) -> BTreeSet<Moment> {
    let range = month.range();
    changes.filter(|change| range.contains(change)).chain([month.start()]).collect()
}

fn parse<T: std::str::FromStr<Err: std::fmt::Display>>(name: &str) -> serde_json::Result<T> {
    name.parse().map_err(Error::custom)
}

fn assign<K: Ord, V: DeserializeOwned>(
    map: &mut BTreeMap<K, V>,
    key: K,
    json: Option<&str>,
) -> serde_json::Result<()> {
    match json {
        Some(json) => map.insert(key, serde_json::from_str(json)?),
        None => map.remove(&key),
    };
    Ok(())
}
