//! Changes to users, ACLs and quotas. Each is committed together with its audit events.

use anyhow::Context;
use tierlog_access::acl::{Acl, Filter};
use tierlog_access::{Changed, Directory, Rejection, Secret, User};
use tierlog_protocol::ErrorCode;

use super::{Login, Method, entropy, read_secret};
use crate::audit::{self, Actor};
use crate::broker::{Broker, Intent};
use crate::metadata::Image;
use crate::refusal::Refusal;

const MAX_PASSWORD_BYTES: usize = 1024;

pub async fn change<T>(
    broker: &Broker,
    intent: Intent,
    who: &Actor,
    decide: impl Fn(&Directory) -> Result<(Changed, T), Rejection>,
) -> Result<T, Refusal> {
    let decide = |image: &Image| {
        let (Changed { edits, events }, result) = decide(&image.access)?;
        let notice = audit::notice(image, broker.storage.time().now(), Some(who), events);
        let writes = edits.into_iter().map(|(key, json)| image.write_access(&key, json));
        Ok((writes.chain(notice).collect(), result))
    };
    broker.change(intent, who, decide).await
}

/// Creates the user if need be, and gives it a credential for each mechanism.
pub async fn set_password(
    broker: &Broker,
    who: &Actor,
    name: &str,
    Secret(password): Secret,
) -> Result<(), Refusal> {
    if password.is_empty() || password.len() > MAX_PASSWORD_BYTES || password.contains('\0') {
        let message = format!("A password has 1 to {MAX_PASSWORD_BYTES} bytes, and no NUL.");
        return Err(Refusal::new(ErrorCode::UnacceptableCredential, message));
    }
    let hashed = broker.access.hashing.run(move || User::with_password(&password, &entropy()));
    let credentials = hashed.await.or(Err(ErrorCode::RequestTimedOut))?.credentials.into_iter();
    let new = credentials.map(|(digest, credential)| (digest, Some(credential))).collect();
    change(broker, Intent::Apply, who, |it| Ok((it.change_user(name, &new)?, ()))).await
}

pub async fn create_first_user(broker: &Broker) -> anyhow::Result<()> {
    let Some((name, file)) = &broker.settings.access.first_user else {
        let needs_stored = |login: &Login| match &login.method {
            Method::Plain(named) => named.is_empty(),
            Method::Scram(_) => true,
            Method::OAuth(_) => false,
        };
        let logins = Vec::from_iter(broker.access.logins.iter().flatten());
        let is_shut = !logins.is_empty() && logins.into_iter().all(needs_stored);
        if is_shut && broker.metadata.image().access.users.is_empty() {
            tracing::warn!(
                "there is no user, so nobody can log in by SASL: set bootstrap.user.name"
            );
        }
        return Ok(());
    };
    if !broker.metadata.image().access.users.contains_key(&**name) {
        let created = async {
            anyhow::Ok(set_password(broker, &Actor::broker(), name, read_secret(file)?).await?)
        };
        created.await.context("cannot create the user that bootstrap.user.name names")?;
        tracing::info!(user = name, "created the user that bootstrap.user.name names");
    }
    Ok(())
}

/// ACLs that nothing enforces would only mislead.
pub fn require_authorizer(broker: &Broker) -> Result<(), Refusal> {
    let message = "ACLs are off: the broker needs authorizer.class.name=StandardAuthorizer.";
    let authorizer = broker.settings.access.authorizer.as_ref();
    authorizer.map(drop).ok_or_else(|| Refusal::new(ErrorCode::SecurityDisabled, message))
}

/// Returns an outcome for each.
pub async fn add_acls(broker: &Broker, who: &Actor, acls: &[Acl]) -> Vec<Result<(), Refusal>> {
    let mut outcomes = Vec::new();
    for acls in acls.chunks(Directory::ACLS_AT_ONCE) {
        let added = change(broker, Intent::Apply, who, |it| Ok((it.add_acls(acls)?, ()))).await;
        outcomes.extend(std::iter::repeat_n(added, acls.len()));
    }
    outcomes
}

/// Returns those that it removed.
pub async fn remove_acls(
    broker: &Broker,
    who: &Actor,
    filter: &Filter,
) -> Result<Vec<Acl>, Refusal> {
    let mut removed = Vec::new();
    loop {
        let some = change(broker, Intent::Apply, who, |it| Ok(it.remove_acls(filter))).await?;
        let is_last = some.len() < Directory::ACLS_AT_ONCE;
        removed.extend(some);
        if is_last {
            return Ok(removed);
        }
    }
}
