//! Keeps a snapshot of the metadata in the bucket, and watches for a broker that takes it over.
//!
//! A partition uploads nothing until a snapshot describes it, and a deleted topic's objects stay
//! until one says that it is gone. So a restore never meets a topic that it cannot make sense of.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tierlog_storage::Fault;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::broker::Broker;
use crate::metadata::Revision;

const OWNERSHIP_INTERVAL: Duration = Duration::from_secs(10);
const RETRY_DELAY: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub struct Publisher {
    /// Of the snapshot in the bucket.
    revision: watch::Sender<Revision>,
    /// Why the last attempt failed.
    trouble: Mutex<Option<Fault>>,
}

impl Publisher {
    pub async fn run(broker: Arc<Broker>) {
        let (mut changes, publisher) = (broker.metadata.subscribe(), &broker.publisher);
        loop {
            changes.mark_unchanged();
            let outcome = Self::publish(&broker).await;
            let earlier = std::mem::replace(&mut *publisher.trouble.lock(), outcome.clone().err());
            if let Err(fault) = outcome {
                broker.storage.stats().bucket_failures.add(1);
                if earlier.is_none() {
                    tracing::warn!("tiering is held up, and will keep trying: {fault}");
                }
                sleep(RETRY_DELAY).await;
                continue;
            }
            // Changes that come in a burst share a snapshot.
            sleep(broker.settings.tier_interval.min(RETRY_DELAY)).await;
            while timeout(OWNERSHIP_INTERVAL, changes.changed()).await.is_err() {
                // Storage takes note of a new owner, and uploads report any other fault.
                broker.storage.bucket().confirm(broker.meters.own()).await.ok();
            }
        }
    }

    /// Puts the latest metadata in the bucket, unless it is there.
    pub async fn publish(broker: &Broker) -> Result<(), Fault> {
        broker.partitions.refresh(&broker.metadata);
        let (catalog, publisher) = (broker.partitions.catalog(), &broker.publisher);
        let (image, bucket) = (&catalog.image, broker.storage.bucket());
        if !publisher.has(image.revision) {
            let snapshot = image.snapshot().into();
            let meter = broker.meters.own();
            let stored = bucket.put_snapshot(image.revision.0, snapshot, meter).await?;
            meter.update(broker.storage.time().now(), |levels| levels.remote = stored);
            catalog.logs().for_each(|log| log.announce());
            publisher.revision.send_replace(image.revision);
        }
        Ok(())
    }

    pub fn has(&self, revision: Revision) -> bool {
        revision <= *self.revision.borrow()
    }

    /// Returns once the bucket has the metadata as of `revision`, or later.
    pub async fn published(&self, revision: Revision) {
        self.revision.subscribe().wait_for(|published| revision <= *published).await.ok();
    }

    pub fn trouble(&self) -> Option<Fault> {
        self.trouble.lock().clone()
    }
}
