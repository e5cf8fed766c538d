//! Opens the metadata store, and finds there the cluster that a data directory belongs to, or founds it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tierlog_metastore::{Etcd, etcd};
use tierlog_protocol::Generation;
use tierlog_settings::{Settings, Source};
use tierlog_storage::meter::Meter;
use tierlog_storage::{Bucket, MarkerError};
use tokio::time::{Instant, sleep, timeout};

use crate::access::{read_secret, read_text};
use crate::data_dir::{DataDir, METADATA_FILE, Origin};
use crate::internal::{CONSUMER_OFFSETS, SHARE_GROUP_STATE, TRANSACTION_STATE};
use crate::metadata::{Cluster, Embedded, Image, Metadata};

/// How long one member of etcd has to answer.
const ETCD_PATIENCE: Duration = Duration::from_secs(2);
/// How long a first start waits for etcd. Later ones know their settings to be right, and wait on.
const FIRST_START_PATIENCE: Duration = Duration::from_secs(15);
/// How long a broker that has just claimed the bucket may take to say so in etcd.
const FOUNDER_PATIENCE: Duration = Duration::from_secs(5);
const RETRY_DELAY: Duration = Duration::from_millis(500);

pub async fn open_store(
    settings: &Settings,
    dir: &mut DataDir,
    origin: Origin,
) -> Result<Metadata> {
    let (path, is_used) = (dir.path.display().to_string(), dir.identity.bucket.is_some());
    let Some(cluster) = &settings.cluster else {
        ensure!(origin != Origin::Adopt, "--adopt needs etcd.endpoints");
        ensure!(
            !dir.identity.is_member,
            "the data directory {path} is a cluster's: set etcd.endpoints"
        );
        return open_embedded(dir).await;
    };
    if is_used && !dir.identity.is_member && origin != Origin::Adopt {
        bail!(
            "the data directory {path} is a lone broker's: give --adopt to make it the first of a cluster"
        );
    }
    let (store, began) = (Arc::new(Etcd::new(etcd_options(cluster)?)?), Instant::now());
    let mut has_warned = false;
    let metadata = loop {
        match Metadata::open(store.clone()).await {
            Ok(metadata) => break metadata,
            Err(error) if !dir.identity.is_member && FIRST_START_PATIENCE < began.elapsed() => {
                return Err(error.context("cannot read etcd"));
            }
            Err(error) if !std::mem::replace(&mut has_warned, true) => {
                tracing::warn!("waiting for etcd: {error:#}")
            }
            Err(_) => {}
        }
        sleep(RETRY_DELAY).await;
    };
    if origin == Origin::Adopt && dir.path.join(METADATA_FILE).exists() {
        adopt(&metadata, dir).await?;
    }
    Ok(metadata)
}

async fn open_embedded(dir: &DataDir) -> Result<Metadata> {
    let path = dir.path.join(METADATA_FILE);
    let store = Embedded::open(&path).with_context(|| format!("cannot open {}", path.display()))?;
    Metadata::open(Arc::new(store)).await
}

fn etcd_options(cluster: &tierlog_settings::Cluster) -> Result<etcd::Options> {
    let url = |text: &String| {
        text.parse().with_context(|| format!("etcd.endpoints has {text:?}, which is no URL"))
    };
    let login =
        cluster.login.as_ref().map(|(user, file)| read_secret(file).map(|it| (user.clone(), it)));
    Ok(etcd::Options {
        endpoints: cluster.endpoints.iter().map(url).collect::<Result<_>>()?,
        prefix: cluster.prefix.clone(),
        login: login.transpose()?,
        authorities: cluster.truststore.as_deref().map(read_text).transpose()?,
        identity: cluster
            .keystore
            .as_deref()
            .map(read_text)
            .transpose()?
            .map(tierlog_access::Secret),
        patience: ETCD_PATIENCE,
    })
}

