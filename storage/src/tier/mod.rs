//! The bucket: what is in it, and how it is reached.
//!
//! ```text
//! marker                                                      the cluster that owns this prefix
//! owner/<generation>                                          a restore that took it over
//! metadata/<epoch>-<revision>                                 a snapshot of the cluster's metadata
//! topics/<topic id>/<partition>/segments/<epoch>-<sequence>   segments, each followed by its footer
//! topics/<topic id>/<partition>/pages/<epoch>-<sequence>      a full page of the list of segments
//! topics/<topic id>/<partition>/manifests/<epoch>-<sequence>  the pages, and the newest segments
//! ```
//!
//! No object is overwritten, and the manifest with the highest name is the truth.

mod bucket;
mod class;
mod connect;
mod counting;
mod download;
mod erase;
mod explain;
mod footer;
mod location;
pub mod manifest;
pub mod manifest_store;
mod ownership;
mod patience;
mod shelf;
mod snapshots;
pub mod stride;

use std::fmt;

use serde::{Deserialize, Serialize};
use tierlog_protocol::{LeaderEpoch, PartitionId, TopicId};

pub use bucket::Bucket;
pub use class::{ClassError, StorageClass};
pub use connect::{Environment, SetupError};
pub use download::{Downloads, Source};
pub use footer::{CHECKED_BYTES, Footer};
pub use location::{BucketUrl, Cloud};
pub use manifest::{Manifest, PAGE_SEGMENTS, RemoteSegment, Revision};
pub use ownership::{Marker, MarkerError, Owned};

/// Unique among a partition's objects: only one run of one broker writes in an epoch.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Name {
    pub epoch: LeaderEpoch,
    pub sequence: u64,
}

impl Name {
    pub fn of_key(key: &str) -> Option<Self> {
        let (epoch, sequence) = key.rsplit('/').next()?.split_once('-')?;
        Some(Self {
            epoch: LeaderEpoch::new(epoch.parse().ok()?)?,
            sequence: sequence.parse().ok()?,
        })
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:010}-{:012}", self.epoch.get(), self.sequence)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Segment,
    Page,
    Manifest,
}

impl Kind {
    pub fn prefix(self, partition: PartitionId) -> String {
        let folder = match self {
            Self::Segment => "segments",
            Self::Page => "pages",
            Self::Manifest => "manifests",
        };
        format!("{}/{folder}", partition_prefix(partition))
    }

    pub fn key(self, partition: PartitionId, name: Name) -> String {
        format!("{}/{name}", self.prefix(partition))
    }
}

pub fn topic_prefix(topic: TopicId) -> String {
    format!("topics/{topic}")
}

pub fn partition_prefix(partition: PartitionId) -> String {
    format!("{}/{}", topic_prefix(partition.topic), partition.index)
}
