//! From a data directory to a broker that is ready to serve.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use tierlog_protocol::NodeId;
use tierlog_settings::{Address, Settings};
use tierlog_storage::meter::Meter;
use tierlog_storage::{Bucket, Clock, LogSpec, Options, OsDisk, Storage, Workers};
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use super::{bucket, founding, restore};
use crate::access::{self, Access};
use crate::audit::Actor;
use crate::billing::{Ledger, Meters};
use crate::broker::{Broker, Intent, Run};
use crate::cluster::{Membership, Steering, Tenure};
use crate::coordinators::{groups, shares, transactions};
use crate::data_dir::{DataDir, Home, Origin};
use crate::fetch_sessions::FetchSessions;
use crate::internal;
use crate::memory::Memory;
use crate::metadata::{Image, Member, Metadata, ProducerIds, controller};
use crate::metrics::Metrics;
use crate::partitions::{Partitions, Specs};
use crate::peers::{self, Keys};
use crate::queues::Queues;
use crate::tiering::Publisher;

/// What a broker is started with, beside its settings and its directory.
pub struct Start {
    pub origin: Origin,
    pub clock: Arc<dyn Clock>,
    /// Uploads and downloads will run here.
    pub transfers: Handle,
    /// Where clients reach it, by the listener's name, and where other brokers do.
    pub listeners: Vec<(String, Address)>,
    pub peer: Option<Address>,
}

