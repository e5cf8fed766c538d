//! Removes what deleted topics leave behind, and then their tombstones.
//!
//! The disk and the bucket have a loop each, so that a bucket outage does not hold up the disk.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tierlog_protocol::TopicId;
use tokio::sync::watch;

use crate::broker::Broker;
use crate::metadata::{Image, Tombstone};

const RETRY_DELAY: Duration = Duration::from_secs(2);

pub async fn run(broker: Arc<Broker>) {
    let (off_disk, awaiting_bucket) = watch::channel(HashSet::new());
    tokio::join!(clear_disk(&broker, off_disk), clear_bucket(&broker, awaiting_bucket));
}

async fn clear_disk(broker: &Broker, off_disk: watch::Sender<HashSet<TopicId>>) {
    let mut images = broker.metadata.subscribe();
    loop {
        let image = images.borrow_and_update().clone();
        broker.partitions.refresh(&broker.metadata);
        let (mut cleared, mut failed) = (HashSet::new(), false);
        for &Tombstone { id, partitions, .. } in image.tombstones() {
            let known = off_disk.borrow().contains(&id);
            if !known && let Err(fault) = broker.storage.remove_from_disk(id, partitions).await {
                tracing::warn!(topic = %id, "cannot remove a deleted topic's files yet: {fault}");
                failed = true;
                continue;
            }
            cleared.insert(id);
        }
        off_disk.send_replace(cleared);
        if !await_next_round(failed, &mut images).await {
            return;
        }
    }
}

async fn clear_bucket(broker: &Broker, mut off_disk: watch::Receiver<HashSet<TopicId>>) {
    loop {
        let (ready, image) = (off_disk.borrow_and_update().clone(), broker.metadata.image());
        let mut failed = false;
        for tombstone in image.tombstones().filter(|tombstone| ready.contains(&tombstone.id)) {
            if let Err(error) = bury(broker, &image, tombstone).await {
                tracing::warn!(topic = %tombstone.id, "cannot remove a deleted topic's objects yet: {error}");
                failed = true;
            }
        }
        if !await_next_round(failed, &mut off_disk).await {
            return;
        }
    }
}

/// Each broker signs off when it has no more files or uploads. The controller deletes the objects
/// once all that are up have, and keeps the tombstone for the others to find.
async fn bury(broker: &Broker, image: &Image, tombstone: &Tombstone) -> anyhow::Result<()> {
    let (id, own) = (tombstone.id, broker.node);
    broker.storage.forget(id).await;
    let is_due = image.controller == Some(own)
        && !tombstone.is_buried
        && tombstone.holders.iter().all(|&node| node == own || !image.is_up(node));
    if is_due {
        // Until then, a restore would bring the topic back without its objects.
        broker.publisher.published(image.edited).await;
        broker.storage.remove_from_bucket(id, broker.meters.own()).await?;
        broker.meters.note_purged(id, broker.storage.time().now());
    }
    let sign_off = |image: &Image| {
        let Some(old) = image.tombstones().find(|it| it.id == id) else {
            return Ok((Vec::new(), ()));
        };
        let holders =
            old.holders.iter().copied().filter(|&node| node != own && image.member(node).is_some());
        let new = Tombstone {
            holders: holders.collect(),
            is_buried: old.is_buried || is_due,
            ..old.clone()
        };
        let mut writes = Vec::new();
        if new.is_buried && new.holders.is_empty() {
            writes = image.delete_pages(id);
            writes.push(image.write_tombstone(id, None));
        } else if (&new.holders, new.is_buried) != (&old.holders, old.is_buried) {
            writes.push(image.write_tombstone(id, Some(&new)));
        }
        Ok((writes, ()))
    };
    Ok(broker.metadata.change(sign_off).await?)
}

/// Returns `false` if there will be no more work.
async fn await_next_round<T>(failed: bool, work: &mut watch::Receiver<T>) -> bool {
    if failed {
        tokio::time::sleep(RETRY_DELAY).await;
    }
    failed || work.changed().await.is_ok()
}
