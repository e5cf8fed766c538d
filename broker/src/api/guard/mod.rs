//! Authorisation, for every request and in one place. A request cannot have a route without a guard.
//!
//! A guard sees the request before its handler does. It refuses the whole, or takes out the items
//! that the client may not touch and answers for those itself, or thins out what the handler lists.
//! What each request needs is what Kafka asks for, and `docs/security.md` has the table.

mod cluster;
mod groups;
mod logs;
mod shares;
mod topics;
mod transactions;

use kafka_protocol::protocol::Request;
use tierlog_access::Permissions;
use tierlog_access::acl::{Operation, Resource, ResourceType};
use tierlog_protocol::{ErrorCode, TopicId};

use super::Call;
use crate::partitions::Catalog;
pub use groups::sight;
pub use logs::readable;
pub use shares::shareable;

pub trait Guard: Request {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, Self::Response>;
}

pub enum Verdict<'a, Response> {
    Admit,
    Refuse(Response),
    /// The handler gets what is left of the request, and this then gets its response.
    Amend(Box<dyn FnOnce(&mut Response) + Send + 'a>),
}

/// Judges for one request of a client that ACLs apply to.
#[derive(Clone, Copy)]
pub struct Warden<'a> {
    call: &'a Call<'a>,
    permissions: Permissions<'a>,
}

pub fn screen<'a, R: Guard>(call: &'a Call<'a>, request: &mut R) -> Verdict<'a, R::Response> {
    Warden::of(call).map_or(Verdict::Admit, |warden| request.screen(warden))
}

impl<'a> Warden<'a> {
    /// `None` without an authorizer, and for a super user.
    fn of(call: &'a Call<'a>) -> Option<Self> {
        Self::as_of(call, &call.catalog)
    }

    fn as_of(call: &'a Call<'a>, catalog: &'a Catalog) -> Option<Self> {
        let (authorizer, acls) =
            (call.broker.settings.access.authorizer.as_ref()?, &catalog.image.access.acls);
        let permissions =
            authorizer.permissions(acls, call.peer.principal(), call.peer.address.ip())?;
        Some(Self { call, permissions })
    }

    /// For thinning out a list, where a no is nothing unusual.
    fn allows(self, operation: Operation, resource: Resource<'_>) -> bool {
        self.permissions.allow(operation, resource)
    }

    /// The error is the code for the client.
    fn require(self, operation: Operation, resource: Resource<'_>) -> Result<(), i16> {
        if self.allows(operation, resource) {
            return Ok(());
        }
        let Call { broker, peer, .. } = self.call;
        broker.metrics.denials.inc();
        tracing::debug!(client = %peer.address, "{:?} may not {operation} {resource:?}", peer.principal().as_str());
        Err(denial(resource.kind).code())
    }

    /// Takes the items that `needs` refuses out of `items`, and returns the answers for them.
    fn strip<T, Answer>(
        items: &mut Vec<T>,
        needs: impl Fn(&T) -> Result<(), i16>,
        answer: impl Fn(&T, i16) -> Answer,
    ) -> Vec<Answer> {
        let mut answers = Vec::new();
        items.retain(|item| needs(item).map_err(|code| answers.push(answer(item, code))).is_ok());
        answers
    }

    fn name_of(self, id: uuid::Uuid) -> Option<&'a str> {
        self.call.catalog.by_id(TopicId(id)).ok().map(|hosted| &*hosted.topic.name)
    }

    fn exists(self, topic: &str) -> bool {
        self.call.catalog.by_name(topic).is_ok()
    }

    /// Leaves in a handler's "authorized operations" those that the client has.
    fn narrow(self, operations: &mut i32, resource: Resource<'_>) {
        *operations = self.permissions.narrow(*operations, resource);
    }
}

impl<'a, Response> Verdict<'a, Response> {
    /// For a request that was not refused.
    pub fn complete(self, mut response: Response) -> Response {
        if let Self::Amend(amend) = self {
            amend(&mut response);
        }
        response
    }

    fn unless(needs: Result<(), i16>, refusal: impl FnOnce(i16) -> Response) -> Self {
        needs.map_or_else(|code| Self::Refuse(refusal(code)), |()| Self::Admit)
    }

    fn amend(amend: impl FnOnce(&mut Response) + Send + 'a) -> Self {
        Self::Amend(Box::new(amend))
    }

    /// Adds the answers for what was stripped to one of the response's lists.
    fn adding<T: Send + 'a>(answers: Vec<T>, list: fn(&mut Response) -> &mut Vec<T>) -> Self
    where
        Response: 'a,
    {
        if answers.is_empty() {
            Self::Admit
        } else {
            Self::amend(move |it| list(it).extend(answers))
        }
    }
}

fn denial(kind: ResourceType) -> ErrorCode {
    match kind {
        ResourceType::Topic => ErrorCode::TopicAuthorizationFailed,
        ResourceType::Group => ErrorCode::GroupAuthorizationFailed,
        ResourceType::TransactionalId => ErrorCode::TransactionalIdAuthorizationFailed,
        _ => ErrorCode::ClusterAuthorizationFailed,
    }
}

/// Guards for requests that need one thing, and have one error code to say that it is lacking.
macro_rules! simply {
    ($($request:ident: $operation:ident on $resource:ident $(($name:ident))?;)+) => {$(
        impl Guard for $request {
            fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, Self::Response> {
                let needs = warden.require($operation, Resource::$resource$((&self.$name))?);
                Verdict::unless(needs, |code| Self::Response::default().with_error_code(code))
            }
        }
    )+};
}

use simply;
