//! The topic that a run creates, loads and deletes.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use kafka_protocol::ResponseError::UnknownTopicOrPartition;
use kafka_protocol::messages::alter_configs_request::{AlterConfigsResource, AlterableConfig};
use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{
    AlterConfigsRequest, BrokerId, CreatePartitionsRequest, CreateTopicsRequest,
    DeleteTopicsRequest, ListOffsetsRequest, TopicName,
};

use super::cluster::{Guide, Placement, Route, deal};
use super::connection::{Connection, TIMEOUT_MS, check, check_told, patiently, text};

const LATEST: i64 = -1;
const EARLIEST: i64 = -2;
/// Kafka's controller refuses a change of more than 10,000 metadata records.
const PARTITIONS_AT_ONCE: i32 = 5000;
const TOPIC_RESOURCE: i8 = 2;
const NOT_A_REPLICA: BrokerId = BrokerId(-1);

#[derive(Debug)]
pub struct Topic {
    bootstrap: SocketAddr,
    name: TopicName,
    partitions: i32,
    /// As they were when the topic was created or grown. A run fails if they move.
    leaders: Vec<Route>,
}

impl Topic {
    /// Creates a topic under a fresh name, and returns once all its partitions answer.
    pub fn create(bootstrap: SocketAddr, partitions: i32) -> Result<Self> {
        Self::create_as(bootstrap, &Self::fresh_name(), partitions, &BTreeMap::new())
    }

    pub fn fresh_name() -> String {
        format!("bench-{:08x}", fastrand::u32(..))
    }

    /// As [`Self::create`], with a name and settings.
    pub fn create_as(
        bootstrap: SocketAddr,
        name: &str,
        partitions: i32,
        settings: &BTreeMap<String, String>,
    ) -> Result<Self> {
        Self::replicated(bootstrap, name, partitions, 1, settings)
    }

    pub fn replicated(
        bootstrap: SocketAddr,
        name: &str,
        partitions: i32,
        replicas: i16,
        settings: &BTreeMap<String, String>,
    ) -> Result<Self> {
        ensure!(partitions > 0, "a topic needs a partition");
        let mut topic =
            Self { bootstrap, name: TopicName(text(name)), partitions, leaders: vec![] };
        let configs = settings.iter().map(|(key, value)| {
            CreatableTopicConfig::default().with_name(text(key)).with_value(Some(text(value)))
        });
        let creatable = CreatableTopic::default()
            .with_name(topic.name())
            .with_num_partitions(partitions.min(PARTITIONS_AT_ONCE))
            .with_configs(configs.collect())
            .with_replication_factor(replicas);
        let request =
            CreateTopicsRequest::default().with_topics(vec![creatable]).with_timeout_ms(TIMEOUT_MS);
        let response = topic.controller()?.call(&request)?;
        response
            .topics
            .iter()
            .try_for_each(|it| check_told(it.error_code, it.error_message.as_ref()))?;
        match topic.grow_from(PARTITIONS_AT_ONCE).and_then(|()| topic.await_leaders()) {
            Ok(()) => Ok(topic),
            Err(error) => topic.delete().and(Err(error)),
        }
    }

    /// Adds partitions up to this number, and returns once all answer.
    pub fn grow_to(&mut self, partitions: i32) -> Result<()> {
        let before = self.partitions;
        self.partitions = partitions.max(before);
        self.grow_from(before).and_then(|()| self.await_leaders())
    }

    /// Replaces all the topic's own settings.
    pub fn configure(&self, settings: &BTreeMap<String, String>) -> Result<()> {
        let configs = settings.iter().map(|(key, value)| {
            AlterableConfig::default().with_name(text(key)).with_value(Some(text(value)))
        });
        let resource = AlterConfigsResource::default()
            .with_resource_type(TOPIC_RESOURCE)
            .with_resource_name(self.name().0)
            .with_configs(configs.collect());
        let request = AlterConfigsRequest::default().with_resources(vec![resource]);
        let answers = self.connect()?.call(&request)?.responses;
        answers.iter().try_for_each(|it| check_told(it.error_code, it.error_message.as_ref()))
    }

