//! Counts the HTTP requests that really go to the bucket, with retries and each page of a listing.

use std::sync::Arc;

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};

use crate::meter::{Meter, Requests};

tokio::task_local! {
    /// Whose bill the current call goes on.
    pub static PAYER: Meter;
}

pub const PUT: Requests = Requests { put: 1, get: 0, list: 0, delete: 0 };
pub const GET: Requests = Requests { put: 0, get: 1, list: 0, delete: 0 };
pub const LIST: Requests = Requests { put: 0, get: 0, list: 1, delete: 0 };
pub const DELETE: Requests = Requests { put: 0, get: 0, list: 0, delete: 1 };

#[derive(Debug)]
pub struct CountingConnector {
    /// How the bucket's URLs begin. Requests for credentials share the connector, and cost nothing.
    pub bucket: Arc<str>,
}

impl HttpConnector for CountingConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(Counting { client, bucket: self.bucket.clone() }))
    }
}

#[derive(Debug)]
struct Counting {
    client: HttpClient,
    bucket: Arc<str>,
}

#[async_trait]
impl HttpService for Counting {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        // Counted first, so that a call which is given up on still counts.
        if request.uri().to_string().starts_with(&*self.bucket) {
            PAYER.try_with(|payer| payer.requested(kind(&request))).ok();
        }
        self.client.execute(request).await
    }
}

/// S3 and GCS list by `list-type`. Azure lists by `comp`, and deletes by posting a batch.
fn kind(request: &HttpRequest) -> Requests {
    let query = request.uri().query().unwrap_or_default();
    let has = |parameter| query.split('&').any(|it| it == parameter);
    match request.method().as_str() {
        "GET" if has("list-type=2") || has("comp=list") => LIST,
        "GET" | "HEAD" => GET,
        "POST" if has("comp=batch") => DELETE,
        "DELETE" => DELETE,
        _ => PUT,
    }
}
