//! The HTTP API, with health checks and metrics.

mod access;
mod audit;
mod clock;
mod cluster;
mod console;
mod extract;
mod groups;
mod guard;
mod invoices;
mod observed;
mod openapi;
mod origin;
mod queues;
mod records;
mod relay;
mod routes;
mod server;
mod settings;
mod terms;
mod tier;
mod topics;
mod usage;
mod what_if;

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_billing::Invalid;
use tierlog_protocol::ErrorCode;
use tierlog_settings::{Listener, Settings};
use tierlog_storage::Fault;

use crate::billing::{BillingError, Books};
use crate::broker::Broker;
use crate::metrics;
use crate::refusal::Refusal;
pub use access::{QuotaRequest, QuotaView, UserParameters, UserRequest, UserView};
pub use audit::AuditParameters;
pub use clock::ClockStatus;
pub use cluster::{BrokerChange, BrokerView, ClusterView, OwnHealth, RebalanceParameters, Warning};
use extract::{Parameters, Ready};
pub use groups::{
    CommittedOffsets, GroupChange, GroupParameters, GroupView, GroupsParameters, Move, Seek,
};
use guard::Caller;
pub use invoices::{BillParameters, CloseParameters, MarginParameters};
pub use observed::ObservedParameters;
pub use queues::{QueueView, RedriveRequest};
pub use records::{
    MAX_BODY_BYTES as MAX_RECORDS_BYTES, MAX_RECORDS, Produce, Produced, ReadParameters,
};
pub use server::{Http, Relay};
pub use settings::{Changes, Value as SettingValue};
pub use terms::{AccountRequest, AccountView, Applied, ApplyParameters, PlanVersion};
pub use tier::{FlushParameters, VerifyParameters};
pub use topics::{
    Altered, PartitionView, SettingView, TopicChange, TopicDetail, TopicRequest, TopicSummary,
    TopicsParameters,
};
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
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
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

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        use ErrorCode::*;
        let status = match refusal.code {
            InvalidRequest
            | PolicyViolation
            | UnacceptableCredential
            | InvalidTopicException
            | InvalidConfig
            | InvalidPartitions
            | InvalidReplicationFactor
            | InvalidGroupId
            | InvalidRecord
            | InvalidTimestamp
            | InvalidCommitOffsetSize => StatusCode::BAD_REQUEST,
            TopicAuthorizationFailed | GroupAuthorizationFailed | ClusterAuthorizationFailed => {
                StatusCode::FORBIDDEN
            }
            ResourceNotFound | UnknownTopicOrPartition | GroupIdNotFound => StatusCode::NOT_FOUND,
            SecurityDisabled
            | TopicAlreadyExists
            | TopicDeletionDisabled
            | NonEmptyGroup
            | ConcurrentTransactions
            | InconsistentTopicId => StatusCode::CONFLICT,
            MessageTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ThrottlingQuotaExceeded => StatusCode::TOO_MANY_REQUESTS,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(status, refusal.to_string())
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

async fn scrape(Ready(broker): Ready) -> Result<Scraped, Failure> {
    let text = metrics::render(&broker)
        .map_err(|error| Failure(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(Scraped(text))
}

struct Scraped(String);

impl IntoResponse for Scraped {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], self.0).into_response()
    }
}

impl openapi::Output for Scraped {
    fn describe(operation: &mut openapi::Operation<'_>) {
        operation.gives_text("text/plain");
    }
}
