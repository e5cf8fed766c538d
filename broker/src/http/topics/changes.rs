//! `/v1/topics`: creating, altering and deleting them, through Kafka's own requests.

use std::collections::BTreeMap;

use axum::Json;
use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::delete_topics_request::DeleteTopicState;
use kafka_protocol::messages::{CreatePartitionsRequest, CreateTopicsRequest, DeleteTopicsRequest};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_billing::invalid;
use tierlog_billing::observed::WouldGo;
use tierlog_settings::{Overrides, check_topic_setting};

use super::{TopicSummary, Visible, summarize};
use crate::api::Local;
use crate::billing::would_go;
use crate::broker::Intent;
use crate::http::extract::Payload;
use crate::http::settings::{self, Changes, Value};
use crate::http::{Answer, Caller, Failure, Ready, to_the_end};
use crate::partitions::Hosted;
use crate::records::{no_topic, outcome, topic_name};
use crate::refusal::Refusal;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TopicRequest {
    pub topic: String,
    /// By default, `num.partitions`.
    pub partitions: Option<u32>,
    /// By default, `default.replication.factor`.
    pub replicas: Option<u16>,
    #[serde(default)]
    pub settings: BTreeMap<String, Value>,
}

/// What is left out stays as it is.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TopicChange {
    /// The number can only grow.
    pub partitions: Option<u32>,
    /// Null goes back to the default.
    #[serde(default)]
    pub settings: Changes,
    /// Check the change and say what it would remove, without making it.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Altered {
    #[serde(flatten)]
    pub topic: TopicSummary,
    /// What the new settings remove at once.
    pub removes: WouldGo,
    /// Whether they begin to remove all but each key's last record.
    pub begins_compaction: bool,
}

pub async fn create(
    Ready(broker): Ready,
    caller: Caller,
    Payload(TopicRequest { topic, partitions, replicas, settings }): Payload<TopicRequest>,
) -> Answer<TopicSummary> {
    if partitions == Some(0) || replicas == Some(0) {
        invalid!("a topic needs at least 1 partition, and 1 replica");
    }
    let settings = settings.into_iter().map(|(key, value)| {
        let setting = CreatableTopicConfig::default().with_name(key.into());
        setting.with_value(Some(value.to_string().into()))
    });
    let wanted = CreatableTopic::default()
        .with_name(topic_name(&topic))
        .with_num_partitions(partitions.map_or(-1, count))
        .with_replication_factor(replicas.map_or(-1, |it| it.try_into().unwrap_or(i16::MAX)))
        .with_configs(settings.collect());
    let request = CreateTopicsRequest::default().with_topics(vec![wanted]);
    to_the_end(async move {
        for answer in caller.client(broker.clone()).ask(&request).await?.topics {
            outcome(&topic, "Create", answer.error_code, &answer.error_message)?;
        }
        let catalog = broker.partitions.catalog();
        Ok(Json(
            summarize(&broker, &caller, catalog.by_name(&topic).or(Err(no_topic(&topic)))?).await,
        ))
    })
    .await
}

pub async fn alter(
    Visible(client, old): Visible,
    caller: Caller,
    Payload(mut change): Payload<TopicChange>,
) -> Answer<Altered> {
    if change.partitions.is_none() && change.settings.is_empty() {
        invalid!("give partitions or settings to change");
    }
    change.partitions.take_if(|count| *count as usize == old.topic.partitions.len());
    to_the_end(async move {
        let (broker, name) = (&client.broker, &*old.topic.name);
        // These are two requests, so neither is made unless both would succeed.
        change.make(&client, name, Intent::Validate).await?;
        let overrides = change.overrides(&old)?;
        let mut removes = would_go(broker, &old, &overrides).await?;
        removes.unread.retain(|it| caller.sees_group(broker, &it.group));
        if !change.dry_run {
            change.make(&client, name, Intent::Apply).await?;
        }
        let catalog = broker.partitions.catalog();
        let topic =
            summarize(broker, &caller, catalog.by_name(name).or(Err(no_topic(name)))?).await;
        let compacts = broker.settings_now().topic(&overrides).compacts;
        Ok(Json(Altered { topic, removes, begins_compaction: compacts && !old.settings.compacts }))
    })
    .await
}

pub async fn delete(Visible(client, hosted): Visible, caller: Caller) -> Answer<TopicSummary> {
    let gone = summarize(&client.broker, &caller, &hosted).await;
    let wanted = DeleteTopicState::default().with_name(Some(topic_name(&gone.topic)));
    let request = DeleteTopicsRequest::default().with_topics(vec![wanted]);
    to_the_end(async move {
        for answer in client.ask(&request).await?.responses {
            outcome(&gone.topic, "Delete", answer.error_code, &answer.error_message)?;
        }
        Ok(Json(gone))
    })
    .await
}

impl TopicChange {
    async fn make(&self, client: &Local, topic: &str, intent: Intent) -> Result<(), Refusal> {
        if let Some(partitions) = self.partitions {
            let wanted = CreatePartitionsTopic::default().with_name(topic_name(topic));
            let wanted = wanted.with_count(count(partitions)).with_assignments(None);
            let request = CreatePartitionsRequest::default().with_topics(vec![wanted]);
            let request = request.with_validate_only(intent == Intent::Validate);
            for answer in client.ask(&request).await?.results {
                outcome(topic, "Alter", answer.error_code, &answer.error_message)?;
            }
        }
        if self.settings.is_empty() {
            return Ok(());
        }
        let answer =
            settings::alter(client, settings::TOPIC, topic, &self.settings, intent).await?;
        outcome(topic, "AlterConfigs", answer.error_code, &answer.error_message)
    }

    /// The topic's own settings after the change.
    fn overrides(&self, old: &Hosted) -> Result<Overrides, Failure> {
        let mut overrides = old.topic.overrides.clone();
        for (key, value) in &self.settings {
            match value.as_ref().map(|it| check_topic_setting(key, &it.to_string())) {
                Some(Ok(value)) => overrides.insert(key.clone(), value),
                Some(Err(error)) => invalid!("{error}"),
                None if tierlog_settings::topic_setting_kind(key).is_some() => {
                    overrides.remove(key)
                }
                None => invalid!("a topic has no setting {key:.80?}"),
            };
        }
        Ok(overrides)
    }
}

fn count(partitions: u32) -> i32 {
    partitions.try_into().unwrap_or(i32::MAX)
}
