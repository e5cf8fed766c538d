//! DescribeClientQuotas and AlterClientQuotas, for users and client ids. No address has a quota.

use std::collections::BTreeMap;

use kafka_protocol::messages::describe_client_quotas_request::ComponentData;
use kafka_protocol::messages::describe_client_quotas_response::{EntityData, EntryData, ValueData};
use kafka_protocol::messages::{
    AlterClientQuotasRequest, AlterClientQuotasResponse, DescribeClientQuotasRequest,
    DescribeClientQuotasResponse, alter_client_quotas_request as asked,
    alter_client_quotas_response as told,
};
use tierlog_access::Rejection;
use tierlog_access::quota::{Entity, Kind, Name, Rates};
use tierlog_protocol::ErrorCode;

use super::Call;
use super::wire::{self, Repeated};
use crate::access;
use crate::broker::Intent;
use crate::refusal::Refusal;

const USER: &str = "user";
const CLIENT_ID: &str = "client-id";
const IP: &str = "ip";

const EXACT: i8 = 0;
const DEFAULT: i8 = 1;
const ANY: i8 = 2;

pub async fn describe(
    call: &Call<'_>,
    request: DescribeClientQuotasRequest,
) -> DescribeClientQuotasResponse {
    let (checked, image) = (check(&request.components), call.broker.metadata.image());
    let admitted = image.access.quotas.iter().filter(|(entity, _)| admits(&request, entity));
    let (code, message) = wire::error(&checked);
    DescribeClientQuotasResponse::default()
        .with_error_code(code)
        .with_error_message(message)
        .with_entries(checked.is_ok().then(|| admitted.map(entry).collect()))
}

pub async fn alter(
    call: &Call<'_>,
    request: AlterClientQuotasRequest,
) -> AlterClientQuotasResponse {
    let (intent, mut response) =
        (Intent::from_validate_only(request.validate_only), AlterClientQuotasResponse::default());
    for entry in request.entries {
        let altering = async {
            let (entity, change) = (entity(&entry.entity)?, change(&entry.ops)?);
            access::change(call.broker, intent, &call.actor(), |it| {
                Ok((it.change_quotas(&entity, &change)?, ()))
            })
            .await
        };
        let (code, message) = wire::error(&altering.await);
        response.entries.push(echo(&entry).with_error_code(code).with_error_message(message));
    }
    response
}

/// An answer that names the entity of `entry`.
pub fn echo(entry: &asked::EntryData) -> told::EntryData {
    let part = |it: &asked::EntityData| {
        told::EntityData::default()
            .with_entity_type(it.entity_type.clone())
            .with_entity_name(it.entity_name.clone())
    };
    told::EntryData::default().with_entity(entry.entity.iter().map(part).collect())
}

fn parts(entity: &Entity) -> [(&'static str, Option<&Name>); 2] {
    [(USER, entity.user.as_ref()), (CLIENT_ID, entity.client_id.as_ref())]
}

fn check(components: &[ComponentData]) -> Result<(), Refusal> {
    let repeated = Repeated::among(components.iter().map(|it| &it.entity_type));
    for ComponentData { entity_type, match_type, _match: name, .. } in components {
        repeated.refuse(&entity_type, "type of entity")?;
        let flaw = match (entity_type.as_str(), *match_type, name) {
            (IP, ..) if components.len() > 1 => "An address cannot be combined with anything.",
            (USER | CLIENT_ID | IP, EXACT, Some(_))
            | (USER | CLIENT_ID | IP, DEFAULT | ANY, None) => continue,
            (USER | CLIENT_ID | IP | "", ..) => "Only an exact match has a name, and it needs one.",
            _ => {
                return Err(Refusal::new(ErrorCode::UnsupportedVersion, "No such type of entity."));
            }
        };
        return Err(Refusal::new(ErrorCode::InvalidRequest, flaw));
    }
    Ok(())
}

fn admits(request: &DescribeClientQuotasRequest, entity: &Entity) -> bool {
    let component = |kind| request.components.iter().find(|it| it.entity_type.as_str() == kind);
    let fits = |(kind, name): (&'static str, Option<&Name>)| match (component(kind), name) {
        (None, name) => name.is_none() || !request.strict,
        (Some(_), None) => false,
        (Some(wanted), Some(Name::Default)) => wanted.match_type != EXACT,
        (Some(wanted), Some(Name::Is(name))) => {
            wanted.match_type == ANY || wanted._match.as_deref() == Some(name)
        }
    };
    component(IP).is_none() && parts(entity).into_iter().all(fits)
}

fn entry((entity, rates): (&Entity, &Rates)) -> EntryData {
    let part = |(kind, name): (&'static str, Option<&Name>)| {
        let name = if let Name::Is(name) = name? { Some(wire::text(name)) } else { None };
        Some(EntityData::default().with_entity_type(kind.into()).with_entity_name(name))
    };
    let value = |(kind, &rate): (&Kind, _)| {
        ValueData::default().with_key(kind.key().into()).with_value(rate)
    };
    EntryData::default()
        .with_entity(parts(entity).into_iter().filter_map(part).collect())
        .with_values(rates.iter().map(value).collect())
}

fn entity(parts: &[asked::EntityData]) -> Result<Entity, Rejection> {
    let mut entity = Entity::default();
    for part in parts {
        let place = match part.entity_type.as_str() {
            USER => &mut entity.user,
            CLIENT_ID => &mut entity.client_id,
            _ => {
                return Err(Rejection::invalid(
                    "Tierlog has quotas for users and client ids alone.",
                ));
            }
        };
        *place =
            Some(part.entity_name.as_ref().map_or(Name::Default, |it| Name::Is(it.to_string())));
    }
    Ok(entity)
}

fn change(operations: &[asked::OpData]) -> Result<BTreeMap<Kind, Option<f64>>, Rejection> {
    let mut change = BTreeMap::new();
    for asked::OpData { key, value, remove, .. } in operations {
        if change.insert(Kind::parse(key)?, (!remove).then_some(*value)).is_some() {
            return Err(Rejection::invalid(format!("The request names {key} twice.")));
        }
    }
    Ok(change)
}
