//! The features that ApiVersions announces. Clients choose between protocols by their levels.

use kafka_protocol::messages::ApiVersionsResponse;
use kafka_protocol::messages::api_versions_response::{FinalizedFeatureKey, SupportedFeatureKey};
use kafka_protocol::protocol::StrBytes;

/// Each has the one level, which an operator cannot change.
pub const FEATURES: &[(&str, i16)] =
    &[("group.version", 1), ("share.version", 2), ("transaction.version", 2)];

/// Clients take in the levels when this rises, and ignore them while it is negative.
const EPOCH: i64 = 1;

pub fn announce(mut response: ApiVersionsResponse) -> ApiVersionsResponse {
    for &(name, level) in FEATURES {
        let name = StrBytes::from_static_str(name);
        let supported = SupportedFeatureKey::default().with_name(name.clone());
        response.supported_features.push(supported.with_min_version(level).with_max_version(level));
        let finalized = FinalizedFeatureKey::default().with_name(name);
        let finalized = finalized.with_min_version_level(level).with_max_version_level(level);
        response.finalized_features.push(finalized);
    }
    response.with_finalized_features_epoch(EPOCH)
}
