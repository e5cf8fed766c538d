//! Users, ACLs and quotas, as the cluster's metadata holds them, and the changes to them.
//!
//! | Key                       | Value, as JSON      |
//! |---------------------------|---------------------|
//! | `users/<name>`            | a [`User`]          |
//! | `acls/<the ACL as JSON>`  | `true`              |
//! | `quotas/<entity as JSON>` | its [`Rates`]       |

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::de::Error;
use serde_json::{Value, json};
use tierlog_protocol::ErrorCode;

use crate::acl::{Acl, Acls, Filter};
use crate::quota::{Entity, Kind, Quotas, Rates};
use crate::{Credential, Digest, Principal, Rejection, User, check_name};

/// Of users, of ACLs, and of entities with quotas.
const MAX_ENTRIES: usize = 100_000;

#[derive(Clone, Debug, Default)]
pub struct Directory {
    pub users: Arc<BTreeMap<Arc<str>, Arc<User>>>,
    pub acls: Arc<Acls>,
    pub quotas: Arc<Quotas>,
}

#[derive(Debug, Default)]
pub struct Changed {
    /// Keys with their new values. `None` deletes one.
    pub edits: Vec<(String, Option<String>)>,
    /// For the audit topic: each one's type, subject and details.
    pub events: Vec<(&'static str, String, Value)>,
}

/// `None` takes that mechanism's credential away.
pub type UserChange = BTreeMap<Digest, Option<Credential>>;

impl Directory {
    /// One change holds this many ACLs at most, so that it fits in a transaction.
    pub const ACLS_AT_ONCE: usize = 100;

    /// Takes in a change to one key.
    pub fn apply(&mut self, key: &str, json: Option<&str>) -> serde_json::Result<()> {
        match (key.split_once('/').unwrap_or_default(), json) {
            (("users", name), Some(json)) => {
                Arc::make_mut(&mut self.users).insert(name.into(), serde_json::from_str(json)?);
            }
            (("users", name), None) => _ = Arc::make_mut(&mut self.users).remove(name),
            (("acls", acl), Some(_)) => {
                Arc::make_mut(&mut self.acls).insert(serde_json::from_str(acl)?);
            }
            (("acls", acl), None) => {
                Arc::make_mut(&mut self.acls).remove(&serde_json::from_str(acl)?);
            }
            (("quotas", entity), json) => {
                let rates = serde_json::from_str(json.unwrap_or("{}"))?;
                Arc::make_mut(&mut self.quotas).set(serde_json::from_str(entity)?, rates);
            }
            _ => return Err(Error::custom("the key has no meaning")),
        }
        Ok(())
    }

    /// A user exists for as long as it has a credential.
    pub fn change_user(&self, name: &str, change: &UserChange) -> Result<Changed, Rejection> {
        let unacceptable = |reason| Rejection::new(ErrorCode::UnacceptableCredential, reason);
        check_name("A user's name", name).map_err(|it| unacceptable(it.reason))?;
        if name == Principal::anonymous().name() {
            return Err(unacceptable(format!("{name} stands for clients that do not log in.")));
        }
        let old = self.users.get(name);
        require_room(self.users.len() + usize::from(old.is_none()), "users")?;
        let mut user = old.map(|user| User::clone(user)).unwrap_or_default();
        for (&digest, credential) in change {
            if let Some(credential) = credential {
                user.credentials.insert(digest, credential.clone());
            } else if user.credentials.remove(&digest).is_none() {
                let reason = format!("The user has no {} credential.", digest.mechanism());
                return Err(Rejection::new(ErrorCode::ResourceNotFound, reason));
            }
        }
        let remains = !user.credentials.is_empty();
        let kind = match old {
            None => "user.created",
            Some(_) if remains => "user.changed",
            Some(_) => "user.deleted",
        };
        let details =
            json!({ "user": name, "mechanisms": Vec::from_iter(user.credentials.keys()) });
        Ok(Changed {
            edits: vec![(format!("users/{name}"), remains.then(|| json!(user).to_string()))],
            events: vec![(kind, Principal::user(name).to_string(), details)],
        })
    }

    /// Adds those that are new. Each has passed [`Acl::check`].
    pub fn add_acls(&self, acls: &[Acl]) -> Result<Changed, Rejection> {
        let new: BTreeSet<_> = acls.iter().filter(|acl| !self.acls.contains(acl)).collect();
        require_room(self.acls.count() + new.len(), "ACLs")?;
        Ok(change_acls(new, "acl.created", Some("true")))
    }

    /// Removes the first few that `filter` admits, and returns them too.
    pub fn remove_acls(&self, filter: &Filter) -> (Changed, Vec<Acl>) {
        let admitted = self.acls.iter().filter(|acl| filter.admits(acl));
        let removed: Vec<_> = admitted.take(Self::ACLS_AT_ONCE).cloned().collect();
        (change_acls(&removed, "acl.deleted", None), removed)
    }

    /// A rate of `None` takes that quota away.
    pub fn change_quotas(
        &self,
        entity: &Entity,
        change: &BTreeMap<Kind, Option<f64>>,
    ) -> Result<Changed, Rejection> {
        entity.check()?;
        let old = self.quotas.of(entity).cloned().unwrap_or_default();
        let mut new: Rates = old.clone();
        for (&kind, &rate) in change {
            match rate {
                Some(rate) => new.insert(kind, kind.check(rate)?),
                None => new.remove(&kind),
            };
        }
        if new == old {
            return Ok(Changed::default());
        }
        require_room(self.quotas.count() + usize::from(old.is_empty()), "entities with quotas")?;
        let value = (!new.is_empty()).then(|| json!(new).to_string());
        let details = json!({ "entity": entity, "from": old, "to": new });
        Ok(Changed {
            edits: vec![(format!("quotas/{}", key(entity)), value)],
            events: vec![("quota.changed", entity.to_string(), details)],
        })
    }
}

fn change_acls<'a>(
    acls: impl IntoIterator<Item = &'a Acl>,
    event: &'static str,
    value: Option<&str>,
) -> Changed {
    let change = |acl: &Acl| {
        let edit = (format!("acls/{}", key(acl)), value.map(String::from));
        (edit, (event, acl.principal.clone(), json!({ "acl": acl })))
    };
    let (edits, events) = acls.into_iter().map(change).unzip();
    Changed { edits, events }
}

/// In the order of the type's fields, which is therefore part of the format.
fn key(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

fn require_room(count: usize, noun: &str) -> Result<(), Rejection> {
    if count > MAX_ENTRIES {
        let reason = format!("There may be {MAX_ENTRIES} {noun} at most.");
        return Err(Rejection::new(ErrorCode::PolicyViolation, reason));
    }
    Ok(())
}
