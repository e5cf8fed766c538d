//! The object that ties a bucket to one cluster's data.

use tierlog_protocol::ClusterId;

use crate::fault::Fault;
use crate::format::Format;

pub(super) const MARKER: Format = Format { magic: *b"TLBK", version: 1 };

#[derive(Clone, Copy, Debug)]
pub struct Marker {
    pub cluster: ClusterId,
    /// Each move to another bucket adds a marker there, which the bucket left behind then lacks.
    pub moves: u32,
}

impl Marker {
    pub(super) fn key(self) -> String {
        if self.moves == 0 { "marker".into() } else { format!("marker-{}", self.moves) }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum MarkerError {
    #[error("it holds the data of another Tierlog cluster, {0}")]
    Foreign(ClusterId),
    #[error("it lacks this data directory's marker")]
    Missing,
    #[error(transparent)]
    Fault(#[from] Fault),
}
