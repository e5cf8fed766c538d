//! `/v1/groups`. A group's id may be any text, such as `..`, so it is never part of a path.

mod seek;

use std::sync::Arc;

use axum::Json;
use kafka_protocol::messages::{DeleteGroupsRequest, GroupId};
use kafka_protocol::protocol::StrBytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_access::acl::{Operation, Resource};
use tierlog_billing::invalid;
use tierlog_protocol::{ErrorCode, NodeId};

use super::extract::Payload;
use super::settings::{self, Changes};
use super::topics::SettingView;
use super::{Answer, Caller, Failure, Parameters, Ready, to_the_end};
use crate::broker::{Broker, Intent};
use crate::lag::{self, GroupDetail, GroupSummary, Stand};
use crate::metadata::Scope;
use crate::refusal::Refusal;
pub use seek::{CommittedOffsets, Move, Seek, seek};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GroupsParameters {
    /// Only the groups that read this topic.
    pub topic: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GroupParameters {
    pub group: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct GroupView {
    #[serde(flatten)]
    pub detail: GroupDetail,
    /// Null without DescribeConfigs on the group.
    pub settings: Option<Vec<SettingView>>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GroupChange {
    pub group: String,
    /// Null goes back to the default.
    pub settings: Changes,
}

pub(super) async fn list(
    Ready(broker): Ready,
    caller: Caller,
    Parameters(GroupsParameters { topic }): Parameters<GroupsParameters>,
) -> Answer<Vec<GroupSummary>> {
    let asker = broker.clone();
    let standings = to_the_end(async move { Ok(heard(asker.ask_each(Stand::All).await)?) }).await?;
    let mut summaries = Vec::from_iter(standings.into_iter().map(|it| it.summary));
    summaries.retain(|it| caller.sees_group(&broker, &it.group));
    summaries.sort_by(|one, other| one.group.cmp(&other.group));
    summaries.retain_mut(|it| {
        it.topics.retain(|name| caller.sees(&broker, name));
        topic.as_ref().is_none_or(|wanted| it.topics.iter().any(|it| **it == *wanted.trim()))
    });
    Ok(Json(summaries))
}

pub(super) async fn describe(
    Ready(broker): Ready,
    caller: Caller,
    Parameters(GroupParameters { group }): Parameters<GroupParameters>,
) -> Answer<GroupView> {
    require_sight(&broker, &caller, &group)?;
    let mut detail =
        ask_about(&broker, &group, Stand::One).await?.pop().ok_or_else(|| no_group(&group))?;
    detail.summary.topics.retain(|topic| caller.sees(&broker, topic));
    detail.partitions.retain(|it| caller.sees(&broker, &it.topic));
    detail.losses.retain(|it| caller.sees(&broker, &it.topic));
    let may = caller.may(&broker, Operation::DescribeConfigs, Resource::group(&group));
    let detail = GroupDetail { advice: lag::advice(&detail), ..detail };
    let mut settings = settings_of(&broker, &group);
    settings.retain(|it| !it.is_for_queues());
    Ok(Json(GroupView { detail, settings: may.then_some(settings) }))
}

pub(super) async fn alter(
    Ready(broker): Ready,
    caller: Caller,
    Payload(GroupChange { group, settings }): Payload<GroupChange>,
) -> Answer<Vec<SettingView>> {
    let known = broker.settings.describe_group(&Default::default());
    if let Some(key) = settings.keys().find(|key| known.iter().all(|it| it.name != *key)) {
        let names = Vec::from_iter(known.iter().map(|it| it.name)).join(", ");
        invalid!("a group has no setting {key:.80?}, but only {names}");
    }
    to_the_end(async move {
        let client = caller.client(broker.clone());
        let answer =
            settings::alter(&client, settings::GROUP, &group, &settings, Intent::Apply).await?;
        outcome(&group, "AlterConfigs", answer.error_code, &answer.error_message)?;
        Ok(Json(settings_of(&broker, &group)))
    })
    .await
}

pub(super) async fn delete(
    Ready(broker): Ready,
    caller: Caller,
    Parameters(GroupParameters { group }): Parameters<GroupParameters>,
) -> Answer<GroupParameters> {
    let request = DeleteGroupsRequest::default().with_groups_names(vec![id(&group)]);
    to_the_end(async move {
        for answer in caller.client(broker.clone()).ask_coordinator(&group, &request).await?.results
        {
            outcome(&group, "Delete", answer.error_code, &None)?;
        }
        ask_about(&broker, &group, Stand::Changed).await.ok();
        Ok(Json(GroupParameters { group }))
    })
    .await
}

async fn ask_about(
    broker: &Arc<Broker>,
    group: &str,
    what: fn(String) -> Stand,
) -> Result<Vec<GroupDetail>, Failure> {
    let (coordinator, what) =
        (broker.groups.find(broker, group).map_err(Refusal::from)?, what(group.into()));
    let broker = broker.clone();
    to_the_end(async move { Ok(broker.ask(coordinator, what).await?) }).await
}

/// The groups of a broker that has just died are missing until another has loaded them.
pub(super) fn heard<T>(answers: Vec<(NodeId, Result<Vec<T>, Refusal>)>) -> Result<Vec<T>, Refusal> {
    let mut all = Vec::new();
    for (_, answer) in answers {
        match answer {
            Err(refusal) if refusal.code == ErrorCode::BrokerNotAvailable => {}
            answer => all.extend(answer?),
        }
    }
    Ok(all)
}

pub(super) fn require_sight(broker: &Broker, caller: &Caller, group: &str) -> Result<(), Refusal> {
    if caller.sees_group(broker, group) {
        return Ok(());
    }
    outcome(group, "Describe", ErrorCode::GroupAuthorizationFailed.code(), &None)
}

pub(super) fn settings_of(broker: &Broker, group: &str) -> Vec<SettingView> {
    let own = broker.metadata.image().settings(Scope::Group(group));
    SettingView::all(broker.settings.describe_group(&own))
}

fn id(group: &str) -> GroupId {
    GroupId(group.to_owned().into())
}

fn no_group(group: &str) -> Refusal {
    Refusal::new(ErrorCode::GroupIdNotFound, format!("there is no group {group:?}"))
}

/// Puts words to a response's code for `group`, on which the request `needs` an operation.
pub(super) fn outcome(
    group: &str,
    needs: &str,
    code: i16,
    message: &Option<StrBytes>,
) -> Result<(), Refusal> {
    use ErrorCode::*;
    let Some(code) = ErrorCode::try_from_code(code) else { return Ok(()) };
    Err(match code {
        GroupAuthorizationFailed => {
            Refusal::new(code, format!("you need {needs} on the group {group:?}"))
        }
        TopicAuthorizationFailed => Refusal::new(code, "you need Write on the dead-letter topic"),
        GroupIdNotFound => no_group(group),
        NonEmptyGroup | UnknownMemberId | IllegalGeneration | RebalanceInProgress => Refusal::new(
            NonEmptyGroup,
            format!("the group {group:?} has members: stop them first, and wait until it is Empty"),
        ),
        _ => Refusal { code, message: message.as_ref().map(ToString::to_string) },
    })
}
