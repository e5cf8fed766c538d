//! Where each partition's bytes are, and why the rest are not in the bucket yet.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_storage::{Backlog, Hold, Log};

use super::{Selection, TierError};
use crate::broker::Broker;
use crate::partitions::Hosted;
use tierlog_billing::text::time;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PartitionStatus {
    pub topic: String,
    pub partition: u32,
    pub local_bytes: u64,
    pub remote_bytes: u64,
    /// The readable bytes that are not in the bucket, and the age of the oldest.
    pub pending_bytes: u64,
    pub pending_ms: Option<u64>,
    /// One word, for programs.
    pub state: String,
    pub reason: String,
}

impl PartitionStatus {
    /// The state of a partition that is not meant to upload.
    pub const DISABLED: &str = "disabled";

    pub fn of(broker: &Broker, hosted: &Hosted, log: &Log) -> Self {
        let (levels, backlog) = (log.meter().levels(), log.backlog());
        let (state, reason) = match &backlog {
            Err(fault) => ("offline", fault.to_string()),
            Ok(None) => ("uploaded", String::new()),
            Ok(Some(backlog)) => explain(broker, &backlog.hold),
        };
        let (backlog, now) = (backlog.ok().flatten(), broker.storage.time().now());
        Self {
            topic: hosted.topic.name.to_string(),
            partition: log.id().index,
            local_bytes: levels.local,
            remote_bytes: levels.remote,
            pending_bytes: backlog.as_ref().map_or(0, |backlog| backlog.bytes),
            pending_ms: backlog.map(|Backlog { since, .. }| now.since(since).as_millis() as u64),
            state: state.into(),
            reason,
        }
    }
}

pub fn status(broker: &Broker, selection: &Selection) -> Result<Vec<PartitionStatus>, TierError> {
    let catalog = broker.partitions.catalog();
    let logs = selection.logs(&catalog)?.into_iter();
    Ok(logs.map(|(hosted, log)| PartitionStatus::of(broker, hosted, log)).collect())
}

fn explain(broker: &Broker, hold: &Hold) -> (&'static str, String) {
    match hold {
        Hold::Disabled => (PartitionStatus::DISABLED, "remote.storage.enable is false".into()),
        Hold::Filling(until) => {
            ("filling", format!("its segment is sealed when full, or at {}", time::format(*until)))
        }
        Hold::Transaction(offset) => {
            ("transaction", format!("the transaction at offset {offset} is still open"))
        }
        Hold::Unannounced => match broker.publisher.trouble() {
            Some(fault) => ("failing", fault.to_string()),
            None => ("uploading", "its topic's metadata goes first".into()),
        },
        Hold::Failing(fault) => ("failing", fault.to_string()),
        Hold::Uploading => ("uploading", "its segments are sealed and on their way".into()),
    }
}
