//! Finds out who calls, and whether they may. The users and the ACLs are those of Kafka clients.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use base64::prelude::*;
use futures::{StreamExt, stream};
use tierlog_access::acl::{Operation, Resource};
use tierlog_access::sasl::Refused;
use tierlog_access::{Principal, Secret};
use tierlog_billing::Account;
use tokio::sync::Semaphore;

use super::{Failure, Ready, Source, origin, relay};
use crate::access::{Method, Proven};
use crate::api::Local;
use crate::audit::{Actor, Audit};
use crate::broker::Broker;

#[derive(Clone, Copy, Debug)]
pub(super) enum Need {
    Nothing,
    Cluster(Operation),
    /// Describe on the cluster. Failing that, the handler keeps to [`Caller::account`].
    Account,
    /// The same, with [`Caller::sees`].
    Topics,
    /// Nothing here. The handler makes Kafka's requests as the caller, and they need this.
    AsKafka(&'static str),
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nothing => f.write_str("Nothing"),
            Self::Cluster(operation) => write!(f, "{operation} on the cluster"),
            Self::Account => {
                f.write_str("Describe on the cluster, or else an account to see its own")
            }
            Self::Topics => {
                f.write_str("Describe on the cluster, or else on a topic or a group to see that")
            }
            Self::AsKafka(needs) => f.write_str(needs),
        }
    }
}

/// The other end of a connection.
#[derive(Clone, Debug)]
pub(super) struct Visitor {
    pub address: SocketAddr,
    /// Whom its certificate names.
    pub certified: Option<Principal>,
    /// Whether another broker has passed the request on, and vouches for the rest.
    pub is_relayed: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Caller {
    pub actor: Actor,
    scope: Scope,
    /// `None` for a command that reads the bucket.
    identity: Option<Identity>,
}

#[derive(Clone, Debug)]
enum Scope {
    Everything,
    Account(Account),
    Topics,
}

#[derive(Clone, Debug)]
struct Identity {
    principal: Principal,
    address: SocketAddr,
}

impl Caller {
    /// The one account that a tenant is confined to.
    pub fn confined_to(&self) -> Option<&Account> {
        if let Scope::Account(account) = &self.scope { Some(account) } else { None }
    }

    /// The account to report on, given the one that was asked for.
    pub fn account(&self, asked: Option<Account>) -> Result<Option<Account>, Failure> {
        match (self.confined_to(), asked) {
            (Some(own), Some(other)) if *own != other => {
                Err(Failure(StatusCode::FORBIDDEN, format!("you may see only the account {own}")))
            }
            (own, asked) => Ok(own.cloned().or(asked)),
        }
    }

    pub fn sees_everything(&self) -> bool {
        matches!(self.scope, Scope::Everything)
    }

    pub fn sees(&self, broker: &Broker, topic: &str) -> bool {
        self.sees_everything() || self.may(broker, Operation::Describe, Resource::topic(topic))
    }

    pub fn sees_group(&self, broker: &Broker, group: &str) -> bool {
        self.sees_everything() || self.may(broker, Operation::Describe, Resource::group(group))
    }

    pub fn may(&self, broker: &Broker, operation: Operation, resource: Resource<'_>) -> bool {
        self.identity.as_ref().is_some_and(|it| it.may(broker, operation, resource))
    }

    /// A Kafka client with the caller's rights and quotas, whose id is the user agent.
    pub fn client(&self, broker: Arc<Broker>) -> Local {
        let nobody =
            || Identity { principal: Principal::anonymous().clone(), address: ([0; 4], 0).into() };
        let Identity { principal, address } = self.identity.clone().unwrap_or_else(nobody);
        Local {
            broker,
            principal,
            address,
            client_id: self.actor.client.clone().unwrap_or_default().into(),
        }
    }
}

impl FromRequestParts<Source> for Caller {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &Source) -> Result<Self, Failure> {
        let unguarded =
            || Failure(StatusCode::INTERNAL_SERVER_ERROR, "the route has no guard".into());
        parts.extensions.get().cloned().ok_or_else(unguarded)
    }
}

impl Identity {
    fn may(&self, broker: &Broker, operation: Operation, resource: Resource<'_>) -> bool {
        let (authorizer, image) = (&broker.settings.access.authorizer, broker.metadata.image());
        let permissions = authorizer
            .as_ref()
            .and_then(|it| it.permissions(&image.access.acls, &self.principal, self.address.ip()));
        permissions.is_none_or(|it| it.allow(operation, resource))
    }

    fn scope(&self, broker: &Broker, need: Need) -> Result<Scope, Failure> {
        let operation =
            if let Need::Cluster(operation) = need { operation } else { Operation::Describe };
        if self.may(broker, operation, Resource::CLUSTER) {
            return Ok(Scope::Everything);
        }
        let account = || broker.metadata.image().terms.account_of(self.principal.name()).cloned();
        let (scope, or_else) = match need {
            Need::Account => (account().map(Scope::Account), ", or to be a user of an account"),
            Need::Topics | Need::AsKafka(_) => (Some(Scope::Topics), ""),
            _ => (None, ""),
        };
        scope.ok_or_else(|| {
            broker.metrics.denials.inc();
            let status = if self.principal.is_anonymous() {
                StatusCode::UNAUTHORIZED
            } else {
                StatusCode::FORBIDDEN
            };
            Failure(status, format!("{} needs {operation} on the cluster{or_else}", self.principal))
        })
    }
}

