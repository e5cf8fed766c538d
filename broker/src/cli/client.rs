//! How commands reach the HTTP API: a broker's, or the same routes over a bucket alone.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use axum::body::Body;
use axum::http::{self, HeaderMap};
use futures::TryStreamExt;
use reqwest::{Method, RequestBuilder, StatusCode, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tierlog_billing::plan::MAX_FILE_BYTES;
use tierlog_settings::{Settings, Sources};
use tierlog_storage::{BucketUrl, SystemClock};
use tokio::runtime::Runtime;
use tower::ServiceExt;

use super::Misuse;
use super::credentials::Credentials;
use super::output::Format;
use crate::billing::Archive;
use crate::http::{ErrorBody, client_for, over_bucket};

const CONNECT_PATIENCE: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
pub struct Address {
    /// The broker's HTTP address
    #[arg(long, global = true, env = "TIERLOG_URL", default_value = "http://127.0.0.1:9644", value_parser = parse_url)]
    url: Url,
    #[command(flatten)]
    credentials: Credentials,
}

/// The flags of a command that needs a running broker.
#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    address: Address,
    #[arg(long, global = true, value_enum, ignore_case = true, default_value_t)]
    format: Format,
}

/// The flags of a command that can read the books without one.
#[derive(clap::Args)]
pub struct Place {
    #[command(flatten)]
    address: Address,
    /// Read the books in this bucket, with no broker: s3://name/prefix, gs://…, az://… or file:///path
    #[arg(long, global = true, value_name = "URL")]
    bucket: Option<String>,
}

/// The broker is away for now, so the same call may work later.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Passing(String);

pub struct Client {
    pub format: Format,
    url: Url,
    http: reqwest::Client,
    archive: Option<Archive>,
    runtime: Runtime,
}

impl Address {
    pub fn connect(self, format: Format) -> Result<Client> {
        Place { address: self, bucket: None }.connect(format)
    }
}

impl Flags {
    pub fn connect(self) -> Result<Client> {
        self.address.connect(self.format)
    }
}

impl Place {
    pub fn connect(self, format: Format) -> Result<Client> {
        let (Address { url, credentials }, runtime) = (self.address, Runtime::new()?);
        // Errors repeat the URL.
        if url.password().is_some() {
            return Err(Misuse(
                "--url cannot hold a password: give --login and $TIERLOG_PASSWORD".into(),
            )
            .into());
        }
        let http =
            credentials.equip(client_for(&url))?.connect_timeout(CONNECT_PATIENCE).build()?;
        let archive = self.bucket.map(|bucket| runtime.block_on(open(&bucket))).transpose()?;
        Ok(Client { format, url, http, archive, runtime })
    }
}

