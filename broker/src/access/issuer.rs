//! A token issuer's public keys, read again when they are old or when a token names a new one.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use arc_swap::ArcSwap;
use reqwest::Url;
use tierlog_access::sasl::Refused;
use tierlog_access::sasl::oauth::{Bearer, KeySet, Rules, UNKNOWN_KEY};
use tierlog_protocol::Moment;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::{MAX_FILE_BYTES, read_text};
use crate::http::client_for;

const SETTING: &str = "sasl.oauthbearer.jwks.endpoint.url";
const PATIENCE: Duration = Duration::from_secs(5);
/// Anyone can name an unknown key, and must not get the issuer flooded.
const MIN_PAUSE: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Issuer {
    url: Url,
    rules: Rules,
    refresh: Duration,
    keys: ArcSwap<KeySet>,
    reading: Mutex<Reading>,
}

/// The last attempt.
#[derive(Debug)]
struct Reading {
    ended: Instant,
    failed: bool,
}

impl Issuer {
    /// A file must be readable now. A server that is away is asked again at each login.
    pub(super) async fn open(settings: &tierlog_settings::Issuer) -> Result<Self> {
        let url = Url::parse(&settings.key_set_url).ok();
        let Some(url) = url.filter(|url| ["https", "http", "file"].contains(&url.scheme())) else {
            bail!("{SETTING} is not an https://, http:// or file:// URL");
        };
        let keys = read(&url).await;
        let reading = Reading { ended: Instant::now(), failed: keys.is_err() };
        let keys = match keys {
            Err(error) if url.scheme() != "file" => {
                tracing::warn!("no token is accepted yet: {error:#}");
                KeySet::default()
            }
            keys => keys?,
        };
        let (rules, refresh) = (settings.rules.clone(), settings.refresh);
        Ok(Self { url, rules, refresh, keys: ArcSwap::from_pointee(keys), reading: reading.into() })
    }

    pub(super) async fn verify(&self, token: &str, now: Moment) -> Result<Bearer, Refused> {
        // While one login waits for the issuer, the others go by the keys that are at hand.
        if let Ok(mut reading) = self.reading.try_lock() {
            let pause = if reading.failed { self.refresh.min(PATIENCE * 6) } else { self.refresh };
            self.read_after(pause, &mut reading).await;
        }
        let verify = || self.keys.load().verify(token, &self.rules, now);
        match verify() {
            Err(refused) if refused == UNKNOWN_KEY => {
                self.read_after(MIN_PAUSE, &mut *self.reading.lock().await).await;
                verify()
            }
            verified => verified,
        }
    }

    async fn read_after(&self, pause: Duration, last: &mut Reading) {
        if last.ended.elapsed() < pause {
            return;
        }
        // In case the client leaves meanwhile.
        last.ended = Instant::now();
        let read = read(&self.url).await.map(|keys| self.keys.store(keys.into()));
        if let (Err(error), false) = (&read, last.failed) {
            tracing::warn!("keeping the keys that were read last: {error:#}");
        }
        *last = Reading { ended: Instant::now(), failed: read.is_err() };
    }
}

async fn read(url: &Url) -> Result<KeySet> {
    let reading = async {
        let text = match url.to_file_path().ok().filter(|_| url.scheme() == "file") {
            Some(path) => tokio::task::spawn_blocking(move || read_text(&path)).await??,
            None => download(url).await?,
        };
        KeySet::parse(&text).map_err(|reason| anyhow!(reason))
    };
    reading.await.with_context(|| format!("cannot use the key set at {SETTING}"))
}

/// Errors leave the URL out, since it may hold a password.
async fn download(url: &Url) -> Result<String> {
    let (client, plain) = (client_for(url).timeout(PATIENCE).build()?, reqwest::Error::without_url);
    let response = client.get(url.clone()).send().await.and_then(|it| it.error_for_status());
    let (mut response, mut body) = (response.map_err(plain)?, Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(plain)? {
        body.extend(chunk);
        ensure!(body.len() as u64 <= MAX_FILE_BYTES, "it has over {MAX_FILE_BYTES} bytes");
    }
    Ok(tierlog_settings::read_text(&body).to_string())
}
