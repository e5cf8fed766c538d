//! Requests about the cluster, its topics and their settings.

use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::delete_topics_request::DeleteTopicState;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::*;

use super::{Settings, TIMEOUT_MS, text};
use crate::topic::Partition;

// The kinds of resource that have settings.
pub const TOPIC_RESOURCE: i8 = 2;
pub const BROKER_RESOURCE: i8 = 4;
pub const GROUP_RESOURCE: i8 = 32;

// The operations of IncrementalAlterConfigs.
pub const SET: i8 = 0;
pub const DELETE: i8 = 1;
pub const APPEND: i8 = 2;
pub const SUBTRACT: i8 = 3;

pub fn api_versions() -> ApiVersionsRequest {
    ApiVersionsRequest::default()
        .with_client_software_name(text("tierlog-tests"))
        .with_client_software_version(text("1.0"))
}

pub fn update_feature(name: &str, level: i16) -> UpdateFeaturesRequest {
    let update = update_features_request::FeatureUpdateKey::default()
        .with_feature(text(name))
        .with_max_version_level(level);
    UpdateFeaturesRequest::default().with_feature_updates(vec![update])
}

/// Before v4, `auto_create` must be true.
pub fn metadata<const N: usize>(names: [&TopicName; N], auto_create: bool) -> MetadataRequest {
    let topics = names.map(|name| MetadataRequestTopic::default().with_name(Some(name.clone())));
    MetadataRequest::default()
        .with_topics(Some(topics.into()))
        .with_allow_auto_topic_creation(auto_create)
}

pub fn creatable(name: &TopicName, partitions: i32, settings: Settings) -> CreatableTopic {
    let configs = settings.iter().map(|(key, value)| {
        CreatableTopicConfig::default().with_name(text(key)).with_value(Some(text(value)))
    });
    CreatableTopic::default()
        .with_name(name.clone())
        .with_num_partitions(partitions)
        .with_replication_factor(1)
        .with_configs(configs.collect())
}

pub fn create_topics(topics: impl Into<Vec<CreatableTopic>>) -> CreateTopicsRequest {
    CreateTopicsRequest::default().with_timeout_ms(TIMEOUT_MS).with_topics(topics.into())
}

pub fn delete_topics(names: &[&TopicName], version: i16) -> DeleteTopicsRequest {
    let request = DeleteTopicsRequest::default().with_timeout_ms(TIMEOUT_MS);
    let names = names.iter().copied().cloned();
    if version < 6 {
        return request.with_topic_names(names.collect());
    }
    request.with_topics(names.map(|it| DeleteTopicState::default().with_name(Some(it))).collect())
}

pub fn create_partitions(totals: &[(&TopicName, i32)]) -> CreatePartitionsRequest {
    let topics = totals.iter().map(|&(name, total)| {
        CreatePartitionsTopic::default()
            .with_name(name.clone())
            .with_count(total)
            .with_assignments(None)
    });
    CreatePartitionsRequest::default().with_timeout_ms(TIMEOUT_MS).with_topics(topics.collect())
}

/// Asks for every setting of each topic.
pub fn describe_configs(names: &[&TopicName]) -> DescribeConfigsRequest {
    let resources = names.iter().map(|name| {
        DescribeConfigsResource::default()
            .with_resource_type(TOPIC_RESOURCE)
            .with_resource_name(name.0.clone())
            .with_configuration_keys(None)
    });
    DescribeConfigsRequest::default().with_resources(resources.collect())
}

pub fn alter_configs(name: &TopicName, settings: Settings) -> AlterConfigsRequest {
    use alter_configs_request::{AlterConfigsResource, AlterableConfig};
    let configs = settings.iter().map(|(key, value)| {
        AlterableConfig::default().with_name(text(key)).with_value(Some(text(value)))
    });
    let resource = AlterConfigsResource::default()
        .with_resource_type(TOPIC_RESOURCE)
        .with_resource_name(name.0.clone())
        .with_configs(configs.collect());
    AlterConfigsRequest::default().with_resources(vec![resource])
}

pub fn incremental_alter_configs(
    name: &TopicName,
    operation: i8,
    settings: Settings,
) -> IncrementalAlterConfigsRequest {
    use incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
    let configs = settings.iter().map(|(key, value)| {
        AlterableConfig::default()
            .with_name(text(key))
            .with_config_operation(operation)
            .with_value((operation != DELETE).then(|| text(value)))
    });
    let resource = AlterConfigsResource::default()
        .with_resource_type(TOPIC_RESOURCE)
        .with_resource_name(name.0.clone())
        .with_configs(configs.collect());
    IncrementalAlterConfigsRequest::default().with_resources(vec![resource])
}

pub fn describe_log_dirs(name: &TopicName, partitions: &[i32]) -> DescribeLogDirsRequest {
    let topic = describe_log_dirs_request::DescribableLogDirTopic::default()
        .with_topic(name.clone())
        .with_partitions(partitions.into());
    DescribeLogDirsRequest::default().with_topics(Some(vec![topic]))
}

pub fn describe_topic_partitions(names: &[&TopicName]) -> DescribeTopicPartitionsRequest {
    use describe_topic_partitions_request::TopicRequest;
    let topics = names.iter().map(|&name| TopicRequest::default().with_name(name.clone()));
    DescribeTopicPartitionsRequest::default().with_topics(topics.collect())
}

pub fn elect_leaders(name: &TopicName, partitions: &[i32]) -> ElectLeadersRequest {
    let topic = elect_leaders_request::TopicPartitions::default()
        .with_topic(name.clone())
        .with_partitions(partitions.into());
    ElectLeadersRequest::default().with_topic_partitions(Some(vec![topic]))
}

/// Moves a partition to `replicas`, or with `None` cancels its move.
pub fn reassign(
    partition: &Partition,
    replicas: Option<&[i32]>,
) -> AlterPartitionReassignmentsRequest {
    use alter_partition_reassignments_request::{ReassignablePartition, ReassignableTopic};
    let wanted = ReassignablePartition::default()
        .with_partition_index(partition.index)
        .with_replicas(replicas.map(|ids| ids.iter().copied().map(BrokerId).collect()));
    let topic = ReassignableTopic::default().with_name(partition.topic.name.clone());
    AlterPartitionReassignmentsRequest::default()
        .with_topics(vec![topic.with_partitions(vec![wanted])])
}
