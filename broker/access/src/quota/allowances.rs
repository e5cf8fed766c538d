//! What each holder of a quota has used: token buckets that may go into debt.
//!
//! A request is never split, so it is served and charged in full. Its client then waits for as long
//! as the debt takes to pay off.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::{Kind, Quota};

/// Client ids are made up freely. Beyond this many, the new ones of a user share one allowance.
const MAX_ACCOUNTS: usize = 100_000;
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

type Holder = (Option<Box<str>>, Option<Box<str>>);

#[derive(Debug, Default)]
pub struct Allowances {
    accounts: [HashMap<Holder, Account>; Kind::EACH.len()],
    swept: Option<Instant>,
}

/// One that owes nothing is the same as none.
#[derive(Clone, Copy, Debug)]
struct Account {
    /// What has been used, and not yet earned back.
    used: f64,
    rate: f64,
    as_of: Instant,
}

impl Account {
    fn used_at(&self, now: Instant) -> f64 {
        (self.used - self.rate * now.saturating_duration_since(self.as_of).as_secs_f64()).max(0.0)
    }
}

impl Allowances {
    /// A longer wait is told in parts, so that a quota which is raised takes effect soon.
    pub const MAX_WAIT: Duration = Duration::from_secs(20);
    /// Returns how long the holder must now wait. To only ask, charge nothing.
    pub fn charge(&mut self, now: Instant, quota: &Quota, amount: f64) -> Duration {
        self.sweep(now);
        let Quota { kind, rate, ref holder } = *quota;
        let accounts = &mut self.accounts[kind as usize];
        let account = match accounts.get_mut(holder) {
            Some(account) => account,
            None => {
                let client_id = holder.1.clone().filter(|_| accounts.len() < MAX_ACCOUNTS);
                let new = Account { used: 0.0, rate, as_of: now };
                accounts.entry((holder.0.clone(), client_id)).or_insert(new)
            }
        };
        let as_of = now.max(account.as_of);
        *account = Account { used: account.used_at(now) + amount, rate, as_of };
        let seconds = (account.used / rate - kind.burst().as_secs_f64()).max(0.0);
        Duration::from_secs_f64(seconds.min(Self::MAX_WAIT.as_secs_f64()))
    }

    fn sweep(&mut self, now: Instant) {
        if self.swept.is_none_or(|swept| swept + SWEEP_INTERVAL <= now) {
            self.swept = Some(now);
            for accounts in &mut self.accounts {
                accounts.retain(|_, account| account.used_at(now) > 0.0);
            }
        }
    }
}
