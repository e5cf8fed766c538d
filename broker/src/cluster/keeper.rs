//! What each member does for its own replicas: keeps the in-sync sets of those that it leads, recovers
//! those that it was given uncleanly, and empties those that are damaged or have moved away.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tierlog_protocol::{LeaderEpoch, NodeId, PartitionId};
use tierlog_settings::Cluster;
use tierlog_storage::{Fault, Log, Review, Term};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::Trouble;
use crate::broker::Broker;
use crate::metadata::{Data, Image, Partition, Write, transactions};
use crate::partitions::{Catalog, Hosted};
use crate::{audit, internal};

const LOOK_INTERVAL: Duration = Duration::from_millis(500);
const RETRY_DELAY: Duration = Duration::from_millis(200);
const REPAIR_DELAY: Duration = Duration::from_secs(5);
/// Each takes a fence in every transaction.
const MAX_JOINING_BROKERS: usize = 32;

pub async fn run(broker: &Arc<Broker>, settings: &Cluster) {
    tokio::join!(keep_in_sync(broker, settings), repair(broker));
}

async fn keep_in_sync(broker: &Broker, settings: &Cluster) {
    let (mut catalogs, mut trouble) =
        (broker.partitions.subscribe(), Trouble::of("change in-sync sets"));
    loop {
        let (catalog, began) = (broker.partitions.catalog(), Instant::now());
        let mut round =
            Round { image: &catalog.image, reviews: Vec::new(), joining: BTreeSet::new() };
        let writes = Vec::from_iter(
            catalog.topics().flat_map(|hosted| round.review(hosted, settings.max_lag)),
        );
        let (thinking, is_idle) = (began.elapsed(), writes.is_empty());
        let fences =
            Vec::from_iter(round.joining.iter().map(|&node| catalog.image.presence_fence(node)));
        for transaction in transactions(writes, &fences) {
            // One that went unanswered may still apply. It cannot once the same one has had an answer.
            while trouble.note(&broker.metadata.commit(transaction.clone()).await) {
                sleep(RETRY_DELAY).await;
            }
        }
        broker.partitions.refresh(&broker.metadata);
        round.reviews.iter().for_each(|(term, review)| term.conclude(review));
        if is_idle {
            sleep(4 * thinking).await;
            tokio::select! {
                _ = catalogs.changed() => {}
                () = broker.membership.caught_up.notified() => {}
                () = sleep(LOOK_INTERVAL) => {}
            }
        }
    }
}

struct Round<'a> {
    image: &'a Image,
    reviews: Vec<(Term, Review)>,
    /// The brokers that are being added anywhere. None may have started again by the time of the commit.
    joining: BTreeSet<NodeId>,
}

impl Round<'_> {
    fn review(&mut self, hosted: &Hosted, max_lag: Duration) -> Vec<Write> {
        let image = self.image;
        let is_welcome = |node, run| image.is_serving_in(node, run);
        let mut changed = HashMap::new();
        for term in hosted.terms().filter(|term| hosted.partition_of(term).replicas.len() > 1) {
            let (old, review) = (hosted.partition_of(term), term.review(max_lag, is_welcome));
            if review == Review::default() && old.eligible.is_empty() {
                continue;
            }
            let mut new = old.clone();
            for &(node, run) in &review.joining {
                let has_room =
                    self.joining.len() < MAX_JOINING_BROKERS || self.joining.contains(&node);
                if has_room && is_welcome(node, run) && new.replicas.contains(&node) {
                    self.joining.insert(node);
                    new.admit(node);
                }
            }
            for &node in &review.lagging {
                tracing::info!(partition = %term.log(), node = node.0, "a follower has fallen behind");
                new.drop_out(node, Data::Kept);
            }
            if hosted.has_quorum(&new) {
                new.eligible.clear();
            }
            changed.extend((new != *old).then(|| (term.id(), new)));
            self.reviews.push((term.clone(), review));
        }
        if changed.is_empty() {
            return Vec::new();
        }
        image.edit_partitions(&hosted.topic, |id, old| {
            changed.remove(&id).into_iter().for_each(|new| *old = new)
        })
    }
}

/// What a replica needs that replication cannot give it.
#[derive(Clone, Copy, Debug)]
enum Repair {
    /// It leads, and must first see what the bucket has.
    Recover,
    /// It is offline, and another replica can stand in.
    Withdraw,
    Discard,
}

