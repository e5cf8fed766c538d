//! `/v1/topics`: what there is.

mod changes;

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_access::acl::{Operation, Resource};
use tierlog_billing::Account;
use tierlog_protocol::{ErrorCode, TopicId};
use tierlog_settings::{Described, Source as Level};

use super::extract::Part;
use super::{Answer, Caller, Failure, Parameters, Ready, Source};
use crate::api::Local;
use crate::broker::Broker;
use crate::cluster::{Total, Totals};
use crate::internal;
use crate::metadata::{Nodes, controller};
use crate::partitions::Hosted;
use crate::records;
use crate::tiering::{self, PartitionStatus, Selection, Standing};
pub use changes::{Altered, TopicChange, TopicRequest, alter, create, delete};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TopicsParameters {
    /// Also list the broker's own topics.
    pub internal: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TopicSummary {
    pub topic: Arc<str>,
    pub id: String,
    pub internal: bool,
    /// Who pays. It takes Describe on the cluster to see that.
    pub account: Option<Account>,
    pub partition_count: usize,
    pub replicas: usize,
    pub offline_partitions: usize,
    /// The readable offsets, which include markers and the gaps that compaction left.
    pub records: u64,
    /// What consumers can read.
    pub retained_bytes: u64,
    pub local_bytes: u64,
    pub remote_bytes: u64,
    /// All that was ever written.
    pub appended_bytes: u64,
    pub compacted: bool,
    /// Null for no limit.
    pub retention_ms: Option<u64>,
    pub retention_bytes: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TopicDetail {
    #[serde(flatten)]
    pub summary: TopicSummary,
    pub partitions: Vec<PartitionView>,
    /// Null without DescribeConfigs on the topic.
    pub settings: Option<Vec<SettingView>>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PartitionView {
    #[serde(flatten)]
    pub tiers: PartitionStatus,
    /// -1 while it has none.
    pub leader: i32,
    /// The first is the preferred leader.
    pub replicas: Vec<i32>,
    pub in_sync: Vec<i32>,
    /// The three offsets are null while it is offline.
    pub start_offset: Option<i64>,
    /// What precedes this is only in the bucket.
    pub local_start_offset: Option<i64>,
    pub end_offset: Option<i64>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SettingView {
    pub key: String,
    pub value: Option<String>,
    /// As people write it, such as `7d`.
    pub spelled: String,
    /// Whether it is set on this very topic or group.
    pub own: bool,
    pub doc: String,
}

/// The topic in the path, which the caller may know of, and a client that acts for the caller.
pub(super) struct Visible(pub Local, pub Arc<Hosted>);

impl FromRequestParts<Source> for Visible {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, source: &Source) -> Result<Self, Failure> {
        let Ready(broker) = Ready::from_request_parts(parts, source).await?;
        let caller = Caller::from_request_parts(parts, source).await?;
        let Part(name) = Part::from_request_parts(parts, source).await?;
        let hosted = visible(&broker, &caller, &name)?;
        Ok(Self(caller.client(broker), hosted))
    }
}

pub(super) fn visible(
    broker: &Broker,
    caller: &Caller,
    name: &str,
) -> Result<Arc<Hosted>, Failure> {
    controller::check_name(name)?;
    if !caller.sees(broker, name) {
        records::outcome(name, "Describe", ErrorCode::TopicAuthorizationFailed.code(), &None)?;
    }
    Ok(broker.partitions.catalog().by_name(name).map_err(|_| records::no_topic(name))?.clone())
}

pub(super) async fn list(
    Ready(broker): Ready,
    caller: Caller,
    Parameters(TopicsParameters { internal }): Parameters<TopicsParameters>,
) -> Answer<Vec<TopicSummary>> {
    let catalog = broker.partitions.catalog();
    let names = catalog.image.topics().map(|topic| &*topic.name);
    let names = names.filter(|name| internal == Some(true) || !internal::is_internal(name));
    let topics = names.filter(|it| caller.sees(&broker, it)).flat_map(|it| catalog.by_name(it));
    let (topics, totals) = (Vec::from_iter(topics), Totals(None).gather(&broker).await);
    Ok(Json(topics.into_iter().map(|hosted| summary(&broker, &caller, hosted, &totals)).collect()))
}

pub(super) async fn describe(
    Visible(Local { broker, .. }, hosted): Visible,
    caller: Caller,
) -> Answer<TopicDetail> {
    let selection = Selection { topic: Some(hosted.topic.name.to_string()), partition: None };
    let standings =
        tiering::status(&broker, &selection).await?.into_iter().zip(&hosted.topic.partitions);
    let ids = |nodes: &Nodes| nodes.iter().map(|node| node.0).collect();
    let partitions = Vec::from_iter(standings.map(|(Standing { tiers, offsets }, partition)| {
        let [start_offset, local_start_offset, end_offset] =
            [0, 1, 2].map(|it| Some(offsets?[it].get()));
        let (leader, replicas, in_sync) = (
            partition.leader.map_or(-1, |it| it.0),
            ids(&partition.replicas),
            ids(&partition.in_sync),
        );
        PartitionView {
            tiers,
            leader,
            replicas,
            in_sync,
            start_offset,
            local_start_offset,
            end_offset,
        }
    }));
    let topic = &hosted.topic;
    let settings = caller
        .may(&broker, Operation::DescribeConfigs, Resource::topic(&topic.name))
        .then(|| SettingView::all(broker.settings_now().describe_topic(&topic.overrides)));
    let summary = summarize(&broker, &caller, &hosted).await;
    Ok(Json(TopicDetail { summary, partitions, settings }))
}

async fn summarize(broker: &Broker, caller: &Caller, hosted: &Hosted) -> TopicSummary {
    summary(broker, caller, hosted, &Totals(Some(vec![hosted.topic.id])).gather(broker).await)
}

fn summary(
    broker: &Broker,
    caller: &Caller,
    hosted: &Hosted,
    totals: &HashMap<TopicId, Total>,
) -> TopicSummary {
    let Hosted { topic, settings, .. } = hosted;
    let Total { levels, records, serving } = totals.get(&topic.id).copied().unwrap_or_default();
    let internal = internal::is_internal(&topic.name);
    let owner =
        || broker.metadata.image().terms.owner(topic.id, &topic.name, broker.calendar().now);

    TopicSummary {
        topic: topic.name.clone(),
        id: topic.id.to_string(),
        internal,
        account: (caller.sees_everything() && !internal).then(owner),
        partition_count: topic.partitions.len(),
        replicas: topic.partitions.first().map_or(0, |first| first.target().len()),
        offline_partitions: topic.partitions.len().saturating_sub(serving),
        records,
        retained_bytes: levels.retained,
        local_bytes: levels.local,
        remote_bytes: levels.remote,
        appended_bytes: levels.appended,
        compacted: settings.compacts,
        retention_ms: settings
            .retention
            .filter(|_| settings.deletes)
            .map(|it| it.as_millis() as u64),
        retention_bytes: settings.retention_bytes.filter(|_| settings.deletes),
    }
}

impl SettingView {
    /// Whether it is one of those of a group that apply to share groups.
    pub fn is_for_queues(&self) -> bool {
        self.key.starts_with("share.") || self.key.starts_with("errors.")
    }

    pub(super) fn all(settings: Vec<Described>) -> Vec<Self> {
        Vec::from_iter(settings.into_iter().map(
            |Described { name, value, source, doc, .. }| Self {
                key: name.into(),
                spelled: tierlog_settings::spell(name, value.as_deref().unwrap_or_default()),
                value,
                own: matches!(source, Level::Topic | Level::Group),
                doc: doc.into(),
            },
        ))
    }
}
