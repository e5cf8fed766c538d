//! Checks a password or a token, for Kafka clients and for HTTP alike.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::Result;
use tierlog_access::sasl::Refused;
use tierlog_access::{Digest, Principal, Secret, User};
use tierlog_protocol::Moment;
use tierlog_settings::{Mechanism, Sasl};

use super::entropy;
use super::issuer::Issuer;
use crate::broker::Broker;

/// An unknown user is checked against this, so that it takes as long as a wrong password does.
static NOBODY: LazyLock<Arc<User>> =
    LazyLock::new(|| Arc::new(User::with_password("", &entropy())));

/// One way to log in on one listener.
#[derive(Debug)]
pub struct Login {
    pub name: &'static str,
    pub method: Method,
    pub max_session: Option<Duration>,
}

#[derive(Debug)]
pub enum Method {
    /// With the users that the settings name, who come before the stored ones.
    Plain(BTreeMap<String, Arc<User>>),
    Scram(Digest),
    OAuth(Box<Issuer>),
}

/// Who a client has shown itself to be.
#[derive(Debug)]
pub struct Proven {
    pub principal: Principal,
    pub until: Option<Moment>,
}

impl Login {
    pub(super) async fn open(Sasl { mechanism, max_session }: &Sasl) -> Result<Self> {
        let hashed = |(name, password): (&String, &Secret)| {
            (name.clone(), Arc::new(User::with_password(&password.0, &entropy())))
        };
        let method = match mechanism {
            Mechanism::Plain(users) => Method::Plain(users.iter().map(hashed).collect()),
            Mechanism::Scram(digest) => Method::Scram(*digest),
            Mechanism::OAuth(issuer) => Method::OAuth(Issuer::open(issuer).await?.into()),
        };
        Ok(Self { name: mechanism.name(), method, max_session: *max_session })
    }
}

impl Proven {
    pub fn user(name: &str) -> Self {
        Self { principal: Principal::user(name), until: None }
    }

    /// Looks for the user among those that `logins` name, and then among the stored ones.
    pub async fn by_password(
        broker: &Broker,
        logins: &[&Login],
        name: &str,
        password: Secret,
    ) -> Result<Self, Refused> {
        let named = logins.iter().find_map(|login| match &login.method {
            Method::Plain(users) => users.get(name).cloned(),
            _ => None,
        });
        let user = named.or_else(|| broker.metadata.image().access.users.get(name).cloned());
        let is_known = user.is_some();
        let check = move || user.unwrap_or_else(|| NOBODY.clone()).has_password(&password.0);
        match broker.access.hashing.run(check).await {
            _ if !is_known => Err(Refused::unknown_user(name)),
            Ok(true) => Ok(Self::user(name)),
            _ => Err(Refused::wrong_password(name)),
        }
    }

    pub async fn by_token(broker: &Broker, issuer: &Issuer, token: &str) -> Result<Self, Refused> {
        let bearer = issuer.verify(token, broker.storage.time().wall()).await?;
        Ok(Self { until: Some(bearer.expires), ..Self::user(&bearer.user) })
    }
}
