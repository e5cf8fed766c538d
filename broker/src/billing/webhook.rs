//! Posts the ledger's rows to a webhook, at least once each and in order.
//!
//! The cursor is in the metadata, and moves after each batch is accepted. It also pins the end of
//! the current run and the plans that the run goes by, so a batch that is sent again is the same.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use bytes::Bytes;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::{Url, redirect};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_billing::row::Kind;
use tierlog_billing::{Entry, Event, Windows};
use tierlog_protocol::{Moment, Offset};
use tierlog_settings::{Settings, read_text};
use tokio::time::sleep;

use super::books::Extent;
use super::{Books, ExportFormat, reader};
use crate::broker::Broker;
use crate::metadata::Document;

const BATCH_EVENTS: usize = 100;
const PATIENCE: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Webhook {
    client: reqwest::Client,
    url: Url,
    token_file: Option<PathBuf>,
}

/// How the webhook is doing, since the broker started.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Delivery {
    pub delivered_events: u64,
    pub failures: u64,
    /// The ledger's rows that are in the bucket, and that the cursor has not passed.
    pub pending_rows: u64,
    /// Why the last attempt failed, if it did.
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Cursor {
    next: Offset,
    run_end: Offset,
    plans_as_of: Moment,
}

impl Webhook {
    /// Sends nothing.
    pub fn configured(settings: &Settings) -> Result<Option<Self>> {
        let Some(url) = &settings.webhook_url else { return Ok(None) };
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context("billing.webhook.url is not an http:// or https:// URL")?;
        if !url.username().is_empty() || url.password().is_some() {
            bail!(
                "any client can read billing.webhook.url, so put its secret in billing.webhook.token.file"
            );
        }
        // A redirect would turn the POST into a GET, whose success means nothing.
        let client =
            crate::http::client_for(&url).redirect(redirect::Policy::none()).timeout(PATIENCE);
        let webhook =
            Self { client: client.build()?, url, token_file: settings.webhook_token_file.clone() };
        webhook.authorization().map(|_| Some(webhook))
    }

    /// Posts for as long as this broker keeps the books.
    pub async fn run(self, broker: Arc<Broker>) {
        let posting = async || {
            note(&broker, |_| ());
            loop {
                retry(&broker, || self.deliver(&broker)).await;
                sleep(POLL_INTERVAL).await;
            }
        };
        let keeps_books = async |wanted: bool| {
            while Books::of(&broker).is_ok() != wanted {
                sleep(POLL_INTERVAL).await;
            }
        };
        loop {
            keeps_books(true).await;
            tokio::select! { () = posting() => {}, () = keeps_books(false) => {} }
        }
    }

    /// Finishes the run that was begun, or else makes one of what has reached the bucket since.
    async fn deliver(&self, broker: &Broker) -> Result<()> {
        let plans_as_of = broker.storage.time().now() - Duration::from_millis(1);
        let books = Books { image: broker.metadata.settled().await?, ..Books::of(broker)? };
        let mut cursor: Cursor = books.image.document(Document::WebhookCursor)?.unwrap_or_default();
        if cursor.run_end <= cursor.next {
            cursor = Cursor { run_end: books.uploaded_end().await?, plans_as_of, ..cursor };
            if cursor.run_end <= cursor.next {
                return Ok(());
            }
            save(broker, cursor).await?;
        }

        let from = reader::complete_before(&books.usage, cursor.next).await?.unwrap_or(Moment::MIN);
        let windows = Windows::ByPlan(books.image.terms.as_known_at(cursor.plans_as_of).into());
        let mut reader =
            books.read(from..Moment::MAX, windows, Extent::Before(cursor.run_end)).await?;
        let mut batch = Vec::new();
        while let Some(entries) = reader.next().await? {
            for entry in entries {
                let Some(offset) = due_at(&entry, cursor.next) else { continue };
                batch.push(Event::new(books.cluster.id, &entry).json());
                if batch.len() == BATCH_EVENTS {
                    self.send(broker, &mut batch, Cursor { next: offset + 1, ..cursor }).await?;
                }
            }
        }
        self.send(broker, &mut batch, Cursor { next: cursor.run_end, ..cursor }).await
    }

    /// Empties `batch`, and then moves the cursor to `after`.
    async fn send(&self, broker: &Broker, batch: &mut Vec<Vec<u8>>, after: Cursor) -> Result<()> {
        if !batch.is_empty() {
            let body = Bytes::from([b"[", &batch.join(&b',')[..], b"]"].concat());
            retry(broker, || self.post(body.clone())).await;
            note(broker, |delivery| delivery.delivered_events += batch.len() as u64);
            batch.clear();
        }
        save(broker, after).await
    }

    async fn post(&self, body: Bytes) -> Result<()> {
        let request = self.client.post(self.url.clone());
        let mut request = request.header(CONTENT_TYPE, ExportFormat::Cloudevents.content_type());
        if let Some(authorization) = self.authorization()? {
            request = request.header(AUTHORIZATION, authorization);
        }
        match request.body(body).send().await.map(|response| response.status()) {
            Ok(status) if status.is_success() => Ok(()),
            Ok(status) => bail!("the webhook answered {status}"),
            Err(error) => {
                bail!("cannot reach the webhook: {}", anyhow!(error.without_url()).root_cause())
            }
        }
    }

    fn authorization(&self) -> Result<Option<HeaderValue>> {
        let Some(path) = &self.token_file else { return Ok(None) };
        let file = || format!("billing.webhook.token.file, {},", path.display());
        let token =
            read_text(&std::fs::read(path).with_context(|| format!("{} cannot be read", file()))?);
        let header = HeaderValue::try_from(format!("Bearer {}", token.trim())).ok();
        let header = header.filter(|_| !token.trim().is_empty());
        let mut header = header.with_context(|| format!("{} must hold one line", file()))?;
        header.set_sensitive(true);
        Ok(Some(header))
    }

    /// How many rows before `uploaded_end` the cursor has yet to pass.
    pub(super) fn pending(books: &Books, uploaded_end: Offset) -> u64 {
        let cursor = books.image.document::<Cursor>(Document::WebhookCursor).ok().flatten();
        uploaded_end.since(cursor.unwrap_or_default().next)
    }
}

/// The entry's offset, unless it has been sent or is about one of the broker's own topics.
fn due_at(Entry { row, stored, .. }: &Entry, next: Offset) -> Option<Offset> {
    let (offset, _) = stored.as_ref()?;
    (next <= *offset && (row.account.is_some() || row.kind == Kind::Broker)).then_some(*offset)
}

async fn save(broker: &Broker, cursor: Cursor) -> Result<()> {
    let write = |image: &crate::metadata::Image| {
        Ok((vec![image.write_document(Document::WebhookCursor, Some(&cursor))], ()))
    };
    Ok(broker.metadata.change(write).await?)
}

/// Nothing is ever given up, whatever the webhook answers.
async fn retry<F: Future<Output = Result<()>>>(broker: &Broker, attempt: impl Fn() -> F) {
    let mut delay = FIRST_RETRY;
    while let Err(error) = attempt().await {
        if delay == FIRST_RETRY {
            tracing::warn!("usage is not reaching the webhook, and will be sent again: {error:#}");
        }
        note(broker, |it| (it.failures, it.error) = (it.failures + 1, Some(format!("{error:#}"))));
        sleep(delay.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        delay = LAST_RETRY.min(delay * 2);
    }
    note(broker, |delivery| delivery.error = None);
}

fn note(broker: &Broker, change: impl FnOnce(&mut Delivery)) {
    change(broker.outlook.lock().webhook.get_or_insert_default());
}
