//! Decides at each start whether the bucket is this data directory's.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use tierlog_protocol::Generation;
use tierlog_settings::{Overrides, Settings};
use tierlog_storage::meter::Meter;
use tierlog_storage::{Bucket, BucketUrl, Environment, Fault, Marker, MarkerError};
use tokio::runtime::Handle;

use crate::data_dir::{DEFAULT_BUCKET, DataDir, Home};
use crate::metadata::Cluster;

/// How long a restart waits to see its bucket, before it carries on without.
const PATIENCE: Duration = Duration::from_secs(3);

/// Sends nothing. Also returns what the data directory is to remember of the bucket.
pub fn open(
    settings: &Settings,
    dir: &DataDir,
    cluster: Option<Cluster>,
    transfers: Handle,
) -> Result<(Bucket, Home)> {
    let url = settings.bucket_url.as_deref().map(str::parse).transpose()?;
    let url = url.unwrap_or_else(|| BucketUrl::Folder(dir.path.join(DEFAULT_BUCKET)));
    let class = settings.topic(&Overrides::new()).storage_class;
    url.class(&class).with_context(|| format!("log.tier.storage.class={class}"))?;
    let name = url.to_string();
    let last = dir.identity.bucket.as_ref();
    // Members may each reach the one bucket by a URL of their own.
    let (id, moves) = match cluster.filter(|_| settings.cluster.is_some()) {
        Some(cluster) => (cluster.id, cluster.bucket_moves),
        None => {
            (dir.identity.cluster, last.map_or(0, |last| last.moves + u32::from(last.url != name)))
        }
    };

    match (&url, last) {
        (BucketUrl::Folder(path), None) if dir.identity.is_restoring() && !path.is_dir() => {
            bail!("there is no bucket at {url} to restore from: give the old one as --bucket")
        }
        (BucketUrl::Folder(path), None) => {
            std::fs::create_dir_all(path)
                .with_context(|| format!("cannot create the bucket {url}"))?;
        }
        (BucketUrl::Folder(path), Some(last)) if !path.is_dir() => bail!(not_ours(&url, last)),
        _ => {}
    }
    let marker = Marker {
        cluster: id,
        moves,
        generation: cluster.map_or(Generation::FIRST, |it| it.generation),
    };
    let env = Environment::of_process(settings.instance_role);
    Ok((Bucket::open(url, &env, marker, transfers)?, Home { url: name, moves }))
}

/// A bucket that is new to the data directory must be up, to be claimed. The usual one need not be.
pub async fn meet(bucket: &Bucket, home: Home, dir: &mut DataDir, payer: &Meter) -> Result<()> {
    let last = dir.identity.bucket.clone();
    let is_usual = last.as_ref().is_some_and(|last| last.url == home.url);
    let met = if is_usual { look_for(bucket, payer).await } else { bucket.claim(payer).await };
    match (met, last) {
        (Ok(()), _) if is_usual => Ok(()),
        (Ok(()), _) => dir.remember(home),
        (Err(MarkerError::Missing), Some(last)) => bail!(not_ours(bucket.url(), &last)),
        (Err(error @ MarkerError::Foreign(_)), None) => bail!(
            "cannot use the bucket {}: {error}: start with --restore to take that over, or give \
             --bucket another prefix",
            bucket.url()
        ),
        (Err(error), _) => bail!("cannot use the bucket {}: {error}", bucket.url()),
    }
}

/// A member must see its cluster's marker before it first uses a bucket, and never puts one there.
pub async fn join(bucket: &Bucket, home: Home, dir: &mut DataDir, payer: &Meter) -> Result<()> {
    let is_usual = dir.identity.bucket.as_ref().is_some_and(|last| last.url == home.url);
    match if is_usual { look_for(bucket, payer).await } else { bucket.check_marker(payer).await } {
        Ok(()) if is_usual => Ok(()),
        Ok(()) => dir.remember(home),
        Err(MarkerError::Missing) => {
            bail!(
                "the bucket {} lacks this cluster's marker: give every member the same --bucket",
                bucket.url()
            )
        }
        Err(error) => bail!("cannot use the bucket {}: {error}", bucket.url()),
    }
}

async fn look_for(bucket: &Bucket, payer: &Meter) -> Result<(), MarkerError> {
    match tokio::time::timeout(PATIENCE, bucket.check_marker(payer)).await {
        Ok(Err(MarkerError::Fault(fault))) if !matches!(fault, Fault::Deposed) => {
            tracing::warn!("starting without the bucket: {fault}")
        }
        Ok(checked) => return checked,
        Err(_) => tracing::warn!("starting without the bucket: no answer in {PATIENCE:?}"),
    }
    Ok(())
}

fn not_ours(url: &BucketUrl, last: &Home) -> String {
    format!(
        "the bucket {url} lacks this data directory's marker: give --bucket the one last used, {}, or a whole copy of it",
        last.url
    )
}
