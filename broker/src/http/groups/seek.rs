//! `POST /v1/groups/seek` moves a group that has no members.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use axum::Json;
use kafka_protocol::messages::OffsetCommitRequest;
use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tierlog_billing::invalid;
use tierlog_protocol::{ErrorCode, Offset, PartitionId};
use tierlog_storage::Isolation;

use super::{ask_about, id, no_group, outcome, require_sight};
use crate::api::Local;
use crate::audit::{Audit, Event};
use crate::broker::Broker;
use crate::http::extract::{Payload, parameter};
use crate::http::topics::visible;
use crate::http::{Answer, Caller, Failure, Ready, to_the_end};
use crate::lag::Stand;
use crate::peers::Question;
use crate::records::{self, Position, find_offsets, parse_partitions, topic_name};
use crate::refusal::Refusal;

/// Keeps an event within what a consumer will fetch.
const MOVES_IN_AN_EVENT: usize = 5000;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Seek {
    pub group: String,
    /// `start`, `end`, an offset, `-N` for N before the end, a time, or an age such as `10m`.
    pub to: Option<String>,
    /// In place of `to`: how many offsets forward, or back if negative.
    pub by: Option<i64>,
    /// By default, each partition for which the group has an offset.
    #[serde(default)]
    pub topics: Vec<String>,
    /// Such as `0,3,8-11`.
    pub partitions: Option<String>,
    /// Say where it would go, and leave it where it is.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Move {
    pub topic: Arc<str>,
    pub partition: u32,
    /// Null if the group had no offset here.
    pub from: Option<i64>,
    pub to: i64,
    /// The offsets that then wait.
    pub lag: u64,
}

/// Asks a group's coordinator where it stands, if it exists.
#[derive(Debug, Serialize, Deserialize)]
pub struct CommittedOffsets(String);

#[derive(Debug, Serialize, Deserialize)]
pub struct Committed {
    has_members: bool,
    offsets: Vec<(PartitionId, Offset)>,
}

impl Question for CommittedOffsets {
    const NAME: &str = "committed";
    type Answer = Option<Committed>;

    async fn answer(self, broker: &Broker) -> Result<Self::Answer, Refusal> {
        let survey =
            broker.groups.ask(&self.0, |groups, step| Ok(groups.survey_of(step, &self.0))).await?;
        Ok(survey.map(|it| Committed {
            has_members: !it.members.is_empty(),
            offsets: it.offsets.into_iter().map(|(id, offset, _)| (id, offset)).collect(),
        }))
    }
}

/// By topic and partition.
type Offsets = BTreeMap<Arc<str>, BTreeMap<u32, Option<i64>>>;

pub async fn seek(
    Ready(broker): Ready,
    caller: Caller,
    Payload(seek): Payload<Seek>,
) -> Answer<Vec<Move>> {
    let position = |text: &str| Position::parse(text, broker.storage.time().wall());
    let position = match (parameter("to", &seek.to, Position::FORM, position)?, seek.by) {
        (Some(position), None) => position,
        (None, Some(_)) => Position::Start,
        _ => invalid!("give either to or by"),
    };
    require_sight(&broker, &caller, &seek.group)?;
    let coordinator = broker.groups.find(&broker, &seek.group).map_err(Refusal::from)?;
    let group = broker.ask(coordinator, CommittedOffsets(seek.group.clone())).await?;
    let client = caller.client(broker);
    if group.as_ref().is_some_and(|it| it.has_members) {
        outcome(&seek.group, "Read", ErrorCode::NonEmptyGroup.code(), &None)?;
    }

    let mut moves = Vec::new();
    for (topic, committed) in seek.chosen(&client, &caller, group)? {
        let partitions = Vec::from_iter(committed.keys().copied());
        let found = find_offsets(&client, &topic, &partitions, position, Isolation::Uncommitted);
        moves.extend(found.await?.into_iter().map(|(partition, found)| {
            let (from, start, end) = (committed[&partition], found.log.start, found.log.end);
            let shifted = from.zip(seek.by).map(|(from, by)| from.saturating_add(by));
            let to = shifted.unwrap_or(found.offset.get()).clamp(start.get(), end.get());
            Move { topic: topic.clone(), partition, from, to, lag: end.get().abs_diff(to) }
        }));
    }
    if moves.is_empty() {
        invalid!("the group has no offsets there: name a topic, and where to go");
    } else if seek.dry_run {
        return Ok(Json(moves));
    }
    to_the_end(async move {
        for moves in moves.chunk_by(|one, other| one.topic == other.topic) {
            commit(&client, &seek.group, moves).await?;
            ask_about(&client.broker, &seek.group, Stand::Changed).await.ok();
            if moves.iter().any(|it| it.from != Some(it.to)) {
                audit(&client, &caller, &seek.group, moves).await?;
            }
        }
        Ok(Json(moves))
    })
    .await
}