impl Client {
    pub fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        query: &impl Serialize,
    ) -> Result<T> {
        self.json(self.request(method, path, query).timeout(PATIENCE))
    }

    /// As [`Self::call`], for work that takes as long as it takes.
    pub fn wait_for<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        query: &impl Serialize,
    ) -> Result<T> {
        self.json(self.request(method, path, query))
    }

    pub fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &impl Serialize,
        body: Vec<u8>,
    ) -> Result<T> {
        self.json(self.request(Method::POST, path, query).body(body).timeout(PATIENCE))
    }

    /// Posts JSON.
    pub fn submit<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.submit_by(Method::POST, path, body)
    }

    pub fn submit_by<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T> {
        self.json(self.request(method, path, &()).json(body).timeout(PATIENCE))
    }

    /// Copies the answer as it comes, and returns its headers.
    pub fn download(
        &self,
        path: &str,
        query: &impl Serialize,
        to: &mut impl Write,
    ) -> Result<HeaderMap> {
        self.runtime.block_on(async {
            let (head, body) =
                self.send(self.request(Method::GET, path, query)).await?.into_parts();
            let mut chunks = body.into_data_stream();
            while let Some(chunk) = chunks.try_next().await.context("the answer was cut short")? {
                to.write_all(&chunk)?;
            }
            Ok(head.headers)
        })
    }

    fn request(&self, method: Method, path: &str, query: &impl Serialize) -> RequestBuilder {
        let root = if self.archive.is_some() { "http://bucket" } else { self.url.as_str() };
        self.http.request(method, format!("{}{path}", root.trim_end_matches('/'))).query(query)
    }

    fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let body = self.runtime.block_on(async { whole(self.send(request).await?).await })?;
        serde_json::from_slice(&body)
            .with_context(|| format!("{} does not answer as Tierlog does", self.url))
    }

    /// Returns only a success.
    async fn send(&self, request: RequestBuilder) -> Result<http::Response<Body>> {
        let response = match &self.archive {
            Some(archive) => {
                let request = http::Request::try_from(request.build()?)?;
                over_bucket(archive.books.clone()).oneshot(request).await?
            }
            None => http::Response::from(request.send().await.map_err(|it| self.unreachable(it))?)
                .map(Body::new),
        };
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        match serde_json::from_slice(&whole(response).await?) {
            Ok(ErrorBody { error }) if status == StatusCode::BAD_REQUEST => {
                Err(Misuse(error).into())
            }
            Ok(ErrorBody { error }) if status == StatusCode::UNAUTHORIZED => {
                bail!("{error}; give --login and $TIERLOG_PASSWORD, or $TIERLOG_TOKEN")
            }
            Ok(ErrorBody { error }) if status == StatusCode::SERVICE_UNAVAILABLE => {
                Err(Passing(error).into())
            }
            Ok(ErrorBody { error }) if error.starts_with("there is no topic") => {
                bail!("{error}; see `tierlog topic list`, or make it with `tierlog topic create`")
            }
            Ok(ErrorBody { error }) if error.starts_with("there is no group") => {
                bail!("{error}; see `tierlog group list` and `tierlog queue list`")
            }
            Ok(ErrorBody { error }) => bail!(error),
            Err(_) => bail!("{} answered {status}", self.url),
        }
    }

    fn unreachable(&self, error: reqwest::Error) -> anyhow::Error {
        let cause = anyhow!(error).root_cause().to_string();
        let advice = match &cause {
            it if it.contains("certificate") => {
                "check its name, or give its authority as --ca-file"
            }
            it if it.contains("corrupt message") => "it has no TLS, so begin --url with http://",
            it if it.contains("HTTP version") => "if it has TLS, begin --url with https://",
            _ => "start one, or give its HTTP address as --url",
        };
        Passing(format!("cannot reach a broker at {} ({cause}): {advice}", self.url)).into()
    }
}

/// A plan or a price sheet, which `parse` checks so that an error can name the file.
pub fn read_file<T>(
    path: &Path,
    parse: fn(&[u8]) -> Result<T, tierlog_billing::Invalid>,
) -> Result<Vec<u8>> {
    let bytes = read_up_to(path, MAX_FILE_BYTES)?;
    parse(&bytes).map_err(|error| Misuse(format!("{}: {error}", path.display())))?;
    Ok(bytes)
}

/// Reads one byte more than `max_bytes`, if there is one, so that a parser can refuse the file.
pub fn read_up_to(path: &Path, max_bytes: usize) -> Result<Vec<u8>, tierlog_billing::Invalid> {
    let mut bytes = Vec::new();
    match std::fs::File::open(path)
        .and_then(|it| it.take(max_bytes as u64 + 1).read_to_end(&mut bytes))
    {
        Ok(_) => Ok(bytes),
        Err(error) => tierlog_billing::invalid!("cannot read {}: {error}", path.display()),
    }
}

async fn whole(response: http::Response<Body>) -> Result<bytes::Bytes> {
    axum::body::to_bytes(response.into_body(), usize::MAX).await.context("the answer was cut short")
}

/// Settings such as the instance role come from the environment, as they would for a broker.
pub fn settings_in_environment() -> Result<Settings, Misuse> {
    let sources = Sources { env: super::serve::environment(), ..Sources::default() };
    Ok(Settings::load(&sources).map_err(|error| Misuse(error.to_string()))?.0)
}

async fn open(bucket: &str) -> Result<Archive> {
    let url: BucketUrl = bucket.parse().map_err(|error| Misuse(format!("{error}")))?;
    let settings = settings_in_environment()?;
    let opened = Archive::open(&url, &settings, Arc::new(SystemClock::default())).await;
    opened.with_context(|| format!("cannot read the books in {url}"))
}

fn parse_url(text: &str) -> Result<Url, String> {
    let text = text.trim();
    let url =
        if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("http://{text}")) };
    url.ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| "it is not an http:// or https:// URL".into())
}
