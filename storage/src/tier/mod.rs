//! The bucket: what is in it, and how it is reached.
//!
//! ```text
//! marker                                                      the cluster that owns this prefix
//! topics/<topic id>/<partition>/segments/<epoch>-<sequence>   a segment's bytes, then its footer
//! topics/<topic id>/<partition>/pages/<epoch>-<sequence>      a full page of the list of segments
//! topics/<topic id>/<partition>/manifests/<epoch>-<sequence>  the pages, and the newest segments
//! ```
//!
//! No object is overwritten, and the manifest with the highest name is the truth.

mod bucket;
mod connect;
mod counting;
mod download;
mod explain;
mod footer;
mod manifest;
pub mod manifest_store;
mod marker;
mod shelf;
mod stride;

use std::fmt;

use serde::{Deserialize, Serialize};
use tierlog_protocol::{LeaderEpoch, PartitionId, TopicId};

pub use bucket::Bucket;
pub use connect::{BucketUrl, SetupError};
pub use download::{Downloads, Source};
pub use footer::Footer;
pub use manifest::{Manifest, RemoteSegment, Revision};
pub use marker::{Marker, MarkerError};

/// Unique among a partition's objects: only one run of one broker writes in an epoch.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Name {
    pub epoch: LeaderEpoch,
    pub sequence: u64,
}

impl Name {
    fn parse(text: &str) -> Option<Self> {
        let (epoch, sequence) = text.split_once('-')?;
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
        format!("{}/{}/{folder}", topic_prefix(partition.topic), partition.index)
    }

    pub fn key(self, partition: PartitionId, name: Name) -> String {
        format!("{}/{name}", self.prefix(partition))
    }
}

pub fn topic_prefix(topic: TopicId) -> String {
    format!("topics/{topic}")
}
