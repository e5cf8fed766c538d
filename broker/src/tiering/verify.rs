//! Checks partitions' objects against their manifests, and sweeps those that nothing names.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_protocol::Offset;
use tierlog_storage::{Checked, Fault, Inventory, Log};

use super::{Selection, TierError};
use crate::broker::Broker;
use crate::peers::Question;
use crate::refusal::Refusal;

/// One call downloads about this much, so that its caller can show progress.
const STRETCH_BYTES: u64 = 256 << 20;
const BUCKET_PATIENCE: Duration = Duration::from_hours(1);
const PARALLEL_SWEEPS: usize = 8;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "TierVerified")]
pub struct Verified {
    /// From the listing, which only a call without an offset makes.
    pub objects: usize,
    pub bytes: u64,
    pub orphans: Vec<String>,
    pub checked_bytes: u64,
    /// A sentence for each object that is missing or damaged, which begins with its key.
    pub damage: Vec<String>,
    /// The offset from which the next call would read objects, unless all have been read.
    pub next: Option<i64>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Swept {
    pub orphans: usize,
}

/// Lists one partition's objects, or else reads a stretch of them `from` an offset.
pub async fn verify(
    broker: &Broker,
    selection: &Selection,
    from: Option<Offset>,
) -> Result<Verified, TierError> {
    selection.check(&broker.partitions.catalog())?;
    let (Some(topic), Some(partition)) = (selection.topic.clone(), selection.partition) else {
        return Err(TierError::Unknown("give a topic and a partition".into()));
    };
    let leader = broker.leader_of(&topic, partition.cast_signed());
    let leader =
        leader.map_err(|_| TierError::Unavailable(format!("{topic}-{partition} has no leader")))?;
    Ok(broker.ask(leader, Verify { topic, partition, from }).await?)
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Verify {
    topic: String,
    partition: u32,
    from: Option<Offset>,
}

impl Question for Verify {
    const NAME: &str = "verify";
    const PATIENCE: Duration = BUCKET_PATIENCE;
    type Answer = Verified;

    async fn answer(self, broker: &Broker) -> Result<Verified, Refusal> {
        let term = broker
            .partitions
            .catalog()
            .by_name(&self.topic)?
            .led(self.partition.cast_signed())?
            .clone();
        Ok(check(&term, self.from).await?)
    }
}

async fn check(log: &Arc<Log>, from: Option<Offset>) -> Result<Verified, TierError> {
    let sentences = |damage: Vec<Fault>| damage.iter().map(Fault::to_string).collect();
    let verified = match from {
        None => {
            log.inventory().await.map(|Inventory { objects, bytes, damage, orphans, .. }| {
                let (damage, next) = (sentences(damage), Some(0));
                Verified { objects, bytes, orphans, damage, next, checked_bytes: 0 }
            })
        }
        Some(from) => {
            log.check_objects(from, STRETCH_BYTES).await.map(|Checked { bytes, damage, next }| {
                let (damage, next) = (sentences(damage), next.map(Offset::get));
                Verified { checked_bytes: bytes, damage, next, ..Verified::default() }
            })
        }
    };
    match verified {
        Err(damage @ Fault::Damaged { .. }) => {
            Ok(Verified { damage: sentences(vec![damage]), ..Verified::default() })
        }
        verified => verified.map_err(|fault| unavailable(log, &fault)),
    }
}

pub async fn sweep(broker: &Broker, selection: &Selection) -> Result<Swept, TierError> {
    selection.check(&broker.partitions.catalog())?;
    Ok(Swept { orphans: broker.ask_all(Sweep(selection.clone())).await?.iter().sum() })
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sweep(Selection);

impl Question for Sweep {
    const NAME: &str = "sweep";
    const PATIENCE: Duration = BUCKET_PATIENCE;
    type Answer = usize;

    async fn answer(self, broker: &Broker) -> Result<usize, Refusal> {
        let sweep = |log: Arc<Log>| async move {
            match log.sweep().await {
                Err(Fault::Closed) => Ok(0),
                swept => swept.map_err(|fault| unavailable(&log, &fault)),
            }
        };
        let sweeps = Vec::from_iter(
            self.0.logs(&broker.partitions.catalog()).map(|(_, log)| sweep(log.clone())),
        );
        let counts: Vec<usize> =
            stream::iter(sweeps).buffer_unordered(PARALLEL_SWEEPS).try_collect().await?;
        Ok(counts.iter().sum())
    }
}

fn unavailable(log: &Log, fault: &Fault) -> TierError {
    TierError::Unavailable(format!("{log}: {fault}"))
}
