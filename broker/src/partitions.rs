//! Joins the metadata's topics to this broker's logs, and answers "do I lead this?".

use std::collections::HashMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tierlog_protocol::{ErrorCode, LeaderEpoch, NodeId, PartitionId, TopicId};
use tierlog_settings::{Settings, TopicSettings};
use tierlog_storage::meter::Levels;
use tierlog_storage::{BucketUrl, Log, LogConfig, LogSpec, Storage};

use crate::billing::Meters;
use crate::internal;
use crate::metadata::{Image, Metadata, Topic};

/// A topic, with the logs of the partitions that this broker leads.
#[derive(Debug)]
pub struct Hosted {
    pub topic: Arc<Topic>,
    pub settings: TopicSettings,
    logs: Vec<Option<Arc<Log>>>,
}

impl Hosted {
    /// The log of a partition that this broker leads.
    pub fn led(&self, partition: i32) -> Result<&Arc<Log>, ErrorCode> {
        let log = usize::try_from(partition).ok().and_then(|index| self.logs.get(index));
        log.ok_or(ErrorCode::UnknownTopicOrPartition)?
            .as_ref()
            .ok_or(ErrorCode::NotLeaderOrFollower)
    }

    /// As [`Self::led`], for a client that says which epoch it believes is current.
    pub fn led_in(
        &self,
        partition: i32,
        believed: Option<LeaderEpoch>,
    ) -> Result<&Arc<Log>, ErrorCode> {
        let log = self.led(partition)?;
        match (believed, self.epoch(log)) {
            (Some(believed), current) if believed < current => Err(ErrorCode::FencedLeaderEpoch),
            (Some(believed), current) if believed > current => Err(ErrorCode::UnknownLeaderEpoch),
            _ => Ok(log),
        }
    }

    /// The epoch in which this broker leads `log`, which is one of the topic's.
    pub fn epoch(&self, log: &Log) -> LeaderEpoch {
        self.topic.partitions[log.id().index as usize].epoch
    }

    pub fn logs(&self) -> impl Iterator<Item = &Arc<Log>> {
        self.logs.iter().flatten()
    }

    /// The bytes of all its logs together.
    pub fn levels(&self) -> Levels {
        self.logs().map(|log| log.meter().levels()).fold(Levels::default(), |sum, it| Levels {
            appended: sum.appended + it.appended,
            retained: sum.retained + it.retained,
            local: sum.local + it.local,
            remote: sum.remote + it.remote,
            ..sum
        })
    }
}

/// Every topic at one revision of the metadata.
#[derive(Debug, Default)]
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

    /// Of every partition that this broker leads, in no order.
    pub fn logs(&self) -> impl Iterator<Item = &Arc<Log>> {
        self.by_id.values().flat_map(|hosted| hosted.logs())
    }
}

#[derive(Debug)]
pub struct Partitions {
    settings: Arc<Settings>,
    storage: Arc<Storage>,
    meters: Arc<Meters>,
    catalog: ArcSwap<Catalog>,
    refreshing: Mutex<()>,
}

impl Partitions {
    pub fn new(settings: Arc<Settings>, storage: Arc<Storage>, meters: Arc<Meters>) -> Self {
        Self { settings, storage, meters, catalog: ArcSwap::default(), refreshing: Mutex::new(()) }
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.load_full()
    }

    /// Opens, reconfigures and closes logs to match the latest image. It touches no disk.
    pub fn refresh(&self, metadata: &Metadata) {
        let _turn = self.refreshing.lock();
        let (old, image) = (self.catalog(), metadata.image());
        if Arc::ptr_eq(&old.image, &image) {
            return;
        }
        let node = NodeId(self.settings.node_id);
        let same_defaults = old.image.dynamic(node) == image.dynamic(node);
        let settings = self.settings.with_dynamic(image.dynamic(node));
        let mut new = Catalog { image: image.clone(), ..Catalog::default() };
        for topic in image.topics() {
            let unchanged = old
                .by_id
                .get(&topic.id)
                .filter(|hosted| same_defaults && Arc::ptr_eq(&hosted.topic, topic));
            let hosted =
                unchanged.cloned().unwrap_or_else(|| Arc::new(self.host(&settings, topic)));
            new.by_name.insert(topic.name.clone(), hosted.clone());
            new.by_id.insert(topic.id, hosted);
        }
        let new = Arc::new(new);
        self.catalog.store(new.clone());

        let deleted = old.by_id.values().filter(|hosted| !new.by_id.contains_key(&hosted.topic.id));
        deleted.flat_map(|hosted| hosted.logs()).for_each(|log| log.close());
    }

    fn host(&self, settings: &Settings, topic: &Arc<Topic>) -> Hosted {
        let mut logs = vec![None; topic.partitions.len()];
        let (in_force, bucket) = (settings.topic(&topic.overrides), self.storage.bucket().url());
        // Only a move to another kind of bucket leaves a topic with such a class.
        if let Err(error) = bucket.class(&in_force.storage_class) {
            let class = &in_force.storage_class;
            tracing::warn!(topic = %topic.name, "ignoring tier.storage.class={class}: {error}");
        }
        for spec in log_specs(settings, bucket, topic) {
            let log = self.storage.log(spec);
            self.meters.track(log.id(), &topic.name, log.meter());
            let index = log.id().index as usize;
            logs[index] = Some(log);
        }
        Hosted { topic: topic.clone(), settings: in_force, logs }
    }
}

/// The logs of `topic` that this broker leads.
pub fn log_specs<'a>(
    settings: &Settings,
    bucket: &BucketUrl,
    topic: &'a Topic,
) -> impl Iterator<Item = LogSpec> + use<'a> {
    let (node, config) = (
        NodeId(settings.node_id),
        Arc::new(log_config(settings, bucket, &topic.name, &settings.topic(&topic.overrides))),
    );
    let led = (0..).zip(&topic.partitions).filter(move |(_, partition)| partition.leader == node);
    led.map(move |(index, partition)| LogSpec {
        id: PartitionId { topic: topic.id, index },
        label: topic.name.clone(),
        config: config.clone(),
        epoch: partition.epoch,
        created: partition.created,
    })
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
