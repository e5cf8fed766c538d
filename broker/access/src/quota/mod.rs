//! Quotas by user and client id, and which of them applies to a client.

mod allowances;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Rejection, check_name};
pub use allowances::Allowances;

/// Each is a rate per second.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[schemars(rename = "QuotaKind")]
pub enum Kind {
    #[serde(rename = "producer_byte_rate")]
    Produce,
    #[serde(rename = "consumer_byte_rate")]
    Fetch,
    /// The part of what is fetched that is no longer on disk.
    #[serde(rename = "cold_read_byte_rate")]
    ColdRead,
    /// In hundredths of one thread's time.
    #[serde(rename = "request_percentage")]
    RequestTime,
    /// Partitions that are created or deleted.
    #[serde(rename = "controller_mutation_rate")]
    Mutation,
}

impl Kind {
    pub const EACH: [Self; 5] =
        [Self::Produce, Self::Fetch, Self::ColdRead, Self::RequestTime, Self::Mutation];

    pub fn key(self) -> &'static str {
        match self {
            Self::Produce => "producer_byte_rate",
            Self::Fetch => "consumer_byte_rate",
            Self::ColdRead => "cold_read_byte_rate",
            Self::RequestTime => "request_percentage",
            Self::Mutation => "controller_mutation_rate",
        }
    }

    pub fn parse(key: &str) -> Result<Self, Rejection> {
        Self::EACH.into_iter().find(|kind| kind.key() == key).ok_or_else(|| {
            let each = Self::EACH.map(Self::key).join(", ");
            Rejection::invalid(format!("There is no quota {key:.100}, but only {each}."))
        })
    }

    pub(crate) fn check(self, rate: f64) -> Result<f64, Rejection> {
        let is_bytes = matches!(self, Self::Produce | Self::Fetch | Self::ColdRead);
        if !(0.0 < rate && rate <= i64::MAX as f64) || is_bytes && rate.fract() != 0.0 {
            let number = if is_bytes { "a whole number" } else { "a number" };
            return Err(Rejection::invalid(format!("{} must be {number} above 0.", self.key())));
        }
        Ok(rate)
    }

    /// How long a rest is saved up for later. Topics come in bursts, and get Kafka's 11 windows.
    fn burst(self) -> Duration {
        Duration::from_secs(if self == Self::Mutation { 11 } else { 1 })
    }
}

pub type Rates = BTreeMap<Kind, f64>;

/// One part of an [`Entity`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "QuotaHolder")]
#[serde(rename_all = "lowercase")]
pub enum Name {
    /// Each one that has no quota under its own name, and each by itself.
    Default,
    #[serde(rename = "name")]
    Is(String),
}

/// Whom a quota is for. Clients that differ only in a part that is `None` share it.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(deny_unknown_fields)]
pub struct Entity {
    pub user: Option<Name>,
    pub client_id: Option<Name>,
}

impl Entity {
    pub fn user(name: &str) -> Self {
        Self { user: Some(Name::Is(name.into())), client_id: None }
    }

    pub(crate) fn check(&self) -> Result<(), Rejection> {
        if *self == Self::default() {
            return Err(Rejection::invalid("A quota is for a user, a client id, or both."));
        }
        [&self.user, &self.client_id].into_iter().try_for_each(|part| match part {
            Some(Name::Is(name)) => check_name("A user's name or a client id", name),
            _ => Ok(()),
        })
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if let Self::Is(name) = self { name } else { "<default>" })
    }
}

impl fmt::Display for Entity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [("user", &self.user), ("client-id", &self.client_id)].into_iter();
        let named = parts.filter_map(|(kind, name)| Some(format!("{kind}={}", name.as_ref()?)));
        f.write_str(&Vec::from_iter(named).join(","))
    }
}

/// A quota as it applies to one client.
#[derive(Clone, Debug, PartialEq)]
pub struct Quota {
    pub kind: Kind,
    pub rate: f64,
    /// The user and the client id, as far as they tell those who share it from the rest.
    holder: (Option<Box<str>>, Option<Box<str>>),
}

#[derive(Clone, Debug, Default)]
pub struct Quotas(BTreeMap<Entity, Rates>);

impl Quotas {
    pub fn iter(&self) -> impl Iterator<Item = (&Entity, &Rates)> {
        self.0.iter()
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn of(&self, entity: &Entity) -> Option<&Rates> {
        self.0.get(entity)
    }

    /// For each kind the most specific, in Kafka's order: the user counts for more than the client id.
    pub fn resolve(&self, user: &str, client_id: &str) -> Vec<Quota> {
        let levels = |name: &str| [Some(Name::Is(name.into())), Some(Name::Default), None];
        let mut quotas = Vec::<Quota>::new();
        for user_part in levels(user) {
            for client_part in levels(client_id) {
                let entity = Entity { user: user_part.clone(), client_id: client_part };
                for (&kind, &rate) in self.0.get(&entity).into_iter().flatten() {
                    if quotas.iter().all(|quota| quota.kind != kind) {
                        let user = entity.user.as_ref().map(|_| user.into());
                        let client_id = entity.client_id.as_ref().map(|_| client_id.into());
                        quotas.push(Quota { kind, rate, holder: (user, client_id) });
                    }
                }
            }
        }
        quotas
    }

    pub(crate) fn set(&mut self, entity: Entity, rates: Rates) {
        match rates.is_empty() {
            true => self.0.remove(&entity),
            false => self.0.insert(entity, rates),
        };
    }
}
