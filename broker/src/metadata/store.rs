//! The seam beneath all metadata: a versioned key-value store with etcd's meaning and limits.

use std::fmt::Debug;

use async_trait::async_trait;
use tokio::sync::mpsc::UnboundedReceiver;

pub const MAX_WRITES: usize = 128;
pub const MAX_BYTES: usize = 1536 << 10;

/// Counts the store's transactions. A key that is absent has revision zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Revision(pub u64);

/// One part of a transaction.
#[derive(Clone, Debug)]
pub struct Write {
    pub key: String,
    /// The transaction applies only if this is when the key last changed.
    pub expected: Revision,
    /// `None` deletes the key.
    pub value: Option<Vec<u8>>,
}

impl Write {
    pub fn size(&self) -> usize {
        self.key.len() + self.value.as_ref().map_or(0, Vec::len)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub key: String,
    pub revision: Revision,
    pub value: Option<Vec<u8>>,
}

/// All that changed up to a revision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Update {
    pub revision: Revision,
    pub events: Vec<Event>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub applied: bool,
    /// The store's revision afterwards.
    pub revision: Revision,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("a change to the metadata may have {MAX_WRITES} keys and {MAX_BYTES} bytes at most")]
    TooLarge,
    /// The transaction may or may not have applied.
    #[error("the metadata store failed: {0}")]
    Unavailable(String),
}

#[async_trait]
pub trait MetadataStore: Debug + Send + Sync {
    /// Yields everything that is stored as one update, and then each transaction in order.
    async fn watch(&self) -> Result<UnboundedReceiver<Update>, StoreError>;

    /// Applies all of `writes` durably, or none.
    async fn commit(&self, writes: Vec<Write>) -> Result<Outcome, StoreError>;
}
