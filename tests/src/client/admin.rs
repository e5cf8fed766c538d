//! Creates, describes, changes and deletes topics.

use kafka_protocol::messages::create_topics_request::CreatableTopic;
use kafka_protocol::messages::describe_configs_response::DescribeConfigsResourceResult;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::{DeleteTopicsRequest, TopicName};

use super::{Answer, Client, only, outcome};
use crate::request::{self, Settings};
use crate::time::wait_for;
use crate::topic::{Partition, Topic, unique};

impl Client {
    /// The only partition of a new topic.
    pub fn new_partition(&mut self, settings: Settings) -> Partition {
        self.new_topic(1, settings).partition(0)
    }

    pub fn new_topic(&mut self, partitions: i32, settings: Settings) -> Topic {
        let name = unique("topic").into();
        self.create_topic(request::creatable(&name, partitions, settings)).unwrap();
        self.await_topic(&name, partitions)
    }

    pub fn create_topic(&mut self, topic: CreatableTopic) -> Answer {
        outcome(only(self.call(&request::create_topics([topic])).topics).error_code)
    }

    /// Waits until the topic is served: Kafka answers a change before its brokers have applied it.
    pub fn await_topic(&mut self, name: &TopicName, partitions: i32) -> Topic {
        wait_for("the topic's metadata", || {
            self.describe_topic(name).is_ok_and(|it| it.partitions.len() == partitions as usize)
        });
        let topic = Topic { name: name.clone(), id: self.describe_topic(name).unwrap().topic_id };
        for partition in (0..partitions).map(|index| topic.partition(index)) {
            wait_for("a leader", || self.list_offset(&partition, request::LATEST).is_ok());
        }
        topic
    }

    pub fn describe_topic(&mut self, name: &TopicName) -> Answer<MetadataResponseTopic> {
        let topic = only(self.call(&request::metadata([name], false)).topics);
        outcome(topic.error_code).map(|()| topic)
    }

    pub fn find_topic(&mut self, name: &str) -> Topic {
        let name = request::text(name);
        Topic { id: self.describe_topic(&name).unwrap().topic_id, name }
    }

    pub fn leader_epoch(&mut self, partition: &Partition) -> i32 {
        let partitions = self.describe_topic(&partition.topic.name).unwrap().partitions;
        partitions.iter().find(|it| it.partition_index == partition.index).unwrap().leader_epoch
    }

    /// Deletes by name, and waits until the topic is gone.
    pub fn delete_topic(&mut self, name: &TopicName) -> Answer {
        let request = request::delete_topics(&[name], self.version::<DeleteTopicsRequest>());
        outcome(only(self.call(&request).responses).error_code)?;
        wait_for("the topic to go", || self.describe_topic(name).is_err());
        Ok(())
    }

    pub fn grow_topic(&mut self, name: &TopicName, partitions: i32) -> Answer {
        let request = request::create_partitions(&[(name, partitions)]);
        outcome(only(self.call(&request).results).error_code)
    }

    pub fn describe_setting(&mut self, topic: &Topic, key: &str) -> DescribeConfigsResourceResult {
        let result = only(self.call(&request::describe_configs(&[&topic.name])).results);
        outcome(result.error_code).unwrap();
        let setting = result.configs.into_iter().find(|setting| setting.name == *key);
        setting.unwrap_or_else(|| panic!("{key} is not listed"))
    }

    pub fn setting(&mut self, topic: &Topic, key: &str) -> String {
        self.describe_setting(topic, key).value.expect("a value").to_string()
    }

    /// Applies one operation of IncrementalAlterConfigs.
    pub fn alter_setting(&mut self, topic: &Topic, operation: i8, key: &str, to: &str) -> Answer {
        let request = request::incremental_alter_configs(&topic.name, operation, &[(key, to)]);
        outcome(only(self.call(&request).responses).error_code)
    }
}
