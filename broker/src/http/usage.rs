//! `GET /v1/usage`.

use axum::Json;
use axum::http::StatusCode;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use tierlog_protocol::Moment;
use tierlog_settings::parse_duration;

use super::{Failure, Parameters, Ready};
use crate::billing::{Query, QueryError, TopicUsage};

/// The query string, as people type it.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UsageParameters {
    pub from: Option<String>,
    pub to: Option<String>,
    pub by: Option<String>,
    pub window: Option<String>,
    pub internal: Option<bool>,
}

pub(super) async fn get(
    Ready(broker): Ready,
    Parameters(parameters): Parameters<UsageParameters>,
) -> Result<Json<Vec<TopicUsage>>, Failure> {
    let query = parameters.parse().map_err(|message| Failure(StatusCode::BAD_REQUEST, message))?;
    broker.ledger.report(query).await.map(Json).map_err(|error| match error {
        QueryError::Unreadable(_) => Failure(StatusCode::SERVICE_UNAVAILABLE, error.to_string()),
        _ => Failure(StatusCode::BAD_REQUEST, error.to_string()),
    })
}

impl UsageParameters {
    /// The error names the parameter at fault.
    pub fn parse(&self) -> Result<Query, String> {
        fn field<T>(
            name: &str,
            text: &Option<String>,
            parse: fn(&str) -> Option<T>,
            wanted: &str,
        ) -> Result<Option<T>, String> {
            let parse = |text: &String| {
                parse(text.trim())
                    .ok_or_else(|| format!("{name} is {text:?}, which is not {wanted}"))
            };
            text.as_ref().map(parse).transpose()
        }
        const TIME: &str =
            "a time with its zone, such as 2026-11-01T08:00:00Z, or a date such as 2026-11-01";
        field("by", &self.by, |by| by.eq_ignore_ascii_case("topic").then_some(()), "`topic`")?;
        Ok(Query {
            from: field("from", &self.from, parse_time, TIME)?,
            to: field("to", &self.to, parse_time, TIME)?,
            window: field("window", &self.window, parse_duration, "a duration such as 24h or 7d")?
                .unwrap_or_default(),
            internal: self.internal.unwrap_or(false),
        })
    }
}

/// A date means its start in UTC. A time of day without a zone is ambiguous, and is refused.
fn parse_time(text: &str) -> Option<Moment> {
    let date = || TimeZone::UTC.to_timestamp(Date::strptime("%Y-%m-%d", text).ok()?.into()).ok();
    // In a query string, a `+` that was not escaped arrives as a space.
    let unescaped =
        || text.rsplit_once(' ').and_then(|(time, zone)| format!("{time}+{zone}").parse().ok());
    text.parse()
        .ok()
        .or_else(unescaped)
        .or_else(date)
        .map(|time: Timestamp| Moment::from_millis(time.as_millisecond()))
}
