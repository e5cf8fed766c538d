//! An access control entry, with Kafka's meaning, and the filters that pick entries out.

mod index;
mod words;

use std::net::IpAddr;

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Principal, Rejection, check_name};
pub use index::Acls;
pub use words::{Operation, Pattern, Permission, ResourceType};

pub const WILDCARD: &str = "*";
pub const CLUSTER_NAME: &str = "kafka-cluster";
const EVERY_USER: &str = "User:*";

/// Something that a request touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource<'a> {
    pub kind: ResourceType,
    pub name: &'a str,
}

impl<'a> Resource<'a> {
    pub const CLUSTER: Self = Self { kind: ResourceType::Cluster, name: CLUSTER_NAME };

    pub fn topic(name: &'a str) -> Self {
        Self { kind: ResourceType::Topic, name }
    }

    pub fn group(name: &'a str) -> Self {
        Self { kind: ResourceType::Group, name }
    }

    pub fn transaction(name: &'a str) -> Self {
        Self { kind: ResourceType::TransactionalId, name }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Acl {
    pub resource_type: ResourceType,
    pub pattern: Pattern,
    pub name: String,
    pub principal: String,
    /// An IP address, a range such as `10.0.0.0/8`, or `*`.
    pub host: String,
    pub operation: Operation,
    pub permission: Permission,
}

impl Acl {
    pub fn check(&self) -> Result<(), Rejection> {
        check_name("A resource's name", &self.name)?;
        check_name("A principal", &self.principal)?;
        check_name("A host", &self.host)?;
        let flaw = if self.resource_type == ResourceType::Cluster && self.name != CLUSTER_NAME {
            format!("The cluster's name is {CLUSTER_NAME}.")
        } else if !self.principal.contains(':') {
            format!("The principal {:?} needs a type, as in User:alice.", self.principal)
        } else if self.host.contains('/') && self.host.parse::<IpNet>().is_err() {
            format!("The host {:?} is not a range such as 10.0.0.0/8.", self.host)
        } else {
            return Ok(());
        };
        Err(Rejection::invalid(flaw))
    }

    /// Whether some client could match it. Kafka also takes a host's name, which none ever does.
    pub fn has_usable_host(&self) -> bool {
        self.host == WILDCARD || self.network().is_some()
    }

    pub(crate) fn names(&self, principal: &Principal, host: IpAddr) -> bool {
        (self.principal == principal.as_str() || self.principal == EVERY_USER)
            && (self.host == WILDCARD || self.network().is_some_and(|it| it.contains(&host)))
    }

    pub(crate) fn governs(&self, operation: Operation) -> bool {
        [operation, Operation::All].contains(&self.operation)
            || self.permission == Permission::Allow && self.operation.implies(operation)
    }

    fn covers(&self, name: &str) -> bool {
        match self.pattern {
            Pattern::Literal => self.name == name || self.name == WILDCARD,
            Pattern::Prefixed => name.starts_with(&self.name),
        }
    }

    fn network(&self) -> Option<IpNet> {
        let one = || self.host.parse().map(|it: IpAddr| it.to_canonical().into()).ok();
        one().or_else(|| self.host.parse().ok())
    }
}

/// A field that is `None` admits anything.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    pub resource_type: Option<ResourceType>,
    pub pattern: Option<Pattern>,
    pub name: Option<String>,
    /// `name` is a resource's, and the filter admits every ACL that covers it.
    #[serde(default)]
    pub covering: bool,
    pub principal: Option<String>,
    pub host: Option<String>,
    pub operation: Option<Operation>,
    pub permission: Option<Permission>,
}

impl Filter {
    pub fn admits(&self, acl: &Acl) -> bool {
        fn is<T: PartialEq>(wanted: &Option<T>, found: &T) -> bool {
            wanted.as_ref().is_none_or(|wanted| wanted == found)
        }
        let is_named = |name: &str| if self.covering { acl.covers(name) } else { name == acl.name };
        is(&self.resource_type, &acl.resource_type)
            && is(&self.pattern, &acl.pattern)
            && self.name.as_deref().is_none_or(is_named)
            && is(&self.principal, &acl.principal)
            && is(&self.host, &acl.host)
            && is(&self.operation, &acl.operation)
            && is(&self.permission, &acl.permission)
    }
}
