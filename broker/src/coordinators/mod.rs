//! The one runtime beneath all coordinators.
//!
//! A [`Coordinator`] keeps a [`Shard`] for each partition of its internal topic that this broker
//! leads. A shard joins one [`Machine`] to that partition's log.

pub mod groups;
pub mod markers;
mod records;
mod shard;
pub mod shares;
#[cfg(test)]
mod tests;
pub mod transactions;

use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use tierlog_coordinator::transactions::Producer;
use tierlog_coordinator::{Machine, Pace, Step, Topic, Topics, Waiter, partition_for};
use tierlog_protocol::{ErrorCode, LeaderEpoch, NodeId};
use tierlog_settings::GroupSettings;
use tierlog_storage::Storage;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::broker::Broker;
use crate::metadata::{Image, Scope};
use crate::partitions::Catalog;
use records::Within;
use shard::Shard;

const COMMIT_PATIENCE: Duration = Duration::from_secs(10);

pub struct Coordinator<M: Machine> {
    topic: &'static str,
    context: Arc<Context<M>>,
    /// By partition. `None` where another broker leads.
    terms: RwLock<Vec<Option<Term<M>>>>,
}

/// What the shards of a coordinator share.
struct Context<M> {
    storage: Arc<Storage>,
    image: watch::Receiver<Arc<Image>>,
    new_machine: Box<dyn Fn() -> M + Send + Sync>,
}

/// A shard for the length of one leader epoch.
struct Term<M: Machine> {
    epoch: LeaderEpoch,
    shard: Arc<Shard<M>>,
    _driver: AbortOnDropHandle<()>,
}

impl<M: Machine> Drop for Term<M> {
    fn drop(&mut self) {
        self.shard.close();
    }
}

impl<M: Machine> Coordinator<M> {
    /// Leads nothing until it is first shown a catalog.
    fn new(topic: &'static str, context: Context<M>) -> Self {
        Self { topic, context: Arc::new(context), terms: RwLock::default() }
    }

    /// Runs one step on the machine that holds `key`, and returns once all that it saw is durable.
    pub async fn ask<T>(
        &self,
        key: &str,
        act: impl FnOnce(&mut M, &mut Step<M::Record>) -> Result<T, ErrorCode>,
    ) -> Result<T, ErrorCode> {
        in_time(self.shard(key)?.ask(act)).await?
    }

