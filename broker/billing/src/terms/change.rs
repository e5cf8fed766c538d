//! Changes to plans and accounts. Each may price what had no price, and none reprices the past.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};
use tierlog_protocol::Moment;

use super::owners::MAX_SCHEDULED;
use super::{Claim, Subscription, Terms, Version};
use crate::invoice::Adjustment;
use crate::text::time;
use crate::{Account, Decimal, Invalid, Month, Plan, invalid};

const MAX_PLANS: usize = 1_000;
const MAX_ACCOUNTS: usize = 100_000;
const MAX_PREFIXES: usize = 100_000;
/// Of one plan, and of one account's plans.
const MAX_VERSIONS: usize = 250;
const MAX_PREFIXES_AT_ONCE: usize = 100;

/// The times that a change goes by.
#[derive(Clone, Copy, Debug)]
pub struct Calendar {
    pub now: Moment,
    /// The length of the ledger's periods.
    pub period: Duration,
    /// The end of the last month that was closed.
    pub closed_through: Moment,
}

/// A new value for one key of the terms. `None` deletes it.
#[derive(Clone, Debug)]
pub struct Edit {
    pub key: String,
    pub json: Option<String>,
}

#[derive(Debug, Default)]
pub struct Changed {
    pub edits: Vec<Edit>,
    /// For the audit topic: each one's type, subject and details.
    pub events: Vec<(&'static str, String, Value)>,
}

/// An inner `None` takes the plan, the budget or the cap away.
#[derive(Clone, Debug, Default)]
pub struct AccountChange {
    pub plan: Option<Option<String>>,
    pub budget: Option<Option<Decimal>>,
    pub add_prefixes: BTreeSet<String>,
    pub remove_prefixes: BTreeSet<String>,
    pub add_users: BTreeSet<String>,
    pub remove_users: BTreeSet<String>,
    pub max_retained_bytes: Option<Option<u64>>,
    pub from: Option<Moment>,
}

impl Calendar {
    pub fn open(self) -> Moment {
        self.now.floor(self.period)
    }

    pub fn next(self) -> Moment {
        self.open() + self.period
    }

    pub fn require_whole(period: Duration, window: Duration) -> Result<(), Invalid> {
        if !window.as_nanos().is_multiple_of(period.as_nanos()) {
            let [window, period] = [window, period].map(humantime::format_duration);
            invalid!(
                "a window of {window} is not a whole number of the ledger's periods of {period}"
            );
        }
        Ok(())
    }

    /// When a change takes effect. Only a first price may begin in the past.
    fn effective(self, asked: Option<Moment>, is_first: bool) -> Result<Moment, Invalid> {
        let soonest = if is_first { Month::of(self.now).start() } else { self.next() };
        let from = asked.unwrap_or(soonest);
        let [text, next] = [from, self.next()].map(time::brief);
        if from.floor(self.period) != from {
            invalid!("{text} is not the start of one of the ledger's periods, as {next} is");
        } else if from < self.closed_through {
            invalid!("{text} is before the end of a closed month");
        } else if from < self.next() && !is_first {
            invalid!(
                "a change from {text} would reprice the past: it can begin at {next} or later"
            );
        }
        Ok(from)
    }
}

impl Edit {
    pub(super) fn new(key: String, value: &impl Serialize) -> Self {
        Self { key, json: serde_json::to_string(value).ok() }
    }
}

impl Changed {
    pub fn extend(&mut self, other: Self) {
        self.edits.extend(other.edits);
        self.events.extend(other.events);
    }
}

impl Terms {
    /// Adds a version, unless it would change nothing. Also returns when it takes effect.
    pub fn apply_plan(
        &self,
        plan: Plan,
        effective: Option<Moment>,
        calendar: Calendar,
    ) -> Result<(Changed, Moment), Invalid> {
        plan.require_whole_periods(calendar.period)?;
        let (name, currency) = (plan.name.clone(), plan.units.currency);
        let timeline = self.plans.get(&name).cloned().unwrap_or_default();
        let when = effective.unwrap_or(calendar.next());
        let current = timeline.versions().iter().rfind(|version| version.from <= when);
        if let Some(same) = current.filter(|version| *version.value == plan) {
            return Ok((Changed::default(), same.from));
        }

        let old_currency = timeline.versions().first().map(|it| it.value.units.currency);
        if let Some(old) = old_currency.filter(|old| *old != currency) {
            invalid!("the plan {name:?} is in {old}: give a plan in {currency} another name");
        } else if name == "none" {
            invalid!("a plan cannot be named none, which stands for no plan");
        } else if timeline.versions().len() >= MAX_VERSIONS
            || self.plans.len() >= MAX_PLANS && old_currency.is_none()
        {
            invalid!("there may be {MAX_PLANS} plans, with {MAX_VERSIONS} versions each");
        }
        // A version before the first lasts only until that begins.
        let is_first = timeline.at(when.min(calendar.now)).is_none();
        let from = calendar.effective(effective, is_first)?;
        let details = json!({
            "plan": name, "from": timeline.at(from), "to": plan, "effective": time::format(from),
        });
        let version = Version { from, made: calendar.now, value: Arc::new(plan) };
        let edit = Edit::new(format!("plans/{name}"), &timeline.with(version));
        Ok((Changed { edits: vec![edit], events: vec![("plan.changed", name, details)] }, from))
    }

