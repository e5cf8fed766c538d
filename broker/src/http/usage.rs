//! `/v1/usage`: reports, status, explanations, exports and verification.

use axum::Json;
use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_billing::text::time;
use tierlog_billing::{Explained, Filter, Invalid, UsageRow, invalid};
use tierlog_protocol::Moment;
use tierlog_settings::parse_duration;

use super::extract::{self, Open, moment, parameter};
use super::openapi::{Operation, Output};
use super::{Answer, Caller, Failure, Parameters};
use crate::billing::{Delivery, ExportFormat, Ledger, Query, Verified};

/// The header in which an export says how far it goes.
pub const COMPLETE_THROUGH: &str = "tierlog-complete-through";

/// The query string, as people type it. Each route takes its own few.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UsageParameters {
    /// An RFC 3339 time, or a date in UTC. The default is this month's start.
    pub from: Option<String>,
    /// The end of the range, which is not part of it.
    pub to: Option<String>,
    /// For an explanation: a time in the period.
    pub at: Option<String>,
    /// For a report: a list of `topic`, `account`, and `minute`, `hour` or `day`.
    pub by: Option<String>,
    /// The free window of retention, such as `24h`, in place of each plan's.
    pub window: Option<String>,
    pub topic: Option<String>,
    /// For an explanation.
    pub partition: Option<u32>,
    pub account: Option<String>,
    /// Also the broker and its own topics.
    pub internal: Option<bool>,
    /// For an export: `csv`, `jsonl`, `cloudevents` or `focus`.
    pub format: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct LedgerStatus {
    pub period_ms: u64,
    /// Every row before this time is in the bucket. A topic that has none there used nothing.
    #[serde(with = "time::option")]
    #[schemars(with = "Option<String>")]
    pub complete_through: Option<Moment>,
    pub webhook: Option<Delivery>,
}

pub(super) struct Export(Response);

impl IntoResponse for Export {
    fn into_response(self) -> Response {
        self.0
    }
}

impl Output for Export {
    fn describe(operation: &mut Operation<'_>) {
        ExportFormat::value_variants()
            .iter()
            .for_each(|it| operation.gives_text(it.content_type()));
    }
}

impl UsageParameters {
    /// The error begins with the name of the parameter at fault.
    pub fn query(&self) -> Result<Query, Invalid> {
        let (topic, account) = (extract::trimmed(&self.topic), extract::account(&self.account)?);
        Ok(Query {
            from: moment("from", &self.from)?.or(moment("at", &self.at)?),
            to: moment("to", &self.to)?,
            window: parameter(
                "window",
                &self.window,
                "a duration such as 24h or 7d",
                parse_duration,
            )?,
            filter: Filter { topic, account, internal: self.internal.unwrap_or(false) },
        })
    }

    pub fn grouping(&self) -> Result<tierlog_billing::Grouping, Invalid> {
        self.by.as_deref().unwrap_or("topic").parse()
    }

    fn query_of(&self, caller: &Caller) -> Result<Query, Failure> {
        let mut query = self.query()?;
        query.filter.account = caller.account(query.filter.account)?;
        Ok(query)
    }

    /// Refuses those that would be ignored.
    fn refuse(&self, foreign: &[&str]) -> Result<(), Invalid> {
        let given = serde_json::json!(self);
        match foreign.iter().find(|name| !given[**name].is_null()) {
            Some(name) => invalid!("{name} has no meaning on this route"),
            None => Ok(()),
        }
    }
}

pub(super) async fn report(
    Open(books, _): Open,
    caller: Caller,
    Parameters(parameters): Parameters<UsageParameters>,
) -> Answer<Vec<UsageRow>> {
    parameters.refuse(&["at", "partition", "format"])?;
    Ok(Json(books.report(parameters.query_of(&caller)?, parameters.grouping()?).await?))
}

pub(super) async fn status(Open(books, broker): Open, caller: Caller) -> Answer<LedgerStatus> {
    let broker = broker.filter(|_| caller.confined_to().is_none());
    Ok(Json(LedgerStatus {
        period_ms: books.cluster.meter_period.as_millis() as u64,
        complete_through: books.complete_through().await?,
        webhook: broker.and_then(|broker| broker.outlook.lock().webhook.clone()),
    }))
}

pub(super) async fn explain(
    Open(books, _): Open,
    caller: Caller,
    Parameters(parameters): Parameters<UsageParameters>,
) -> Answer<Vec<Explained>> {
    parameters.refuse(&["from", "to", "by", "account", "internal", "format"])?;
    if parameters.topic.is_none() {
        invalid!("topic is missing");
    }
    Ok(Json(books.explain(parameters.query_of(&caller)?, parameters.partition).await?))
}

pub(super) async fn export(
    Open(books, _): Open,
    caller: Caller,
    Parameters(parameters): Parameters<UsageParameters>,
) -> Result<Export, Failure> {
    parameters.refuse(&["at", "by", "partition"])?;
    let parse = |text: &str| ExportFormat::from_str(text, true).ok();
    let format =
        parameter("format", &parameters.format, "csv, jsonl, cloudevents or focus", parse)?;
    let format = format.unwrap_or_default();
    let (complete_through, chunks) = books.export(parameters.query_of(&caller)?, format).await?;
    let mark = complete_through.map(|through| [(COMPLETE_THROUGH, time::format(through))]);
    let media_type = [(header::CONTENT_TYPE, format.content_type())];
    Ok(Export((media_type, mark, Body::from_stream(chunks)).into_response()))
}

pub(super) async fn verify(Open(books, broker): Open) -> Answer<Verified> {
    if let Some(broker) = &broker {
        Ledger::keep(broker).await;
    }
    Ok(Json(books.verify(broker.as_deref()).await?))
}