    pub fn delete(self) -> Result<()> {
        let request = DeleteTopicsRequest::default()
            .with_topic_names(vec![self.name()])
            .with_timeout_ms(TIMEOUT_MS);
        let response = self.controller()?.call(&request)?;
        response.responses.iter().try_for_each(|deleted| check(deleted.error_code))
    }

    pub fn name(&self) -> TopicName {
        self.name.clone()
    }

    pub(super) fn partitions(&self) -> i32 {
        self.partitions
    }

    /// To the broker that the topic was created through.
    pub(super) fn connect(&self) -> Result<Connection> {
        Connection::open(self.bootstrap)
    }

    pub(super) fn guide(&self) -> Result<Guide> {
        Guide::new(self.bootstrap)
    }

    fn controller(&self) -> Result<Connection> {
        Connection::open(self.guide()?.controller()?)
    }

    pub(super) fn routes(&self, connections: usize) -> Vec<Route> {
        deal(&self.leaders, connections)
    }

    /// Where the partitions are now.
    pub fn placements(&self) -> Result<Vec<Placement>> {
        self.guide()?.placements(self.name())
    }

    /// The end offset of each partition, in order.
    pub fn end_offsets(&self) -> Result<Vec<i64>> {
        self.offsets(LATEST)
    }

    /// The offsets that all partitions have used.
    pub fn length(&self) -> Result<u64> {
        Ok(self.end_offsets()?.iter().sum::<i64>().try_into()?)
    }

    pub(super) fn start_offsets(&self) -> Result<Vec<i64>> {
        self.offsets(EARLIEST)
    }

    fn offsets(&self, timestamp: i64) -> Result<Vec<i64>> {
        let wanted = |&partition| {
            ListOffsetsPartition::default()
                .with_partition_index(partition)
                .with_timestamp(timestamp)
        };
        let mut ends = vec![];
        for Route { broker, partitions } in &self.leaders {
            let topic = ListOffsetsTopic::default()
                .with_name(self.name())
                .with_partitions(partitions.iter().map(wanted).collect());
            let request = ListOffsetsRequest::default()
                .with_replica_id(NOT_A_REPLICA)
                .with_topics(vec![topic]);
            let response = Connection::open(*broker)?.call(&request)?;
            ends.extend(response.topics.into_iter().flat_map(|topic| topic.partitions));
        }
        ends.sort_by_key(|end| end.partition_index);
        let complete = ends.iter().map(|end| end.partition_index).eq(0..self.partitions);
        // A broker can show a new topic before it has all of its partitions.
        complete.then_some(()).ok_or(UnknownTopicOrPartition)?;
        ends.iter().map(|end| check(end.error_code).map(|()| end.offset)).collect()
    }

    fn grow_from(&self, mut count: i32) -> Result<()> {
        while count < self.partitions {
            count = self.partitions.min(count.saturating_add(PARTITIONS_AT_ONCE));
            let topic = CreatePartitionsTopic::default().with_name(self.name()).with_count(count);
            let request = CreatePartitionsRequest::default()
                .with_topics(vec![topic.with_assignments(None)])
                .with_timeout_ms(TIMEOUT_MS);
            let results = self.controller()?.call(&request)?.results;
            results
                .iter()
                .try_for_each(|it| check_told(it.error_code, it.error_message.as_ref()))?;
        }
        Ok(())
    }

    /// Kafka answers CreateTopics before it has opened the logs.
    fn await_leaders(&mut self) -> Result<()> {
        let mut guide = self.guide()?;
        let ready = patiently(|| {
            self.leaders = guide.leaders(self.name())?;
            self.end_offsets().map(drop)
        });
        ready.context("the new topic did not become ready")
    }
}
