//! AlterConfigs replaces all of what was set on a topic, a group or, at run time, on a broker.
//! Settings that are left out return to their defaults.

use kafka_protocol::messages::alter_configs_request::AlterConfigsResource;
use kafka_protocol::messages::alter_configs_response::AlterConfigsResourceResponse;
use kafka_protocol::messages::{AlterConfigsRequest, AlterConfigsResponse};
use tierlog_protocol::ErrorCode;
use tierlog_settings::Overrides;

use super::Call;
use super::configs::Resource;
use super::wire::{self, Repeated};
use crate::broker::Intent;
use crate::refusal::Refusal;

pub async fn handle(call: &Call<'_>, request: AlterConfigsRequest) -> AlterConfigsResponse {
    let intent = Intent::from_validate_only(request.validate_only);
    let repeated = Repeated::among(
        request.resources.iter().map(|resource| (resource.resource_type, &resource.resource_name)),
    );
    let mut responses = Vec::new();
    for resource in &request.resources {
        let (kind, name) = (resource.resource_type, &resource.resource_name);
        let altered = async {
            repeated.refuse(&(kind, name), "resource")?;
            let target = Resource::parse(call.broker, kind, name)?;
            target.alter(call, intent, |own| replace(target, own, resource)).await
        };
        let (code, message) = wire::error(&altered.await);
        let answer = AlterConfigsResourceResponse::default()
            .with_resource_type(kind)
            .with_resource_name(name.clone());
        responses.push(answer.with_error_code(code).with_error_message(message));
    }
    AlterConfigsResponse::default().with_responses(responses)
}

fn replace(
    target: Resource<'_>,
    own: &mut Overrides,
    resource: &AlterConfigsResource,
) -> Result<(), Refusal> {
    let repeated = Repeated::among(resource.configs.iter().map(|config| &config.name));
    for config in &resource.configs {
        repeated.refuse(&&config.name, "setting")?;
        if config.value.is_none() {
            return Err(Refusal::new(
                ErrorCode::InvalidRequest,
                format!("{} needs a value.", config.name),
            ));
        }
    }
    *own = target.overrides(resource.configs.iter().map(|config| (&config.name, &config.value)))?;
    Ok(())
}
