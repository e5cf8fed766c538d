//! Sends everything that has been written to the bucket, and waits until it is there.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_storage::{Fault, Goal, Log};
use tokio::time::{Instant, sleep};

use super::{PartitionStatus, TierError};
use crate::audit::Audit;
use crate::billing::Ledger;
use crate::broker::Broker;
use crate::peers::Question;
use crate::refusal::Refusal;

const POLL_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Flushed {
    pub partitions: usize,
    /// The topics with records that stay on disk, because they do not tier.
    pub skipped_topics: Vec<String>,
}

pub async fn flush(broker: &Broker, patience: Duration) -> Result<Flushed, TierError> {
    Audit::move_notices(broker).await.map_err(|error| TierError::Unavailable(error.to_string()))?;
    Ledger::keep(broker).await;
    let flushed = broker.ask_all(Flush(patience)).await?;
    let partitions = flushed.iter().sum();
    let statuses = Vec::from_iter(
        super::status(broker, &Default::default()).await?.into_iter().map(|it| it.tiers),
    );
    if let Some(it) = statuses.iter().find(|it| it.state == "offline") {
        return Err(TierError::Unavailable(format!(
            "{}-{} is not flushed: {}",
            it.topic, it.partition, it.reason
        )));
    }
    let statuses = statuses.into_iter();
    let skipped = statuses.filter(|status| status.state == PartitionStatus::DISABLED);
    let mut skipped_topics: Vec<_> = skipped.map(|status| status.topic).collect();
    skipped_topics.dedup();
    Ok(Flushed { partitions, skipped_topics })
}

/// Flushes all that a broker leads, within some time. The answer is how many partitions that is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Flush(Duration);

impl Question for Flush {
    const NAME: &str = "flush";
    const PATIENCE: Duration = Duration::MAX;
    type Answer = usize;

    async fn answer(self, broker: &Broker) -> Result<usize, Refusal> {
        let logs = Vec::from_iter(broker.partitions.catalog().logs().cloned());
        let partitions = logs.len();
        Ok(flush_logs(broker, logs, self.0).await.map(|()| partitions)?)
    }
}

/// Flushes these logs, and the metadata.
pub async fn flush_logs(
    broker: &Broker,
    logs: Vec<Arc<Log>>,
    patience: Duration,
) -> Result<(), TierError> {
    let (began, revision) = (Instant::now(), broker.metadata.image().edited);
    let begin = |log: Arc<Log>| (log.begin_flush(), log);
    let waiting = tokio::task::spawn_blocking(move || logs.into_iter().map(begin).collect());
    let mut waiting: Vec<_> =
        waiting.await.map_err(|error| TierError::Unavailable(error.to_string()))?;

    let mut offline = Vec::new();
    loop {
        waiting.retain(|(goal, log)| match has_reached(goal, log) {
            Ok(reached) => !reached,
            Err(fault) => {
                offline.push(format!("{log} is offline: {fault}"));
                false
            }
        });
        if waiting.is_empty() && broker.publisher.has(revision) {
            break;
        }
        if began.elapsed() >= patience {
            let (limit, first) = (humantime::format_duration(patience), waiting.first());
            let cause = cause(broker, first.map(|(_, log)| &**log), waiting.len());
            return Err(TierError::Unavailable(format!("not flushed after {limit}: {cause}")));
        }
        sleep(POLL_INTERVAL).await;
    }
    if let Some(first) = offline.first() {
        let count = offline.len();
        return Err(TierError::Unavailable(format!("all but {count} are flushed: {first}")));
    }
    Ok(())
}

/// A topic that was deleted meanwhile has nothing left to flush.
fn has_reached(goal: &Result<Goal, Fault>, log: &Log) -> Result<bool, Fault> {
    match goal.clone().and_then(|goal| log.has_reached(goal)) {
        Err(Fault::Closed) => Ok(true),
        reached => reached,
    }
}

fn cause(broker: &Broker, first: Option<&Log>, count: usize) -> String {
    let catalog = broker.partitions.catalog();
    let explain = |log: &Log| {
        let status = PartitionStatus::of(broker, catalog.by_id(log.id().topic).ok()?, log);
        Some(format!("{count} partitions are behind, such as {log}: {}", status.reason))
    };
    let trouble = || broker.publisher.trouble().map(|fault| fault.to_string());
    first.and_then(explain).or_else(trouble).unwrap_or("the metadata is on its way".into())
}
