//! Checks partitions' objects against their manifests, and sweeps those that nothing names.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_protocol::Offset;
use tierlog_storage::{Checked, Fault, Inventory, Log};

use super::{Selection, TierError};
use crate::broker::Broker;

/// One call downloads about this much, so that its caller can show progress.
const STRETCH_BYTES: u64 = 256 << 20;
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
    let catalog = broker.partitions.catalog();
    let [(_, log)] = selection.logs(&catalog)?[..] else {
        return Err(TierError::Unknown("give a topic and a partition".into()));
    };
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
    let catalog = broker.partitions.catalog();
    let sweep = |log: Arc<Log>| async move {
        match log.sweep().await {
            Err(Fault::Closed) => Ok(0),
            swept => swept.map_err(|fault| unavailable(&log, &fault)),
        }
    };
    let logs = selection.logs(&catalog)?.into_iter();
    let sweeps: Vec<_> = logs.map(|(_, log)| sweep(log.clone())).collect();
    let counts: Vec<usize> =
        stream::iter(sweeps).buffer_unordered(PARALLEL_SWEEPS).try_collect().await?;
    Ok(Swept { orphans: counts.iter().sum() })
}

fn unavailable(log: &Log, fault: &Fault) -> TierError {
    TierError::Unavailable(format!("{log}: {fault}"))
}
