//! An account as a tenant: its users, the cap on what it retains, and the capacity that it pays for.

use std::time::Duration;

use serde_json::{Value, json};
use tierlog_protocol::Moment;

use super::{AccountChange, Calendar, Edit, Subscription, Terms, Version};
use crate::{Account, Invalid, invalid};

const MAX_USERS: usize = 1000;
const MAX_USER_BYTES: usize = 1024;
/// A version is needed only until its periods are in the ledger.
const KEPT_VERSIONS: usize = 250;
const UNIT_BYTES: u128 = 1 << 20;

impl Terms {
    pub fn account_of(&self, user: &str) -> Option<&Account> {
        self.accounts.iter().find(|(_, it)| it.users.contains(user)).map(|(account, _)| account)
    }

    /// The capacity-unit-milliseconds of each account that has any in a period.
    pub fn capacity(
        &self,
        start: Moment,
        length: Duration,
    ) -> impl Iterator<Item = (&Account, u64)> {
        self.capacity.iter().filter_map(move |(account, rates)| {
            let unit_ms = u128::from(*rates.at(start)?) * length.as_millis() / UNIT_BYTES;
            (unit_ms > 0).then(|| (account, unit_ms.try_into().unwrap_or(u64::MAX)))
        })
    }

    /// Notes that an account's produce quota is `rate` from now on. The open period keeps its peak.
    pub fn note_capacity(&self, account: &Account, rate: u64, calendar: Calendar) -> Option<Edit> {
        let old = self.capacity.get(account).cloned().unwrap_or_default();
        let at = |moment| old.at(moment).copied().unwrap_or(0);
        let version = |from, value| Version { from, made: calendar.now, value };
        (at(calendar.next()) != rate).then(|| {
            let peak = version(calendar.open(), at(calendar.open()).max(rate));
            let new = old.with(peak).with(version(calendar.next(), rate)).last(KEPT_VERSIONS);
            Edit::new(format!("capacity/{account}"), &new)
        })
    }

    /// Returns the events for the audit topic.
    pub(super) fn change_tenancy(
        &self,
        account: &Account,
        subscription: &mut Subscription,
        change: &AccountChange,
    ) -> Result<Vec<(&'static str, String, Value)>, Invalid> {
        let (mut events, before) = (Vec::new(), subscription.clone());
        if subscription.users.len() + change.add_users.len() > MAX_USERS {
            invalid!("an account may have {MAX_USERS} users");
        }
        for user in &change.remove_users {
            if !subscription.users.remove(user) {
                invalid!("the account {:?} has no user {user:?} to remove", account.as_str());
            }
        }
        for user in &change.add_users {
            if user.is_empty() || user.len() > MAX_USER_BYTES {
                invalid!("a user's name has 1 to {MAX_USER_BYTES} bytes");
            } else if let Some(other) = self.account_of(user).filter(|other| *other != account) {
                invalid!("the user {user:?} belongs to the account {:?}", other.as_str());
            }
            subscription.users.insert(user.clone());
        }
        if before.users != subscription.users {
            let added = Vec::from_iter(subscription.users.difference(&before.users));
            let removed = Vec::from_iter(before.users.difference(&subscription.users));
            let details = json!({ "account": account, "added": added, "removed": removed });
            events.push(("account.users_changed", account.to_string(), details));
        }
        let from = before.max_retained_bytes;
        if let Some(to) = change.max_retained_bytes.filter(|to| *to != from) {
            subscription.max_retained_bytes = to;
            let details = json!({ "account": account, "from": from, "to": to });
            events.push(("account.cap_changed", account.to_string(), details));
        }
        Ok(events)
    }
}
