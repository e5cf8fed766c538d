//! `/v1/plans` and `/v1/accounts`.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_billing::terms::{AccountChange, Timeline};
use tierlog_billing::text::time;
use tierlog_billing::{Account, Decimal, Invalid, Plan, invalid};
use tierlog_protocol::Moment;

use super::extract::{Body, Open, Payload, moment, parameter};
use super::{Answer, Caller, Parameters, Ready, to_the_end};
use crate::billing::{Books, Office};
use crate::broker::Intent;
use crate::internal;
use crate::metadata::controller;

const NONE: &str = "none";

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PlanVersion {
    #[serde(with = "time")]
    #[schemars(with = "String")]
    pub effective: Moment,
    pub in_force: bool,
    #[serde(flatten)]
    pub plan: Arc<Plan>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApplyParameters {
    pub dry_run: Option<bool>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Applied {
    /// Whether the plan differs from what was there.
    pub changed: bool,
    #[serde(flatten)]
    pub version: PlanVersion,
}

/// What is left out stays as it is. `none` takes a plan, a budget or a cap away.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AccountRequest {
    pub account: String,
    pub plan: Option<String>,
    pub budget: Option<String>,
    pub add_prefixes: Vec<String>,
    pub remove_prefixes: Vec<String>,
    pub add_users: Vec<String>,
    pub remove_users: Vec<String>,
    pub max_retained: Option<String>,
    pub from: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AccountView {
    pub account: Account,
    /// The one that is in force.
    pub plan: Option<String>,
    /// Every plan that it was given, and from when.
    pub plans: Timeline<Option<String>>,
    pub budget: Option<Decimal>,
    pub users: Vec<String>,
    pub max_retained_bytes: Option<u64>,
    /// These two are as they will be in the next period.
    pub prefixes: Vec<String>,
    pub topics: Vec<Arc<str>>,
}

pub(super) async fn plans(Open(books, _): Open, caller: Caller) -> Answer<Vec<PlanVersion>> {
    let terms = &books.image.terms;
    let has_had = |account: &Account, name: &str| {
        let mut own = terms.account(account).into_iter().flat_map(|it| it.plans.versions());
        own.any(|it| it.value.as_deref() == Some(name))
            || terms.plan_of(account, books.now).is_some_and(|it| it.name == name)
    };
    let is_visible = |plan: &&Timeline<Arc<Plan>>| {
        caller
            .confined_to()
            .is_none_or(|own| plan.versions().iter().take(1).any(|it| has_had(own, &it.value.name)))
    };
    let versions = terms.plans().filter(is_visible).flat_map(|timeline| {
        let in_force = timeline.at(books.now);
        timeline.versions().iter().map(move |version| PlanVersion {
            effective: version.from,
            in_force: in_force.is_some_and(|plan| Arc::ptr_eq(plan, &version.value)),
            plan: version.value.clone(),
        })
    });
    Ok(Json(versions.collect()))
}

pub(super) async fn apply_plan(
    Ready(broker): Ready,
    Caller { actor: who, .. }: Caller,
    Parameters(ApplyParameters { dry_run }): Parameters<ApplyParameters>,
    Body(file): Body,
) -> Answer<Applied> {
    let (parsed, intent) = (Plan::parse(&file)?, Intent::from_validate_only(dry_run == Some(true)));
    let plan = Arc::new(parsed.0.clone());
    let now = broker.storage.time().now();
    let applying = async move { Ok(Office::apply_plan(&broker, intent, &who, parsed).await?) };
    let (effective, changed) = to_the_end(applying).await?;
    let in_force = effective <= now;
    Ok(Json(Applied { changed, version: PlanVersion { effective, in_force, plan } }))
}

pub(super) async fn accounts(Open(books, _): Open, caller: Caller) -> Answer<Vec<AccountView>> {
    let is_visible = |view: &AccountView| caller.confined_to().is_none_or(|it| *it == view.account);
    Ok(Json(views(&books).into_values().filter(is_visible).collect()))
}

pub(super) async fn change_account(
    Ready(broker): Ready,
    Caller { actor: who, .. }: Caller,
    Payload(request): Payload<AccountRequest>,
) -> Answer<Option<AccountView>> {
    let (account, change) = (request.account.parse()?, request.change()?);
    let changing = async move {
        Office::change_account(&broker, &who, &account, &change).await?;
        Ok(views(&Books::of(&broker)?).remove(&account))
    };
    Ok(Json(to_the_end(changing).await?))
}

impl AccountRequest {
    fn change(&self) -> Result<AccountChange, Invalid> {
        let unless_none = |text: &str| Some(Plan::canonical_name(text)).filter(|it| it != NONE);
        let budget = |text: &str| {
            unless_none(text).map_or(Some(None), |it| tierlog_billing::parse_number(&it).map(Some))
        };
        let cap = |text: &str| {
            unless_none(text)
                .map_or(Some(None), |_| text.parse().ok().map(|it: ByteSize| Some(it.as_u64())))
        };
        let prefixes = |all: &[String]| all.iter().map(|it| prefix(it)).collect::<Result<_, _>>();
        Ok(AccountChange {
            plan: self.plan.as_deref().map(unless_none),
            budget: parameter("budget", &self.budget, "an amount such as 250.00, or none", budget)?,
            add_prefixes: prefixes(&self.add_prefixes)?,
            remove_prefixes: prefixes(&self.remove_prefixes)?,
            add_users: self.add_users.iter().cloned().collect(),
            remove_users: self.remove_users.iter().cloned().collect(),
            max_retained_bytes: parameter(
                "max_retained",
                &self.max_retained,
                "a size such as 100GiB, or none",
                cap,
            )?,
            from: moment("from", &self.from)?,
        })
    }
}

/// People often write a prefix with a star.
fn prefix(text: &str) -> Result<String, Invalid> {
    let prefix = text.trim().strip_suffix('*').unwrap_or(text.trim());
    if prefix.is_empty() {
        invalid!(
            "a prefix cannot be empty: the setting log.billing.account names an owner for all other topics"
        );
    } else if controller::check_name(prefix).is_err() {
        invalid!("no topic's name can begin with {prefix:?}");
    }
    Ok(prefix.into())
}

/// Every account that has terms or topics.
fn views(books: &Books) -> BTreeMap<Account, AccountView> {
    let (terms, period) = (&books.image.terms, books.cluster.meter_period);
    let (next, mut views) = (books.now.floor(period) + period, BTreeMap::new());
    let blank = |account: &Account| AccountView {
        account: account.clone(),
        plan: terms.plan_of(account, books.now).map(|plan| plan.name.clone()),
        plans: Timeline::default(),
        budget: None,
        users: Vec::new(),
        max_retained_bytes: None,
        prefixes: Vec::new(),
        topics: Vec::new(),
    };
    for (account, known) in terms.accounts() {
        let view = AccountView {
            plans: known.plans.clone(),
            budget: known.budget,
            users: known.users.iter().cloned().collect(),
            max_retained_bytes: known.max_retained_bytes,
            ..blank(account)
        };
        views.insert(account.clone(), view);
    }
    for (prefix, account) in terms.prefixes(next) {
        views.entry(account.clone()).or_insert_with_key(blank).prefixes.push(prefix.into());
    }
    for topic in books.image.topics().filter(|topic| !internal::is_internal(&topic.name)) {
        let owner = terms.owner(topic.id, &topic.name, next);
        views.entry(owner).or_insert_with_key(blank).topics.push(topic.name.clone());
    }
    views
}
