//! Requests about users, ACLs and quotas.

use kafka_protocol::messages::alter_client_quotas_request::{EntityData, EntryData, OpData};
use kafka_protocol::messages::alter_user_scram_credentials_request::{
    ScramCredentialDeletion, ScramCredentialUpsertion,
};
use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;
use kafka_protocol::messages::describe_client_quotas_request::ComponentData;
use kafka_protocol::messages::describe_user_scram_credentials_request::UserName;
use kafka_protocol::messages::*;

use super::text;
use crate::security::Scram;

/// In a filter.
pub const ANY: i8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum On {
    Topic = 2,
    Group = 3,
    Cluster = 4,
    Transaction = 5,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum May {
    All = 2,
    Read = 3,
    Write = 4,
    Create = 5,
    Delete = 6,
    Alter = 7,
    Describe = 8,
    ClusterAction = 9,
    DescribeConfigs = 10,
    AlterConfigs = 11,
}

/// Leave on every name that begins with `prefix`, or on the cluster.
pub fn allow(user: &str, may: May, on: On, prefix: &str) -> AclCreation {
    let (name, pattern) = if on == On::Cluster { ("kafka-cluster", 3) } else { (prefix, 4) };
    AclCreation::default()
        .with_resource_type(on as i8)
        .with_resource_name(text(name))
        .with_resource_pattern_type(pattern)
        .with_principal(text(&format!("User:{user}")))
        .with_host(text("*"))
        .with_operation(may as i8)
        .with_permission_type(3)
}

pub fn create_acls(acls: impl Into<Vec<AclCreation>>) -> CreateAclsRequest {
    CreateAclsRequest::default().with_creations(acls.into())
}

pub fn describe_acls(user: &str) -> DescribeAclsRequest {
    DescribeAclsRequest::default()
        .with_resource_type_filter(ANY)
        .with_resource_name_filter(None)
        .with_pattern_type_filter(ANY)
        .with_principal_filter(Some(text(&format!("User:{user}"))))
        .with_host_filter(None)
        .with_operation(ANY)
        .with_permission_type(ANY)
}

/// Of those that `described` asks for.
pub fn delete_acls(described: &DescribeAclsRequest) -> DeleteAclsRequest {
    let filter = DeleteAclsFilter::default()
        .with_resource_type_filter(described.resource_type_filter)
        .with_resource_name_filter(described.resource_name_filter.clone())
        .with_pattern_type_filter(described.pattern_type_filter)
        .with_principal_filter(described.principal_filter.clone())
        .with_host_filter(described.host_filter.clone())
        .with_operation(described.operation)
        .with_permission_type(described.permission_type);
    DeleteAclsRequest::default().with_filters(vec![filter])
}

pub fn set_password(user: &str, scram: Scram, password: &str) -> AlterUserScramCredentialsRequest {
    let (salt, iterations) = (b"a pinch of salt", 4096);
    let upsertion = ScramCredentialUpsertion::default()
        .with_name(text(user))
        .with_mechanism(scram as i8)
        .with_iterations(iterations as i32)
        .with_salt(salt[..].into())
        .with_salted_password(scram.salted(password, salt, iterations).into());
    AlterUserScramCredentialsRequest::default().with_upsertions(vec![upsertion])
}

pub fn delete_password(user: &str, scram: Scram) -> AlterUserScramCredentialsRequest {
    let deletion =
        ScramCredentialDeletion::default().with_name(text(user)).with_mechanism(scram as i8);
    AlterUserScramCredentialsRequest::default().with_deletions(vec![deletion])
}

pub fn describe_users(users: &[&str]) -> DescribeUserScramCredentialsRequest {
    let users = users.iter().map(|user| UserName::default().with_name(text(user)));
    DescribeUserScramCredentialsRequest::default().with_users(Some(users.collect()))
}

/// `entity` has types with their names, where `None` is the default.
pub fn set_quota(
    entity: &[(&str, Option<&str>)],
    key: &str,
    rate: f64,
) -> AlterClientQuotasRequest {
    let part = |&(kind, name): &(&str, Option<&str>)| {
        EntityData::default().with_entity_type(text(kind)).with_entity_name(name.map(text))
    };
    let entry = EntryData::default()
        .with_entity(entity.iter().map(part).collect())
        .with_ops(vec![OpData::default().with_key(text(key)).with_value(rate)]);
    AlterClientQuotasRequest::default().with_entries(vec![entry])
}

pub fn describe_quotas(user: &str) -> DescribeClientQuotasRequest {
    let component =
        ComponentData::default().with_entity_type(text("user")).with_match(Some(text(user)));
    DescribeClientQuotasRequest::default().with_components(vec![component])
}

pub fn handshake(mechanism: &str) -> SaslHandshakeRequest {
    SaslHandshakeRequest::default().with_mechanism(text(mechanism))
}

pub fn authenticate(message: &str) -> SaslAuthenticateRequest {
    SaslAuthenticateRequest::default().with_auth_bytes(message.to_owned().into())
}
