//! Metadata lists brokers and topics, and may create topics. In v0 an empty list means all topics.
//! v4 lets the client forbid creation, v10 adds topic ids, and v12 looks topics up by id.

use std::collections::HashSet;

use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::{BrokerId, MetadataRequest, MetadataResponse};
use tierlog_protocol::{ErrorCode, TopicId};
use tierlog_settings::Overrides;

use super::wire::{self, ALL_CLUSTER_OPERATIONS, ALL_TOPIC_OPERATIONS};
use super::{Call, brokers, create_topics};
use crate::broker::Intent;
use crate::internal;
use crate::metadata::{Image, NewTopic, Partition, Replicas, Topic, controller};
use crate::refusal::Refusal;

pub async fn handle(call: &Call<'_>, request: MetadataRequest) -> MetadataResponse {
    let Call { broker, .. } = call;
    let mut topics = Vec::new();
    match request.topics.filter(|topics| call.version > 0 || !topics.is_empty()) {
        None => {
            let image = &broker.partitions.catalog().image;
            topics.extend(image.topics().map(|topic| describe(call, image, topic)));
        }
        Some(wanted) => {
            let mut seen = HashSet::new();
            // An id overrides the name beside it.
            let is_new = |wanted: &&MetadataRequestTopic| {
                seen.insert((
                    wanted.name.clone().filter(|_| wanted.topic_id.is_nil()),
                    wanted.topic_id,
                ))
            };
            for wanted in wanted.iter().filter(is_new) {
                topics.push(look_up(call, wanted, request.allow_auto_topic_creation).await);
            }
        }
    }
    let operations =
        wire::operations(request.include_topic_authorized_operations, ALL_TOPIC_OPERATIONS);
    topics.iter_mut().for_each(|topic| topic.topic_authorized_operations = operations);

    let image = &broker.partitions.catalog().image;
    let listed = brokers::all(call, image).filter(|it| it.is_up).map(|it| {
        MetadataResponseBroker::default()
            .with_node_id(it.id)
            .with_host(it.host)
            .with_port(it.port)
            .with_rack(it.rack)
    });
    MetadataResponse::default()
        .with_brokers(listed.collect())
        .with_cluster_id(Some(wire::text(broker.cluster.id)))
        .with_controller_id(brokers::controller(call, image))
        .with_topics(topics)
        .with_cluster_authorized_operations(wire::operations(
            request.include_cluster_authorized_operations,
            ALL_CLUSTER_OPERATIONS,
        ))
}

async fn look_up(
    call: &Call<'_>,
    wanted: &MetadataRequestTopic,
    may_create: bool,
) -> MetadataResponseTopic {
    let refused = |code: ErrorCode| {
        MetadataResponseTopic::default().with_error_code(code.code()).with_topic_id(wanted.topic_id)
    };
    let catalog = || call.broker.partitions.catalog();
    let describe = |topic: &Topic| describe(call, &catalog().image, topic);
    match &wanted.name {
        Some(name) if wanted.topic_id.is_nil() => {
            let exists = catalog().by_name(name).is_ok();
            let created = if exists { Ok(()) } else { create(call, name, may_create).await };
            let found = created
                .map_err(|refusal| refusal.code)
                .and_then(|()| Ok(describe(&catalog().by_name(name)?.topic)));
            found.unwrap_or_else(|code| refused(code).with_name(Some(name.clone())))
        }
        _ if call.version < 12 => refused(ErrorCode::InvalidRequest),
        _ => catalog()
            .by_id(TopicId(wanted.topic_id))
            .map_or_else(|code| refused(code).with_name(None), |hosted| describe(&hosted.topic)),
    }
}

async fn create(call: &Call<'_>, name: &str, may_create: bool) -> Result<(), Refusal> {
    let settings = &call.broker.settings;
    controller::check_name(name)?;
    if !(may_create && settings.auto_create_topics) || internal::require_users_own(name).is_err() {
        return Err(ErrorCode::UnknownTopicOrPartition.into());
    }

    let new = NewTopic {
        name: name.into(),
        partitions: settings.num_partitions,
        replicas: Replicas::Factor(settings.default_replication_factor.into()),
        overrides: Overrides::new(),
    };
    match create_topics::create(call, Intent::Apply, &new, true).await {
        // Clients ask again for a topic that is unknown.
        Err(refusal) if refusal.code == ErrorCode::ThrottlingQuotaExceeded => {
            Err(ErrorCode::UnknownTopicOrPartition.into())
        }
        Err(refusal) if refusal.code != ErrorCode::TopicAlreadyExists => Err(refusal),
        _ => Ok(()),
    }
}

fn describe(call: &Call<'_>, image: &Image, topic: &Topic) -> MetadataResponseTopic {
    let partition = |(index, partition): (i32, &Partition)| {
        let leader = brokers::leader(call, image, partition);
        MetadataResponsePartition::default()
            .with_error_code(wire::code(leader.map(drop).ok_or(ErrorCode::LeaderNotAvailable)))
            .with_partition_index(index)
            .with_leader_id(leader.unwrap_or(BrokerId(-1)))
            .with_leader_epoch(partition.epoch.get())
            .with_replica_nodes(brokers::ids(&partition.replicas))
            .with_isr_nodes(brokers::ids(&partition.in_sync))
            .with_offline_replicas(brokers::offline(image, partition))
    };
    MetadataResponseTopic::default()
        .with_name(Some(wire::text(&topic.name).into()))
        .with_topic_id(topic.id.0)
        .with_is_internal(internal::is_internal(&topic.name))
        .with_partitions((0..).zip(&topic.partitions).map(partition).collect())
}
