//! The broker's side of the bucket: its metadata there, and what operators ask of it.

mod flush;
mod publisher;
mod status;
mod verify;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_storage::Log;

use crate::partitions::{Catalog, Hosted};
pub use flush::{Flushed, flush, flush_logs};
pub use publisher::Publisher;
pub use status::{PartitionStatus, status};
pub use verify::{Swept, Verified, sweep, verify};

/// Which partitions a command is about. By default, all.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Selection {
    pub topic: Option<String>,
    pub partition: Option<u32>,
}

#[derive(Debug, thiserror::Error)]
pub enum TierError {
    #[error("{0}")]
    Unknown(String),
    #[error("{0}")]
    Unavailable(String),
}

impl Selection {
    /// In order of topic and partition.
    fn logs<'a>(&self, catalog: &'a Catalog) -> Result<Vec<(&'a Hosted, &'a Arc<Log>)>, TierError> {
        let names = catalog.image.topics().map(|topic| &*topic.name);
        let names = names.filter(|name| self.topic.as_deref().is_none_or(|topic| topic == *name));
        let topics = names.filter_map(|name| catalog.by_name(name).ok());
        let logs = topics.flat_map(|hosted| hosted.logs().map(move |log| (&**hosted, log)));
        let logs: Vec<_> = logs
            .filter(|(_, log)| self.partition.is_none_or(|index| index == log.id().index))
            .collect();
        match (&self.topic, self.partition) {
            (None, Some(_)) => Err(TierError::Unknown("a partition needs its topic".into())),
            (Some(topic), index) if logs.is_empty() => {
                let part = index.map(|index| format!(" with a partition {index}"));
                Err(TierError::Unknown(format!(
                    "there is no topic {topic:?}{}",
                    part.unwrap_or_default()
                )))
            }
            _ => Ok(logs),
        }
    }
}
