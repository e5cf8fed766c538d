//! DescribeConfigs lists the settings of a topic, a group or the broker, defaults included. v3 adds
//! each setting's type and documentation.

use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::{
    DescribeConfigsResourceResult, DescribeConfigsResult, DescribeConfigsSynonym,
};
use kafka_protocol::messages::{DescribeConfigsRequest, DescribeConfigsResponse};
use tierlog_protocol::ErrorCode;
use tierlog_settings::{Described, Kind, Settings, Synonym};

use super::configs::{Resource, source_id};
use super::{Call, wire};
use crate::broker::Broker;
use crate::metadata::{Scope, controller};
use crate::refusal::Refusal;

/// A few bytes ask for each resource, and its answer takes thousands.
const MAX_RESOURCES: usize = 20_000;

pub async fn handle(call: &Call<'_>, request: DescribeConfigsRequest) -> DescribeConfigsResponse {
    let (settings, mut results) = (call.broker.settings_now(), Vec::new());
    for resource in &request.resources {
        let described = describe(call.broker, &settings, resource, results.len());
        let (code, message) = wire::error(&described);
        let keys = resource.configuration_keys.as_deref().unwrap_or_default();
        let is_wanted =
            |setting: &Described| keys.is_empty() || keys.iter().any(|key| key == setting.name);
        let settings = described.unwrap_or_default().into_iter().filter(is_wanted);
        let result = DescribeConfigsResult::default()
            .with_error_code(code)
            .with_error_message(message)
            .with_resource_type(resource.resource_type)
            .with_resource_name(resource.resource_name.clone())
            .with_configs(settings.map(|setting| entry(setting, &request)).collect());
        results.push(result);
        tokio::task::coop::consume_budget().await;
    }
    DescribeConfigsResponse::default().with_results(results)
}

fn describe(
    broker: &Broker,
    settings: &Settings,
    resource: &DescribeConfigsResource,
    earlier: usize,
) -> Result<Vec<Described>, Refusal> {
    if earlier >= MAX_RESOURCES {
        return Err(Refusal::new(
            ErrorCode::InvalidRequest,
            format!("Ask for at most {MAX_RESOURCES} resources at once."),
        ));
    }
    Ok(match Resource::parse(broker, resource.resource_type, &resource.resource_name)? {
        Resource::Topic(name) => {
            controller::check_name(name)?;
            settings
                .describe_topic(&controller::existing(&broker.metadata.image(), name)?.overrides)
        }
        Resource::ThisBroker => settings.describe(),
        Resource::AllBrokers => settings.describe_shared(),
        Resource::Group(id) => {
            settings.describe_group(&broker.metadata.image().settings(Scope::Group(id)))
        }
    })
}

fn entry(setting: Described, request: &DescribeConfigsRequest) -> DescribeConfigsResourceResult {
    let synonym = |Synonym { name, value, source }| {
        DescribeConfigsSynonym::default()
            .with_name(name.into())
            .with_value(value.map(wire::text))
            .with_source(source_id(source))
    };
    DescribeConfigsResourceResult::default()
        .with_name(setting.name.into())
        .with_value(setting.value.map(wire::text))
        .with_is_sensitive(setting.kind == Kind::Password)
        .with_read_only(setting.read_only)
        .with_config_source(source_id(setting.source))
        .with_synonyms(
            setting
                .synonyms
                .into_iter()
                .filter(|_| request.include_synonyms)
                .map(synonym)
                .collect(),
        )
        .with_config_type(kind_id(setting.kind))
        .with_documentation(request.include_documentation.then(|| setting.doc.into()))
}

fn kind_id(kind: Kind) -> i8 {
    match kind {
        Kind::Boolean => 1,
        Kind::String => 2,
        Kind::Int => 3,
        Kind::Short => 4,
        Kind::Long => 5,
        Kind::Double => 6,
        Kind::List => 7,
        Kind::Password => 9,
    }
}