pub(super) async fn check(
    State((source, need)): State<(Source, Need)>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let (mut parts, body) = request.into_parts();
    let mut turns = None;
    let caller = match (need, &source, parts.extensions.get::<Visitor>().cloned()) {
        (Need::Nothing, ..) => None,
        // Whoever can read the bucket has everything already.
        (_, Source::Bucket(_), _) => {
            Some(Caller { actor: Actor::broker(), scope: Scope::Everything, identity: None })
        }
        (_, Source::Broker(_), None) => {
            return Err(Failure(StatusCode::FORBIDDEN, "the caller has no address".into()));
        }
        (_, Source::Broker(_), Some(visitor)) => {
            let Ready(broker) = Ready::from_request_parts(&mut parts, &source).await?;
            let is_relayed = visitor.is_relayed;
            if !is_relayed {
                origin::check(&broker.settings, &parts.headers)?;
            }
            let caller = identify(&broker, &parts, visitor, need).await?;
            let elsewhere = relay::destination(&broker, parts.uri.path()).filter(|_| !is_relayed);
            if let Some((node, Identity { principal, address })) =
                elsewhere.zip(caller.identity.as_ref())
            {
                return relay::pass_on(
                    &broker,
                    node,
                    (principal, *address),
                    Request::from_parts(parts, body),
                )
                .await;
            }
            turns = caller.confined_to().map(|_| broker.access.reports.clone());
            Some(caller)
        }
    };
    if let Some(caller) = caller {
        parts.extensions.insert(caller);
    }
    let answering = next.run(Request::from_parts(parts, body));
    let Some(turns) = turns else { return Ok(answering.await) };
    let turn = turns.acquire().await;
    let response = answering.await;
    drop(turn);
    Ok(response.map(|body| in_turns(body, turns)))
}

/// An export works as it is sent. It takes a turn for each piece, and so has none while its reader dawdles.
fn in_turns(body: Body, turns: Arc<Semaphore>) -> Body {
    if body.size_hint().exact().is_some() {
        return body;
    }
    Body::from_stream(stream::unfold(body.into_data_stream(), move |mut pieces| {
        let turn = turns.clone().acquire_owned();
        async move {
            let _turn = turn.await;
            Some((pieces.next().await?, pieces))
        }
    }))
}

async fn identify(
    broker: &Broker,
    parts: &Parts,
    visitor: Visitor,
    need: Need,
) -> Result<Caller, Failure> {
    let (Visitor { address, certified, .. }, settings) = (visitor, &broker.settings);
    let agent = parts.headers.get(header::USER_AGENT).map_or(&[][..], |it| it.as_bytes());
    let unknown = |message: &str| Failure(StatusCode::UNAUTHORIZED, message.into());

    let principal = match (parts.headers.get(header::AUTHORIZATION), certified) {
        (Some(credentials), _) => {
            match log_in(broker, credentials.to_str().unwrap_or_default()).await {
                Ok(proven) => proven.principal,
                Err(refused) => {
                    Audit::refuse_login(
                        broker,
                        &Actor::client(Principal::anonymous(), address, agent),
                        "HTTP",
                        &refused,
                    );
                    tokio::time::sleep(settings.access.failed_login_delay).await;
                    return Err(unknown("the user name, the password or the token is not valid"));
                }
            }
        }
        (None, Some(principal)) => principal,
        (None, None) if super::has_logins(settings) => {
            return Err(unknown("this broker needs a login"));
        }
        (None, None) => Principal::anonymous().clone(),
    };
    let actor = Actor::client(&principal, address, agent);
    let identity = Identity { principal, address };
    Ok(Caller { actor, scope: identity.scope(broker, need)?, identity: Some(identity) })
}

/// Whatever would log in on some listener does here.
async fn log_in(broker: &Broker, credentials: &str) -> Result<Proven, Refused> {
    let (scheme, value) = credentials.split_once(' ').ok_or(Refused::MALFORMED)?;
    let logins = Vec::from_iter(broker.access.logins.iter().flatten());
    if scheme.eq_ignore_ascii_case("basic") {
        let pair =
            BASE64_STANDARD.decode(value.trim()).ok().and_then(|it| String::from_utf8(it).ok());
        let (user, password) =
            pair.as_ref().and_then(|it| it.split_once(':')).ok_or(Refused::MALFORMED)?;
        return Proven::by_password(broker, &logins, user, Secret(password.into())).await;
    }
    if !scheme.eq_ignore_ascii_case("bearer") {
        return Err(Refused::MALFORMED);
    }
    let mut outcome = Err(Refused::because("no listener takes tokens"));
    for login in logins {
        if let (Method::OAuth(issuer), Err(_)) = (&login.method, &outcome) {
            outcome = Proven::by_token(broker, issuer, value.trim()).await;
        }
    }
    outcome
}
