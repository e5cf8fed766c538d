//! Topics as they are stored.
//!
//! A topic's key says how each partition began, so one write creates any number of them. What has
//! become of them since is in pages under other keys, so that a change of leader rewrites little.

use std::sync::Arc;

use imbl::ordmap::DiffItem;
use serde::{Deserialize, Serialize};
use tierlog_metastore::{Revision, Write};
use tierlog_protocol::{LeaderEpoch, Moment, PartitionId, TopicId};
use tierlog_settings::Overrides;
use tierlog_storage::Fault;

use super::image::decode;
use super::{Image, Nodes, Partition};

pub(super) const TOPICS: &str = "topics";
pub(super) const PAGES: &str = "partitions";
const PAGE_PARTITIONS: usize = 1024;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Topic {
    pub name: Arc<str>,
    pub id: TopicId,
    pub overrides: Overrides,
    births: Arc<Vec<Birth>>,
    #[serde(skip)]
    pub partitions: Vec<Partition>,
}

/// Partitions that were made together.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Birth {
    created: Moment,
    epoch: LeaderEpoch,
    replicas: Vec<Nodes>,
}

impl Birth {
    fn partitions(&self) -> impl Iterator<Item = Partition> {
        self.replicas
            .iter()
            .map(|replicas| Partition::new(self.created, self.epoch, replicas.clone()))
    }
}

impl Topic {
    pub fn new(name: &str, overrides: Overrides) -> Self {
        let (births, partitions) = Default::default();
        Self { name: name.into(), id: TopicId::random(), overrides, births, partitions }
    }

    pub fn add_partitions(&mut self, created: Moment, epoch: LeaderEpoch, replicas: Vec<Nodes>) {
        let birth = Birth { created, epoch, replicas };
        self.partitions.extend(birth.partitions());
        Arc::make_mut(&mut self.births).push(birth);
    }

    pub fn partition(&self, index: i32) -> Option<&Partition> {
        self.partitions.get(usize::try_from(index).ok()?)
    }

    pub fn with_ids(&self) -> impl Iterator<Item = (PartitionId, &Partition)> {
        (0..).map(|index| PartitionId { topic: self.id, index }).zip(&self.partitions)
    }

    fn overlay(&mut self, page: &str, partitions: Vec<Partition>) {
        let first =
            page.parse::<usize>().map_or(usize::MAX, |page| page.saturating_mul(PAGE_PARTITIONS));
        self.partitions.iter_mut().skip(first).zip(partitions).for_each(|(old, new)| *old = new);
    }
}

/// Equal only to itself, so that comparing two images costs no more than they differ.
#[derive(Clone, Debug)]
pub(super) struct Same(Arc<Topic>);

impl PartialEq for Same {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Image {
    pub fn topic(&self, name: &str) -> Option<&Arc<Topic>> {
        self.topics.get(name).map(|Same(topic)| topic)
    }

    pub fn topic_by_id(&self, id: TopicId) -> Option<&Arc<Topic>> {
        self.topic(self.names.get(&id)?)
    }

    /// In order of name.
    pub fn topics(&self) -> impl Iterator<Item = &Arc<Topic>> {
        self.topics.values().map(|Same(topic)| topic)
    }

    pub fn partition(&self, id: PartitionId) -> Option<&Partition> {
        self.topic_by_id(id.topic)?.partitions.get(id.index as usize)
    }

    pub fn partitions(&self) -> impl Iterator<Item = &Partition> {
        self.topics().flat_map(|topic| &topic.partitions)
    }

    /// The names of the topics that differ from those of `older`.
    pub fn topics_changed_since<'a>(
        &'a self,
        older: &'a Self,
    ) -> impl Iterator<Item = &'a Arc<str>> {
        older.topics.diff(&self.topics).map(|change| match change {
            DiffItem::Add(name, _)
            | DiffItem::Remove(name, _)
            | DiffItem::Update { new: (name, _), .. } => name,
        })
    }

    /// When the topic was created, or last given settings or partitions.
    pub fn topic_revision(&self, name: &str) -> Revision {
        self.revision_of(&format!("{TOPICS}/{name}"))
    }

    /// The name of the topic that `write` is about, if it is about one.
    pub fn topic_written(write: &Write) -> Option<&str> {
        write.key.strip_prefix(TOPICS)?.strip_prefix('/')
    }

    pub fn write_topic(&self, name: &str, topic: Option<&Topic>) -> Write {
        self.write(format!("{TOPICS}/{name}"), topic)
    }

    /// The writes that put each of `topic`'s partitions through `edit`. They need not apply together.
    pub fn edit_partitions(
        &self,
        topic: &Topic,
        mut edit: impl FnMut(PartitionId, &mut Partition),
    ) -> Vec<Write> {
        let mut ids = topic.with_ids().map(|(id, _)| id);
        let write = |(page, old): (usize, &[Partition])| {
            let mut new = old.to_vec();
            new.iter_mut().zip(&mut ids).for_each(|(partition, id)| edit(id, partition));
            (new != old).then(|| self.write(format!("{PAGES}/{}/{page}", topic.id), Some(&new)))
        };
        topic.partitions.chunks(PAGE_PARTITIONS).enumerate().filter_map(write).collect()
    }

    /// As [`Self::edit_partitions`], for every topic.
    pub fn edit_all_partitions(
        &self,
        mut edit: impl FnMut(&Topic, PartitionId, &mut Partition),
    ) -> Vec<Write> {
        self.topics()
            .flat_map(|topic| self.edit_partitions(topic, |id, it| edit(topic, id, it)))
            .collect()
    }

    pub fn delete_pages(&self, topic: TopicId) -> Vec<Write> {
        let prefix = format!("{PAGES}/{topic}/");
        self.under(&prefix)
            .map(|(page, ..)| self.write(format!("{prefix}{page}"), None::<&()>))
            .collect()
    }

    pub(super) fn apply_topic(&mut self, name: &str, topic: Option<Topic>) -> Result<(), Fault> {
        if let Some(Same(old)) = self.topics.remove(name) {
            self.names.remove(&old.id);
        }
        let Some(mut topic) = topic else { return Ok(()) };
        topic.partitions = topic.births.iter().flat_map(Birth::partitions).collect();
        let prefix = format!("{PAGES}/{}/", topic.id);
        for (page, _, bytes) in self.under(&prefix) {
            topic.overlay(page, decode(&prefix, bytes)?);
        }
        self.names.insert(topic.id, topic.name.clone());
        self.topics.insert(topic.name.clone(), Same(Arc::new(topic)));
        Ok(())
    }

    /// A page may outlast its topic, or be listed before it.
    pub(super) fn apply_page(&mut self, key: &str, partitions: Option<Vec<Partition>>) {
        if let Some(((id, page), partitions)) = key.split_once('/').zip(partitions)
            && let Some(name) = id.parse::<TopicId>().ok().and_then(|id| self.names.get(&id))
            && let Some(Same(topic)) = self.topics.get_mut(name)
        {
            Arc::make_mut(topic).overlay(page, partitions);
        }
    }
}
