//! Counts the HTTP requests that really go to the bucket, with retries and each page of a listing.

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
pub struct CountingConnector;

impl HttpConnector for CountingConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Counting(ReqwestConnector::default().connect(options)?)))
    }
}

#[derive(Debug)]
struct Counting(HttpClient);

#[async_trait]
impl HttpService for Counting {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let kind = match request.method().as_str() {
            "GET" if request.uri().query().is_some_and(|query| query.contains("list-type=")) => {
                LIST
            }
            "GET" | "HEAD" => GET,
            "DELETE" => DELETE,
            _ => PUT,
        };
        // Counted first, so that a call which is given up on still counts.
        PAYER.try_with(|payer| payer.requested(kind)).ok();
        self.0.execute(request).await
    }
}
