//! ListConfigResources names what DescribeConfigs can describe. v0 lists only subscriptions to
//! client metrics, of which there are none, and v1 any types of resource (KIP-1142).

use kafka_protocol::messages::list_config_resources_response::ConfigResource;
use kafka_protocol::messages::{ListConfigResourcesRequest, ListConfigResourcesResponse};
use tierlog_protocol::ErrorCode;

use super::configs::Resource;
use super::{Call, wire};

/// Loggers and client metrics have settings in Kafka, and none here.
const TYPES_WITHOUT_SETTINGS: [i8; 2] = [8, 16];

pub async fn handle(
    call: &Call<'_>,
    request: ListConfigResourcesRequest,
) -> ListConfigResourcesResponse {
    let (types, mut response) = (request.resource_types, ListConfigResourcesResponse::default());
    let is_known = |kind| {
        [Resource::TOPIC, Resource::BROKER, Resource::GROUP].contains(kind)
            || TYPES_WITHOUT_SETTINGS.contains(kind)
    };
    if !types.iter().all(is_known) {
        return response.with_error_code(ErrorCode::UnsupportedVersion.code());
    }
    let is_wanted = |kind| call.version > 0 && (types.is_empty() || types.contains(&kind));
    if is_wanted(Resource::BROKER) {
        response.config_resources.push(resource(Resource::BROKER, call.broker.node.0));
    }
    let image = call.broker.metadata.image();
    if is_wanted(Resource::GROUP) {
        let groups = image.groups_with_settings().map(|id| resource(Resource::GROUP, id));
        response.config_resources.extend(groups);
    }
    if is_wanted(Resource::TOPIC) {
        let topics = image.topics().map(|topic| resource(Resource::TOPIC, &topic.name));
        response.config_resources.extend(topics);
    }
    response
}

fn resource(kind: i8, name: impl ToString) -> ConfigResource {
    ConfigResource::default().with_resource_type(kind).with_resource_name(wire::text(name))
}