    pub fn change_account(
        &self,
        account: &Account,
        change: &AccountChange,
        calendar: Calendar,
    ) -> Result<Changed, Invalid> {
        let known = self.accounts.get(account);
        if account.is_unassigned() {
            invalid!("unassigned stands for the topics that have no account, and cannot be one");
        } else if known.is_none() && self.accounts.len() >= MAX_ACCOUNTS {
            invalid!("there may be {MAX_ACCOUNTS} accounts at most");
        } else if change.plan.is_none() && change.from.is_some_and(|it| it < calendar.open()) {
            invalid!(
                "only a first plan can begin in the past: to bill past usage, add a correction"
            );
        }
        let mut changed = self.change_prefixes(account, change, calendar)?;
        let new = || Subscription { since: calendar.now, ..Subscription::default() };
        let mut subscription = known.cloned().unwrap_or_else(new);
        let mut note = |kind, details| changed.events.push((kind, account.to_string(), details));

        if let Some(plan) = &change.plan
            && subscription.plans.at(change.from.unwrap_or(calendar.next())) != Some(plan)
        {
            let from = self.subscribe(account, &mut subscription, plan, change.from, calendar)?;
            let old = self.plan_of(account, from).map(|plan| &plan.name);
            let effective = time::format(from);
            note(
                "account.plan_changed",
                json!({ "account": account, "from": old, "to": plan, "effective": effective }),
            );
        }
        if let Some(budget) = change.budget.filter(|budget| *budget != subscription.budget) {
            let old = std::mem::replace(&mut subscription.budget, budget);
            note(
                "account.budget_changed",
                json!({ "account": account, "from": old, "to": budget }),
            );
        }
        changed.events.extend(self.change_tenancy(account, &mut subscription, change)?);
        if known != Some(&subscription) {
            changed.edits.push(Edit::new(format!("accounts/{account}"), &subscription));
        }
        Ok(changed)
    }

    /// Warns once for each month and budget, if `forecast` is above that budget.
    pub fn check_budget(&self, account: &Account, month: Month, forecast: Decimal) -> Changed {
        let Some(known @ &Subscription { budget: Some(budget), warned, .. }) =
            self.accounts.get(account)
        else {
            return Changed::default();
        };
        if forecast <= budget || warned == Some((month, budget)) {
            return Changed::default();
        }
        let subscription = Subscription { warned: Some((month, budget)), ..known.clone() };
        let details =
            json!({ "account": account, "month": month, "budget": budget, "forecast": forecast });
        Changed {
            edits: vec![Edit::new(format!("accounts/{account}"), &subscription)],
            events: vec![("budget.exceeded", account.to_string(), details)],
        }
    }

