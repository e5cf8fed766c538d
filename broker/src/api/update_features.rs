//! UpdateFeatures changes the levels of features, all of them or none. Each feature here has one
//! level, so only a request for that level succeeds. v2 drops the results for each feature.

use kafka_protocol::messages::update_features_request::FeatureUpdateKey;
use kafka_protocol::messages::update_features_response::UpdatableFeatureResult;
use kafka_protocol::messages::{UpdateFeaturesRequest, UpdateFeaturesResponse};
use tierlog_protocol::ErrorCode;

use super::features::FEATURES;
use super::{Call, wire};
use crate::refusal::Refusal;

/// An upgrade, a safe downgrade and an unsafe one.
const UPGRADE_TYPES: [i8; 3] = [1, 2, 3];

pub async fn handle(call: &Call<'_>, request: UpdateFeaturesRequest) -> UpdateFeaturesResponse {
    let updates = &request.feature_updates;
    let outcome = updates.iter().try_for_each(check);
    let (code, message) = wire::error(&outcome);
    let result = |update: &FeatureUpdateKey| {
        UpdatableFeatureResult::default().with_feature(update.feature.clone())
    };
    let results = updates.iter().filter(|_| outcome.is_ok() && call.version < 2).map(result);
    UpdateFeaturesResponse::default()
        .with_error_code(code)
        .with_error_message(message)
        .with_results(results.collect())
}

fn check(update: &FeatureUpdateKey) -> Result<(), Refusal> {
    let FeatureUpdateKey { feature, max_version_level: wanted, upgrade_type, .. } = update;
    let message = match FEATURES.iter().find(|(name, _)| feature == *name) {
        None => format!("Tierlog has no feature {feature}."),
        Some((_, level)) if level != wanted => format!("{feature} is always at level {level}."),
        Some(_) if UPGRADE_TYPES.contains(upgrade_type) => return Ok(()),
        Some(_) => format!("There is no upgrade type {upgrade_type}."),
    };
    Err(Refusal::new(ErrorCode::InvalidUpdateVersion, message))
}
