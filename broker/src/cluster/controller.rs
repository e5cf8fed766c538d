//! Carries out the controller's decisions, on whichever broker holds its key.

use std::collections::HashMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tierlog_protocol::{LeaderEpoch, NodeId, Offset, PartitionId};
use tierlog_settings::Cluster;
use tokio::time::{Instant, sleep, timeout};

use super::steering::Contest;
use super::{Steering, Trouble};
use crate::audit;
use crate::broker::Broker;
use crate::metadata::{Image, Revision, transactions};
use crate::peers::Question;
use crate::refusal::Refusal;

const LOOK_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_DELAY: Duration = Duration::from_millis(200);
/// How long a contest waits for a replica that is down.
const CONTEST_PATIENCE: Duration = Duration::from_secs(15);
/// etcd keeps between one and two times this much history.
const HISTORY: Duration = Duration::from_mins(5);

struct Controller<'a> {
    broker: &'a Broker,
    settings: &'a Cluster,
    balanced: Instant,
    /// When each open contest was first seen.
    contests: HashMap<PartitionId, Instant>,
    winners: HashMap<PartitionId, NodeId>,
    /// The revision that the next compaction goes up to, and when that was the latest.
    compaction: (Revision, Instant),
}

pub async fn run(broker: &Broker, settings: &Cluster) {
    let (mut images, now) = (broker.metadata.subscribe(), Instant::now());
    let (contests, winners) = Default::default();
    let mut controller = Controller {
        broker,
        settings,
        balanced: now,
        contests,
        winners,
        compaction: (Revision::default(), now),
    };
    let (mut trouble, mut was_controller) = (Trouble::of("act as the controller"), false);
    loop {
        let image = images.borrow_and_update().clone();
        let is_controller = image.controller == Some(broker.node);
        if is_controller && !was_controller {
            tracing::info!("this broker is now the controller");
            controller.balanced = Instant::now();
        }
        was_controller = is_controller;
        if is_controller && trouble.note(&controller.pass(&image).await) {
            sleep(RETRY_DELAY).await;
        } else if controller.winners.is_empty() {
            timeout(LOOK_INTERVAL, images.changed()).await.ok();
        } else if !is_controller {
            controller.winners.clear();
        }
    }
}

impl Controller<'_> {
    async fn pass(&mut self, image: &Image) -> Result<(), Refusal> {
        let (Broker { metadata, settings, storage, .. }, began) = (self.broker, Instant::now());
        let mut steering = Steering::new(image, settings);
        steering.balances =
            self.settings.balance_interval.is_some_and(|it| it <= self.balanced.elapsed());
        steering.winners = std::mem::take(&mut self.winners);
        let (writes, thinking) = (steering.writes(), began.elapsed());
        let event = |(node, partitions): (&NodeId, &usize)| {
            (
                "broker.failover",
                format!("broker/{}", node.0),
                json!({ "node": node.0, "partitions": partitions }),
            )
        };
        let notice = audit::notice(
            image,
            storage.time().now(),
            None,
            steering.failovers.iter().map(event).collect(),
        );
        let (is_idle, mut is_whole) = (writes.is_empty(), true);
        for transaction in
            transactions(notice.into_iter().chain(writes).collect(), &[image.controller_fence()])
        {
            is_whole &= metadata.commit(transaction).await?;
        }
        for (node, partitions) in steering.failovers.iter().filter(|_| is_whole) {
            tracing::info!(
                node = node.0,
                partitions,
                "other brokers have taken over from one that was down"
            );
        }
        if steering.balances && is_whole {
            self.balanced = Instant::now();
        }
        self.judge(&steering.contests).await;
        if is_idle {
            // Changes that come in a burst share a look.
            sleep(4 * thinking).await;
        }
        self.compact(image).await
    }

    /// The highest epoch wins, and then the longest log.
    async fn judge(&mut self, contests: &[Contest]) {
        let since = |it: &Contest| {
            (it.partition, self.contests.get(&it.partition).copied().unwrap_or_else(Instant::now))
        };
        self.contests = contests.iter().map(since).collect();
        let has_waited = |it: &Contest| CONTEST_PATIENCE <= self.contests[&it.partition].elapsed();
        let ripe = Vec::from_iter(contests.iter().filter(|it| !it.lacks_one || has_waited(it)));
        if ripe.is_empty() {
            return;
        }
        let answers =
            self.broker.ask_each(Reaches(ripe.iter().map(|it| it.partition).collect())).await;
        let answers = HashMap::<_, _>::from_iter(
            answers.into_iter().filter_map(|(node, it)| Some((node, it.ok()?))),
        );
        for (place, contest) in ripe.into_iter().enumerate() {
            let reach = |node: &NodeId| Some((*answers.get(node)?.get(place)?, *node));
            let heard = Vec::from_iter(contest.candidates.iter().rev().filter_map(reach));
            if heard.len() == contest.candidates.len() || has_waited(contest) {
                let best = heard.into_iter().max_by_key(|(reach, _)| *reach);
                self.winners.extend(best.map(|(_, node)| (contest.partition, node)));
            }
        }
    }

    async fn compact(&mut self, image: &Image) -> Result<(), Refusal> {
        if self.settings.compacts_etcd && HISTORY <= self.compaction.1.elapsed() {
            let (old, _) =
                std::mem::replace(&mut self.compaction, (image.revision, Instant::now()));
            if old != Revision::default() {
                self.broker.metadata.store().compact(old).await?;
            }
        }
        Ok(())
    }
}

/// A log's last epoch and its end, or `None` if it is not there to read.
pub type Reach = Option<(Option<LeaderEpoch>, Offset)>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reaches(pub Vec<PartitionId>);

impl Question for Reaches {
    const NAME: &str = "reaches";
    type Answer = Vec<Reach>;

    async fn answer(self, broker: &Broker) -> Result<Self::Answer, Refusal> {
        Ok(self.0.into_iter().map(|id| broker.storage.find(id)?.reach().ok()).collect())
    }
}
