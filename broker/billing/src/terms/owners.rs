//! Who owns a topic: the account in its setting, else that of the longest prefix of its name, else
//! the broker's default.

use tierlog_protocol::{Moment, TopicId};

use super::{Calendar, Changed, Edit, Owners, Terms, Version};
use crate::Account;
use crate::text::time;

/// The ledger's rows keep the history. This need only last until a period's rows are written.
const KEPT_VERSIONS: usize = 16;
/// So that those to come cannot push out the one in force.
pub(super) const MAX_SCHEDULED: usize = KEPT_VERSIONS / 2;

/// Which topics an owner is named for.
#[derive(Clone, Copy, Debug)]
pub enum Claim<'a> {
    Topic { id: TopicId, name: &'a str, is_new: bool },
    Prefix(&'a str),
    Rest,
}

impl Terms {
    /// In the period that starts at `at`.
    pub fn owner(&self, id: TopicId, name: &str, at: Moment) -> Account {
        let own = self.topics.get(&id).and_then(|owners| owners.at(at)?.clone());
        own.unwrap_or_else(|| self.owner_by_rule(name, at))
    }

    /// The prefixes that are claimed at `at`, and by whom.
    pub fn prefixes(&self, at: Moment) -> impl Iterator<Item = (&str, &Account)> {
        self.prefixes.iter().filter_map(move |(text, it)| Some((&**text, it.at(at)?.as_ref()?)))
    }

    /// The topics that have, or had, an owner of their own.
    pub fn claimed_topics(&self) -> impl Iterator<Item = TopicId> {
        self.topics.keys().copied()
    }

    /// For a deleted topic whose last row has been written.
    pub fn forget_topic(id: TopicId) -> Edit {
        Edit { key: format!("topics/{id}"), json: None }
    }

    /// Names an owner from `from`, or else as soon as can be: for the open period if the topics have
    /// no owner in it, and otherwise from the next.
    pub fn claim(
        &self,
        claim: Claim<'_>,
        account: Option<Account>,
        from: Option<Moment>,
        calendar: Calendar,
    ) -> Changed {
        let open = calendar.open();
        let (key, owners, subject) = match claim {
            Claim::Topic { id, name, .. } => {
                (format!("topics/{id}"), self.topics.get(&id), name.into())
            }
            Claim::Prefix(it) => {
                (format!("prefixes/{it}"), self.prefixes.get(it), format!("{it}*"))
            }
            Claim::Rest => ("rest".into(), Some(&self.rest), "*".into()),
        };
        let is_free = |before: Account| before.is_unassigned() && account.is_some();
        let from = match claim {
            Claim::Topic { is_new: true, .. } => open,
            _ if from.is_some_and(|from| calendar.next() <= from) => from.unwrap_or(open),
            _ if is_free(self.owner_of_claim(claim, open)) => open,
            _ => calendar.next(),
        };
        let mut owners = owners.cloned().unwrap_or_default();
        // A prefix can be scheduled. A setting says only what holds from now on.
        let overrules = !matches!(claim, Claim::Prefix(_)) && owners.forget_from_after(from);
        if !overrules && owners.at(from).cloned().flatten() == account {
            return Changed::default();
        }

        let version = Version { from, made: calendar.now, value: account };
        let after = version.value.clone().unwrap_or_else(|| self.owner_beneath(claim, from));
        let (before, edit) = (
            self.owner_of_claim(claim, from),
            Edit::new(key, &owners.with(version).last(KEPT_VERSIONS)),
        );
        let before = Some(before).filter(|_| !matches!(claim, Claim::Topic { is_new: true, .. }));
        let mut details = serde_json::json!({
            "topic": subject, "account": after, "from": before, "to": after,
            "effective": time::format(from),
        });
        if let Claim::Topic { id, .. } = claim {
            details["topic_id"] = id.to_string().into();
        }
        Changed { edits: vec![edit], events: vec![("ownership.changed", subject, details)] }
    }

    /// The owner of the claim's topics, but for those that have a narrower claim.
    fn owner_of_claim(&self, claim: Claim<'_>, at: Moment) -> Account {
        match claim {
            Claim::Topic { id, name, .. } => self.owner(id, name, at),
            Claim::Prefix(prefix) => self.owner_by_rule(prefix, at),
            Claim::Rest => self.owner_by_rule("", at),
        }
    }

    /// Who would own the claim's topics without it.
    fn owner_beneath(&self, claim: Claim<'_>, at: Moment) -> Account {
        match claim {
            Claim::Topic { name, .. } => self.owner_by_rule(name, at),
            Claim::Prefix(prefix) => self.owner_by_rule(
                &prefix[..prefix.floor_char_boundary(prefix.len().saturating_sub(1))],
                at,
            ),
            Claim::Rest => Account::unassigned(),
        }
    }

    fn owner_by_rule(&self, name: &str, at: Moment) -> Account {
        let prefixes = (1..=name.len()).rev().filter_map(|end| self.prefixes.get(name.get(..end)?));
        let owner = |owners: &Owners| owners.at(at)?.clone();
        prefixes.chain([&self.rest]).find_map(owner).unwrap_or_else(Account::unassigned)
    }
}
