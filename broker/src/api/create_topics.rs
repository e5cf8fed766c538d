//! CreateTopics. v4 lets -1 stand for the broker's defaults, v5 returns the topic's settings, and
//! v7 its id.

use kafka_protocol::messages::create_topics_request::CreatableTopic;
use kafka_protocol::messages::create_topics_response::{
    CreatableTopicConfigs, CreatableTopicResult,
};
use kafka_protocol::messages::{BrokerId, CreateTopicsRequest, CreateTopicsResponse};
use tierlog_protocol::{ErrorCode, NodeId, TopicId};
use tierlog_settings::Described;

use super::wire::{self, Repeated};
use super::{Call, configs};
use crate::broker::{Broker, Intent};
use crate::internal;
use crate::metadata::{NewTopic, Nodes, Replicas, controller};
use crate::refusal::Refusal;

const DEFAULT: i32 = -1;
/// A few bytes ask for each topic, and its answer takes thousands.
const MAX_TOPICS: usize = 10_000;

pub async fn handle(call: &Call<'_>, request: CreateTopicsRequest) -> CreateTopicsResponse {
    let intent = Intent::from_validate_only(request.validate_only);
    let repeated = Repeated::among(request.topics.iter().map(|topic| &topic.name));
    let mut topics = Vec::new();
    for topic in wire::distinct(&request.topics, |topic| &topic.name) {
        let created = async {
            if request.topics.len() > MAX_TOPICS {
                let message = format!("Create at most {MAX_TOPICS} topics at once.");
                return Err(Refusal::new(ErrorCode::PolicyViolation, message));
            }
            repeated.refuse(&&topic.name, "topic")?;
            let new = interpret(call.broker, topic)?;
            Ok((create(call, intent, &new, call.version >= 6).await?, new))
        };
        topics.push(answer(call.broker, created.await).with_name(topic.name.clone()));
    }
    CreateTopicsResponse::default().with_topics(topics)
}

/// Within the client's quota. `may_refuse` says that it knows to try again later.
pub async fn create(
    call: &Call<'_>,
    intent: Intent,
    new: &NewTopic,
    may_refuse: bool,
) -> Result<TopicId, Refusal> {
    let _turn = call.turn_to_mutate(may_refuse).await;
    call.require_room_to_mutate(intent, new.partitions as usize)?;
    let id = call.broker.create_topic(intent, &call.actor(), new).await?;
    call.charge_mutations(intent, new.partitions as usize);
    Ok(id)
}

pub fn nodes(replicas: &[BrokerId]) -> Nodes {
    replicas.iter().map(|id| NodeId(id.0)).collect()
}

fn interpret(broker: &Broker, topic: &CreatableTopic) -> Result<NewTopic, Refusal> {
    controller::check_name_is_free(&broker.metadata.image(), &topic.name)?;
    internal::require_users_own(&topic.name)?;
    let settings = topic.configs.iter().map(|config| (&config.name, &config.value));
    let overrides = configs::Resource::Topic(&topic.name).overrides(settings)?;
    configs::check_together(&overrides)?;
    configs::check_class(broker, &overrides)?;
    let (partitions, replicas) =
        if topic.assignments.is_empty() { counted(broker, topic)? } else { assigned(topic)? };
    Ok(NewTopic { name: topic.name.to_string(), partitions, replicas, overrides })
}

fn counted(broker: &Broker, topic: &CreatableTopic) -> Result<(u32, Replicas), Refusal> {
    let factor = match topic.replication_factor.into() {
        DEFAULT => broker.settings.default_replication_factor.into(),
        factor => usize::try_from(factor).unwrap_or(0),
    };
    controller::check_factor(&broker.metadata.image(), factor)?;
    match topic.num_partitions {
        DEFAULT => Ok((broker.settings.num_partitions, Replicas::Factor(factor))),
        count @ 1.. => Ok((count.unsigned_abs(), Replicas::Factor(factor))),
        _ => Err(Refusal::new(
            ErrorCode::InvalidPartitions,
            "A topic needs at least 1 partition, or -1 for the default.",
        )),
    }
}

fn assigned(topic: &CreatableTopic) -> Result<(u32, Replicas), Refusal> {
    if (topic.num_partitions, topic.replication_factor.into()) != (DEFAULT, DEFAULT) {
        let message =
            "With an assignment, the number of partitions and the replication factor must be -1.";
        return Err(Refusal::new(ErrorCode::InvalidRequest, message));
    }
    let mut assignments = Vec::from_iter(&topic.assignments);
    assignments.sort_unstable_by_key(|it| it.partition_index);
    if !assignments.iter().map(|it| it.partition_index).eq(0..assignments.len() as i32) {
        return Err(Refusal::new(
            ErrorCode::InvalidReplicaAssignment,
            "Partitions must be numbered from 0, each once.",
        ));
    }
    Ok((
        assignments.len() as u32,
        Replicas::Given(assignments.iter().map(|it| nodes(&it.broker_ids)).collect()),
    ))
}

fn answer(broker: &Broker, created: Result<(TopicId, NewTopic), Refusal>) -> CreatableTopicResult {
    let (code, message) = wire::error(&created);
    let answer = CreatableTopicResult::default().with_error_code(code).with_error_message(message);
    let Ok((id, new)) = created else { return answer };
    let setting = |setting: Described| {
        CreatableTopicConfigs::default()
            .with_name(setting.name.into())
            .with_value(setting.value.map(wire::text))
            .with_read_only(setting.read_only)
            .with_config_source(configs::source_id(setting.source))
    };
    answer
        .with_topic_id(id.0)
        .with_num_partitions(new.partitions as i32)
        .with_replication_factor(new.replicas.factor() as i16)
        .with_configs(Some(
            broker.settings_now().describe_topic(&new.overrides).into_iter().map(setting).collect(),
        ))
}
