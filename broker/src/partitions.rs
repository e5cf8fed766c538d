//! Joins the metadata's topics to this broker's logs, and answers "do I lead this?".

use std::sync::Arc;

use arc_swap::ArcSwap;
use imbl::HashMap;
use parking_lot::Mutex;
use tierlog_protocol::{ErrorCode, LeaderEpoch, NodeId, PartitionId, TopicId};
use tierlog_settings::{Settings, TopicSettings};
use tierlog_storage::meter::Levels;
use tierlog_storage::{BucketUrl, Log, LogConfig, LogSpec, Quorum, Role, Storage, Term};
use tokio::sync::watch;

use crate::billing::Meters;
use crate::internal;
use crate::metadata::{Image, Metadata, Partition, Topic};

/// A topic, with the logs that this broker has of it.
#[derive(Debug)]
pub struct Hosted {
    pub topic: Arc<Topic>,
    pub settings: TopicSettings,
    replicas: Vec<Replica>,
}

#[derive(Clone, Debug)]
enum Replica {
    Elsewhere,
    Serving(Term),
    /// It follows, or waits for a leader, or leads and is still recovering.
    Standing(Arc<Log>),
}

impl Hosted {
    /// The log of a partition that this broker leads.
    pub fn led(&self, partition: i32) -> Result<&Term, ErrorCode> {
        match self.replica(partition)? {
            Replica::Serving(term) => Ok(term),
            _ => Err(ErrorCode::NotLeaderOrFollower),
        }
    }

    /// As [`Self::led`], for a client that says which epoch it believes is current.
    pub fn led_in(
        &self,
        partition: i32,
        believed: Option<LeaderEpoch>,
    ) -> Result<&Term, ErrorCode> {
        self.check_epoch(partition, believed).and_then(|()| self.led(partition))
    }

    pub fn check_epoch(
        &self,
        partition: i32,
        believed: Option<LeaderEpoch>,
    ) -> Result<(), ErrorCode> {
        let current =
            self.topic.partition(partition).ok_or(ErrorCode::UnknownTopicOrPartition)?.epoch;
        match believed {
            Some(believed) if believed < current => Err(ErrorCode::FencedLeaderEpoch),
            Some(believed) if believed > current => Err(ErrorCode::UnknownLeaderEpoch),
            _ => Ok(()),
        }
    }

    /// The log of a partition of which this broker is any replica.
    pub fn held(&self, partition: i32) -> Result<&Arc<Log>, ErrorCode> {
        match self.replica(partition)? {
            Replica::Serving(term) => Ok(term.log()),
            Replica::Standing(log) => Ok(log),
            Replica::Elsewhere => Err(ErrorCode::NotLeaderOrFollower),
        }
    }

    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        (0..).take(self.replicas.len()).filter_map(|index| self.led(index).ok())
    }

    /// Of the partitions that this broker leads.
    pub fn logs(&self) -> impl Iterator<Item = &Arc<Log>> {
        self.terms().map(Term::log)
    }

    /// Each replica on this broker, with its partition.
    pub fn all_held(&self) -> impl Iterator<Item = (&Arc<Log>, &Partition)> {
        (0..)
            .zip(&self.topic.partitions)
            .filter_map(|(index, it)| Some((self.held(index).ok()?, it)))
    }

    /// `log` is one of the topic's.
    pub fn partition_of(&self, log: &Log) -> &Partition {
        &self.topic.partitions[log.id().index as usize]
    }

    /// Whether enough of the partition's replicas are in sync for a write to be committed.
    pub fn has_quorum(&self, partition: &Partition) -> bool {
        has_quorum(&self.topic.name, &self.settings, partition)
    }

    /// This broker's part of the topic's bytes.
    pub fn levels(&self) -> Levels {
        self.all_held().map(|(log, _)| log.own_levels()).sum()
    }

    fn replica(&self, partition: i32) -> Result<&Replica, ErrorCode> {
        let replica = usize::try_from(partition).ok().and_then(|index| self.replicas.get(index));
        replica.ok_or(ErrorCode::UnknownTopicOrPartition)
    }
}

/// Every topic at one revision of the metadata.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub image: Arc<Image>,
    by_name: HashMap<Arc<str>, Arc<Hosted>>,
    by_id: HashMap<TopicId, Arc<Hosted>>,
}

impl Catalog {
    pub fn by_name(&self, name: &str) -> Result<&Arc<Hosted>, ErrorCode> {
        self.by_name.get(name).ok_or(ErrorCode::UnknownTopicOrPartition)
    }

    pub fn by_id(&self, id: TopicId) -> Result<&Arc<Hosted>, ErrorCode> {
        self.by_id.get(&id).ok_or(ErrorCode::UnknownTopicId)
    }

    pub fn led(&self, id: PartitionId) -> Result<&Term, ErrorCode> {
        self.by_id(id.topic)?.led(id.index.cast_signed())
    }

    /// In no order.
    pub fn topics(&self) -> impl Iterator<Item = &Arc<Hosted>> {
        self.by_id.values()
    }

    /// Of every partition that this broker leads, in no order.
    pub fn logs(&self) -> impl Iterator<Item = &Arc<Log>> {
        self.topics().flat_map(|hosted| hosted.logs())
    }
}

#[derive(Debug)]
pub struct Partitions {
    settings: Arc<Settings>,
    storage: Arc<Storage>,
    meters: Arc<Meters>,
    catalog: ArcSwap<Catalog>,
    refreshing: Mutex<()>,
    changes: watch::Sender<()>,
}

