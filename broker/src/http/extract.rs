//! What handlers take from a request. Each is refused in the shape of every other error.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use bytes::Bytes;
use serde::de::DeserializeOwned;
use tierlog_billing::text::time;
use tierlog_billing::{Account, Invalid};
use tierlog_protocol::Moment;

use super::{Failure, Source};
use crate::billing::Books;
use crate::broker::Broker;

pub const MAX_BODY_BYTES: usize = tierlog_billing::plan::MAX_FILE_BYTES;
const BODY_PATIENCE: Duration = Duration::from_secs(30);

/// The broker, once it serves.
pub(super) struct Ready(pub Arc<Broker>);

impl FromRequestParts<Source> for Ready {
    type Rejection = Failure;

    async fn from_request_parts(_: &mut Parts, source: &Source) -> Result<Self, Failure> {
        let Source::Broker(slot) = source else {
            return Err(Invalid("that needs a running broker, and not --bucket".into()).into());
        };
        let unready = || {
            Failure(StatusCode::SERVICE_UNAVAILABLE, "the broker is starting or stopping".into())
        };
        slot.load_full().map(Self).ok_or_else(unready)
    }
}

/// The books, with the broker if they are a running one's.
pub(super) struct Open(pub Books, pub Option<Arc<Broker>>);

impl FromRequestParts<Source> for Open {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, source: &Source) -> Result<Self, Failure> {
        if let Source::Bucket(books) = source {
            return Ok(Self(books.clone(), None));
        }
        let Ready(broker) = Ready::from_request_parts(parts, source).await?;
        Ok(Self(Books::of(&broker)?, Some(broker)))
    }
}

/// The query string.
pub(super) struct Parameters<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<Source> for Parameters<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &Source) -> Result<Self, Failure> {
        let query = Query::try_from_uri(&parts.uri).map(|Query(parameters)| Self(parameters));
        query.map_err(|rejection| Failure(StatusCode::BAD_REQUEST, rejection.body_text()))
    }
}

/// The part of the path that varies.
pub(super) struct Part(pub String);

impl FromRequestParts<Source> for Part {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, source: &Source) -> Result<Self, Failure> {
        let part = Path::from_request_parts(parts, source).await.map(|Path(part)| Self(part));
        part.map_err(|rejection| Failure(StatusCode::BAD_REQUEST, rejection.body_text()))
    }
}

/// A body in JSON.
pub(super) struct Payload<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Source> for Payload<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, source: &Source) -> Result<Self, Failure> {
        let text = tierlog_settings::read_text(&Body::from_request(request, source).await?.0);
        let unfit = |cause| Invalid(format!("the body does not fit: {cause}"));
        Ok(Self(serde_json::from_str(&text).map_err(unfit)?))
    }
}

pub(super) struct Body(pub Bytes);

/// How large a route's body may be.
#[derive(Clone, Copy)]
pub(super) struct BodyLimit(pub usize);

impl FromRequest<Source> for Body {
    type Rejection = Failure;

    async fn from_request(request: Request, _: &Source) -> Result<Self, Failure> {
        let limit = request.extensions().get().map_or(MAX_BODY_BYTES, |BodyLimit(it)| *it);
        let reading = axum::body::to_bytes(request.into_body(), limit);
        let late =
            |_| Failure(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time".into());
        let read = tokio::time::timeout(BODY_PATIENCE, reading).await.map_err(late)?;
        let large = format!("the body has over {limit} bytes, or was cut short");
        read.map(Self).map_err(|_| Failure(StatusCode::PAYLOAD_TOO_LARGE, large))
    }
}

/// Reads a parameter as people type it. The error begins with its name.
pub fn parameter<T>(
    name: &str,
    text: &Option<String>,
    form: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, Invalid> {
    let refuse = |text| Invalid(format!("{name} is {text:?}, which is not {form}"));
    text.as_ref().map(|text| parse(text.trim()).ok_or_else(|| refuse(text))).transpose()
}

pub fn moment(name: &str, text: &Option<String>) -> Result<Option<Moment>, Invalid> {
    parameter(name, text, time::FORM, time::parse)
}

pub fn account(text: &Option<String>) -> Result<Option<Account>, Invalid> {
    parameter("account", text, "a name of 1 to 128 characters", |name| name.parse().ok())
}

pub fn trimmed(text: &Option<String>) -> Option<String> {
    text.as_deref().map(|text| text.trim().to_owned())
}
