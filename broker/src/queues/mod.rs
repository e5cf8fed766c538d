//! Share groups at a partition's leader: its queues, their workers' sessions, and dead letters.
//!
//! A [`Queue`] is one group's [`Progress`] through one partition. It is open on the partition's leader
//! for as long as it is used, and a task of its own saves it with the share coordinator.

mod admin;
mod driver;
mod gauge;
mod letter;
mod post;
mod queue;
mod redrive;
mod sessions;
mod stretches;
mod survey;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tierlog_coordinator::Text;
use tierlog_coordinator::queues::Rules;
use tierlog_protocol::PartitionId;
use tierlog_settings::QueueSettings;
use tierlog_storage::Term;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use crate::broker::Broker;
use crate::metadata::{Image, Scope};
pub use admin::{Forget, delete_group, rewrite};
pub use gauge::{Gauge, Level, gauge};
pub use post::Post;
pub use queue::{Delivery, Queue};
pub use redrive::{Mark, Redrive, Redriven, Revive};
pub use sessions::{CLOSING, OPENING, Worker};
pub use stretches::stretches;
pub use survey::{
    QueueDetail, QueueFigures, QueuePartition, QueueSummary, QueueWorker, Survey, subscribed, watch,
};

/// The cache of groups' settings begins afresh beyond this.
const MAX_CACHED_SETTINGS: usize = 10_000;

type GroupQueues = HashMap<PartitionId, Arc<Queue>>;
type CachedSettings = HashMap<String, Arc<QueueSettings>>;

#[derive(Debug, Default)]
pub struct Queues {
    pub sessions: sessions::Sessions,
    open: Mutex<HashMap<Arc<str>, GroupQueues>>,
    /// Those that have no task yet.
    new: Mutex<Vec<Arc<Queue>>>,
    opened: Notify,
    redrives: redrive::Turns,
    settings: Mutex<(Arc<Image>, CachedSettings)>,
    /// Of the groups that this broker coordinates, as they were a few seconds ago.
    pub summaries: Mutex<Vec<QueueSummary>>,
}

impl Queues {
    pub fn new(max_sessions: usize) -> Self {
        Self { sessions: sessions::Sessions::new(max_sessions), ..Self::default() }
    }

    /// Gives each queue its task.
    pub async fn run(broker: Arc<Broker>) {
        let mut tasks = JoinSet::new();
        loop {
            for queue in std::mem::take(&mut *broker.queues.new.lock()) {
                tasks.spawn(driver::drive(broker.clone(), queue));
            }
            tokio::select! {
                () = broker.queues.opened.notified() => {}
                Some(_) = tasks.join_next() => {}
            }
        }
    }

    /// The group's queue on `log`. One that is new has yet to be loaded.
    pub fn open(&self, group: &Arc<str>, log: &Term) -> Arc<Queue> {
        let mut open = self.open.lock();
        let queues = open.entry(group.clone()).or_default();
        // A caller with an old term gets the later queue, which may serve it as well.
        match queues.get(&log.id()) {
            Some(queue) if log.epoch() <= queue.log.epoch() => return queue.clone(),
            Some(queue) => queue.close(Queue::MOVED),
            None => {}
        }
        let queue = Arc::new(Queue::new(group.clone(), log.clone()));
        queues.insert(log.id(), queue.clone());
        self.new.lock().push(queue.clone());
        self.opened.notify_one();
        queue
    }

    pub fn count(&self) -> usize {
        self.open.lock().values().map(HashMap::len).sum()
    }

    pub fn find(&self, group: &str, partition: PartitionId) -> Option<Arc<Queue>> {
        self.open.lock().get(group)?.get(&partition).cloned()
    }

    fn of_group(&self, group: &str) -> Vec<Arc<Queue>> {
        self.open.lock().get(group).into_iter().flat_map(HashMap::values).cloned().collect()
    }

    /// The next request opens it anew.
    fn remove(&self, queue: &Arc<Queue>) {
        let (mut open, id) = (self.open.lock(), queue.log.id());
        let Some(queues) = open.get_mut(&queue.group) else { return };
        if queues.get(&id).is_some_and(|it| Arc::ptr_eq(it, queue)) {
            queues.remove(&id);
        }
        if queues.is_empty() {
            open.remove(&queue.group);
        }
    }
}

pub fn settings(broker: &Broker, group: &str) -> Arc<QueueSettings> {
    let (image, (as_of, cached)) = (broker.metadata.image(), &mut *broker.queues.settings.lock());
    if !Arc::ptr_eq(as_of, &image) || cached.len() > MAX_CACHED_SETTINGS {
        (*as_of, *cached) = (image, HashMap::new());
    }
    if let Some(settings) = cached.get(group) {
        return settings.clone();
    }
    let settings = Arc::new(broker.settings.queue(&as_of.settings(Scope::Group(group))));
    cached.insert(group.into(), settings.clone());
    settings
}

pub fn rules(settings: &QueueSettings) -> Rules {
    let &QueueSettings { lock, attempts, max_locks, renews, .. } = settings;
    Rules {
        lock,
        attempts,
        max_locks,
        renews,
        has_dead_letters: settings.dead_letter_topic.is_some(),
    }
}

/// Gives back all that a worker holds, which has ended its session.
pub fn dismiss(broker: &Broker, group: &str, member: &Text) {
    let rules = rules(&settings(broker, group));
    for queue in broker.queues.of_group(group) {
        queue.change_if(|progress| progress.release_all(&rules, member));
    }
}

/// Ends the sessions that were opened on a connection.
pub fn hang_up(broker: &Broker, connection: u64) {
    broker.queues.sessions.close_all_of(connection, |it| dismiss(broker, &it.group, &it.member));
}
