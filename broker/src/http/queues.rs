//! `/v1/queues`: share groups. Their settings are changed, and they are deleted, under `/v1/groups`.

use std::sync::Arc;

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_access::acl::{Operation, Resource};
use tierlog_protocol::ErrorCode;

use super::extract::Payload;
use super::groups::{
    GroupParameters, GroupsParameters, heard, outcome, require_sight, settings_of,
};
use super::topics::SettingView;
use super::{Answer, Caller, Parameters, Ready, to_the_end};
use crate::broker::Broker;
use crate::queues::{Mark, QueueDetail, QueueSummary, Redrive, Redriven, Survey};
use crate::records;
use crate::refusal::Refusal;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct QueueView {
    #[serde(flatten)]
    pub detail: QueueDetail,
    /// Null without DescribeConfigs on the group.
    pub settings: Option<Vec<SettingView>>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RedriveRequest {
    pub group: String,
    /// Only the letters for records of this topic.
    pub topic: Option<String>,
    /// Count the letters as dealt with, and give nothing back.
    #[serde(default)]
    pub discard: bool,
    /// From the last answer, to go on with the same redrive.
    pub until: Option<Vec<Mark>>,
}

pub(super) async fn list(
    Ready(broker): Ready,
    caller: Caller,
    Parameters(GroupsParameters { topic }): Parameters<GroupsParameters>,
) -> Answer<Vec<QueueSummary>> {
    let mut details = heard(broker.ask_each(Survey(None)).await)?;
    details.retain(|it| caller.sees_group(&broker, &it.summary.group));
    details.iter_mut().for_each(|it| it.narrow(|name| caller.sees(&broker, name)));
    let mut summaries = Vec::from_iter(details.into_iter().map(|it| it.summary));
    summaries
        .retain(|it| topic.as_ref().is_none_or(|name| it.topics.contains(&name.trim().into())));
    summaries.sort_by(|one, other| one.group.cmp(&other.group));
    Ok(Json(summaries))
}

pub(super) async fn describe(
    Ready(broker): Ready,
    caller: Caller,
    Parameters(GroupParameters { group }): Parameters<GroupParameters>,
) -> Answer<QueueView> {
    require_sight(&broker, &caller, &group)?;
    let mut detail = survey(&broker, &group).await?;
    detail.narrow(|name| caller.sees(&broker, name));
    let may = caller.may(&broker, Operation::DescribeConfigs, Resource::group(&group));
    let mut settings = settings_of(&broker, &group);
    settings.retain(SettingView::is_for_queues);
    let settings = may.then_some(settings);
    Ok(Json(QueueView { detail, settings }))
}

pub(super) async fn redrive(
    Ready(broker): Ready,
    caller: Caller,
    Payload(RedriveRequest { group, topic, discard, until }): Payload<RedriveRequest>,
) -> Answer<Redriven> {
    if !caller.may(&broker, Operation::Read, Resource::group(&group)) {
        outcome(&group, "Read", ErrorCode::GroupAuthorizationFailed.code(), &None)?;
    }
    let (mut detail, topic) =
        (survey(&broker, &group).await?, topic.map(|it| it.trim().to_owned()));
    detail.narrow(|name| caller.sees(&broker, name));
    if let Some(topic) =
        topic.as_ref().filter(|it| !detail.summary.topics.contains(&it.as_str().into()))
    {
        let message = format!("the group {group:?} has not read a topic {topic:?}");
        return Err(Refusal::new(ErrorCode::UnknownTopicOrPartition, message).into());
    }
    to_the_end(async move {
        let admit = |name: &str| {
            let is_meant = topic.as_ref().is_none_or(|it| it == name) && caller.sees(&broker, name);
            if is_meant && !caller.may(&broker, Operation::Read, Resource::topic(name)) {
                records::outcome(name, "Read", ErrorCode::TopicAuthorizationFailed.code(), &None)?;
            }
            Ok(is_meant)
        };
        let client = caller.client(broker.clone());
        let redrive = Redrive {
            client: &client,
            actor: &caller.actor,
            group: group.into(),
            discards: discard,
        };
        Ok(Json(redrive.run(until, admit).await?))
    })
    .await
}

async fn survey(broker: &Arc<Broker>, group: &str) -> Result<QueueDetail, Refusal> {
    let coordinator = broker.groups.find(broker, group)?;
    let mut details = broker.ask(coordinator, Survey(Some(group.into()))).await?;
    Ok(details.pop().ok_or(ErrorCode::GroupIdNotFound)?)
}
