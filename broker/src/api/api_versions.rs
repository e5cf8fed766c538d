//! ApiVersions tells a client which versions it may use. v3 adds the client's name and version.

use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest, ApiVersionsResponse};
use tierlog_protocol::ErrorCode;
use tierlog_protocol::outbox::Outbox;

use super::{Call, Hangup, ROUTES, Route, features};

pub async fn handle(call: &Call<'_>, request: ApiVersionsRequest) -> ApiVersionsResponse {
    let labels = [&request.client_software_name, &request.client_software_version];
    if call.version >= 3 && !labels.iter().all(|label| is_well_formed(label)) {
        return ApiVersionsResponse::default().with_error_code(ErrorCode::InvalidRequest.code());
    }
    let apis = ROUTES.iter().map(advertise).collect();
    features::announce(ApiVersionsResponse::default().with_api_keys(apis))
}

/// Answers in the layout of v0, which every client can read, with the versions to try instead.
pub fn refuse_handshake(correlation_id: i32, outbox: &mut Outbox) -> Result<(), Hangup> {
    let own = ROUTES.iter().filter(|route| route.key == ApiKey::ApiVersions as i16);
    let response = ApiVersionsResponse::default()
        .with_error_code(ErrorCode::UnsupportedVersion.code())
        .with_api_keys(own.map(advertise).collect());
    Ok(outbox.push(correlation_id, &response, 0, &[])?)
}

fn advertise(route: &Route) -> ApiVersion {
    let (min, max) = route.advertised().into_inner();
    ApiVersion::default().with_api_key(route.key).with_min_version(min).with_max_version(max)
}

/// Letters and digits, with dots and dashes only between them.
fn is_well_formed(label: &str) -> bool {
    let is_alphanumeric = |letter: char| letter.is_ascii_alphanumeric();
    label.starts_with(is_alphanumeric)
        && label.ends_with(is_alphanumeric)
        && label.chars().all(|letter| is_alphanumeric(letter) || ".-".contains(letter))
}
