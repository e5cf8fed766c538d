//! The marker writer, which carries each decided transaction's outcome to its partitions.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use serde::{Deserialize, Serialize};
use tierlog_coordinator::transactions::{Decision, Transactions};
use tierlog_protocol::batch::Marker;
use tierlog_protocol::{ErrorCode, LeaderEpoch};
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::shard::Shard;
use crate::broker::Broker;
use crate::internal::{self, CONSUMER_OFFSETS};
use crate::peers::Question;
use crate::refusal::Refusal;

/// The pause before a marker is tried again. It doubles while the marker is refused.
const FIRST_RETRY: Duration = Duration::from_millis(20);
const LAST_RETRY: Duration = Duration::from_millis(500);
const WARNING_INTERVAL: Duration = Duration::from_secs(20);

/// A task for each term of the transaction coordinator, by partition and leader epoch.
#[derive(Default)]
pub struct Writers(HashMap<(usize, LeaderEpoch), AbortOnDropHandle<()>>);

impl Writers {
    pub fn follow(&mut self, broker: &Arc<Broker>) {
        let mut earlier = std::mem::take(&mut self.0);
        for (partition, term) in broker.transactions.terms.read().iter().enumerate() {
            let Some(term) = term else { continue };
            let writer = earlier.remove(&(partition, term.epoch)).unwrap_or_else(|| {
                let (broker, shard) = (broker.clone(), term.shard.clone());
                let writer = Writer { broker, shard, epoch: term.epoch };
                AbortOnDropHandle::new(tokio::spawn(writer.run()))
            });
            self.0.insert((partition, term.epoch), writer);
        }
    }
}

struct Writer {
    broker: Arc<Broker>,
    shard: Arc<Shard<Transactions>>,
    epoch: LeaderEpoch,
}

impl Writer {
    async fn run(self) {
        loop {
            self.serve().await;
            sleep(FIRST_RETRY).await;
        }
    }

    /// Ends with the machine, and drops what is under way: the next one will give it out again.
    async fn serve(&self) {
        let mut under_way = FuturesUnordered::new();
        loop {
            // A parked answer arrives only once it is durable, so no marker precedes its decision.
            let mut collecting = std::pin::pin!(self.shard.park(|transactions, step, waiter| {
                transactions.collect_decisions(step, waiter);
                Ok(())
            }));
            let collected = loop {
                tokio::select! {
                    biased;
                    collected = &mut collecting => break collected,
                    Some(()) = under_way.next() => {}
                }
            };
            let Ok(decisions) = collected else { return };
            under_way.extend(decisions.into_iter().map(|decision| self.carry_out(decision)));
        }
    }

    async fn carry_out(&self, decision: Decision) {
        let mut deliveries = Vec::new();
        for (topic, indexes) in &decision.partitions {
            deliveries.extend(indexes.iter().map(|&index| self.deliver(&decision, topic, index)));
        }
        join_all(deliveries).await;
        // If this fails, the machine is loaded again and finds the decision still standing.
        self.shard.ask(|transactions, step| transactions.complete(step, &decision)).await.ok();
    }

    async fn deliver(&self, decision: &Decision, topic: &str, partition: i32) {
        let marker = Marker {
            producer: decision.producer.id,
            epoch: decision.producer.epoch,
            outcome: decision.outcome,
            coordinator_epoch: self.epoch.get(),
        };
        let mut pause = FIRST_RETRY;
        let attempt = async || {
            let mark =
                Mark { topic: topic.into(), partition, marker, bumps_epoch: decision.bumps_epoch };
            self.broker.ask(self.broker.leader_of(topic, partition)?, mark).await
        };
        let mut warned = Instant::now();
        while let Err(refusal) = attempt().await {
            match refusal.code {
                // The topic is gone, or a later epoch has ended the transaction there already.
                ErrorCode::UnknownTopicOrPartition | ErrorCode::InvalidProducerEpoch => return,
                _ if warned.elapsed() < WARNING_INTERVAL => {}
                _ => {
                    tracing::warn!(topic, partition, "cannot end a transaction: {refusal}");
                    warned = Instant::now();
                }
            }
            sleep(pause).await;
            pause = LAST_RETRY.min(pause * 2);
        }
    }
}

/// A marker for a partition, from its transaction's coordinator.
#[derive(Debug, Serialize, Deserialize)]
pub struct Mark {
    topic: String,
    partition: i32,
    marker: Marker,
    bumps_epoch: bool,
}

impl Question for Mark {
    const NAME: &str = "mark";
    const PATIENCE: Duration = Duration::from_mins(1);
    type Answer = ();

    async fn answer(self, broker: &Broker) -> Result<(), Refusal> {
        match write(broker, &self.topic, self.partition, self.marker, self.bumps_epoch).await {
            // This broker may not have heard of the topic yet. The coordinator finds out if it is gone.
            Err(it) if it.code == ErrorCode::UnknownTopicOrPartition => {
                Err(ErrorCode::NotLeaderOrFollower.into())
            }
            written => written,
        }
    }
}

/// Appends one marker, and returns once it is durable.
pub async fn write(
    broker: &Broker,
    topic: &str,
    partition: i32,
    marker: Marker,
    bumps_epoch: bool,
) -> Result<(), Refusal> {
    let log = broker.partitions.catalog().by_name(topic)?.led(partition)?.clone();
    let end = if topic == CONSUMER_OFFSETS {
        broker.groups.shard_at(log.id().index)?.mark(marker, bumps_epoch, log.epoch())?
    } else {
        internal::require_users_own(topic)?;
        log.append_marker(broker.storage.time().now(), marker, bumps_epoch)?.end
    };
    Ok(log.committed(end).await?)
}
