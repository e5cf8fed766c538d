//! The cluster's metadata: a store, and an image of it that follows its watch.

pub mod controller;
mod documents;
mod image;
mod members;
mod partition;
mod placement;
mod producer_ids;
#[cfg(test)]
pub mod tests;
mod topics;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tierlog_metastore::{
    Fence, MAX_BYTES, MAX_KEYS, MetadataStore, StoreError, Transaction, Update,
};
use tierlog_protocol::ErrorCode;
use tierlog_storage::Fault;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::{Mutex, SetOnce, watch};
use tokio::time::timeout;

use crate::refusal::Refusal;
pub use controller::{Decision, NewTopic, Replicas};
pub use documents::Document;
pub use image::{Cluster, Image, Scope, Tombstone};
pub use members::{Member, Presence, Secret};
pub use partition::{Data, Move, Nodes, Partition};
pub use placement::Planner;
pub use producer_ids::ProducerIds;
pub use tierlog_metastore::{Embedded, Revision, Write};
pub use topics::Topic;

/// For a change to have its turn and be made, and for the image to show a commit.
const CHANGE_PATIENCE: Duration = Duration::from_secs(30);
const WATCH_PATIENCE: Duration = Duration::from_secs(10);
/// What a transaction's fences may take of it.
const FENCE_BYTES: usize = 32 << 10;

#[derive(Clone, Debug)]
pub struct Metadata {
    store: Arc<dyn MetadataStore>,
    image: watch::Receiver<Arc<Image>>,
    /// This broker's changes take turns, so that each decides on the outcome of the last.
    changing: Arc<Mutex<()>>,
    failure: Arc<SetOnce<Fault>>,
}

impl Metadata {
    pub async fn open(store: Arc<dyn MetadataStore>) -> anyhow::Result<Self> {
        let mut updates = store.watch().await?;
        let mut image = Image::default();
        image.apply(updates.recv().await.context("the metadata store closed")?)?;
        let ((publisher, image), failure) = (watch::channel(Arc::new(image)), Arc::default());
        tokio::spawn(follow(updates, publisher, Arc::clone(&failure)));
        Ok(Self { store, image, changing: Arc::default(), failure })
    }

    pub fn store(&self) -> &dyn MetadataStore {
        &*self.store
    }

    pub fn image(&self) -> Arc<Image> {
        self.image.borrow().clone()
    }

    /// An image with all that any broker had committed when this was called.
    pub async fn latest(&self) -> Result<Arc<Image>, Refusal> {
        self.reach(self.store.revision().await?).await.map(|()| self.image())
    }

    /// The same, once any change that this broker has under way has been made.
    pub async fn settled(&self) -> Result<Arc<Image>, Refusal> {
        let _turn = self.changing.lock().await;
        self.latest().await
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Image>> {
        self.image.clone()
    }

    /// Returns if the store comes to hold something that this broker cannot read.
    pub async fn failed(&self) -> Fault {
        self.failure.wait().await.clone()
    }

    /// Commits what `decide` returns, asking again if the image that it saw was stale. Returns once
    /// the image shows the change.
    pub async fn change<T>(&self, decide: impl Fn(&Image) -> Decision<T>) -> Result<T, Refusal> {
        let changing = async {
            let _turn = self.changing.lock().await;
            loop {
                let (writes, result) = decide(&self.image())?;
                if writes.is_empty() || self.commit(writes.into()).await? {
                    return Ok(result);
                }
            }
        };
        timeout(CHANGE_PATIENCE, changing).await.unwrap_or_else(|_| Err(late()))
    }

    /// Commits what `decide` returns until that is nothing. The writes need not apply together.
    pub async fn converge(
        &self,
        mut decide: impl FnMut(&Image) -> Vec<Write>,
    ) -> Result<(), Refusal> {
        loop {
            let writes = decide(&self.image());
            if writes.is_empty() {
                return Ok(());
            }
            for transaction in transactions(writes, &[]) {
                self.commit(transaction).await?;
            }
        }
    }

    /// Commits writes that need not apply together, in order, and stops at one that is stale.
    pub async fn commit_each(&self, writes: Vec<Write>) -> Result<(), Refusal> {
        for transaction in transactions(writes, &[]) {
            if !self.commit(transaction).await? {
                return Err(Refusal::new(
                    ErrorCode::NotController,
                    "The metadata changed meanwhile.",
                ));
            }
        }
        Ok(())
    }

    /// Returns whether it applied, once the image shows that or whatever beat it.
    pub async fn commit(&self, transaction: Transaction) -> Result<bool, Refusal> {
        let outcome = self.store.commit(transaction).await?;
        self.reach(outcome.revision).await.map(|()| outcome.applied)
    }

    async fn reach(&self, revision: Revision) -> Result<(), Refusal> {
        let mut image = self.subscribe();
        let reached =
            timeout(WATCH_PATIENCE, image.wait_for(|image| revision <= image.revision)).await;
        reached.is_ok_and(|reached| reached.is_ok()).then_some(()).ok_or_else(late)
    }
}

/// As few as the store allows, each behind all of `fences`.
pub fn transactions(mut writes: Vec<Write>, fences: &[Fence]) -> Vec<Transaction> {
    let mut transactions = Vec::new();
    while !writes.is_empty() {
        let mut bytes = FENCE_BYTES;
        let fits = |write: &&Write| {
            bytes += write.size();
            bytes <= MAX_BYTES
        };
        let count =
            writes.iter().take(MAX_KEYS.saturating_sub(fences.len())).take_while(fits).count();
        let writes = writes.drain(..count.max(1)).collect();
        transactions.push(Transaction { fences: fences.to_vec(), writes, lease: None });
    }
    transactions
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        let code = match error {
            StoreError::TooLarge => ErrorCode::PolicyViolation,
            StoreError::LeaseEnded => ErrorCode::NotController,
            StoreError::WentBack | StoreError::Unavailable(_) => ErrorCode::RequestTimedOut,
        };
        Self::new(code, error)
    }
}

fn late() -> Refusal {
    Refusal::new(ErrorCode::RequestTimedOut, "The metadata store did not answer in time.")
}

async fn follow(
    mut updates: UnboundedReceiver<Update>,
    publisher: watch::Sender<Arc<Image>>,
    failure: Arc<SetOnce<Fault>>,
) {
    while let Some(first) = updates.recv().await {
        let mut image = Image::clone(&publisher.borrow());
        let mut waiting = [first].into_iter().chain(std::iter::from_fn(|| updates.try_recv().ok()));
        if let Err(fault) = waiting.try_for_each(|update| image.apply(update)) {
            return drop(failure.set(fault));
        }
        publisher.send_replace(Arc::new(image));
    }
}
