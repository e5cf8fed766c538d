//! The cluster's metadata: a store, and an image of it that follows its watch.

pub mod controller;
mod documents;
mod image;
mod producer_ids;

use std::sync::Arc;

use anyhow::Context;
use tierlog_metastore::{MAX_BYTES, MAX_KEYS, MetadataStore, StoreError, Update};
use tierlog_protocol::ErrorCode;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::{Mutex, watch};

use crate::refusal::Refusal;
pub use controller::{Decision, NewTopic};
pub use documents::Document;
pub use image::{Cluster, Image, Partition, Scope, Tombstone, Topic};
pub use producer_ids::ProducerIds;
pub use tierlog_metastore::{Embedded, Revision, Write};

#[derive(Debug)]
pub struct Metadata {
    store: Box<dyn MetadataStore>,
    image: watch::Receiver<Arc<Image>>,
    /// Changes take turns, so that each decides on the outcome of the last.
    changing: Mutex<()>,
}

impl Metadata {
    pub async fn open(store: impl MetadataStore + 'static) -> anyhow::Result<Self> {
        let mut updates = store.watch().await?;
        let mut image = Image::default();
        image.apply(updates.recv().await.context("the metadata store closed")?)?;
        let (publisher, image) = watch::channel(Arc::new(image));
        tokio::spawn(follow(updates, publisher));
        Ok(Self { store: Box::new(store), image, changing: Mutex::new(()) })
    }

    pub fn image(&self) -> Arc<Image> {
        self.image.borrow().clone()
    }

    /// The image, once any change that is under way has been made.
    pub async fn settled(&self) -> Arc<Image> {
        let _turn = self.changing.lock().await;
        self.image()
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Image>> {
        self.image.clone()
    }

    /// Commits what `decide` returns, asking again if the image that it saw was stale. Returns once
    /// the image shows the change.
    pub async fn change<T>(&self, decide: impl Fn(&Image) -> Decision<T>) -> Result<T, Refusal> {
        let _turn = self.changing.lock().await;
        loop {
            let (writes, result) = decide(&self.image())?;
            if writes.is_empty() || self.commit(writes).await? {
                return Ok(result);
            }
        }
    }

    /// Commits writes that need not apply together, in as few transactions as the store allows.
    pub async fn commit_each(&self, mut writes: Vec<Write>) -> Result<(), Refusal> {
        while !writes.is_empty() {
            let mut bytes = 0;
            let fits = |write: &&Write| {
                bytes += write.size();
                bytes <= MAX_BYTES
            };
            let count = writes.iter().take(MAX_KEYS).take_while(fits).count().max(1);
            if !self.commit(writes.drain(..count).collect()).await? {
                return Err(Refusal::new(
                    ErrorCode::NotController,
                    "The metadata changed meanwhile.",
                ));
            }
        }
        Ok(())
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<bool, Refusal> {
        let outcome = self.store.commit(writes.into()).await.map_err(|error| match error {
            StoreError::TooLarge => Refusal::new(ErrorCode::PolicyViolation, error),
            StoreError::LeaseEnded => Refusal::new(ErrorCode::NotController, error),
            StoreError::Unavailable(_) => {
                tracing::error!("{error}");
                Refusal::new(ErrorCode::RequestTimedOut, error)
            }
        })?;
        let mut image = self.subscribe();
        image
            .wait_for(|image| outcome.revision <= image.revision)
            .await
            .map_err(|_| ErrorCode::RequestTimedOut)?;
        Ok(outcome.applied)
    }
}

async fn follow(mut updates: UnboundedReceiver<Update>, publisher: watch::Sender<Arc<Image>>) {
    while let Some(update) = updates.recv().await {
        let mut image = Image::clone(&publisher.borrow());
        if let Err(fault) = image.apply(update) {
            return tracing::error!("the metadata can no longer be followed: {fault}");
        }
        publisher.send_replace(Arc::new(image));
    }
}
