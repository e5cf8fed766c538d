//! The seam beneath all metadata: a versioned key-value store with etcd's meaning and limits.
//!
//! [`Embedded`] is a file, and [`Etcd`] a part of an etcd cluster. One suite tests both.
//!
//! This crate is internal to Tierlog and has no stable API.

#![deny(clippy::unwrap_used, clippy::panic)]

mod embedded;
pub mod etcd;
mod transaction;

use std::fmt::Debug;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::mpsc::UnboundedReceiver;

pub use embedded::Embedded;
pub use etcd::Etcd;
pub use transaction::{Fence, MAX_BYTES, MAX_KEYS, Transaction, Write};

/// Rises with each transaction, though not always by one. A key that is absent has revision zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Revision(pub u64);

/// Keeps keys in being for as long as it is renewed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lease(i64);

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
    /// Every watch reaches this. It then shows the transaction, or else any that beat it.
    pub revision: Revision,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("a change to the metadata may have {MAX_KEYS} keys and {MAX_BYTES} bytes at most")]
    TooLarge,
    /// Nothing was changed.
    #[error("the lease has ended")]
    LeaseEnded,
    /// It was emptied, or put back from a snapshot.
    #[error("etcd has lost some or all of the cluster's metadata")]
    WentBack,
    /// The transaction may or may not have applied.
    #[error("the metadata store failed: {0}")]
    Unavailable(String),
}

#[async_trait]
pub trait MetadataStore: Debug + Send + Sync {
    /// Yields everything that is stored as one update, and then each transaction in order. After a
    /// long outage, one update may stand for many transactions.
    async fn watch(&self) -> Result<UnboundedReceiver<Update>, StoreError>;

    /// Applies all of it durably, or none.
    async fn commit(&self, transaction: Transaction) -> Result<Outcome, StoreError>;

    /// A revision that every watch reaches, and that has all which was committed before this call.
    async fn revision(&self) -> Result<Revision, StoreError>;

    /// Drops the history before `revision`. A watch that is further behind lists everything again.
    async fn compact(&self, revision: Revision) -> Result<(), StoreError>;

    /// The lease lasts at least `term` from the moment of this call, and of each renewal.
    async fn grant(&self, term: Duration) -> Result<Lease, StoreError>;

    async fn renew(&self, lease: Lease) -> Result<(), StoreError>;

    /// Ends it now, unless it has ended.
    async fn revoke(&self, lease: Lease) -> Result<(), StoreError>;
}