impl Seek {
    fn chosen(
        &self,
        client: &Local,
        caller: &Caller,
        group: Option<Committed>,
    ) -> Result<Offsets, Failure> {
        let only =
            parameter("partitions", &self.partitions, "a list such as 0,3,8-11", parse_partitions)?;
        let mut offsets = Offsets::new();
        for name in &self.topics {
            let topic = visible(&client.broker, caller, name.trim())?.topic.clone();
            let count = topic.partitions.len();
            let last = only.as_ref().and_then(BTreeSet::last);
            last.map_or(Ok(()), |&last| records::require_partition(name, count, last))?;
            offsets.insert(topic.name.clone(), (0..count as u32).map(|it| (it, None)).collect());
        }
        if group.is_none() && (offsets.is_empty() || self.group.is_empty()) {
            return Err(no_group(&self.group).into());
        }
        let catalog = client.broker.partitions.catalog();
        for (id, committed) in group.into_iter().flat_map(|group| group.offsets) {
            let Ok(name) = catalog.by_id(id.topic).map(|it| &it.topic.name) else { continue };
            if offsets.contains_key(name)
                || (self.topics.is_empty() && caller.sees(&client.broker, name))
            {
                offsets.entry(name.clone()).or_default().insert(id.index, Some(committed.get()));
            }
        }
        offsets.retain(|_, partitions| {
            partitions.retain(|partition, committed| {
                only.as_ref().is_none_or(|only| only.contains(partition))
                    && (self.by.is_none() || committed.is_some())
            });
            !partitions.is_empty()
        });
        Ok(offsets)
    }
}

/// `moves` are in one topic.
async fn commit(client: &Local, group: &str, moves: &[Move]) -> Result<(), Refusal> {
    let partitions = moves.iter().map(|it| {
        let partition = OffsetCommitRequestPartition::default();
        partition.with_partition_index(it.partition.cast_signed()).with_committed_offset(it.to)
    });
    let name = &moves[0].topic;
    let topic = OffsetCommitRequestTopic::default().with_name(topic_name(name));
    let request = OffsetCommitRequest::default()
        .with_group_id(id(group))
        .with_topics(vec![topic.with_partitions(partitions.collect())]);
    for answer in client
        .ask_coordinator(group, &request)
        .await?
        .topics
        .into_iter()
        .flat_map(|it| it.partitions)
    {
        match ErrorCode::try_from_code(answer.error_code) {
            Some(ErrorCode::TopicAuthorizationFailed | ErrorCode::UnknownTopicOrPartition) => {
                records::outcome(name, "Read", answer.error_code, &None)?;
            }
            _ => outcome(group, "Read", answer.error_code, &None)?,
        }
    }
    Ok(())
}

/// A commit keeps no earlier offset, so this is what a seek is undone from.
async fn audit(
    client: &Local,
    caller: &Caller,
    group: &str,
    moves: &[Move],
) -> Result<(), Refusal> {
    let (broker, name) = (&client.broker, &moves[0].topic);
    let (image, now) = (broker.metadata.image(), broker.storage.time().now());
    let topic = image.topic(name);
    let events = moves.chunks(MOVES_IN_AN_EVENT).map(|moves| {
        let by_partition = |offset: fn(&Move) -> Option<i64>| {
            BTreeMap::from_iter(moves.iter().map(|it| (it.partition, offset(it))))
        };
        let data = json!({
            "group": group,
            "topic": name,
            "topic_id": topic.map(|it| it.id.to_string()),
            "account": topic.map(|it| image.terms.owner(it.id, name, now)),
            "from": by_partition(|it| it.from),
            "to": by_partition(|it| Some(it.to)),
        });
        Event::new(now, Some(&caller.actor), ("group.moved", name.to_string(), data))
    });
    Audit::append(broker, &events.collect::<Vec<_>>()).await
}
