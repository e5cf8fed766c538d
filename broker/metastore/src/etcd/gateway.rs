//! Calls whichever member of etcd answers, and logs in when it has to.

use std::error::Error;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::AUTHORIZATION;
use reqwest::{Certificate, Client, Identity, Response, redirect};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tierlog_access::Secret;
use tokio::sync::watch;
use tokio::time::timeout;

use super::wire::Token;
use super::{InvalidOptions, Options};
use crate::StoreError;

/// Makes a member that is cut off from its leader refuse, where it would otherwise wait or go stale.
const NEEDS_LEADER: (&str, &str) = ("grpc-metadata-hasleader", "true");
const KEEPALIVE: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Gateway {
    http: Client,
    options: Options,
    /// Counts the members that were given up on, and so picks the one in use.
    pub turn: watch::Sender<usize>,
    token: Mutex<Option<Secret>>,
}

/// Whether a call that failed at one member goes on to the next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repeat {
    Always,
    /// A transaction that had applied would come back as one that did not.
    IfUnsent,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub message: String,
    is_unsent: bool,
}

impl Gateway {
    pub fn new(options: Options) -> Result<Self, InvalidOptions> {
        let invalid = |what: &str| InvalidOptions(format!("etcd's {what}"));
        let is_usable =
            |it: &reqwest::Url| ["http", "https"].contains(&it.scheme()) && it.password().is_none();
        if options.endpoints.is_empty() || !options.endpoints.iter().all(is_usable) {
            return Err(invalid("endpoints must be http:// or https:// URLs without a password"));
        }
        let mut http = Client::builder().no_proxy().redirect(redirect::Policy::none());
        // A connection is given up sooner than a call, so that the call is known to be unsent.
        http = http.connect_timeout(options.patience / 2).tcp_nodelay(true);
        http = http
            .tcp_keepalive(KEEPALIVE)
            .tcp_keepalive_interval(KEEPALIVE)
            .tcp_keepalive_retries(2);
        if let Some(pem) = &options.authorities {
            let found =
                Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|it| !it.is_empty());
            http = http.tls_certs_only(found.ok_or(invalid("authority is no certificate in PEM"))?);
        } else if options.endpoints.iter().all(|it| it.scheme() == "http") {
            // A machine without root certificates can still use plain HTTP.
            http = http.tls_certs_only([]);
        }
        if let Some(Secret(pem)) = &options.identity {
            let unfit = |_| invalid("client needs a key and a certificate in PEM");
            http = http.identity(Identity::from_pem(pem.as_bytes()).map_err(unfit)?);
        }
        let http = http.build().map_err(|it| invalid(&format!("client failed: {}", cause(&it))))?;
        Ok(Self { http, options, turn: watch::Sender::new(0), token: Mutex::new(None) })
    }

    /// Tries each member at most once.
    pub async fn call<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &Value,
        repeat: Repeat,
    ) -> Result<T, Failure> {
        let mut left = self.options.endpoints.len();
        loop {
            let turn = *self.turn.borrow();
            let exchange = async || parse(&self.open(turn, path, body).await?.bytes().await?);
            let answer = async {
                match exchange().await {
                    Err(failure) if self.forget_token_for(&failure) => exchange().await,
                    answer => answer,
                }
            };
            let failure = match self.in_time(answer).await {
                Err(failure) if !failure.is_final() => self.give_up(turn, failure),
                answer => return answer,
            };
            left -= 1;
            if left == 0 || !(failure.is_unsent || repeat == Repeat::Always) {
                return Err(failure);
            }
        }
    }

    /// Returns once the head of the answer is there.
    pub async fn open(&self, turn: usize, path: &str, body: &Value) -> Result<Response, Failure> {
        let token = self.token(turn).await.map_err(|it| Failure { is_unsent: true, ..it })?;
        self.post(turn, path, body, token).await
    }

    pub async fn in_time<T>(
        &self,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let patience = self.options.patience;
        let late = |_| Failure::new(format!("no answer within {patience:?}"));
        timeout(patience, work).await.map_err(late)?
    }

    /// Turns to the next member, unless another call has done so already.
    pub fn give_up(&self, turn: usize, failure: Failure) -> Failure {
        self.turn.send_if_modified(|now| std::mem::replace(now, (turn + 1).max(*now)) <= turn);
        Failure { message: format!("etcd at {}: {failure}", self.root(turn)), ..failure }
    }

    /// Returns whether a new token could help.
    pub fn forget_token_for(&self, failure: &Failure) -> bool {
        let reasons = ["invalid auth token", "revision of auth store is old"];
        reasons.iter().any(|it| failure.says(it)) && self.token.lock().take().is_some()
    }

    async fn token(&self, turn: usize) -> Result<Option<Secret>, Failure> {
        let known = self.token.lock().clone();
        let (None, Some((name, Secret(password)))) = (&known, &self.options.login) else {
            return Ok(known);
        };
        let login = json!({ "name": name, "password": password });
        let answer = self.post(turn, "auth/authenticate", &login, None).await?;
        let Token { token } = parse(&answer.bytes().await?)?;
        Ok(Some(self.token.lock().insert(Secret(token)).clone()))
    }

    async fn post(
        &self,
        turn: usize,
        path: &str,
        body: &Value,
        token: Option<Secret>,
    ) -> Result<Response, Failure> {
        let request = self.http.post(format!("{}/v3/{path}", self.root(turn)));
        let mut request = request.header(NEEDS_LEADER.0, NEEDS_LEADER.1).json(body);
        if let Some(Secret(token)) = token {
            request = request.header(AUTHORIZATION, token);
        }
        match request.send().await? {
            response if response.status().is_success() => Ok(response),
            response => Err(complaint(&response.bytes().await?)),
        }
    }

    fn root(&self, turn: usize) -> &str {
        let endpoints = &self.options.endpoints;
        endpoints[turn % endpoints.len()].as_str().trim_end_matches('/')
    }
}

pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(body).map_err(|_| complaint(body))
}

/// An error within a stream is nested.
fn complaint(body: &[u8]) -> Failure {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let message = json["message"].as_str().or(json["error"]["message"].as_str());
    let message = message
        .map_or_else(|| format!("{:.200}", String::from_utf8_lossy(body).trim()), Into::into);
    Failure { is_unsent: message.contains("no leader"), message }
}

fn cause(mut error: &(dyn Error + 'static)) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

impl Failure {
    pub const NO_LEASE: &str = "lease not found";

    pub fn new(message: String) -> Self {
        Self { message, is_unsent: false }
    }

    /// The gateway's codes differ between releases, and its messages do not.
    pub fn says(&self, words: &str) -> bool {
        self.message.contains(words)
    }

    /// Whether every member would say the same.
    fn is_final(&self) -> bool {
        [Self::NO_LEASE, "permission denied", "authentication failed"]
            .iter()
            .any(|it| self.says(it))
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self { is_unsent: error.is_connect(), message: cause(&error) }
    }
}

impl From<Failure> for StoreError {
    fn from(failure: Failure) -> Self {
        if failure.says(Failure::NO_LEASE) {
            Self::LeaseEnded
        } else {
            Self::Unavailable(failure.message)
        }
    }
}
