//! What can go wrong beneath a log.

use std::fmt::Display;
use std::io;
use std::sync::Arc;

/// One variant for each thing that an operator can do about it. Clients always just retry.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    /// The disk refused. A [`crate::Disk`] names the path in its errors.
    #[error(transparent)]
    Disk(Arc<io::Error>),

    #[error("the disk budget is spent, or the disk is full")]
    Full,

    /// The broker must stop.
    #[error("another broker has restored this bucket, so this data directory is out of date")]
    Deposed,

    /// The bucket may recover by itself.
    #[error("cannot {action} {key} in the bucket: {cause}")]
    Bucket { action: &'static str, key: Arc<str>, cause: Arc<str> },

    /// Retrying will not help.
    #[error("{place} is damaged: {cause}")]
    Damaged { place: Arc<str>, cause: Arc<str> },

    #[error(
        "{place} has format version {found}, and this Tierlog reads up to {known}: upgrade Tierlog"
    )]
    TooNew { place: Arc<str>, found: u16, known: u16 },

    /// Another broker leads the partition by now, or this one no longer follows that leader.
    #[error("the partition's leader has changed")]
    NotLeader,

    /// The topic was deleted, or the broker is stopping.
    #[error("the partition is closed")]
    Closed,
}

impl Fault {
    pub fn damaged(place: impl Display, cause: impl Display) -> Self {
        Self::Damaged { place: place.to_string().into(), cause: cause.to_string().into() }
    }

    pub(crate) fn is_missing_file(&self) -> bool {
        matches!(self, Self::Disk(error) if error.kind() == io::ErrorKind::NotFound)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Disk(Arc::new(error))
    }
}

/// Runs `work` where it may wait for the disk.
pub(crate) async fn blocking<T: Send + 'static, E: From<Fault> + Send + 'static>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, E> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Fault::Closed)?
}