    /// As [`Self::ask`], for a request that the machine may answer in a later step.
    pub async fn park<T: Send + 'static>(
        &self,
        key: &str,
        act: impl FnOnce(&mut M, &mut Step<M::Record>, Waiter<T>) -> Result<(), ErrorCode>,
    ) -> Result<T, ErrorCode> {
        self.shard(key)?.park(act).await
    }

    /// Begins a write for `producer`'s transaction. This comes before its coordinator is asked.
    pub fn enter(&self, key: &str, producer: Producer) -> Result<Within, ErrorCode> {
        Ok(self.shard(key)?.enter(producer))
    }

    /// As [`Self::ask`], for a step whose records belong to a transaction. The log may refuse
    /// them, so the step must change nothing that relies on their being stored.
    pub async fn ask_within<T>(
        &self,
        key: &str,
        within: Within,
        act: impl FnOnce(&mut M, &mut Step<M::Record>) -> T,
    ) -> Result<T, ErrorCode> {
        in_time(self.shard(key)?.ask_within(Some(within), act)).await
    }

    /// Asks every machine on this broker. One that is not serving fails the whole.
    pub async fn ask_all<T>(&self, read: impl Fn(&M) -> T) -> Result<Vec<T>, ErrorCode> {
        self.tell_all(|machine, _| read(machine)).await
    }

    /// As [`Self::ask_all`], for a step that may write.
    pub async fn tell_all<T>(
        &self,
        act: impl Fn(&mut M, &mut Step<M::Record>) -> T,
    ) -> Result<Vec<T>, ErrorCode> {
        let mut answers = Vec::new();
        for shard in self.shards() {
            answers.push(in_time(shard.ask(&act)).await?);
        }
        Ok(answers)
    }

    pub fn is_loading(&self) -> bool {
        let loading = Err(ErrorCode::CoordinatorLoadInProgress);
        self.shards().iter().any(|shard| shard.inspect(|_| ()) == loading)
    }

    /// Looks at the machines that are serving, durable or not. Returns how many are not.
    pub fn inspect(&self, mut look: impl FnMut(&M)) -> usize {
        self.shards().iter().filter(|shard| shard.inspect(&mut look).is_err()).count()
    }

    /// The broker that holds `key`.
    pub fn find(&self, broker: &Broker, key: &str) -> Result<NodeId, ErrorCode> {
        let leader = broker.leader_of(self.topic, self.partition_of(key)?.cast_signed());
        leader.map_err(|_| ErrorCode::CoordinatorNotAvailable)
    }

    pub fn partition_of(&self, key: &str) -> Result<u32, ErrorCode> {
        let count = NonZeroU32::new(self.terms.read().len() as u32);
        Ok(partition_for(key, count.ok_or(ErrorCode::CoordinatorNotAvailable)?))
    }

    fn shard(&self, key: &str) -> Result<Arc<Shard<M>>, ErrorCode> {
        self.shard_at(self.partition_of(key)?)
    }

    fn shard_at(&self, partition: u32) -> Result<Arc<Shard<M>>, ErrorCode> {
        let terms = self.terms.read();
        let term = terms.get(partition as usize).and_then(Option::as_ref);
        term.map(|term| term.shard.clone()).ok_or(ErrorCode::NotCoordinator)
    }

    fn shards(&self) -> Vec<Arc<Shard<M>>> {
        self.terms.read().iter().flatten().map(|term| term.shard.clone()).collect()
    }

    /// Begins and ends terms to match `catalog`. Their tasks run on the current runtime.
    fn take_office(&self, catalog: &Catalog) {
        let Ok(hosted) = catalog.by_name(self.topic) else { return };
        let mut terms = self.terms.write();
        terms.resize_with(hosted.topic.partitions.len(), || None);
        for (partition, term) in (0..).zip(terms.iter_mut()) {
            let led = hosted.led(partition).ok().map(|log| (log, log.epoch()));
            if term.as_ref().map(|term| term.epoch) == led.map(|(_, epoch)| epoch) {
                continue;
            }
            // The old machine must stop writing before the new one starts to read.
            *term = None;
            *term = led.map(|(log, epoch)| {
                let shard = Shard::new(log.clone(), self.context.clone());
                let driver = AbortOnDropHandle::new(tokio::spawn(shard.clone().drive()));
                Term { epoch, shard, _driver: driver }
            });
        }
    }

    fn follow(&self, catalog: &Catalog, a_topic_is_gone: bool) {
        self.take_office(catalog);
        if a_topic_is_gone {
            self.shards().iter().for_each(|shard| shard.forget_deleted_topics());
        }
    }
}

impl<M: Machine> fmt::Debug for Coordinator<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Coordinator({})", self.topic)
    }
}

/// Records that too few replicas have may yet be committed, which this error allows for.
async fn in_time<T>(asking: impl Future<Output = Result<T, ErrorCode>>) -> Result<T, ErrorCode> {
    tokio::time::timeout(COMMIT_PATIENCE, asking)
        .await
        .unwrap_or(Err(ErrorCode::CoordinatorNotAvailable))
}

/// Keeps the coordinators in step with the metadata.
pub async fn run(broker: Arc<Broker>) {
    let mut seen = broker.partitions.catalog();
    let mut changes = broker.metadata.subscribe();
    let mut marker_writers = markers::Writers::default();
    loop {
        broker.partitions.refresh(&broker.metadata);
        let catalog = broker.partitions.catalog();
        // A topic that came and went unseen leaves its offsets hidden, until the next deletion or load.
        let changed = catalog.image.topics_changed_since(&seen.image);
        let a_topic_is_gone = changed
            .filter_map(|name| seen.image.topic(name))
            .any(|it| catalog.by_id(it.id).is_err());
        broker.groups.follow(&catalog, a_topic_is_gone);
        broker.shares.follow(&catalog, a_topic_is_gone);
        broker.transactions.take_office(&catalog);
        marker_writers.follow(&broker);
        seen = catalog;
        if changes.changed().await.is_err() {
            return;
        }
    }
}

impl Topics for Image {
    fn find(&self, name: &str) -> Option<Topic> {
        self.topic(name)
            .map(|topic| Topic { id: topic.id, partitions: topic.partitions.len() as u32 })
    }

    fn names(&self) -> Box<dyn Iterator<Item = &str> + '_> {
        Box::new(self.topics().map(|topic| &*topic.name))
    }

    fn pace_of(&self, group: &str) -> Pace {
        pace(GroupSettings::of_consumers(&self.settings(Scope::Group(group))))
    }

    fn share_pace_of(&self, group: &str) -> Pace {
        pace(GroupSettings::of_share(&self.settings(Scope::Group(group))))
    }
}

fn pace(GroupSettings { session_timeout, heartbeat_interval }: GroupSettings) -> Pace {
    Pace { session_timeout, heartbeat_interval }
}
