//! `/v1/users`, `/v1/acls` and `/v1/quotas`.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_access::acl::{Acl, Filter, WILDCARD};
use tierlog_access::quota::{Entity, Kind, Rates};
use tierlog_access::{Digest, Secret};
use tierlog_billing::{Account, Invalid, invalid};

use super::extract::Payload;
use super::{Answer, Caller, Failure, Parameters, Ready, to_the_end};
use crate::access;
use crate::broker::Intent;
use crate::metadata::Image;
use crate::refusal::Refusal;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct UserView {
    pub user: String,
    pub mechanisms: Vec<Digest>,
    pub account: Option<Account>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UserRequest {
    pub user: String,
    pub password: Secret,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UserParameters {
    pub user: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct QuotaView {
    pub entity: Entity,
    pub quotas: Rates,
}

/// What is left out stays as it is. `null` takes a quota away.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct QuotaRequest {
    pub entity: Entity,
    pub quotas: BTreeMap<Kind, Option<f64>>,
}

pub(super) async fn users(Ready(broker): Ready) -> Json<Vec<UserView>> {
    let image = broker.metadata.image();
    let accounts = image
        .terms
        .accounts()
        .flat_map(|(account, it)| it.users.iter().map(move |user| (&**user, account)));
    let accounts = BTreeMap::from_iter(accounts);
    Json(
        image
            .access
            .users
            .keys()
            .map(|user| view(&image, user, accounts.get(&**user).copied()))
            .collect(),
    )
}

pub(super) async fn set_user(
    Ready(broker): Ready,
    caller: Caller,
    body: Result<Payload<UserRequest>, Failure>,
) -> Answer<UserView> {
    // The parser's own message could quote the password.
    let malformed = |_| Invalid(r#"the body is not {"user": TEXT, "password": TEXT}"#.into());
    let Payload(UserRequest { user, password }) = body.map_err(malformed)?;
    if user == WILDCARD || user.contains(':') {
        invalid!(
            "a user cannot be named *, which means everyone, or have a colon, which HTTP's login cannot carry"
        );
    }
    to_the_end(async move {
        access::set_password(&broker, &caller.actor, &user, password).await?;
        let image = broker.metadata.image();
        Ok(Json(view(&image, &user, image.terms.account_of(&user))))
    })
    .await
}

pub(super) async fn delete_user(
    Ready(broker): Ready,
    caller: Caller,
    Parameters(UserParameters { user }): Parameters<UserParameters>,
) -> Answer<UserView> {
    let image = broker.metadata.image();
    let gone = view(&image, &user, image.terms.account_of(&user));
    if gone.mechanisms.is_empty() {
        return Err(Failure(StatusCode::NOT_FOUND, format!("there is no user {user:?}")));
    }
    let change = gone.mechanisms.iter().map(|&digest| (digest, None)).collect();
    to_the_end(async move {
        access::change(&broker, Intent::Apply, &caller.actor, |it| {
            Ok((it.change_user(&user, &change)?, ()))
        })
        .await?;
        Ok(Json(gone))
    })
    .await
}

pub(super) async fn acls(
    Ready(broker): Ready,
    Parameters(filter): Parameters<Filter>,
) -> Answer<Vec<Acl>> {
    access::require_authorizer(&broker)?;
    Ok(Json(
        broker
            .metadata
            .image()
            .access
            .acls
            .iter()
            .filter(|acl| filter.admits(acl))
            .cloned()
            .collect(),
    ))
}

pub(super) async fn add_acls(
    Ready(broker): Ready,
    caller: Caller,
    Payload(acls): Payload<Vec<Acl>>,
) -> Answer<Vec<Acl>> {
    access::require_authorizer(&broker)?;
    for acl in &acls {
        acl.check().map_err(Refusal::from)?;
        if !acl.has_usable_host() {
            invalid!(
                "the host {:?} is not an IP address, a range such as 10.0.0.0/8, or *",
                acl.host
            );
        } else if !acl.principal.starts_with("User:") {
            invalid!("no client is {:?}: a principal begins with User:", acl.principal);
        }
    }
    to_the_end(async move {
        access::add_acls(&broker, &caller.actor, &acls)
            .await
            .into_iter()
            .collect::<Result<(), _>>()?;
        Ok(Json(acls))
    })
    .await
}

pub(super) async fn remove_acls(
    Ready(broker): Ready,
    caller: Caller,
    Parameters(filter): Parameters<Filter>,
) -> Answer<Vec<Acl>> {
    access::require_authorizer(&broker)?;
    if filter.principal.is_none() && filter.name.is_none() && filter.resource_type.is_none() {
        invalid!("name a principal or a resource, so that a slip cannot remove every ACL");
    }
    to_the_end(async move { Ok(Json(access::remove_acls(&broker, &caller.actor, &filter).await?)) })
        .await
}

pub(super) async fn quotas(Ready(broker): Ready) -> Json<Vec<QuotaView>> {
    let view = |(entity, rates): (&Entity, &Rates)| QuotaView {
        entity: entity.clone(),
        quotas: rates.clone(),
    };
    Json(broker.metadata.image().access.quotas.iter().map(view).collect())
}

pub(super) async fn change_quotas(
    Ready(broker): Ready,
    caller: Caller,
    Payload(QuotaRequest { entity, quotas }): Payload<QuotaRequest>,
) -> Answer<QuotaView> {
    to_the_end(async move {
        access::change(&broker, Intent::Apply, &caller.actor, |it| {
            Ok((it.change_quotas(&entity, &quotas)?, ()))
        })
        .await?;
        let quotas = broker.metadata.image().access.quotas.of(&entity).cloned().unwrap_or_default();
        Ok(Json(QuotaView { entity, quotas }))
    })
    .await
}

fn view(image: &Image, user: &str, account: Option<&Account>) -> UserView {
    let mechanisms = image.access.users.get(user).into_iter().flat_map(|it| it.credentials.keys());
    UserView {
        user: user.into(),
        mechanisms: mechanisms.copied().collect(),
        account: account.cloned(),
    }
}
