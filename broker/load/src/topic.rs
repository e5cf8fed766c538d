//! The topic that a run creates, loads and deletes.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use kafka_protocol::messages::alter_configs_request::{AlterConfigsResource, AlterableConfig};
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{
    AlterConfigsRequest, BrokerId, CreateTopicsRequest, DeleteTopicsRequest, ListOffsetsRequest,
    TopicName,
};
use kafka_protocol::protocol::StrBytes;

use super::connection::{Connection, PATIENCE, TIMEOUT_MS, check, check_told};

const LATEST: i64 = -1;
const EARLIEST: i64 = -2;
const TOPIC_RESOURCE: i8 = 2;
const NOT_A_REPLICA: BrokerId = BrokerId(-1);
const RETRY_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub struct Topic {
    broker: SocketAddr,
    name: TopicName,
    partitions: i32,
}

impl Topic {
    /// Creates a topic under a fresh name, and returns once all its partitions answer.
    pub fn create(broker: SocketAddr, partitions: i32) -> Result<Self> {
        let name = format!("bench-{:08x}", fastrand::u32(..));
        Self::create_as(broker, &name, partitions, &BTreeMap::new())
    }

    /// As [`Self::create`], with a name and settings.
    pub fn create_as(
        broker: SocketAddr,
        name: &str,
        partitions: i32,
        settings: &BTreeMap<String, String>,
    ) -> Result<Self> {
        ensure!(partitions > 0, "a topic needs a partition");
        let topic = Self { broker, name: TopicName(text(name)), partitions };
        let configs = settings.iter().map(|(key, value)| {
            CreatableTopicConfig::default().with_name(text(key)).with_value(Some(text(value)))
        });
        let creatable = CreatableTopic::default()
            .with_name(topic.name())
            .with_num_partitions(partitions)
            .with_configs(configs.collect())
            .with_replication_factor(1);
        let request =
            CreateTopicsRequest::default().with_topics(vec![creatable]).with_timeout_ms(TIMEOUT_MS);
        let response = topic.connect()?.call(&request)?;
        response
            .topics
            .iter()
            .try_for_each(|it| check_told(it.error_code, it.error_message.as_ref()))?;
        topic.await_leaders()?;
        Ok(topic)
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
        let response = self.connect()?.call(&request)?;
        response.responses.iter().try_for_each(|deleted| check(deleted.error_code))
    }

    pub fn name(&self) -> TopicName {
        self.name.clone()
    }

    pub(super) fn partitions(&self) -> i32 {
        self.partitions
    }

    pub(super) fn connect(&self) -> Result<Connection> {
        Connection::open(self.broker)
    }

    /// The end offset of each partition, in order.
    pub(super) fn end_offsets(&self) -> Result<Vec<i64>> {
        self.offsets(LATEST)
    }

    pub(super) fn start_offsets(&self) -> Result<Vec<i64>> {
        self.offsets(EARLIEST)
    }

    fn offsets(&self, timestamp: i64) -> Result<Vec<i64>> {
        let wanted = |partition| {
            ListOffsetsPartition::default()
                .with_partition_index(partition)
                .with_timestamp(timestamp)
        };
        let topic = ListOffsetsTopic::default()
            .with_name(self.name())
            .with_partitions((0..self.partitions).map(wanted).collect());
        let request =
            ListOffsetsRequest::default().with_replica_id(NOT_A_REPLICA).with_topics(vec![topic]);

        let response = self.connect()?.call(&request)?;
        let mut ends: Vec<_> = response.topics.iter().flat_map(|topic| &topic.partitions).collect();
        ends.sort_by_key(|end| end.partition_index);
        ends.iter().map(|end| check(end.error_code).map(|()| end.offset)).collect()
    }

    /// Kafka answers CreateTopics before it has opened the logs.
    fn await_leaders(&self) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        while let Err(error) = self.end_offsets() {
            if Instant::now() > deadline {
                return Err(error).context("the new topic never became ready");
            }
            thread::sleep(RETRY_INTERVAL);
        }
        Ok(())
    }
}

fn text(text: &str) -> StrBytes {
    StrBytes::from_string(text.into())
}