/// A lone broker, and one that restores, is up and leads when this returns. Any other member has
/// yet to [enter](Membership::enter).
pub async fn boot(
    settings: Settings,
    dir: &mut DataDir,
    start: Start,
) -> Result<(Arc<Broker>, Workers)> {
    let Start { origin, clock, transfers, listeners, peer } = start;
    let (settings, node, is_restoring) =
        (Arc::new(settings), dir.identity.node, dir.identity.is_restoring());
    let (access, payer) = (Access::open(&settings).await?, Meter::detached(clock.clone()));
    let (rack, directory) = (settings.rack.clone(), dir.identity.directory);
    let has_tls = settings.cluster.as_ref().is_some_and(|it| it.has_tls);
    let own = Member { node, directory, rack, listeners, peer, has_tls, is_draining: false };
    let metadata = founding::open_store(&settings, dir, origin).await?;
    let (bucket, home) = find_cluster(&settings, dir, &metadata, &own, (transfers, &payer)).await?;
    let cluster = founding::recognise(&settings, dir, &metadata.image())?;
    let (is_lone, term) =
        (settings.cluster.is_none(), settings.cluster.as_ref().map(|it| it.lease));
    if !is_lone && !is_restoring {
        bucket::join(&bucket, home.clone(), dir, &payer).await?;
    }

    let membership = Membership::new(own, metadata.clone(), term);
    if !is_restoring {
        membership.register(clock.wall()).await?;
    }
    let keys = complete(&settings, &metadata, &*clock).await?;
    if is_lone || is_restoring {
        membership.enter().await?;
    }
    let _attending = (!is_lone && is_restoring)
        .then(|| AbortOnDropHandle::new(tokio::spawn(membership.clone().attend())));
    if is_lone {
        metadata.converge(|image| Steering::new(image, &settings).writes()).await?;
    }

    let specs = specs(&settings, dir, &metadata.image(), &bucket)?;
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
    let storage = Arc::new(tokio::task::spawn_blocking(|| Storage::open(options, specs)).await??);
    if !is_lone {
        storage.set_tenure(Tenure(metadata.clone()));
    }
    if is_restoring {
        restore::logs(&storage, &payer).await?;
    }
    let meters = Arc::new(Meters::new(node, &storage));
    let partitions = Partitions::new(settings.clone(), storage.clone(), meters.clone());
    partitions.refresh(&metadata);
    let ledger = if is_lone || is_restoring {
        let origin = if is_restoring { Origin::Restore } else { Origin::New };
        Ledger::recover(cluster, origin, &partitions.catalog(), &storage, &meters).await?
    } else {
        meters.begin_readings(&storage);
        Ledger::default()
    };
    meters.own().update(storage.time().now(), |levels| {
        (levels.exists, levels.local) = (true, storage.journal_bytes())
    });
    meters.own().requested(payer.take_requests());
    if is_lone && !is_restoring {
        bucket::meet(storage.bucket(), home.clone(), dir, meters.own()).await?;
    }

    let workers = Workers::spawn(&storage).context("cannot start the storage threads")?;
    let groups = groups::start(&settings, storage.clone(), &metadata, &partitions.catalog());
    let transactions =
        transactions::start(&settings, storage.clone(), &metadata, &partitions.catalog());
    let shares = shares::start(storage.clone(), &metadata, &partitions.catalog());
    let broker = Broker {
        node,
        cluster,
        data_dir: dir.path.clone(),
        fetch_sessions: FetchSessions::new(settings.fetch_session_slots),
        queues: Queues::new(settings.share_groups.max_sessions),
        memory: Memory::new(settings.request_memory_bytes),
        settings,
        metadata,
        membership,
        keys,
        lines: Default::default(),
        producer_ids: ProducerIds::default(),
        storage,
        partitions,
        groups,
        transactions,
        shares,
        meters,
        ledger,
        metrics: Metrics::new()?,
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
    if !is_lone {
        // This reserves a block of them, so that producers can start while etcd is away.
        broker.producer_ids.issue(&broker.metadata).await?;
    }
    access::create_first_user(&broker).await?;
    Ok((Arc::new(broker), workers))
}

/// Leaves a cluster in the store, if need be by founding or restoring it, and opens its bucket.
async fn find_cluster(
    settings: &Settings,
    dir: &mut DataDir,
    metadata: &Metadata,
    own: &Member,
    (transfers, payer): (Handle, &Meter),
) -> Result<(Bucket, Home)> {
    let open =
        |dir: &DataDir| bucket::open(settings, dir, metadata.image().cluster, transfers.clone());
    let is_founded = metadata.image().cluster.is_some();
    let (mut bucket, mut home) = open(dir)?;
    if dir.identity.is_restoring() {
        let taken = restore::take_over(&mut bucket, metadata, own, payer).await;
        let marker = taken.with_context(|| format!("cannot restore from {}", bucket.url()))?;
        (dir.identity.cluster, home.moves) = (marker.cluster, marker.moves);
        return Ok((bucket, home));
    }
    match (is_founded, &dir.identity.bucket, &settings.cluster) {
        (false, None, None) => founding::found(settings, dir, metadata).await?,
        (false, None, Some(_)) => {
            founding::found_unless_another_does(settings, dir, metadata, (&bucket, payer)).await?
        }
        _ => return Ok((bucket, home)),
    }
    open(dir)
}

/// Adds what the cluster lacks: the release that founded it may have had fewer internal topics.
async fn complete(
    settings: &Settings,
    metadata: &Metadata,
    clock: &dyn Clock,
) -> Result<Option<Keys>> {
    let is_needed = settings.cluster.is_some() && metadata.image().secret.is_none();
    let secret = is_needed.then(peers::new_secret).transpose()?;
    let decide = |image: &Image| {
        let secret = secret.as_ref().filter(|_| image.secret.is_none());
        let mut writes = Vec::from_iter(secret.map(|secret| image.write_secret(secret)));
        for topic in internal::topics(settings).iter().filter(|it| image.topic(&it.name).is_none())
        {
            writes.extend(controller::create_topic(image, topic, clock.wall())?.0);
        }
        Ok((writes, ()))
    };
    metadata.change(decide).await?;
    let secret = metadata.image().secret.clone();
    settings
        .cluster
        .as_ref()
        .zip(secret)
        .map(|(it, secret)| Keys::new(&secret, it.has_tls))
        .transpose()
}

/// Of this broker's replicas, and of those that have moved away and left files behind.
fn specs(
    settings: &Settings,
    dir: &DataDir,
    image: &Image,
    bucket: &Bucket,
) -> Result<Vec<LogSpec>> {
    let (node, mut all) = (NodeId(settings.node_id), Vec::new());
    let (settings, folders) =
        (settings.with_dynamic(image.dynamic(node)), Storage::folders(&OsDisk, &dir.path)?);
    let folders = HashSet::<_>::from_iter(folders);
    for topic in image.topics() {
        let specs = Specs::new(&settings, bucket.url(), topic);
        let held =
            topic.with_ids().filter(|(id, it)| it.replicas.contains(&node) || folders.contains(id));
        all.extend(held.map(|(id, partition)| specs.of(id, partition)));
    }
    Ok(all)
}
