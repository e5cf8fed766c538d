//! Changes to the settings of a topic or a group.

use std::collections::BTreeMap;
use std::fmt;

use kafka_protocol::messages::IncrementalAlterConfigsRequest;
use kafka_protocol::messages::incremental_alter_configs_request::{
    AlterConfigsResource, AlterableConfig,
};
use kafka_protocol::messages::incremental_alter_configs_response::AlterConfigsResourceResponse;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_protocol::ErrorCode;

use crate::api::Local;
use crate::broker::Intent;
use crate::refusal::Refusal;

pub const TOPIC: i8 = 2;
pub const GROUP: i8 = 32;

/// `None` unsets one.
pub type Changes = BTreeMap<String, Option<Value>>;

/// A setting's value, such as `"7d"`, `604800000` or `true`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a setting's value is a string, a number, true or false")]
#[schemars(rename = "SettingValue")]
pub enum Value {
    Text(String),
    Number(serde_json::Number),
    Switch(bool),
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Switch(switch) => switch.fmt(f),
        }
    }
}

pub async fn alter(
    client: &Local,
    kind: i8,
    name: &str,
    changes: &Changes,
    intent: Intent,
) -> Result<AlterConfigsResourceResponse, Refusal> {
    let changes = changes.iter().map(|(key, value)| {
        AlterableConfig::default()
            .with_name(key.clone().into())
            .with_config_operation(value.is_none().into())
            .with_value(value.as_ref().map(|it| it.to_string().into()))
    });
    let resource = AlterConfigsResource::default()
        .with_resource_type(kind)
        .with_resource_name(name.to_owned().into())
        .with_configs(changes.collect());
    let request = IncrementalAlterConfigsRequest::default().with_resources(vec![resource]);
    let request = request.with_validate_only(intent == Intent::Validate);
    Ok(client.ask(&request).await?.responses.pop().ok_or(ErrorCode::UnknownServerError)?)
}
