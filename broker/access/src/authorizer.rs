//! Decides as Kafka's `StandardAuthorizer` does: a ban beats leave, and silence is a ban.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::Principal;
use crate::acl::{Acl, Acls, Operation, Pattern, Permission, Resource, ResourceType, WILDCARD};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Authorizer {
    pub super_users: BTreeSet<Principal>,
    /// `allow.everyone.if.no.acl.found`
    pub is_open_by_default: bool,
}

/// What the ACLs let one client do.
#[derive(Clone, Copy, Debug)]
pub struct Permissions<'a> {
    acls: &'a Acls,
    principal: &'a Principal,
    host: IpAddr,
    is_open_by_default: bool,
}

impl Authorizer {
    /// `None` for a super user, whom nothing restricts.
    pub fn permissions<'a>(
        &self,
        acls: &'a Acls,
        principal: &'a Principal,
        host: IpAddr,
    ) -> Option<Permissions<'a>> {
        let (host, is_open_by_default) = (host.to_canonical(), self.is_open_by_default);
        let permissions = Permissions { acls, principal, host, is_open_by_default };
        (!self.super_users.contains(principal)).then_some(permissions)
    }
}

impl Permissions<'_> {
    pub fn allow(&self, operation: Operation, resource: Resource<'_>) -> bool {
        let mut acls = self.acls.covering(resource).peekable();
        if acls.peek().is_none() {
            return self.is_open_by_default;
        }
        let verdicts = acls.filter(|acl| self.is_about(acl, operation)).map(|acl| acl.permission);
        verdicts.min() == Some(Permission::Allow)
    }

    /// Whether there is any name of this type, existing or not, that they allow `operation` on.
    pub fn allow_on_some(&self, operation: Operation, kind: ResourceType) -> bool {
        // No topic or ACL has the empty name, so it stands for all that no ACL singles out.
        let is_usable = |acl: &Acl| match (acl.pattern, acl.name.as_str()) {
            (Pattern::Literal, WILDCARD) => false,
            (Pattern::Literal, name) => self.allow(operation, Resource { kind, name }),
            (Pattern::Prefixed, prefix) => {
                self.allow(operation, Resource { kind, name: &format!("{prefix}\0") })
            }
        };
        self.allow(operation, Resource { kind, name: "" })
            || self.acls.of_type(kind).filter(|acl| self.is_about(acl, operation)).any(is_usable)
    }

    /// Of the operations whose bits are set in `operations`, those that they allow.
    pub fn narrow(&self, operations: i32, resource: Resource<'_>) -> i32 {
        let bits = Operation::EACH.iter().map(|&operation| (operation, 1 << operation.code()));
        let banned = bits.filter(|&(it, bit)| operations & bit != 0 && !self.allow(it, resource));
        banned.fold(operations, |left, (_, bit)| left & !bit)
    }

    fn is_about(&self, acl: &Acl, operation: Operation) -> bool {
        acl.governs(operation) && acl.names(self.principal, self.host)
    }
}
