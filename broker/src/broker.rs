//! What every request and background task shares.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tierlog_billing::terms::Calendar;
use tierlog_coordinator::groups::Groups;
use tierlog_coordinator::queues::ShareStates;
use tierlog_coordinator::transactions::Transactions;
use tierlog_protocol::{ErrorCode, Moment, NodeId, TopicId};
use tierlog_settings::Settings;
use tierlog_storage::{Fault, Storage, Term};

use crate::access::Access;
use crate::audit::{self, Actor, Audit};
use crate::billing::{Ledger, Meters, Office, Outlook};
use crate::cluster::Membership;
use crate::coordinators::Coordinator;
use crate::fetch_sessions::FetchSessions;
use crate::lag::Lag;
use crate::lane::Lane;
use crate::memory::Memory;
use crate::metadata::{Cluster, Decision, Image, Metadata, NewTopic, ProducerIds, controller};
use crate::metrics::Metrics;
use crate::partitions::Partitions;
use crate::peers::{Keys, Lines};
use crate::queues::Queues;
use crate::refusal::Refusal;
use crate::tiering::Publisher;

#[derive(Debug)]
pub struct Broker {
    pub node: NodeId,
    pub cluster: Cluster,
    /// An absolute path.
    pub data_dir: PathBuf,
    /// As they were at start. The defaults for topics may have changed: see [`Self::settings_now`].
    pub settings: Arc<Settings>,
    pub metadata: Metadata,
    pub membership: Arc<Membership>,
    /// What other brokers know this one by. A lone broker has none.
    pub keys: Option<Keys>,
    pub lines: Lines,
    pub producer_ids: ProducerIds,
    pub storage: Arc<Storage>,
    pub partitions: Partitions,
    pub fetch_sessions: FetchSessions,
    pub groups: Coordinator<Groups>,
    pub transactions: Coordinator<Transactions>,
    pub shares: Coordinator<ShareStates>,
    pub queues: Queues,
    pub publisher: Publisher,
    pub meters: Arc<Meters>,
    pub ledger: Ledger,
    pub office: Office,
    pub outlook: Mutex<Outlook>,
    pub audit: Audit,
    pub access: Access,
    pub memory: Memory,
    /// For batches that take long to decompress or to compress.
    pub codecs: Lane,
    pub lag: Lag,
    pub metrics: Metrics,
    pub run: Run,
}

/// What holds for this run of the process.
#[derive(Debug)]
pub struct Run {
    pub began: Instant,
    /// Where Kafka clients are served, once they are.
    pub listeners: OnceLock<Vec<String>>,
    is_demo: AtomicBool,
}

impl Run {
    pub fn begin() -> Self {
        Self { began: Instant::now(), listeners: OnceLock::new(), is_demo: false.into() }
    }

    pub fn mark_as_demo(&self) {
        self.is_demo.store(true, Ordering::Relaxed);
    }

    pub fn is_demo(&self) -> bool {
        self.is_demo.load(Ordering::Relaxed)
    }
}

/// Whether a change is to be made, or only checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Apply,
    Validate,
}

impl Intent {
    pub fn from_validate_only(validate_only: bool) -> Self {
        if validate_only { Self::Validate } else { Self::Apply }
    }
}

impl Broker {
    /// The settings with what clients have changed since the start.
    pub fn settings_now(&self) -> Settings {
        self.settings.with_dynamic(self.metadata.image().dynamic(self.node))
    }

    pub fn is_lone(&self) -> bool {
        self.settings.cluster.is_none()
    }

    /// The log of one of the bookkeeping topics, which have a single partition, if this broker leads
    /// it and can read all that it holds.
    pub fn own_log(&self, topic: &str) -> Result<Term, Fault> {
        let catalog = self.partitions.catalog();
        let term = catalog.by_name(topic).and_then(|it| it.led(0)).map_err(|_| Fault::NotLeader)?;
        (self.is_lone() || term.is_current()).then(|| term.clone()).ok_or(Fault::NotLeader)
    }

    pub fn leader_of(&self, topic: &str, partition: i32) -> Result<NodeId, ErrorCode> {
        let catalog = self.partitions.catalog();
        let partition = catalog.by_name(topic)?.topic.partition(partition);
        partition
            .ok_or(ErrorCode::UnknownTopicOrPartition)?
            .leader
            .ok_or(ErrorCode::LeaderNotAvailable)
    }

    /// How many partitions are offline, and how far the most delayed upload is overdue.
    pub fn storage_trouble(&self) -> (usize, Duration) {
        let statuses = Vec::from_iter(self.partitions.catalog().logs().map(|log| log.status()));
        let offline = statuses
            .iter()
            .filter(|it| !matches!(it, Ok(_) | Err(Fault::Closed | Fault::NotLeader)));
        let due = statuses.iter().flatten().filter_map(|status| status.upload_due).min();
        (offline.count(), due.map(|due| self.storage.time().now().since(due)).unwrap_or_default())
    }

    pub fn calendar(&self) -> Calendar {
        let (now, period) = (self.storage.time().now(), self.cluster.meter_period);
        Calendar { now, period, closed_through: Moment::MIN }
    }

    /// Changes the metadata, and returns once this broker's partitions reflect the change.
    pub async fn change<T>(
        &self,
        intent: Intent,
        who: &Actor,
        decide: impl Fn(&Image) -> Decision<T>,
    ) -> Result<T, Refusal> {
        if intent == Intent::Validate {
            return decide(&self.metadata.image()).map(|(_, result)| result);
        }
        let audited = |image: &Image| {
            let (mut writes, result) = decide(image)?;
            writes.extend(audit::consequences(self, image, &writes, who)?);
            Ok((writes, result))
        };
        let result = self.metadata.change(audited).await;
        self.partitions.refresh(&self.metadata);
        result
    }

    pub async fn create_topic(
        &self,
        intent: Intent,
        who: &Actor,
        new: &NewTopic,
    ) -> Result<TopicId, Refusal> {
        let time = self.storage.time();
        let create = |image: &Image| controller::create_topic(image, new, time.now());
        let id = self.change(intent, who, create).await?;
        if intent == Intent::Apply {
            tracing::info!(topic = new.name, %id, partitions = new.partitions, "created a topic");
        }
        Ok(id)
    }
}
