//! The HTTP API, with health checks and metrics.

mod tier;
mod usage;

use std::net::SocketAddr;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;

use crate::broker::Broker;
use crate::metrics;
pub use tier::{FlushParameters, VerifyParameters};
pub use usage::UsageParameters;

/// Empty while the broker starts and while it stops.
type Slot = Arc<ArcSwapOption<Broker>>;

pub struct Http {
    pub address: SocketAddr,
    slot: Slot,
}

impl Http {
    /// Serves on the current runtime, for as long as that lives.
    pub fn serve(listener: TcpListener) -> anyhow::Result<Self> {
        let (address, slot) = (listener.local_addr()?, Slot::default());
        let router = Router::new()
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(async |_: Ready| "ready\n"))
            .route("/metrics", get(scrape))
            .route("/v1/usage", get(usage::get))
            .route("/v1/tier/status", get(tier::status))
            .route("/v1/tier/flush", post(tier::flush))
            .route("/v1/tier/verify", post(tier::verify))
            .route("/v1/tier/sweep", post(tier::sweep))
            .route("/v1/clock", get(clock))
            .route("/v1/clock/confirm", post(confirm_clock))
            .fallback(not_found)
            .method_not_allowed_fallback(wrong_method)
            .with_state(slot.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        Ok(Self { address, slot })
    }

    pub fn set_ready(&self, broker: Option<Arc<Broker>>) {
        self.slot.store(broker);
    }
}

/// The body of every error.
#[derive(Debug, Serialize, Deserialize)]
pub struct ErrorBody {
    pub error: String,
}

struct Failure(StatusCode, String);

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, Json(ErrorBody { error: self.1 })).into_response()
    }
}

/// The broker, once it serves.
struct Ready(Arc<Broker>);

impl FromRequestParts<Slot> for Ready {
    type Rejection = Failure;

    async fn from_request_parts(_: &mut Parts, slot: &Slot) -> Result<Self, Failure> {
        let unready = || {
            Failure(StatusCode::SERVICE_UNAVAILABLE, "the broker is starting or stopping".into())
        };
        slot.load_full().map(Self).ok_or_else(unready)
    }
}

/// A query string, refused in the shape of every other error.
struct Parameters<T>(T);

impl<T: DeserializeOwned> FromRequestParts<Slot> for Parameters<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &Slot) -> Result<Self, Failure> {
        let query = Query::try_from_uri(&parts.uri).map(|Query(parameters)| Self(parameters));
        query.map_err(|rejection| Failure(StatusCode::BAD_REQUEST, rejection.body_text()))
    }
}

async fn scrape(Ready(broker): Ready) -> Result<impl IntoResponse, Failure> {
    let text = metrics::render(&broker)
        .map_err(|error| Failure(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text))
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ClockStatus {
    /// What the machine's clock says.
    pub clock: String,
    /// The time that metering and retention have reached.
    pub metered: String,
    pub paused: bool,
}

async fn clock(Ready(broker): Ready) -> Json<ClockStatus> {
    let (time, format) = (broker.storage.time(), crate::billing::format_time);
    Json(ClockStatus {
        metered: format(time.now()),
        clock: format(time.wall()),
        paused: time.is_paused(),
    })
}

async fn confirm_clock(ready: Ready) -> Json<ClockStatus> {
    let time = ready.0.storage.time();
    if time.is_paused() {
        time.confirm();
        tracing::info!("an operator confirmed the clock");
    }
    clock(ready).await
}

async fn wrong_method(method: Method, uri: Uri) -> Failure {
    Failure(StatusCode::METHOD_NOT_ALLOWED, format!("{} does not take {method}", uri.path()))
}

async fn not_found(uri: Uri) -> Failure {
    Failure(
        StatusCode::NOT_FOUND,
        format!("nothing is at {}; try /v1/usage, /metrics, /healthz or /readyz", uri.path()),
    )
}
