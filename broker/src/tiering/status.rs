//! Where each partition's bytes are, and why the rest are not in the bucket yet.

use std::collections::HashMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_protocol::Offset;
use tierlog_storage::{Backlog, Hold, Log};

use super::{Selection, TierError};
use crate::broker::Broker;
use crate::partitions::Hosted;
use crate::peers::Question;
use crate::refusal::Refusal;
use tierlog_billing::text::time;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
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

/// A partition as its leader sees it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Standing {
    pub tiers: PartitionStatus,
    /// Its start, its start on disk and its high watermark, unless it is offline.
    pub offsets: Option<[Offset; 3]>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Statuses(Selection);

impl Question for Statuses {
    const NAME: &str = "statuses";
    type Answer = Vec<Standing>;

    async fn answer(self, broker: &Broker) -> Result<Self::Answer, Refusal> {
        let standing = |(hosted, log): (_, &Arc<Log>)| Standing {
            tiers: PartitionStatus::of(broker, hosted, log),
            offsets: log
                .status()
                .ok()
                .map(|it| [it.watermarks.start, it.local_start, it.watermarks.high]),
        };
        Ok(self.0.logs(&broker.partitions.catalog()).map(standing).collect())
    }
}

/// In order of topic and partition.
pub async fn status(broker: &Broker, selection: &Selection) -> Result<Vec<Standing>, TierError> {
    let catalog = broker.partitions.catalog();
    selection.check(&catalog)?;
    let answers = broker
        .ask_each(Statuses(selection.clone()))
        .await
        .into_iter()
        .flat_map(|(_, it)| it)
        .flatten();
    let mut heard = HashMap::<_, _>::from_iter(
        answers.map(|it| ((it.tiers.topic.clone(), it.tiers.partition), it)),
    );
    let standing = |(hosted, partition): (&Hosted, u32)| {
        let topic = hosted.topic.name.to_string();
        heard.remove(&(topic.clone(), partition)).unwrap_or_else(|| {
            let reason = match hosted.topic.partitions[partition as usize].leader {
                Some(leader) => format!("its leader, broker {}, is not serving it", leader.0),
                None => "it has no leader".into(),
            };
            let tiers = PartitionStatus {
                topic,
                partition,
                state: "offline".into(),
                reason,
                ..Default::default()
            };
            Standing { tiers, offsets: None }
        })
    };
    Ok(selection.partitions(&catalog).map(standing).collect())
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
