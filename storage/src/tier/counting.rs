//! Counts the HTTP requests that really go to the bucket, with retries and each page of a listing.

use std::sync::Arc;

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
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
        let is_billed = request.uri().to_string().starts_with(&*self.bucket);
        let payer = PAYER.try_with(Meter::clone).ok().filter(|_| is_billed);
        let mut tab = Tab { payer, kind: kind(&request) };
        let outcome = self.client.execute(request).await;
        tab.payer
            .take_if(|_| outcome.as_ref().is_err_and(|it| it.kind() == HttpErrorKind::Connect));
        outcome
    }
}

/// Counts a request when it ends or is given up on, unless it never found a connection.
struct Tab {
    payer: Option<Meter>,
    kind: Requests,
}

impl Drop for Tab {
    fn drop(&mut self) {
        self.payer.iter().for_each(|payer| payer.requested(self.kind));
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

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use object_store::client::HttpRequestBody;

    use super::*;
    use crate::SystemClock;

    #[tokio::test]
    async fn a_request_counts_once_it_has_a_connection_even_if_it_is_given_up_on() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/bucket", listener.local_addr().unwrap());
        let connector = CountingConnector { bucket: url.as_str().into() };
        let client = connector.connect(&ClientOptions::new().with_allow_http(true)).unwrap();
        let meter = Meter::detached(Arc::new(SystemClock::default()));
        let get = || {
            let mut request = HttpRequest::new(HttpRequestBody::empty());
            *request.uri_mut() = url.parse().unwrap();
            PAYER.scope(meter.clone(), client.execute(request))
        };

        tokio::select! {
            _ = get() => {}
            _ = tokio::task::spawn_blocking(move || listener.accept()) => {}
        }
        assert_eq!(meter.take_requests(), GET);
        get().await.unwrap_err();
        assert_eq!(meter.take_requests(), Requests::default());
    }
}
