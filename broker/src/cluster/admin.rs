//! What an operator does to a cluster: adds, drains and removes brokers, and evens out their load.

use std::collections::HashMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tierlog_protocol::{ErrorCode, NodeId, PartitionId};

use super::Steering;
use crate::audit::{self, Actor};
use crate::broker::{Broker, Intent};
use crate::internal::{self, BESIDE_USAGE};
use crate::metadata::{Image, Member, Nodes, Planner, Topic, Write};
use crate::refusal::Refusal;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Give a running broker its share of the replicas. This also ends a drain.
    Add,
    /// Move every replica off a broker, running or not, and give it no new ones.
    Drain,
    /// Forget a broker that holds nothing and has stopped.
    Remove,
}

/// A partition that moves. The first of each list is its preferred leader.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Relocation {
    pub topic: Arc<str>,
    pub partition: u32,
    pub from: Vec<i32>,
    pub to: Vec<i32>,
}

/// Returns once the moves have begun.
pub async fn change_member(
    broker: &Broker,
    intent: Intent,
    who: &Actor,
    (node, action): (NodeId, Action),
) -> Result<Vec<Relocation>, Refusal> {
    let decide = |image: &Image| {
        let writes = decide_member(broker, image, who, node, action)?;
        let after = image.after(&writes)?;
        Ok((writes, after))
    };
    let image = broker.change(intent, who, decide).await?;
    match action {
        Action::Add => carry_out(broker, intent, &image, even_plan(&image)).await,
        // The controller makes these moves, and any that a race with new topics leaves over.
        Action::Drain => {
            let steered = image.after(&Steering::new(&image, &broker.settings).writes())?;
            let moved = steered.topics().flat_map(|topic| topic.with_ids());
            Ok(describe(&image, &moved.map(|(id, it)| (id, it.target().clone())).collect()))
        }
        Action::Remove => Ok(Vec::new()),
    }
}

/// Returns once the moves have begun.
pub async fn rebalance(broker: &Broker, intent: Intent) -> Result<Vec<Relocation>, Refusal> {
    let image = broker.metadata.latest().await?;
    carry_out(broker, intent, &image, even_plan(&image)).await
}

fn decide_member(
    broker: &Broker,
    image: &Image,
    who: &Actor,
    node: NodeId,
    action: Action,
) -> Result<Vec<Write>, Refusal> {
    let (id, refuse) =
        (node.0, |message: String| Err(Refusal::new(ErrorCode::InvalidRequest, message)));
    let Some(member) = image.member(node) else {
        let message = format!(
            "there is no broker {id}: one joins by starting with this cluster's etcd.endpoints"
        );
        return Err(Refusal::new(ErrorCode::ResourceNotFound, message));
    };
    let others = image.members().filter(|it| it.node != node && !it.is_draining).count();
    let holds = |topic: &Topic| topic.partitions.iter().any(|it| it.replicas.contains(&node));
    let needs_it = |topic: &&Arc<Topic>| {
        let is_wide = topic
            .partitions
            .iter()
            .any(|it| it.target().contains(&node) && others < it.target().len());
        is_wide && !internal::is_internal(&topic.name)
    };
    let (new, change) = match action {
        Action::Add if !image.is_serving(node) => {
            return refuse(format!("broker {id} is down: start it first"));
        }
        Action::Add => (Some(Member { is_draining: false, ..member.clone() }), "added"),
        Action::Drain if others == 0 => {
            return refuse(format!("no other broker could take over from {id}"));
        }
        Action::Drain => match image.topics().find(needs_it) {
            Some(topic) => {
                return refuse(format!(
                    "{} has more replicas than the {others} other broker(s) could hold",
                    topic.name
                ));
            }
            None => (Some(Member { is_draining: true, ..member.clone() }), "draining"),
        },
        Action::Remove => match image.topics().find(|topic| holds(topic)) {
            Some(topic) => {
                return refuse(format!(
                    "broker {id} still holds part of {}: drain it first",
                    topic.name
                ));
            }
            None if image.is_up(node) => {
                return refuse(format!("broker {id} is running: stop it first"));
            }
            None => (None, "removed"),
        },
    };
    if action == Action::Drain && member.is_draining {
        return Ok(Vec::new());
    }
    let details = json!({ "node": id, "change": change });
    let event = ("broker.scaled", format!("broker/{id}"), details);
    let notice = audit::notice(image, broker.storage.time().now(), Some(who), vec![event]);
    Ok([image.write_member(node, new.as_ref())].into_iter().chain(notice).collect())
}

/// Evens out each topic by itself, and then the users' topics together.
pub(super) fn even_plan(image: &Image) -> HashMap<PartitionId, Nodes> {
    let (mut own, mut users) = (Vec::new(), Vec::new());
    for (turn, topic) in image.topics().filter(|it| !BESIDE_USAGE.contains(&&*it.name)).enumerate()
    {
        let mut targets =
            Vec::from_iter(topic.with_ids().map(|(id, it)| (id, it.target().clone())));
        Planner::new(image, turn)
            .even_out(&mut Vec::from_iter(targets.iter_mut().map(|(_, it)| it)));
        if internal::is_internal(&topic.name) { &mut own } else { &mut users }.append(&mut targets);
    }
    Planner::new(image, 0).even_out(&mut Vec::from_iter(users.iter_mut().map(|(_, it)| it)));
    own.into_iter().chain(users).collect()
}

async fn carry_out(
    broker: &Broker,
    intent: Intent,
    image: &Image,
    plan: HashMap<PartitionId, Nodes>,
) -> Result<Vec<Relocation>, Refusal> {
    let begin = |image: &Image| {
        image.edit_all_partitions(|_, id, partition| {
            let is_led_elsewhere = |to: &Nodes| {
                partition.moving.is_none()
                    && partition.leader != Some(to[0])
                    && partition.in_sync.contains(&to[0])
            };
            if let Some(to) =
                plan.get(&id).filter(|to| *to != partition.target() || is_led_elsewhere(to))
            {
                partition.move_to(to.clone(), true);
            }
        })
    };
    if intent == Intent::Apply {
        broker.metadata.converge(begin).await?;
    }
    Ok(describe(image, &plan))
}

fn describe(image: &Image, plan: &HashMap<PartitionId, Nodes>) -> Vec<Relocation> {
    let ids = |nodes: &Nodes| nodes.iter().map(|node| node.0).collect();
    let mut moves = Vec::new();
    for topic in image.topics() {
        for (id, partition) in topic.with_ids() {
            let (topic, from) = (topic.name.clone(), partition.target());
            let to = plan.get(&id).filter(|to| *to != from);
            moves.extend(to.map(|to| Relocation {
                topic,
                partition: id.index,
                from: ids(from),
                to: ids(to),
            }));
        }
    }
    moves
}