async fn repair(broker: &Arc<Broker>) {
    let (mut catalogs, mut tasks, mut busy) =
        (broker.partitions.subscribe(), JoinSet::new(), HashSet::new());
    loop {
        while let Some(Ok(id)) = tasks.try_join_next() {
            busy.remove(&id);
        }
        let (catalog, began) = (broker.partitions.catalog(), Instant::now());
        for log in broker.storage.logs() {
            if let Some((repair, epoch)) =
                diagnose(broker.node, &catalog, &log).filter(|_| busy.insert(log.id()))
            {
                let broker = broker.clone();
                tasks.spawn(async move {
                    if let Err(error) = carry_out(&broker, &log, epoch, repair).await {
                        tracing::warn!(partition = %log, "cannot repair a replica yet: {error}");
                        sleep(REPAIR_DELAY).await;
                    }
                    log.id()
                });
            }
        }
        sleep(RETRY_DELAY.max(20 * began.elapsed())).await;
        tokio::time::timeout(2 * LOOK_INTERVAL, catalogs.changed()).await.ok();
    }
}

fn diagnose(node: NodeId, catalog: &Catalog, log: &Log) -> Option<(Repair, LeaderEpoch)> {
    let hosted = catalog.by_id(log.id().topic).ok()?;
    let partition = hosted.topic.partitions.get(log.id().index as usize)?;
    let is_offline = || matches!(log.status(), Err(Fault::Damaged { .. } | Fault::Disk(_)));
    let repair = match partition.leader {
        _ if !partition.replicas.contains(&node) => {
            Some(Repair::Discard).filter(|_| !log.is_blank())?
        }
        Some(leader) if leader == node && partition.is_recovering => Repair::Recover,
        _ if !is_offline() => return None,
        _ if partition.may_lead(node) => {
            Some(Repair::Withdraw).filter(|_| has_stand_in(partition, node))?
        }
        _ => Some(Repair::Discard)
            .filter(|_| partition.leader.is_some() && hosted.has_quorum(partition))?,
    };
    Some((repair, partition.epoch))
}

fn has_stand_in(partition: &Partition, node: NodeId) -> bool {
    partition.in_sync.iter().chain(&partition.eligible).any(|&other| other != node)
}

async fn carry_out(
    broker: &Broker,
    log: &Arc<Log>,
    epoch: LeaderEpoch,
    repair: Repair,
) -> anyhow::Result<()> {
    match repair {
        Repair::Recover => {
            broker.storage.reclaim(log, epoch).await?;
            let end = log.status()?.end;
            tracing::warn!(partition = %log, "leading from offset {end}; any later records are lost");
            let finish =
                |partition: &mut Partition| partition.is_recovering &= partition.epoch != epoch;
            let details = json!({ "node": broker.node.0, "end_offset": end });
            edit(broker, log.id(), finish, ("partition.recovered", details)).await
        }
        Repair::Withdraw => {
            tracing::warn!(partition = %log, "this replica is offline, and will be copied afresh");
            let withdraw = |partition: &mut Partition| {
                if has_stand_in(partition, broker.node) {
                    partition.drop_out(broker.node, Data::Lost);
                }
            };
            edit(
                broker,
                log.id(),
                withdraw,
                ("replica.withdrawn", json!({ "node": broker.node.0 })),
            )
            .await
        }
        Repair::Discard => Ok(broker.storage.discard(log).await?),
    }
}

/// The audit topic gets an event of this `kind`, if anything changes.
async fn edit(
    broker: &Broker,
    id: PartitionId,
    edit: impl Fn(&mut Partition),
    (kind, details): (&str, Value),
) -> anyhow::Result<()> {
    let decide = |image: &Image| {
        let Some(topic) = image.topic_by_id(id.topic) else { return Ok((Vec::new(), ())) };
        let mut writes = image.edit_partitions(topic, |other, partition| {
            if other == id {
                edit(partition)
            }
        });
        if !writes.is_empty() {
            let (now, name) = (broker.storage.time().now(), &topic.name);
            let owner =
                (!internal::is_internal(name)).then(|| image.terms.owner(topic.id, name, now));
            let mut details = details.clone();
            details["partition"] = json!(id.index);
            let event = audit::about_topic(kind, topic, owner, details);
            writes.extend(audit::notice(image, now, None, vec![event]));
        }
        Ok((writes, ()))
    };
    broker.metadata.change(decide).await?;
    broker.partitions.refresh(&broker.metadata);
    Ok(())
}
