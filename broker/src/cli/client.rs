//! How commands reach a broker's HTTP API.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::{Method, StatusCode, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Misuse;
use super::output::Format;
use crate::http::ErrorBody;

const CONNECT_PATIENCE: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(300);

/// The flags that every command but `serve` takes.
#[derive(clap::Args)]
pub struct Client {
    /// The broker's HTTP address
    #[arg(long, global = true, env = "TIERLOG_URL", default_value = "http://127.0.0.1:9644", value_parser = parse_url)]
    url: Url,
    #[arg(long, global = true, value_enum, ignore_case = true, default_value_t)]
    pub format: Format,
}

impl Client {
    pub fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        query: &impl Serialize,
    ) -> Result<T> {
        self.exchange(method, path, query, Some(PATIENCE))
    }

    /// As [`Self::call`], for work that takes as long as it takes.
    pub fn wait_for<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        query: &impl Serialize,
    ) -> Result<T> {
        self.exchange(method, path, query, None)
    }

    fn exchange<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        query: &impl Serialize,
        patience: Option<Duration>,
    ) -> Result<T> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (status, body) = runtime.block_on(self.send(method, path, query, patience)).map_err(|error| {
            anyhow!(
                "cannot reach a broker at {} ({}): start one, or give its HTTP address as --url",
                self.url,
                error.root_cause()
            )
        })?;
        if status.is_success() {
            return serde_json::from_slice(&body)
                .with_context(|| format!("{} does not answer as Tierlog does", self.url));
        }
        match serde_json::from_slice(&body) {
            Ok(ErrorBody { error }) if status == StatusCode::BAD_REQUEST => {
                Err(Misuse(error).into())
            }
            Ok(ErrorBody { error }) => bail!(error),
            Err(_) => bail!("{} answered {status}", self.url),
        }
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        query: &impl Serialize,
        patience: Option<Duration>,
    ) -> Result<(StatusCode, bytes::Bytes)> {
        let mut client = reqwest::Client::builder().connect_timeout(CONNECT_PATIENCE);
        if let Some(patience) = patience {
            client = client.timeout(patience);
        }
        if self.url.scheme() == "http" {
            // A machine without root certificates can still talk to its own broker.
            client = client.tls_certs_only([]);
        }
        let url = format!("{}{path}", self.url.as_str().trim_end_matches('/'));
        let response = client.build()?.request(method, url).query(query).send().await?;
        Ok((response.status(), response.bytes().await?))
    }
}

fn parse_url(text: &str) -> Result<Url, String> {
    let text = text.trim();
    let url =
        if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("http://{text}")) };
    url.ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| "it is not an http:// or https:// URL".into())
}
