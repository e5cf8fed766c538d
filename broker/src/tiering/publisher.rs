//! Keeps a snapshot of the metadata in the bucket, and watches for a broker that takes it over.
//!
//! A partition uploads nothing until a snapshot describes it, and a deleted topic's objects stay
//! until one says that it is gone. So a restore never meets a topic that it cannot make sense of.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tierlog_storage::Fault;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::broker::Broker;
use crate::metadata::{Image, Revision};

const OWNERSHIP_INTERVAL: Duration = Duration::from_secs(10);
const RETRY_DELAY: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub struct Publisher {
    /// Of the snapshot in the bucket.
    revision: watch::Sender<Revision>,
    /// Whether this broker put it there.
    is_own: AtomicBool,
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

    /// Puts the latest metadata in the bucket, unless it is there or that is another broker's job.
    pub async fn publish(broker: &Broker) -> Result<(), Fault> {
        broker.partitions.refresh(&broker.metadata);
        let (catalog, publisher, meter) =
            (broker.partitions.catalog(), &broker.publisher, broker.meters.own());
        let (image, bucket, time) =
            (&catalog.image, broker.storage.bucket(), broker.storage.time());
        let mut published = *publisher.revision.borrow();
        if image.controller != Some(broker.node) {
            if publisher.is_own.swap(false, Ordering::Relaxed) {
                meter.update(time.now(), |levels| levels.remote = 0);
            }
            published = published.max(image.published);
        } else if published < image.edited || !publisher.is_own.load(Ordering::Relaxed) {
            let number = broker.cluster.revision_base + image.revision.0;
            let stored = bucket.put_snapshot(number, image.snapshot().into(), meter).await?;
            meter.update(time.now(), |levels| levels.remote = stored);
            publisher.is_own.store(true, Ordering::Relaxed);
            published = image.revision;
        }
        let described =
            catalog.topics().filter(|it| image.topic_revision(&it.topic.name) <= published);
        described.flat_map(|hosted| hosted.all_held()).for_each(|(log, _)| log.announce());
        publisher.revision.send_if_modified(|old| std::mem::replace(old, published) != published);
        if broker.is_lone() || published <= image.published {
            return Ok(());
        }
        let tell = |image: &Image| {
            Ok((
                Vec::from_iter(
                    (image.published < published).then(|| image.write_published(published)),
                ),
                (),
            ))
        };
        broker.metadata.change(tell).await.map_err(|refusal| Fault::Bucket {
            action: "announce",
            key: "the metadata".into(),
            cause: refusal.to_string().into(),
        })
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
