//! `/v1/tier`: status, flush, verify and sweep.

use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_protocol::Offset;
use tierlog_settings::parse_duration;

use super::{Answer, Caller, Failure, Parameters, Ready};
use crate::tiering::{self, Flushed, PartitionStatus, Selection, Swept, TierError, Verified};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FlushParameters {
    /// Without one, the answer waits for as long as the flush takes.
    pub timeout: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VerifyParameters {
    pub topic: String,
    pub partition: u32,
    pub from: Option<i64>,
}

impl From<TierError> for Failure {
    fn from(error: TierError) -> Self {
        let status = match error {
            TierError::Unknown(_) => StatusCode::NOT_FOUND,
            TierError::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(status, error.to_string())
    }
}

pub(super) async fn status(
    Ready(broker): Ready,
    caller: Caller,
    Parameters(selection): Parameters<Selection>,
) -> Answer<Vec<PartitionStatus>> {
    if let Some(topic) = selection.topic.as_ref().filter(|topic| !caller.sees(&broker, topic)) {
        return Err(Failure(
            StatusCode::FORBIDDEN,
            format!("you need Describe on the topic {topic:?}"),
        ));
    }
    let mut partitions =
        Vec::from_iter(tiering::status(&broker, &selection).await?.into_iter().map(|it| it.tiers));
    partitions.retain(|partition| caller.sees(&broker, &partition.topic));
    Ok(Json(partitions))
}

pub(super) async fn flush(
    Ready(broker): Ready,
    Parameters(FlushParameters { timeout }): Parameters<FlushParameters>,
) -> Answer<Flushed> {
    let parse = |text: String| {
        let refusal = format!("timeout is {text:?}, which is not a duration such as 30s or 5m");
        parse_duration(text.trim()).ok_or(Failure(StatusCode::BAD_REQUEST, refusal))
    };
    let patience = timeout.map_or(Ok(Duration::MAX), parse)?;
    Ok(Json(tiering::flush(&broker, patience).await?))
}

pub(super) async fn verify(
    Ready(broker): Ready,
    Parameters(VerifyParameters { topic, partition, from }): Parameters<VerifyParameters>,
) -> Answer<Verified> {
    let selection = Selection { topic: Some(topic), partition: Some(partition) };
    let from = from.map(|from| Offset::new(from).unwrap_or_default());
    Ok(Json(tiering::verify(&broker, &selection, from).await?))
}

pub(super) async fn sweep(
    Ready(broker): Ready,
    Parameters(selection): Parameters<Selection>,
) -> Answer<Swept> {
    Ok(Json(tiering::sweep(&broker, &selection).await?))
}
