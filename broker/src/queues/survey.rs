//! How share groups stand. A group's coordinator gathers that from the leaders of its partitions.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_coordinator::groups::{ShareDescription, ShareMember};
use tierlog_protocol::{ErrorCode, PartitionId};

use super::gauge::{Level, gauge};
use super::settings;
use crate::broker::Broker;
use crate::partitions::Catalog;
use crate::peers::Question;
use crate::refusal::Refusal;

const INTERVAL: Duration = Duration::from_secs(5);
const GROUPS_AT_ONCE: usize = 16;

/// Counts are of offsets, so the markers of transactions that lie ahead are among them.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct QueueFigures {
    /// Waiting for a worker.
    pub depth: u64,
    /// Locked for a worker.
    pub in_flight: u64,
    /// Since the oldest record that is not finished was written.
    pub oldest_age_ms: u64,
    /// Written, and neither redriven nor discarded.
    pub dead_letters: u64,
    /// Given up, and waiting for their dead letters to be written.
    pub dead_letters_due: u64,
    /// Given up while the group had no dead-letter topic.
    pub dropped: u64,
    /// Removed from the topic before they were finished.
    pub missed: u64,
    /// Why dead letters cannot be written, or why the figures are incomplete.
    pub trouble: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct QueueSummary {
    pub group: Arc<str>,
    pub state: String,
    pub worker_count: usize,
    pub topics: Vec<Arc<str>>,
    pub attempts: u16,
    pub dead_letter_topic: Option<String>,
    #[serde(flatten)]
    pub figures: QueueFigures,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct QueuePartition {
    pub topic: Arc<str>,
    pub partition: u32,
    /// The first offset that is not finished. Null before the group's first fetch here.
    pub start_offset: Option<i64>,
    /// Null while the partition has no leader.
    pub end_offset: Option<i64>,
    #[serde(flatten)]
    pub figures: QueueFigures,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct QueueWorker {
    pub member: String,
    pub client_id: String,
    pub host: String,
    pub partition_count: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct QueueDetail {
    #[serde(flatten)]
    pub summary: QueueSummary,
    pub partitions: Vec<QueuePartition>,
    pub workers: Vec<QueueWorker>,
}

impl QueueDetail {
    /// Leaves out the other topics, also from the sums.
    pub fn narrow(&mut self, is_shown: impl Fn(&str) -> bool) {
        self.partitions.retain(|it| is_shown(&it.topic));
        let topics = BTreeSet::from_iter(self.partitions.iter().map(|it| it.topic.clone()));
        self.summary.topics = topics.into_iter().collect();
        let all = || self.partitions.iter().map(|it| &it.figures);
        let sum = |figure: fn(&QueueFigures) -> u64| all().map(figure).sum();
        self.summary.figures = QueueFigures {
            depth: sum(|it| it.depth),
            in_flight: sum(|it| it.in_flight),
            oldest_age_ms: all().map(|it| it.oldest_age_ms).max().unwrap_or(0),
            dead_letters: sum(|it| it.dead_letters),
            dead_letters_due: sum(|it| it.dead_letters_due),
            dropped: sum(|it| it.dropped),
            missed: sum(|it| it.missed),
            trouble: all().find_map(|it| it.trouble.clone()),
        };
    }
}

/// Keeps the figures for the metrics. Looking also sets going any dead letters that a crash left due.
pub async fn watch(broker: Arc<Broker>) {
    loop {
        if let Ok(details) = Survey(None).answer(&broker).await {
            *broker.queues.summaries.lock() = details.into_iter().map(|it| it.summary).collect();
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

/// Asks a broker about one of the share groups that it coordinates, or about all.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Survey(pub Option<Arc<str>>);

impl Question for Survey {
    const NAME: &str = "queues";
    const PATIENCE: Duration = Duration::from_secs(30);
    type Answer = Vec<QueueDetail>;

    async fn answer(self, broker: &Broker) -> Result<Self::Answer, Refusal> {
        if let Some(group) = self.0 {
            return Ok(vec![detail(broker, group).await?]);
        }
        let mut groups = Vec::new();
        broker.groups.inspect(|it| groups.extend(it.share_ids().map(|id| Arc::from(&**id))));
        let details = stream::iter(groups).map(|it| detail(broker, it)).buffered(GROUPS_AT_ONCE);
        let details = details.collect::<Vec<_>>().await.into_iter();
        // One may have been deleted meanwhile.
        details
            .filter(|it| !matches!(it, Err(it) if it.code == ErrorCode::GroupIdNotFound))
            .collect()
    }
}

async fn detail(broker: &Broker, group: Arc<str>) -> Result<QueueDetail, Refusal> {
    let described =
        broker.groups.ask(&group, |it, step| Ok(it.describe_share(step, &group))).await??;
    let (catalog, settings) = (broker.partitions.catalog(), settings(broker, &group));
    let levels = gauge(broker, &group, subscribed(&described)).await?;
    let rows = levels.into_iter().filter_map(|(id, level)| row(&catalog, id, level));
    let mut partitions = Vec::from_iter(rows);
    partitions.sort_by(|a, b| (&a.topic, a.partition).cmp(&(&b.topic, b.partition)));
    let summary = QueueSummary {
        group,
        state: described.state.name().into(),
        worker_count: described.members.len(),
        topics: Vec::new(),
        attempts: settings.attempts,
        dead_letter_topic: settings.dead_letter_topic.clone(),
        figures: QueueFigures::default(),
    };
    let workers = described.members.iter().map(worker).collect();
    let mut detail = QueueDetail { summary, partitions, workers };
    detail.narrow(|_| true);
    Ok(detail)
}

pub fn subscribed(group: &ShareDescription) -> Vec<PartitionId> {
    let topics = group.topics.values();
    topics
        .flat_map(|it| (0..it.partitions).map(|index| PartitionId { topic: it.id, index }))
        .collect()
}

fn row(catalog: &Catalog, id: PartitionId, level: Level) -> Option<QueuePartition> {
    let dead_letters = level.letters.iter().map(|it| it.count).sum();
    Some(QueuePartition {
        topic: catalog.by_id(id.topic).ok()?.topic.name.clone(),
        partition: id.index,
        start_offset: level.start.map(|it| it.get()),
        end_offset: level.log.map(|it| it.end.get()),
        figures: QueueFigures { dead_letters, ..level.figures },
    })
}

fn worker(member: &ShareMember) -> QueueWorker {
    QueueWorker {
        member: member.id.to_string(),
        client_id: member.worker.client_id.to_string(),
        host: member.worker.client_host.trim_start_matches('/').into(),
        partition_count: member.assignment.len(),
    }
}