impl Partitions {
    pub fn new(settings: Arc<Settings>, storage: Arc<Storage>, meters: Arc<Meters>) -> Self {
        let (catalog, refreshing, changes) = Default::default();
        Self { settings, storage, meters, catalog, refreshing, changes }
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.load_full()
    }

    /// Hears of each new catalog.
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Opens, reconfigures and closes logs to match the latest image. It touches no disk.
    pub fn refresh(&self, metadata: &Metadata) {
        let _turn = self.refreshing.lock();
        let (old, image) = (self.catalog(), metadata.image());
        if Arc::ptr_eq(&old.image, &image) {
            return;
        }
        let node = NodeId(self.settings.node_id);
        let settings = self.settings.with_dynamic(image.dynamic(node));
        let mut names = Vec::from_iter(image.topics_changed_since(&old.image));
        if old.image.dynamic(node) != image.dynamic(node) {
            names.extend(image.topics().map(|topic| &topic.name));
        }
        let (mut new, mut deleted) =
            (Catalog { image: image.clone(), ..Catalog::clone(&old) }, Vec::new());
        for name in names {
            let (earlier, topic) = (new.by_name.remove(name), image.topic(name));
            earlier.iter().for_each(|hosted| _ = new.by_id.remove(&hosted.topic.id));
            let is_same = earlier.as_ref().map(|it| it.topic.id) == topic.map(|it| it.id);
            if let Some(topic) = topic {
                let hosted =
                    Arc::new(self.host(&settings, topic, earlier.as_deref().filter(|_| is_same)));
                new.by_name.insert(topic.name.clone(), hosted.clone());
                new.by_id.insert(topic.id, hosted);
            }
            deleted.extend(earlier.filter(|_| !is_same));
        }
        self.catalog.store(Arc::new(new));
        deleted.iter().flat_map(|hosted| hosted.all_held()).for_each(|(log, _)| log.close());
        self.changes.send_replace(());
    }

    fn host(&self, settings: &Settings, topic: &Arc<Topic>, earlier: Option<&Hosted>) -> Hosted {
        let specs = Specs::new(settings, self.storage.bucket().url(), topic);
        let unchanged = earlier.filter(|earlier| earlier.settings == specs.settings);
        // Only a move to another kind of bucket leaves a topic with such a class.
        let class = &specs.settings.storage_class;
        if let (Err(error), None) = (self.storage.bucket().url().class(class), unchanged) {
            tracing::warn!(topic = %topic.name, "ignoring tier.storage.class={class}: {error}");
        }
        let replica = |(id, partition): (PartitionId, &Partition)| {
            let place = id.index as usize;
            if let Some(earlier) =
                unchanged.filter(|it| it.topic.partitions.get(place) == Some(partition))
            {
                return earlier.replicas[place].clone();
            }
            let is_replica = partition.replicas.contains(&specs.node);
            if !is_replica && self.storage.find(id).is_none() {
                return Replica::Elsewhere;
            }
            let log = self.storage.log(specs.of(id, partition));
            self.meters.track_log(&log, &topic.name);
            match partition.leader {
                _ if !is_replica => Replica::Elsewhere,
                Some(leader) if leader == specs.node && !partition.is_recovering => {
                    Replica::Serving(Term::new(log, partition.epoch))
                }
                _ => Replica::Standing(log),
            }
        };
        let replicas = topic.with_ids().map(replica).collect();
        Hosted { topic: topic.clone(), settings: specs.settings, replicas }
    }
}

/// What this broker's logs of one topic are told.
pub struct Specs {
    node: NodeId,
    label: Arc<str>,
    settings: TopicSettings,
    config: Arc<LogConfig>,
}

impl Specs {
    pub fn new(broker: &Settings, bucket: &BucketUrl, topic: &Topic) -> Self {
        let settings = broker.topic(&topic.overrides);
        let config = Arc::new(log_config(broker, bucket, &topic.name, &settings));
        Self { node: NodeId(broker.node_id), label: topic.name.clone(), settings, config }
    }

    pub fn of(&self, id: PartitionId, partition: &Partition) -> LogSpec {
        let others =
            |nodes: &[NodeId]| nodes.iter().copied().filter(|it| *it != self.node).collect();
        let quorum = || Quorum {
            followers: others(&partition.replicas),
            in_sync: others(&partition.in_sync),
            can_commit: partition.eligible.is_empty()
                && !partition.is_recovering
                && has_quorum(&self.label, &self.settings, partition),
            took_over_in: partition.took_over_in,
        };
        let role = if partition.leader == Some(self.node) {
            Role::Leader(quorum())
        } else {
            Role::Follower
        };
        let (label, config, &Partition { epoch, created, .. }) =
            (self.label.clone(), self.config.clone(), partition);
        LogSpec { id, label, config, epoch, role, created }
    }
}

/// Whatever the settings are, an internal topic needs one replica of two, and two of three.
fn has_quorum(topic: &str, settings: &TopicSettings, partition: &Partition) -> bool {
    let replicas = partition.origin().len();
    let wanted = match internal::is_internal(topic) {
        true => replicas.div_ceil(2),
        false => replicas.min(settings.min_insync_replicas as usize),
    };
    wanted <= partition.in_sync.len()
}

pub(crate) fn log_config(
    broker: &Settings,
    bucket: &BucketUrl,
    name: &str,
    topic: &TopicSettings,
) -> LogConfig {
    let class = bucket.class(&topic.storage_class).ok().flatten();
    LogConfig { standing: internal::standing(name), ..broker.log_config(topic, class) }
}