/// Copies a lone broker's metadata to etcd. If that is cut short, the same command does it again.
async fn adopt(metadata: &Metadata, dir: &mut DataDir) -> Result<()> {
    let (lone, known) = (open_embedded(dir).await?.image(), metadata.image().cluster);
    let own = lone.cluster.filter(|it| it.id == dir.identity.cluster);
    let (Some(own), Some(home)) = (own, dir.identity.bucket.clone()) else {
        bail!("--adopt needs a data directory on which a lone broker has run");
    };
    if let Some(other) = known.filter(|it| it.id != own.id || !dir.identity.is_member) {
        bail!("etcd already holds the cluster {}: choose another etcd.prefix", other.id);
    }
    // From here on the directory must not serve alone, or the two stores would part ways.
    dir.identity.is_member = true;
    dir.save()?;
    if known.is_none() {
        let revision_base = own.revision_base + lone.revision.0;
        let adopted = lone.after(&[lone.write_cluster(Cluster {
            bucket_moves: home.moves,
            revision_base,
            ..own
        })])?;
        metadata.commit_each(metadata.image().write_copy_of(&adopted)).await?;
        tracing::info!(cluster = %own.id, "moved the metadata to etcd");
    }
    Ok(std::fs::remove_file(dir.path.join(METADATA_FILE))?)
}

/// Of brokers that start together, the one whose marker gets into the bucket founds the cluster.
pub async fn found_unless_another_does(
    settings: &Settings,
    dir: &DataDir,
    metadata: &Metadata,
    (bucket, payer): (&Bucket, &Meter),
) -> Result<()> {
    match bucket.claim(payer).await {
        Ok(())
            if bucket.has_snapshot(payer).await? && metadata.latest().await?.cluster.is_none() =>
        {
            bail!(
                "the bucket {} holds a cluster that etcd does not know: start with --restore",
                bucket.url()
            )
        }
        Ok(()) => found(settings, dir, metadata).await,
        Err(error @ MarkerError::Foreign(_)) => {
            let mut images = metadata.subscribe();
            let founded =
                timeout(FOUNDER_PATIENCE, images.wait_for(|image| image.cluster.is_some())).await;
            founded.map(drop).ok().with_context(|| {
                format!(
                    "cannot use the bucket {}: {error}, which etcd does not know: check etcd.prefix, start with \
                     --restore to take that cluster over, or give --bucket another prefix",
                    bucket.url()
                )
            })
        }
        Err(error) => bail!("cannot use the bucket {}: {error}", bucket.url()),
    }
}

/// Does nothing if the store has a cluster by now.
pub async fn found(settings: &Settings, dir: &DataDir, metadata: &Metadata) -> Result<()> {
    let (id, meter_period) = (dir.identity.cluster, settings.meter_period);
    let cluster = Cluster {
        id,
        meter_period,
        generation: Generation::FIRST,
        bucket_moves: 0,
        revision_base: 0,
    };
    let write = |image: &Image| {
        Ok((Vec::from_iter(image.cluster.is_none().then(|| image.write_cluster(cluster))), ()))
    };
    Ok(metadata.change(write).await?)
}

/// Checks that the store describes the directory's cluster, and that the settings suit it.
pub fn recognise(settings: &Settings, dir: &mut DataDir, image: &Image) -> Result<Cluster> {
    let identity = &mut dir.identity;
    if let (Some(cluster), Some(_), None) = (image.cluster, &settings.cluster, &identity.bucket) {
        (identity.cluster, identity.is_member) = (cluster.id, true);
    }
    let Some(cluster) = image.cluster.filter(|cluster| cluster.id == identity.cluster) else {
        match &settings.cluster {
            None => bail!(
                "{} was lost or replaced: it does not describe the cluster {}",
                dir.path.join(METADATA_FILE).display(),
                identity.cluster
            ),
            Some(etcd) => bail!(
                "etcd does not have this data directory's cluster, {}, under {}: check etcd.endpoints and \
                 etcd.prefix, or see docs/cluster.md if etcd has lost its data",
                identity.cluster,
                etcd.prefix
            ),
        }
    };
    require_unchanged(settings, "meter.period.ms", cluster.meter_period.as_millis().to_string())?;
    for (key, name) in [
        ("offsets.topic.num.partitions", CONSUMER_OFFSETS),
        ("transaction.state.log.num.partitions", TRANSACTION_STATE),
        ("share.coordinator.state.topic.num.partitions", SHARE_GROUP_STATE),
    ] {
        if let Some(topic) = image.topic(name) {
            require_unchanged(settings, key, topic.partitions.len().to_string())?;
        }
    }
    Ok(cluster)
}

fn require_unchanged(settings: &Settings, key: &str, fixed: String) -> Result<()> {
    let given = settings
        .describe()
        .into_iter()
        .find(|setting| setting.name == key && setting.source != Source::Default);
    match given.and_then(|setting| setting.value) {
        Some(value) if value != fixed => {
            bail!("{key} is {value}, but it was fixed at {fixed} by the first start")
        }
        _ => Ok(()),
    }
}
