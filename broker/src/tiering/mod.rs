//! The broker's side of the bucket: its metadata there, and what operators ask of it.

mod flush;
mod publisher;
mod status;
mod verify;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_protocol::ErrorCode;
use tierlog_storage::Log;

use crate::partitions::{Catalog, Hosted};
use crate::refusal::Refusal;
pub use flush::{Flush, Flushed, flush, flush_logs};
pub use publisher::Publisher;
pub use status::{PartitionStatus, Standing, Statuses, status};
pub use verify::{Sweep, Swept, Verified, Verify, sweep, verify};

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

impl From<Refusal> for TierError {
    fn from(refusal: Refusal) -> Self {
        Self::Unavailable(refusal.to_string())
    }
}

impl From<TierError> for Refusal {
    fn from(error: TierError) -> Self {
        Self::new(ErrorCode::KafkaStorageError, error)
    }
}

impl Selection {
    fn check(&self, catalog: &Catalog) -> Result<(), TierError> {
        match (&self.topic, self.partition) {
            (None, Some(_)) => Err(TierError::Unknown("a partition needs its topic".into())),
            (Some(topic), index) if self.partitions(catalog).next().is_none() => {
                let part = index.map(|index| format!(" with a partition {index}"));
                Err(TierError::Unknown(format!(
                    "there is no topic {topic:?}{}",
                    part.unwrap_or_default()
                )))
            }
            _ => Ok(()),
        }
    }

    /// In order of topic and partition.
    fn partitions<'a>(&self, catalog: &'a Catalog) -> impl Iterator<Item = (&'a Hosted, u32)> {
        let names = catalog.image.topics().map(|topic| &*topic.name);
        let names = names.filter(|name| self.topic.as_deref().is_none_or(|topic| topic == *name));
        let indexes = |hosted: &'a Arc<Hosted>| {
            (0..hosted.topic.partitions.len() as u32).map(|it| (&**hosted, it))
        };
        let all = names.filter_map(|name| catalog.by_name(name).ok()).flat_map(indexes);
        all.filter(|(_, index)| self.partition.is_none_or(|it| it == *index))
    }

    /// Those that this broker leads.
    fn logs<'a>(&self, catalog: &'a Catalog) -> impl Iterator<Item = (&'a Hosted, &'a Arc<Log>)> {
        self.partitions(catalog).filter_map(|(hosted, index)| {
            Some((hosted, hosted.led(index.cast_signed()).ok()?.log()))
        })
    }
}
