//! DescribeAcls, CreateAcls and DeleteAcls. Without an authorizer, each is refused.

use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::create_acls_response::AclCreationResult;
use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;
use kafka_protocol::messages::delete_acls_response::{
    DeleteAclsFilterResult, DeleteAclsMatchingAcl,
};
use kafka_protocol::messages::describe_acls_response::{AclDescription, DescribeAclsResource};
use kafka_protocol::messages::{
    CreateAclsRequest, CreateAclsResponse, DeleteAclsRequest, DeleteAclsResponse,
    DescribeAclsRequest, DescribeAclsResponse,
};
use tierlog_access::acl::{Acl, Filter, Operation, Pattern, Permission, ResourceType};
use tierlog_protocol::ErrorCode;

use super::{Call, wire};
use crate::access::{self, require_authorizer};
use crate::refusal::Refusal;

/// In a filter.
const ANY: i8 = 1;
const MATCH: i8 = 2;

/// As in Kafka. Each filter is tried on every ACL.
const MAX_AT_ONCE: usize = 10_000;

pub async fn describe(call: &Call<'_>, request: DescribeAclsRequest) -> DescribeAclsResponse {
    let asked = DeleteAclsFilter::default()
        .with_resource_type_filter(request.resource_type_filter)
        .with_resource_name_filter(request.resource_name_filter)
        .with_pattern_type_filter(request.pattern_type_filter)
        .with_principal_filter(request.principal_filter)
        .with_host_filter(request.host_filter)
        .with_operation(request.operation)
        .with_permission_type(request.permission_type);
    let (filter, image) = (filter(call, &asked, 1), call.broker.metadata.image());
    let (code, message) = wire::error(&filter);
    let admits = |acl: &&Acl| filter.as_ref().is_ok_and(|filter| filter.admits(acl));
    let acls = Vec::from_iter(image.access.acls.iter().filter(admits));
    let resources = acls.chunk_by(|a, b| {
        (a.resource_type, a.pattern, &a.name) == (b.resource_type, b.pattern, &b.name)
    });
    DescribeAclsResponse::default()
        .with_error_code(code)
        .with_error_message(message)
        .with_resources(resources.map(resource).collect())
}

pub async fn create(call: &Call<'_>, request: CreateAclsRequest) -> CreateAclsResponse {
    let count = request.creations.len();
    let read = Vec::from_iter(request.creations.iter().map(|it| acl(call, it, count)));
    let acls = Vec::from_iter(read.iter().flatten().cloned());
    let mut added = access::add_acls(call.broker, &call.actor(), &acls).await.into_iter();
    let results = read.into_iter().map(|read| {
        let (code, message) = wire::error(&read.and_then(|_| added.next().unwrap_or(Ok(()))));
        AclCreationResult::default().with_error_code(code).with_error_message(message)
    });
    CreateAclsResponse::default().with_results(results.collect())
}

pub async fn delete(call: &Call<'_>, request: DeleteAclsRequest) -> DeleteAclsResponse {
    let mut response = DeleteAclsResponse::default();
    for asked in &request.filters {
        let removing = async {
            let filter = filter(call, asked, request.filters.len())?;
            access::remove_acls(call.broker, &call.actor(), &filter).await
        };
        let removed = removing.await;
        let (code, message) = wire::error(&removed);
        let result =
            DeleteAclsFilterResult::default().with_error_code(code).with_error_message(message);
        response
            .filter_results
            .push(result.with_matching_acls(removed.iter().flatten().map(matching).collect()));
    }
    response
}

fn admit(call: &Call<'_>, count: usize) -> Result<(), Refusal> {
    require_authorizer(call.broker)?;
    if count > MAX_AT_ONCE {
        let message = format!("A request may have {MAX_AT_ONCE} ACLs or filters.");
        return Err(Refusal::new(ErrorCode::PolicyViolation, message));
    }
    Ok(())
}

fn word<T>(code: i8, noun: &str, read: fn(i8) -> Option<T>) -> Result<T, Refusal> {
    read(code).ok_or_else(|| {
        Refusal::new(ErrorCode::InvalidRequest, format!("{code} is no valid {noun}."))
    })
}

fn acl(call: &Call<'_>, asked: &AclCreation, count: usize) -> Result<Acl, Refusal> {
    admit(call, count)?;
    let acl = Acl {
        resource_type: word(asked.resource_type, "type of resource", ResourceType::from_code)?,
        pattern: word(asked.resource_pattern_type, "pattern", Pattern::from_code)?,
        name: asked.resource_name.to_string(),
        principal: asked.principal.to_string(),
        host: asked.host.to_string(),
        operation: word(asked.operation, "operation", Operation::from_code)?,
        permission: word(asked.permission_type, "permission", Permission::from_code)?,
    };
    Ok(acl.check().map(|()| acl)?)
}

fn filter(call: &Call<'_>, asked: &DeleteAclsFilter, count: usize) -> Result<Filter, Refusal> {
    fn unless_any<T>(
        code: i8,
        noun: &str,
        read: fn(i8) -> Option<T>,
    ) -> Result<Option<T>, Refusal> {
        (code != ANY).then(|| word(code, noun, read)).transpose()
    }
    admit(call, count)?;
    let covering = asked.pattern_type_filter == MATCH;
    let pattern = if covering { ANY } else { asked.pattern_type_filter };
    Ok(Filter {
        resource_type: unless_any(
            asked.resource_type_filter,
            "type of resource",
            ResourceType::from_code,
        )?,
        pattern: unless_any(pattern, "pattern", Pattern::from_code)?,
        name: asked.resource_name_filter.as_deref().map(String::from),
        covering,
        principal: asked.principal_filter.as_deref().map(String::from),
        host: asked.host_filter.as_deref().map(String::from),
        operation: unless_any(asked.operation, "operation", Operation::from_code)?,
        permission: unless_any(asked.permission_type, "permission", Permission::from_code)?,
    })
}

fn resource(acls: &[&Acl]) -> DescribeAclsResource {
    let description = |acl: &&Acl| {
        AclDescription::default()
            .with_principal(wire::text(&acl.principal))
            .with_host(wire::text(&acl.host))
            .with_operation(acl.operation.code())
            .with_permission_type(acl.permission.code())
    };
    DescribeAclsResource::default()
        .with_resource_type(acls[0].resource_type.code())
        .with_resource_name(wire::text(&acls[0].name))
        .with_pattern_type(acls[0].pattern.code())
        .with_acls(acls.iter().map(description).collect())
}

fn matching(acl: &Acl) -> DeleteAclsMatchingAcl {
    DeleteAclsMatchingAcl::default()
        .with_error_message(None)
        .with_resource_type(acl.resource_type.code())
        .with_resource_name(wire::text(&acl.name))
        .with_pattern_type(acl.pattern.code())
        .with_principal(wire::text(&acl.principal))
        .with_host(wire::text(&acl.host))
        .with_operation(acl.operation.code())
        .with_permission_type(acl.permission.code())
}
