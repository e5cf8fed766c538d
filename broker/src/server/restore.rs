//! Starts again from the bucket alone.
//!
//! Nothing is served until the last step is durable. A restore that is cut short is begun afresh.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt, stream};
use tierlog_coordinator::transactions::Transactions;
use tierlog_storage::meter::Meter;
use tierlog_storage::{Bucket, Marker, MarkerError, Storage};

use crate::billing::Ledger;
use crate::broker::Broker;
use crate::metadata::{Cluster, Image, Member, Metadata, controller};
use crate::progress;
use crate::tiering::Publisher;

const PARALLEL_PARTITIONS: usize = 32;
/// For how long a call to the bucket that fails is repeated.
const PATIENCE: Duration = Duration::from_mins(2);
const LOAD_POLL: Duration = Duration::from_millis(20);

/// Takes the bucket from whichever broker had it, and fills the empty `metadata` from there.
pub async fn take_over(
    bucket: &mut Bucket,
    metadata: &Metadata,
    own: &Member,
    payer: &Meter,
) -> Result<Marker> {
    let found = metadata.image();
    // A restore that was cut short has left its own registration.
    if found.cluster.is_some()
        && found.member(own.node).is_none_or(|it| it.directory != own.directory)
    {
        bail!(
            "etcd still holds a cluster under etcd.prefix. A member that has lost its disk starts without \
             --restore. To replace the whole cluster, choose another prefix"
        );
    }
    let is_used = match bucket.discover(payer).await {
        Ok(_) => bucket.has_snapshot(payer).await?,
        Err(MarkerError::Missing) => false,
        Err(error) => bail!(error),
    };
    if !is_used {
        bail!("it holds no Tierlog cluster: check --bucket, with its prefix");
    }
    // Only now, so that a wrong endpoint is reported at once.
    bucket.set_patience(PATIENCE);
    let marker = bucket.take_over(uuid::Uuid::new_v4().as_u64_pair().1, payer).await?;
    let (key, snapshot) = bucket.snapshot(payer).await?.context("its metadata has gone")?;
    let old = Image::from_snapshot(&snapshot, &key)?;
    let cluster = old.cluster.context("its metadata describes no cluster")?;
    let cluster = Cluster {
        generation: marker.generation,
        bucket_moves: marker.moves,
        revision_base: 0,
        ..cluster
    };
    let new = old.after(&controller::begin_generation(&old, cluster, own))?;
    metadata.commit_each(metadata.image().write_copy_of(&new)).await?;
    Ok(marker)
}

pub async fn logs(storage: &Storage, payer: &Meter) -> Result<()> {
    let logs = storage.logs();
    tracing::info!("restoring {} partitions from {}", logs.len(), storage.bucket().url());
    let bar = &progress::partitions("restoring", logs.len());
    let restores = logs.iter().map(|log| async move {
        log.restore().await.with_context(|| format!("cannot restore {log}"))?;
        // The log's meter is about to be replaced by its checkpoint.
        payer.requested(log.meter().take_requests());
        bar.inc(1);
        anyhow::Ok(())
    });
    stream::iter(restores).buffer_unordered(PARALLEL_PARTITIONS).try_collect().await
}

/// Each partition was uploaded at its own time, so the coordinators may know of records that the
/// logs have lost.
pub async fn reconcile(broker: &Broker) -> Result<()> {
    while broker.groups.is_loading() || broker.transactions.is_loading() {
        tokio::time::sleep(LOAD_POLL).await;
    }
    let catalog = broker.partitions.catalog();
    let end_of = |topic: &str, partition| {
        Some(catalog.by_name(topic).ok()?.led(partition).ok()?.status().ok()?.end)
    };
    let clamped = broker.groups.tell_all(|groups, step| groups.clamp_offsets(step, end_of)).await;
    let clamped: usize = clamped.context("cannot load the groups")?.iter().sum();
    let aborted = broker.transactions.tell_all(Transactions::abort_all).await;
    let aborted: usize = aborted.context("cannot load the transactions")?.iter().sum();

    Publisher::publish(broker).await?;
    broker.storage.bucket().set_patience(Duration::ZERO);
    // The next start goes by the checkpoints alone.
    Ledger::round(broker).await?;
    if !broker.is_lone() {
        Ledger::share(broker).await;
    }
    let storage = broker.storage.clone();
    tokio::task::spawn_blocking(move || storage.sync()).await??;
    tracing::info!(
        topics = catalog.image.topics().count(),
        offsets_moved_back = clamped,
        transactions_aborted = aborted,
        "the restore is complete"
    );
    Ok(())
}
