//! From a data directory to a broker that is ready to serve.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tierlog_protocol::Generation;
use tierlog_settings::{Settings, Source};
use tierlog_storage::meter::Meter;
use tierlog_storage::{Clock, Options, OsDisk, Storage, Workers};
use tokio::runtime::Handle;

use super::{bucket, restore};
use crate::access::{self, Access};
use crate::audit::Actor;
use crate::billing::{Ledger, Meters};
use crate::broker::{Broker, Intent, Run};
use crate::coordinators::{groups, transactions};
use crate::data_dir::{DataDir, METADATA_FILE, Origin};
use crate::fetch_sessions::FetchSessions;
use crate::internal;
use crate::memory::Memory;
use crate::metadata::{Cluster, Embedded, Metadata, ProducerIds, controller};
use crate::metrics::Metrics;
use crate::partitions::{Partitions, log_specs};
use crate::tiering::Publisher;

/// Uploads and downloads will run on `transfers`.
pub async fn boot(
    settings: Settings,
    dir: &mut DataDir,
    clock: Arc<dyn Clock>,
    transfers: Handle,
) -> Result<(Arc<Broker>, Workers)> {
    let (settings, node) = (Arc::new(settings), dir.identity.node);
    let (is_restoring, restorer) = (dir.identity.is_restoring(), Meter::detached(clock.clone()));
    let access = Access::open(&settings).await?;
    let path = dir.path.join(METADATA_FILE);
    let store = Embedded::open(&path).with_context(|| format!("cannot open {}", path.display()))?;
    let metadata = Metadata::open(store).await?;

    let generation = metadata.image().cluster.map_or(Generation::FIRST, |it| it.generation);
    let (mut bucket, mut home) = bucket::open(&settings, dir, generation, transfers)?;
    if is_restoring {
        let taken = restore::take_over(&mut bucket, &metadata, node, &restorer).await;
        let marker = taken.with_context(|| format!("cannot restore from {}", bucket.url()))?;
        (dir.identity.cluster, home.moves) = (marker.cluster, marker.moves);
    }
    let cluster = join_cluster(&settings, dir, &metadata, &*clock).await?;

    let options = Options {
        dir: dir.path.clone(),
        disk: Arc::new(OsDisk),
        clock,
        bucket,
        budget_bytes: settings.disk_budget,
        journal_bytes: settings.journal_bytes,
        cache_bytes: settings.remote_cache_bytes,
        meter_period: cluster.meter_period,
        run: uuid::Uuid::new_v4().as_u64_pair().1,
    };
    let image = metadata.image();
    let in_force = settings.with_dynamic(image.dynamic(node));
    let specs = image
        .topics()
        .flat_map(|topic| log_specs(&in_force, options.bucket.url(), topic))
        .collect();
    let storage = Arc::new(tokio::task::spawn_blocking(|| Storage::open(options, specs)).await??);

    if is_restoring {
        restore::logs(&storage, &restorer).await?;
    }

    let meters = Arc::new(Meters::new(node, &storage));
    let partitions = Partitions::new(settings.clone(), storage.clone(), meters.clone());
    partitions.refresh(&metadata);
    let origin = if is_restoring { Origin::Restore } else { Origin::New };
    let ledger = Ledger::recover(cluster, origin, &partitions.catalog(), &storage, &meters).await?;
    meters.own().update(storage.time().now(), |levels| {
        (levels.exists, levels.local) = (true, storage.journal_bytes())
    });
    meters.own().requested(restorer.take_requests());
    if !is_restoring {
        bucket::meet(storage.bucket(), home.clone(), dir, meters.own()).await?;
    }

    let workers = Workers::spawn(&storage).context("cannot start the storage threads")?;
    let groups = groups::start(&settings, storage.clone(), &metadata, &partitions.catalog());
    let transactions =
        transactions::start(&settings, storage.clone(), &metadata, &partitions.catalog());
    let (producer_ids, metrics) = (ProducerIds::default(), Metrics::new()?);
    let broker = Broker {
        node,
        cluster,
        data_dir: dir.path.clone(),
        fetch_sessions: FetchSessions::new(settings.fetch_session_slots),
        memory: Memory::new(settings.request_memory_bytes),
        settings,
        metadata,
        producer_ids,
        storage,
        partitions,
        groups,
        transactions,
        meters,
        ledger,
        metrics,
        publisher: Publisher::default(),
        office: Default::default(),
        outlook: Default::default(),
        audit: Default::default(),
        access,
        codecs: Default::default(),
        lag: Default::default(),
        run: Run::begin(),
    };
    // Any default that this start has changed is audited like a change that a client made.
    broker.change(Intent::Apply, &Actor::broker(), |_| Ok((Vec::new(), ()))).await?;
    if is_restoring {
        restore::reconcile(&broker).await?;
        dir.remember(home)?;
    }
    access::create_first_user(&broker).await?;
    Ok((Arc::new(broker), workers))
}

/// Founds the cluster at the first start. At each later one, begins new leader epochs.
async fn join_cluster(
    settings: &Settings,
    dir: &DataDir,
    metadata: &Metadata,
    clock: &dyn Clock,
) -> Result<Cluster> {
    let (path, identity) = (dir.path.join(METADATA_FILE), &dir.identity);
    let image = metadata.image();

    let Some(cluster) = image.cluster.filter(|cluster| cluster.id == identity.cluster) else {
        if identity.bucket.is_some() || image.cluster.is_some() {
            bail!(
                "{} was lost or replaced: it does not describe the cluster {}",
                path.display(),
                identity.cluster
            );
        }
        let cluster = Cluster {
            id: identity.cluster,
            meter_period: settings.meter_period,
            generation: Generation::FIRST,
        };
        let mut writes = vec![image.write_cluster(cluster)];
        for topic in internal::topics(settings) {
            writes.extend(controller::create_topic(&image, &topic, identity.node, clock.wall())?.0);
        }
        metadata.commit_each(writes).await?;
        return Ok(cluster);
    };

    require_unchanged(settings, "meter.period.ms", cluster.meter_period.as_millis().to_string())?;
    for (key, name) in [
        ("offsets.topic.num.partitions", internal::CONSUMER_OFFSETS),
        ("transaction.state.log.num.partitions", internal::TRANSACTION_STATE),
    ] {
        if let Some(topic) = image.topic(name) {
            require_unchanged(settings, key, topic.partitions.len().to_string())?;
        }
    }
    let mut writes = controller::raise_epochs(&image, identity.node);
    // The release that founded the cluster may have had fewer internal topics.
    for topic in internal::topics(settings).iter().filter(|it| image.topic(&it.name).is_none()) {
        writes.extend(controller::create_topic(&image, topic, identity.node, clock.wall())?.0);
    }
    metadata.commit_each(writes).await?;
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
