//! `tierlog acl`.

use anyhow::Result;
use reqwest::Method;
use tierlog_access::Principal;
use tierlog_access::acl::{
    Acl, CLUSTER_NAME, Filter, Operation, Pattern, Permission, ResourceType, WILDCARD,
};

use super::client::Flags;
use super::confirm::Consent;
use super::output::{self, Column};
use super::{Misuse, user};
use crate::metadata::controller;

const PATH: &str = "/v1/acls";

#[derive(clap::Args)]
#[command(after_help = "Example: tierlog acl allow alice --operation read,write --topic 'acme.*'")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the ACLs, or those that cover the given resources
    List {
        user: Option<String>,
        #[command(flatten)]
        resources: Resources,
    },
    /// Let a user do something
    Allow(Rule),
    /// Forbid it, whatever else allows it
    Deny(Rule),
    /// Remove a user's ACLs, or those for exactly the given resources and operations
    Remove {
        user: String,
        #[arg(long, value_delimiter = ',')]
        operation: Vec<Operation>,
        #[command(flatten)]
        resources: Resources,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
struct Rule {
    /// A user's name, or * for everyone
    user: String,
    /// Any of all, read, write, create, delete, alter, describe, describe-configs and alter-configs
    #[arg(long, value_delimiter = ',', required = true)]
    operation: Vec<Operation>,
    /// Only from this IP address, or a range such as 10.0.0.0/8
    #[arg(long, default_value = WILDCARD)]
    host: String,
    #[command(flatten)]
    resources: Resources,
}

/// Each may be repeated.
#[derive(clap::Args)]
struct Resources {
    /// A topic; with * at its end, all that begin so
    #[arg(long, value_name = "NAME")]
    topic: Vec<String>,
    /// A group, in the same way
    #[arg(long, value_name = "ID")]
    group: Vec<String>,
    /// A transactional id, in the same way
    #[arg(long, value_name = "ID")]
    transactional_id: Vec<String>,
    /// The cluster, which also guards the HTTP API
    #[arg(long)]
    cluster: bool,
}

const COLUMNS: &[Column<Acl>] = &[
    ("principal", |it| it.principal.clone()),
    ("permission", |it| it.permission.to_string()),
    ("operation", |it| it.operation.to_string()),
    ("resource_type", |it| it.resource_type.to_string()),
    ("name", |it| it.name.clone()),
    ("pattern", |it| it.pattern.to_string()),
    ("host", |it| it.host.clone()),
];

pub fn run(Arguments { action, flags }: Arguments) -> Result<()> {
    let client = flags.connect()?;
    let add = |rule: Rule, permission| {
        client.post(PATH, &(), serde_json::to_vec(&rule.acls(permission)?)?)
    };
    let mut acls: Vec<Acl> = Vec::new();
    match action {
        Action::Allow(rule) => acls = add(rule, Permission::Allow)?,
        Action::Deny(rule) => acls = add(rule, Permission::Deny)?,
        Action::List { user, resources } => {
            for filter in resources.filters(user.as_deref()) {
                let filter = Filter { pattern: None, covering: true, ..filter };
                acls.extend(client.call::<Vec<_>>(Method::GET, PATH, &filter)?);
            }
        }
        Action::Remove { user, operation, resources, consent } => {
            let matching = |method: Method| {
                let mut found: Vec<Acl> = Vec::new();
                for filter in resources.filters(Some(&user)) {
                    for operation in each_or_any(operation.clone()) {
                        let filter = Filter { operation, ..filter.clone() };
                        found.extend(client.call::<Vec<_>>(method.clone(), PATH, &filter)?);
                    }
                }
                anyhow::ensure!(
                    !found.is_empty(),
                    "there is no such ACL; `tierlog acl list` shows them"
                );
                Ok(found)
            };
            consent.obtain(&format!("This removes {} ACL(s).", matching(Method::GET)?.len()))?;
            acls = matching(Method::DELETE)?;
        }
    }
    acls.sort();
    acls.dedup();
    output::list(client.format, COLUMNS, &acls)
}

impl Rule {
    fn acls(self, permission: Permission) -> Result<Vec<Acl>, Misuse> {
        let mut acls = Vec::new();
        for (resource_type, pattern, name) in self.resources.each() {
            // A ban on a name that no topic can have would ban nothing.
            if resource_type == ResourceType::Topic && name != WILDCARD {
                let advice = "Give --topic once for each name, with * only at its end.";
                controller::check_name(&name)
                    .map_err(|it| Misuse(format!("{} {advice}", it.message.unwrap_or_default())))?;
            }
            acls.extend(self.operation.iter().map(|&operation| {
                let (name, principal, host) =
                    (name.clone(), principal(&self.user), self.host.trim().into());
                Acl { resource_type, pattern, name, principal, host, operation, permission }
            }));
        }
        let lacking =
            || Misuse("name a --topic, a --group, a --transactional-id or the --cluster".into());
        Some(acls).filter(|acls| !acls.is_empty()).ok_or_else(lacking)
    }
}

impl Resources {
    fn each(&self) -> Vec<(ResourceType, Pattern, String)> {
        let cluster = Vec::from_iter(self.cluster.then(|| CLUSTER_NAME.into()));
        let kinds = [
            (ResourceType::Topic, &self.topic),
            (ResourceType::Group, &self.group),
            (ResourceType::TransactionalId, &self.transactional_id),
            (ResourceType::Cluster, &cluster),
        ];
        let read = |kind, name: &str| match name.strip_suffix('*') {
            Some(prefix) if !prefix.is_empty() => (kind, Pattern::Prefixed, prefix.into()),
            _ => (kind, Pattern::Literal, name.into()),
        };
        kinds
            .into_iter()
            .flat_map(|(kind, names)| names.iter().map(move |it| read(kind, it.trim())))
            .collect()
    }

    fn filters(&self, user: Option<&str>) -> Vec<Filter> {
        let any = Filter { principal: user.map(principal), ..Filter::default() };
        let filter = |resource: Option<_>| {
            resource.map_or(any.clone(), |(kind, pattern, name)| Filter {
                resource_type: Some(kind),
                pattern: Some(pattern),
                name: Some(name),
                ..any.clone()
            })
        };
        each_or_any(self.each()).into_iter().map(filter).collect()
    }
}

fn each_or_any<T>(given: Vec<T>) -> Vec<Option<T>> {
    if given.is_empty() { vec![None] } else { given.into_iter().map(Some).collect() }
}

fn principal(user: &str) -> String {
    Principal::user(&user::name(user)).to_string()
}
