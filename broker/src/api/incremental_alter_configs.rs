//! IncrementalAlterConfigs sets or unsets some settings of a topic, a group or a broker, or edits
//! those that are lists.

use kafka_protocol::messages::incremental_alter_configs_request::AlterableConfig;
use kafka_protocol::messages::incremental_alter_configs_response::AlterConfigsResourceResponse;
use kafka_protocol::messages::{IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse};
use tierlog_protocol::ErrorCode;
use tierlog_settings::{Dynamic, Kind, Overrides};

use super::Call;
use super::configs::Resource;
use super::wire::{self, Repeated};
use crate::broker::{Broker, Intent};
use crate::refusal::Refusal;

pub const SET: i8 = 0;
const DELETE: i8 = 1;
const APPEND: i8 = 2;
const SUBTRACT: i8 = 3;

pub async fn handle(
    call: &Call<'_>,
    request: IncrementalAlterConfigsRequest,
) -> IncrementalAlterConfigsResponse {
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
            let edit = |own: &mut Overrides| apply_all(call.broker, target, own, &resource.configs);
            target.alter(call, intent, edit).await
        };
        let (code, message) = wire::error(&altered.await);
        let answer = AlterConfigsResourceResponse::default()
            .with_resource_type(kind)
            .with_resource_name(name.clone());
        responses.push(answer.with_error_code(code).with_error_message(message));
    }
    IncrementalAlterConfigsResponse::default().with_responses(responses)
}

fn apply_all(
    broker: &Broker,
    target: Resource<'_>,
    own: &mut Overrides,
    changes: &[AlterableConfig],
) -> Result<(), Refusal> {
    let repeated = Repeated::among(changes.iter().map(|change| &change.name));
    for change in changes {
        repeated.refuse(&&change.name, "setting")?;
        let key = change.name.as_str();
        let invalid = |message| Err(Refusal::new(ErrorCode::InvalidRequest, message));
        let value = match (change.config_operation, change.value.as_deref()) {
            (DELETE, _) => {
                own.remove(key);
                continue;
            }
            (SET, Some(value)) => value.to_owned(),
            (operation @ (APPEND | SUBTRACT), Some(items)) => {
                edit_list(&list(broker, target, own, key)?, operation, items)
            }
            (SET | APPEND | SUBTRACT, None) => return invalid(format!("{key} needs a value.")),
            (operation, _) => {
                return invalid(format!("There is no operation {operation} on settings."));
            }
        };
        own.insert(key.to_owned(), target.checked(key, Some(&value))?);
    }
    Ok(())
}

/// The value in force of a setting that is a list.
fn list(
    broker: &Broker,
    target: Resource<'_>,
    own: &Overrides,
    key: &str,
) -> Result<String, Refusal> {
    let described = match target {
        Resource::Topic(_) => broker.settings_now().describe_topic(own),
        Resource::ThisBroker => broker.settings_now().describe(),
        Resource::Group(_) => broker.settings.describe_group(own),
        Resource::AllBrokers => {
            let shared = Dynamic { shared: own.clone(), ..Dynamic::default() };
            broker.settings.with_dynamic(shared).describe()
        }
    };
    let setting =
        described.into_iter().find(|setting| setting.name == key && setting.kind == Kind::List);
    let not_a_list = || {
        Refusal::new(
            ErrorCode::InvalidConfig,
            format!("{key} is not a list, so nothing can be added or removed."),
        )
    };
    Ok(setting.ok_or_else(not_a_list)?.value.unwrap_or_default())
}

fn edit_list(list: &str, operation: i8, items: &str) -> String {
    fn split(list: &str) -> Vec<&str> {
        list.split(',').map(str::trim).filter(|item| !item.is_empty()).collect()
    }
    let (mut list, mut items) = (split(list), split(items));
    if operation == APPEND {
        items.retain(|item| !list.contains(item));
        list.append(&mut items);
    } else {
        list.retain(|item| !items.contains(item));
    }
    list.join(",")
}