    /// Returns when the plan takes effect.
    fn subscribe(
        &self,
        account: &Account,
        subscription: &mut Subscription,
        plan: &Option<String>,
        from: Option<Moment>,
        calendar: Calendar,
    ) -> Result<Moment, Invalid> {
        if let Some(name) = plan.as_ref().filter(|name| !self.plans.contains_key(*name)) {
            invalid!("there is no plan {name:?}: apply it first, with `tierlog plan apply`");
        } else if subscription.plans.versions().len() >= MAX_VERSIONS {
            invalid!("an account may change its plan {MAX_VERSIONS} times");
        }
        // The past that it would cover must have had no plan, and a plan that has begun never ends.
        let start = from.unwrap_or(calendar.now).min(calendar.now);
        let end = subscription.plans.after(start).first().map_or(Moment::MAX, |it| it.from);
        let last = calendar.now.min(end - calendar.period);
        let is_first =
            subscription.plans.at(start).is_none() && self.plan_of(account, last).is_none();
        let from = calendar.effective(from, is_first)?;
        let version = Version { from, made: calendar.now, value: plan.clone() };
        subscription.plans = subscription.plans.with(version);
        Ok(from)
    }

    fn change_prefixes(
        &self,
        account: &Account,
        AccountChange { add_prefixes, remove_prefixes, from, .. }: &AccountChange,
        calendar: Calendar,
    ) -> Result<Changed, Invalid> {
        if add_prefixes.len() + remove_prefixes.len() > MAX_PREFIXES_AT_ONCE
            || self.prefixes.len() + add_prefixes.len() > MAX_PREFIXES
        {
            invalid!(
                "there may be {MAX_PREFIXES} prefixes, and {MAX_PREFIXES_AT_ONCE} in a change"
            );
        }
        // The rows of past periods already name their owners.
        let from = from.filter(|&from| calendar.next() <= from);
        let from = from.map(|from| calendar.effective(Some(from), false)).transpose()?;
        let (when, mut changed) = (from.unwrap_or(calendar.next()), Changed::default());
        for prefix in add_prefixes.iter().chain(remove_prefixes) {
            let scheduled = self.prefixes.get(prefix).map_or(&[][..], |it| it.after(calendar.now));
            if scheduled.iter().filter(|it| it.from != when).count() >= MAX_SCHEDULED {
                invalid!(
                    "the prefix {prefix:?} has {MAX_SCHEDULED} changes to come, and may have no more"
                );
            }
        }
        for prefix in add_prefixes {
            changed.extend(self.claim(
                Claim::Prefix(prefix),
                Some(account.clone()),
                from,
                calendar,
            ));
        }
        for prefix in remove_prefixes {
            let owner = self.prefixes.get(prefix).and_then(|it| it.at(when)?.as_ref());
            if owner != Some(account) || add_prefixes.contains(prefix) {
                let (name, when) = (account.as_str(), time::brief(when));
                invalid!("the account {name:?} has no prefix {prefix:?} to remove at {when}");
            }
            changed.extend(self.claim(Claim::Prefix(prefix), None, from, calendar));
        }
        Ok(changed)
    }

    /// An invoice has one currency, so a change may not mix them within any account's month.
    pub fn require_currencies(
        &self,
        changed: &Changed,
        on_file: &[Adjustment],
    ) -> Result<(), Invalid> {
        let after = self.edited(&changed.edits);
        let changes = after.accounts.iter().flat_map(|(account, subscription)| {
            subscription.plans.versions().iter().map(move |it| (account, Month::of(it.from), None))
        });
        let adjusted = on_file.iter().map(|it| (&it.account, it.month, Some(it.currency)));
        for (account, month, adjusted) in changes.chain(adjusted) {
            let stretches = after.stretches(account, month).into_iter();
            let mut currencies =
                stretches.filter_map(|it| Some(it.plan?.units.currency)).chain(adjusted);
            let first = currencies.next();
            if let Some((one, other)) = first.zip(currencies.find(|it| Some(*it) != first)) {
                invalid!(
                    "the account {:?} would pay in both {one} and {other} in {month}: change its \
                     currency at the start of a month",
                    account.as_str()
                );
            }
        }
        Ok(())
    }

    /// These terms with `edits` made, which they themselves drew up.
    pub fn edited(&self, edits: &[Edit]) -> Self {
        let mut after = self.clone();
        edits.iter().for_each(|edit| drop(after.apply(&edit.key, edit.json.as_deref())));
        after
    }
}
