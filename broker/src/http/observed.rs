//! `/v1/cost/observed`: what a topic does, and what other settings would take from it.

use std::fmt::Display;
use std::time::Duration;

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_billing::{Invalid, Observed, invalid};
use tierlog_settings::{Overrides, check_topic_setting, parse_duration};

use super::extract::parameter;
use super::{Answer, Parameters, Ready};
use crate::billing::observe;

const DEFAULT_HISTORY: Duration = Duration::from_hours(7 * 24);
/// All topics share the ledger, so every one of its rows in this time is read.
const MAX_HISTORY: Duration = Duration::from_hours(90 * 24);
const MAX_SET_BYTES: usize = 4096;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ObservedParameters {
    pub topic: String,
    pub history: Option<String>,
    /// `KEY=VALUE;KEY=VALUE`
    pub set: Option<String>,
}

impl ObservedParameters {
    pub fn history(&self) -> Result<Duration, Invalid> {
        let parse =
            |text: &str| parse_duration(text).filter(|it| !it.is_zero() && *it <= MAX_HISTORY);
        let history = parameter("history", &self.history, "a duration from 1ms to 90d", parse)?;
        Ok(history.unwrap_or(DEFAULT_HISTORY))
    }

    /// `check` gives the value to store.
    pub fn changes_by<E: Display>(
        &self,
        check: fn(&str, &str) -> Result<String, E>,
    ) -> Result<Overrides, Invalid> {
        let (set, mut changes) = (self.set.as_deref().unwrap_or_default(), Overrides::new());
        if set.len() > MAX_SET_BYTES {
            invalid!("set has over {MAX_SET_BYTES} bytes");
        }
        for pair in set.split(';').filter(|pair| !pair.trim().is_empty()) {
            let Some((key, value)) = pair.split_once('=') else {
                invalid!("set has {pair:?}, which is not KEY=VALUE, as in retention.ms=7d");
            };
            let (key, value) = (key.trim(), value.trim());
            let value = check(key, value).map_err(|error| Invalid(format!("set has {error}")))?;
            if changes.insert(key.into(), value).is_some() {
                invalid!("set has {key} twice");
            }
        }
        Ok(changes)
    }
}

pub(super) async fn show(
    Ready(broker): Ready,
    Parameters(asked): Parameters<ObservedParameters>,
) -> Answer<Observed> {
    Ok(Json(
        observe(
            &broker,
            asked.topic.trim(),
            asked.history()?,
            asked.changes_by(check_topic_setting)?,
        )
        .await?,
    ))
}
