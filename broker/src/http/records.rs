//! `/v1/topics/{topic}/records` and `/v1/topics/{topic}/tail`.

use std::time::Duration;

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_billing::{Invalid, invalid};
use tierlog_protocol::Moment;
use tierlog_settings::parse_duration;
use tierlog_storage::Isolation;
use tokio::time::Instant;

use super::extract::{Payload, parameter};
use super::openapi::{Operation, Output};
use super::topics::Visible;
use super::{Answer, ErrorBody, Failure, Parameters, to_the_end};
use crate::internal;
use crate::records::{self, Cursor, NewRecord, Page, Position, Reader, Reading, Receipt};

pub const MAX_RECORDS: usize = 10_000;
pub const MAX_BODY_BYTES: usize = 16 << 20;
const DEFAULT_LIMIT: usize = 100;
const MAX_WAIT: Duration = Duration::from_secs(60);
/// A tail then ends and its client comes back, so that its login is checked again.
const MAX_TAIL: Duration = Duration::from_mins(10);
const TAIL_WAIT: Duration = Duration::from_secs(10);
const RECONNECT_DELAY: Duration = Duration::from_secs(1);

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadParameters {
    /// Such as `0,3,8-11`, and at most 4,000. By default, all.
    pub partitions: Option<String>,
    /// `start`, `end`, an offset, `-N` for each partition's last N, a time, or an age such as `10m`.
    /// The default is `start`, and `end` for a tail.
    pub from: Option<String>,
    /// A page's cursor, which beats `from`.
    pub after: Option<String>,
    /// The most records on a page, from 1 to 10,000. The default is 100.
    pub limit: Option<usize>,
    /// Leave out open and aborted transactions.
    pub committed: Option<bool>,
    /// How long to wait for a record, up to `60s`. A tail does not take it.
    pub wait: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Produce {
    /// At most 10,000, in a body of at most 16 MiB.
    pub records: Vec<NewRecord>,
}

/// The status is 207 if only some were written.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Produced {
    /// In the request's order.
    pub records: Vec<Receipt>,
}

/// Server-Sent Events.
pub(super) struct Events(Response);

impl ReadParameters {
    pub fn reading(&self, topic: &str, from: Position, now: Moment) -> Result<Reading, Invalid> {
        let limit = self.limit.unwrap_or(DEFAULT_LIMIT);
        if !(1..=MAX_RECORDS).contains(&limit) {
            invalid!("limit must be from 1 to {MAX_RECORDS}");
        }
        let (position, list) = (|text: &str| Position::parse(text, now), "a list such as 0,3,8-11");
        Ok(Reading {
            topic: topic.into(),
            partitions: parameter("partitions", &self.partitions, list, records::parse_partitions)?,
            from: parameter("from", &self.from, Position::FORM, position)?.unwrap_or(from),
            after: parameter(
                "after or Last-Event-ID",
                &self.after,
                "a page's cursor",
                Cursor::parse,
            )?,
            isolation: match self.committed {
                Some(true) => Isolation::Committed,
                _ => Isolation::Uncommitted,
            },
            limit,
        })
    }
}

pub(super) async fn produce(
    Visible(client, topic): Visible,
    Payload(Produce { records }): Payload<Produce>,
) -> Result<Produced, Failure> {
    if !(1..=MAX_RECORDS).contains(&records.len()) {
        invalid!("send 1 to {MAX_RECORDS} records at once");
    }
    internal::require_users_own(&topic.topic.name)?;
    let writing = async move { Ok(records::write(&client, &topic, &records).await?) };
    Ok(Produced { records: to_the_end(writing).await? })
}

pub(super) async fn fetch(
    Visible(client, hosted): Visible,
    Parameters(asked): Parameters<ReadParameters>,
) -> Answer<Page> {
    let short = |text: &str| parse_duration(text).filter(|wait| *wait <= MAX_WAIT);
    let wait = parameter("wait", &asked.wait, "a duration up to 60s", short)?.unwrap_or_default();
    let now = client.broker.storage.time().wall();
    let reading = asked.reading(&hosted.topic.name, Position::Start, now)?;
    Ok(Json(Reader::open(client, reading).await?.next(wait).await?))
}

/// An event is a whole page, so that its id says exactly what the client has had.
pub(super) async fn tail(
    Visible(client, hosted): Visible,
    Parameters(mut asked): Parameters<ReadParameters>,
    headers: HeaderMap,
) -> Result<Events, Failure> {
    if asked.wait.is_some() {
        invalid!("wait has no meaning on this route");
    }
    let last = headers.get("last-event-id").filter(|id| !id.is_empty());
    asked.after = last.map(|id| String::from_utf8_lossy(id.as_bytes()).into()).or(asked.after);
    let now = client.broker.storage.time().wall();
    let reading = asked.reading(&hosted.topic.name, Position::End, now)?;
    let (mut reader, began) = (Reader::open(client, reading).await?, Instant::now());

    // Even if it is empty, the first page gives the client a place to resume from.
    let first = event(&reader.next(Duration::ZERO).await?).map(|it| it.retry(RECONNECT_DELAY));
    let rest = stream::unfold(Some(reader), move |reader| async move {
        let mut reader = reader?;
        while began.elapsed() < MAX_TAIL {
            match reader.next(TAIL_WAIT).await {
                Ok(page) if page.records.is_empty() && page.gaps.is_empty() => {}
                Ok(page) => return Some((event(&page), Some(reader))),
                Err(refusal) => {
                    let body = ErrorBody { error: refusal.to_string() };
                    return Some((Event::default().event("failure").json_data(body), None));
                }
            }
        }
        None
    });
    let events = Sse::new(stream::iter([first]).chain(rest)).keep_alive(KeepAlive::default());
    // The header keeps nginx from holding events back.
    Ok(Events(([("x-accel-buffering", "no")], events).into_response()))
}

fn event(page: &Page) -> Result<Event, axum::Error> {
    Event::default().id(&page.cursor).json_data(page)
}

impl IntoResponse for Produced {
    fn into_response(self) -> Response {
        let is_whole = self.records.iter().all(|it| it.error.is_none());
        let status = if is_whole { StatusCode::OK } else { StatusCode::MULTI_STATUS };
        (status, Json(self)).into_response()
    }
}

impl Output for Produced {
    fn describe(operation: &mut Operation<'_>) {
        operation.gives_json::<Self>();
    }
}

impl IntoResponse for Events {
    fn into_response(self) -> Response {
        self.0
    }
}

impl Output for Events {
    fn describe(operation: &mut Operation<'_>) {
        operation.takes_header("Last-Event-ID", "The id of the last event, which beats `after`.");
        operation.gives_text("text/event-stream");
    }
}
