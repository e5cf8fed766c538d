//! Opens the books in a bucket, with no broker. It only reads, so a broker may be running too.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;
use tierlog_protocol::ClusterId;
use tierlog_settings::Settings;
use tierlog_storage::meter::Meter;
use tierlog_storage::{
    Bucket, BucketUrl, Clock, Environment, Fault, LogSpec, Marker, MarkerError, Options, OsDisk,
    Role, Storage,
};
use tokio::runtime::Handle;

use super::Books;
use crate::internal::{AUDIT, INVOICES, USAGE};
use crate::metadata::Image;
use crate::partitions::Specs;

/// A running broker deletes a manifest or a snapshot as soon as it has written the next.
const ATTEMPTS: usize = 4;

pub struct Archive {
    pub books: Books,
    /// For the logs' copies of their manifests.
    _scratch: TempDir,
}

impl Archive {
    pub async fn open(url: &BucketUrl, settings: &Settings, clock: Arc<dyn Clock>) -> Result<Self> {
        for _ in 1..ATTEMPTS {
            match Self::try_open(url, settings.clone(), clock.clone()).await {
                Err(error) if matches!(error.downcast_ref(), Some(Fault::Damaged { .. })) => {}
                opened => return opened,
            }
        }
        Self::try_open(url, settings.clone(), clock).await
    }

    async fn try_open(url: &BucketUrl, settings: Settings, clock: Arc<dyn Clock>) -> Result<Self> {
        const EMPTY: &str = "it holds no Tierlog cluster: check --bucket, with its prefix";
        let (unknown, payer) = (Marker::first(ClusterId::random()), Meter::detached(clock.clone()));
        let env = Environment::of_process(settings.instance_role);
        let mut bucket = Bucket::open(url.clone(), &env, unknown, Handle::current())?;
        match bucket.discover(&payer).await {
            Err(MarkerError::Missing) => bail!(EMPTY),
            discovered => discovered?,
        };
        let (key, snapshot) = bucket.snapshot(&payer).await?.context(EMPTY)?;
        let image = Arc::new(Image::from_snapshot(&snapshot, &key)?);
        let cluster = image.cluster.context(EMPTY)?;

        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let options = Options {
            dir: scratch.path().into(),
            disk: Arc::new(OsDisk),
            clock,
            bucket,
            budget_bytes: None,
            journal_bytes: 1 << 20,
            cache_bytes: settings.remote_cache_bytes,
            meter_period: cluster.meter_period,
            run: 0,
        };
        let storage = Arc::new(Storage::open(options, Vec::new())?);
        let mut own = std::collections::HashMap::new();
        for topic in image.topics() {
            let specs = Specs::new(&settings, url, topic);
            for (id, partition) in topic.with_ids() {
                let log = storage.log(LogSpec { role: Role::ALONE, ..specs.of(id, partition) });
                if [USAGE, INVOICES, AUDIT].contains(&&*topic.name) {
                    log.view_bucket().await?;
                    own.insert(&*topic.name, log);
                }
            }
        }
        let [Some(usage), Some(invoices), Some(audit)] =
            [USAGE, INVOICES, AUDIT].map(|it| own.remove(it))
        else {
            bail!(EMPTY);
        };
        let (now, image) = (storage.time().now(), image.clone());
        let mut books = Books {
            cluster,
            image,
            now,
            audit,
            usage,
            invoices: invoices.term(),
            storage,
            meters: None,
        };
        books.now = books.complete_through().await?.unwrap_or(now);
        Ok(Self { books, _scratch: scratch })
    }
}
