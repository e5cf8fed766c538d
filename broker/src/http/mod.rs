//! The HTTP API, with health checks and metrics.

mod access;
mod audit;
mod clock;
mod extract;
mod guard;
mod invoices;
mod observed;
mod origin;
mod routes;
mod server;
mod terms;
mod tier;
mod usage;

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use tierlog_billing::Invalid;
use tierlog_settings::{Listener, Settings};
use tierlog_storage::Fault;

use crate::billing::{BillingError, Books};
use crate::broker::Broker;
use crate::metrics;
pub use access::{QuotaRequest, QuotaView, UserParameters, UserRequest, UserView};
pub use audit::AuditParameters;
pub use clock::ClockStatus;
use extract::{Parameters, Ready};
use guard::Caller;
pub use invoices::{BillParameters, CloseParameters, MarginParameters};
pub use observed::ObservedParameters;
pub use server::Http;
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

/// The same routes, for a command to call in its own process. Those that only read the books work.
pub fn over_bucket(books: Books) -> Router {
    routes::router(Source::Bucket(books))
}

/// Once any client can log in, every caller of the API must.
fn has_logins(settings: &Settings) -> bool {
    settings.listeners.iter().any(Listener::has_logins)
        || settings.access.http_tls.as_ref().is_some_and(|tls| tls.clients.is_some())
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
        let challenge = [(header::WWW_AUTHENTICATE, r#"Basic realm="Tierlog", charset="UTF-8""#)];
        let challenge = (self.0 == StatusCode::UNAUTHORIZED).then_some(challenge);
        (self.0, challenge, Json(ErrorBody { error: self.1 })).into_response()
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

/// A handler is dropped when its caller hangs up. A change must not stop half way.
async fn to_the_end<T: Send + 'static>(
    change: impl Future<Output = Result<T, Failure>> + Send + 'static,
) -> Result<T, Failure> {
    tokio::spawn(change).await.map_err(|error| BillingError::Unavailable(error.to_string()))?
}

async fn scrape(Ready(broker): Ready) -> Result<impl IntoResponse, Failure> {
    let text = metrics::render(&broker)
        .map_err(|error| Failure(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text))
}
