//! The HTTP API, with health checks and metrics.

mod audit;
mod extract;
mod invoices;
mod observed;
mod terms;
mod tier;
mod usage;

use std::net::SocketAddr;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use axum::extract::DefaultBodyLimit;
use axum::http::{Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use tierlog_billing::Invalid;
use tierlog_billing::text::time;
use tierlog_storage::Fault;
use tokio::net::TcpListener;

use crate::audit::{Audit, Event};
use crate::billing::{BillingError, Books};
use crate::broker::Broker;
use crate::metrics;
pub use audit::AuditParameters;
use extract::{Parameters, Ready, Who};
pub use invoices::{BillParameters, CloseParameters, MarginParameters};
pub use observed::ObservedParameters;
pub use terms::{AccountRequest, AccountView, Applied, ApplyParameters, PlanVersion};
pub use tier::{FlushParameters, VerifyParameters};
pub use usage::{COMPLETE_THROUGH, LedgerStatus, UsageParameters};

type Answer<T> = Result<Json<T>, Failure>;

/// What the routes answer from.
#[derive(Clone)]
enum Source {
    /// Empty while the broker starts and while it stops.
    Broker(Arc<ArcSwapOption<Broker>>),
    Bucket(Books),
}

pub struct Http {
    pub address: SocketAddr,
    slot: Arc<ArcSwapOption<Broker>>,
}

impl Http {
    /// Serves on the current runtime, for as long as that lives.
    pub fn serve(listener: TcpListener) -> anyhow::Result<Self> {
        let (address, slot) = (listener.local_addr()?, Arc::<ArcSwapOption<Broker>>::default());
        let routes = routes(Source::Broker(slot.clone()));
        let service = routes.into_make_service_with_connect_info::<SocketAddr>();
        tokio::spawn(axum::serve(listener, service).into_future());
        Ok(Self { address, slot })
    }

    pub fn set_ready(&self, broker: Option<Arc<Broker>>) {
        self.slot.store(broker);
    }
}

/// The same routes, for a command to call in its own process. Those that only read the books work.
pub fn over_bucket(books: Books) -> Router {
    routes(Source::Bucket(books))
}

fn routes(source: Source) -> Router {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(async |_: Ready| "ready\n"))
        .route("/metrics", get(scrape))
        .route("/v1/usage", get(usage::report))
        .route("/v1/usage/status", get(usage::status))
        .route("/v1/usage/explain", get(usage::explain))
        .route("/v1/usage/export", get(usage::export))
        .route("/v1/usage/verify", post(usage::verify))
        .route("/v1/plans", get(terms::plans).post(terms::apply_plan))
        .route("/v1/accounts", get(terms::accounts).post(terms::change_account))
        .route("/v1/invoices", get(invoices::list))
        .route("/v1/invoices/{month}", get(invoices::show))
        .route("/v1/invoices/{month}/try", post(invoices::try_plan))
        .route("/v1/invoices/{month}/margin", get(invoices::margin).post(invoices::margin))
        .route("/v1/invoices/{month}/close", post(invoices::close))
        .route("/v1/adjustments", post(invoices::adjust))
        .route("/v1/cost/observed", get(observed::show))
        .route("/v1/audit", get(audit::search))
        .route("/v1/tier/status", get(tier::status))
        .route("/v1/tier/flush", post(tier::flush))
        .route("/v1/tier/verify", post(tier::verify))
        .route("/v1/tier/sweep", post(tier::sweep))
        .route("/v1/clock", get(clock))
        .route("/v1/clock/confirm", post(confirm_clock))
        .fallback(not_found)
        .method_not_allowed_fallback(wrong_method)
        .layer(DefaultBodyLimit::max(extract::MAX_BODY_BYTES))
        .with_state(source)
}

/// The start of a client for calls to `url`.
pub fn client_for(url: &reqwest::Url) -> reqwest::ClientBuilder {
    let client =
        reqwest::Client::builder().user_agent(concat!("tierlog/", env!("CARGO_PKG_VERSION")));
    // A machine without root certificates can still use plain HTTP.
    if url.scheme() == "http" { client.tls_certs_only([]) } else { client }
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

impl From<BillingError> for Failure {
    fn from(error: BillingError) -> Self {
        let status = match error {
            BillingError::Invalid(_) => StatusCode::BAD_REQUEST,
            BillingError::Missing(_) => StatusCode::NOT_FOUND,
            BillingError::Premature(_) => StatusCode::CONFLICT,
            BillingError::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(status, error.to_string())
    }
}

impl From<Invalid> for Failure {
    fn from(invalid: Invalid) -> Self {
        BillingError::from(invalid).into()
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        BillingError::from(fault).into()
    }
}

/// A handler is dropped when its caller hangs up. A change to the books must not stop half way.
async fn to_the_end<T: Send + 'static>(
    change: impl Future<Output = Result<T, BillingError>> + Send + 'static,
) -> Result<T, BillingError> {
    tokio::spawn(change).await.map_err(|error| BillingError::Unavailable(error.to_string()))?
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
    let (time, format) = (broker.storage.time(), time::format);
    Json(ClockStatus {
        metered: format(time.now()),
        clock: format(time.wall()),
        paused: time.is_paused(),
    })
}

async fn confirm_clock(ready: Ready, Who(who): Who) -> Answer<ClockStatus> {
    let (broker, time) = (&ready.0, ready.0.storage.time());
    if time.is_paused() {
        let (from, to) = (time.now(), time.wall());
        let details = serde_json::json!({ "from": time::format(from), "to": time::format(to) });
        let event = Event::new(from, Some(&who), ("clock.confirmed", "clock".into(), details));
        Audit::append(broker, &[event]).await.map_err(BillingError::from)?;
        time.confirm();
        tracing::info!("an operator confirmed the clock");
    }
    Ok(clock(ready).await)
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
