//! Holds a log's manifest against its objects: to report what is wrong, and to sweep orphans.

use std::collections::HashMap;
use std::sync::Arc;

use tierlog_protocol::{LeaderEpoch, Offset};

use super::Log;
use super::upload::Uploader;
use crate::fault::Fault;
use crate::plan;
use crate::tier::{self, Name};

/// What a listing of a partition's objects shows.
#[derive(Debug, Default)]
pub struct Inventory {
    /// The objects that the manifest names, and their bytes.
    pub objects: usize,
    pub bytes: u64,
    /// Those among them that are missing or have the wrong size.
    pub damage: Vec<Fault>,
    /// The keys of the objects that nothing names, left by a broker that died in mid-upload.
    pub orphans: Vec<String>,
    /// The bytes of all that was listed, and those that the log's meter counts.
    pub listed_bytes: u64,
    pub metered_bytes: u64,
}

/// What reading a stretch of a partition's objects shows.
#[derive(Debug, Default)]
pub struct Checked {
    pub bytes: u64,
    pub damage: Vec<Fault>,
    /// Where to go on, unless this was the last stretch.
    pub next: Option<Offset>,
}

impl Log {
    pub async fn inventory(self: &Arc<Self>) -> Result<Inventory, Fault> {
        self.manifest().await?;
        self.take_stock(&mut *self.uploader().await?).await
    }

    /// Downloads about `max_bytes` of segments from `offset` on, and checks every byte.
    pub async fn check_objects(
        self: &Arc<Self>,
        offset: Offset,
        max_bytes: u64,
    ) -> Result<Checked, Fault> {
        let (manifest, mut checked, mut last) = (self.manifest().await?, Checked::default(), None);
        for &segment in manifest.segments_from(offset) {
            if last.replace(segment.object) == Some(segment.object) {
                continue;
            }
            if max_bytes <= checked.bytes {
                checked.next = Some(segment.summary.base());
                break;
            }
            checked.bytes += segment.object_bytes;
            match self.source(segment).check().await {
                // An object that has expired or been replaced meanwhile is missing for good reason.
                Err(damage @ Fault::Damaged { .. }) => {
                    let is_current = self.manifest().await?.find(&segment.summary) == Some(segment);
                    checked.damage.extend(is_current.then_some(damage));
                }
                outcome => outcome?,
            }
        }
        Ok(checked)
    }

    /// Deletes the orphans, and returns how many there were.
    pub async fn sweep(self: &Arc<Self>) -> Result<usize, Fault> {
        self.manifest().await?;
        self.sweep_with(&mut *self.uploader().await?).await
    }

    pub(super) async fn sweep_if_due(
        self: &Arc<Self>,
        uploader: &mut Uploader,
    ) -> Result<(), Fault> {
        let (now, epoch) = (self.shared.time.now(), uploader.epoch);
        if epoch == LeaderEpoch::FIRST {
            uploader.swept.get_or_insert(now);
        }
        if plan::is_sweep_due(uploader.swept, now) && self.has_committed_in(epoch)? {
            self.sweep_with(uploader).await?;
        }
        Ok(())
    }

    async fn sweep_with(self: &Arc<Self>, uploader: &mut Uploader) -> Result<usize, Fault> {
        let mut orphans = self.take_stock(uploader).await?.orphans;
        let (bucket, epoch) = (&self.shared.bucket, uploader.epoch);
        if !orphans.is_empty() && !self.has_committed_in(epoch)? {
            // One of them may be the highest manifest, which only a higher one makes dispensable.
            self.commit(uploader, Vec::new()).await?;
            orphans = self.take_stock(uploader).await?.orphans;
        }
        let (count, owned) = (orphans.len(), self.confirm(epoch).await?);
        bucket.delete(owned, orphans, &self.meter).await?;
        bucket.delete_drafts(owned, &tier::partition_prefix(self.id)).await?;
        self.collect(uploader, Some(owned)).await?;
        self.shared.stats.swept_objects.add(count as u64);
        uploader.swept = Some(self.shared.time.now());
        Ok(count)
    }

    fn has_committed_in(&self, epoch: LeaderEpoch) -> Result<bool, Fault> {
        Ok(self.manifest_in(epoch)?.name().is_some_and(|name| name.epoch == epoch))
    }

    async fn take_stock(self: &Arc<Self>, uploader: &mut Uploader) -> Result<Inventory, Fault> {
        self.settle(uploader).await?;
        let (manifest, prefix) =
            (self.manifest_in(uploader.epoch)?, tier::partition_prefix(self.id));
        let mut listed: HashMap<_, _> =
            self.shared.bucket.list(&prefix, &self.meter).await?.into_iter().collect();

        let (listed_bytes, metered_bytes) = (listed.values().sum(), self.meter.levels().remote);
        let mut inventory = Inventory { listed_bytes, metered_bytes, ..Inventory::default() };
        for object in manifest.objects() {
            let key = object.key(self.id);
            (inventory.objects, inventory.bytes) =
                (inventory.objects + 1, inventory.bytes + object.bytes);
            let flaw = match listed.remove(&key) {
                Some(size) if size == object.bytes => continue,
                Some(size) => format!("it has {size} bytes, and should have {}", object.bytes),
                None => "it is missing".into(),
            };
            inventory.damage.push(Fault::damaged(key, flaw));
        }
        manifest.garbage().iter().for_each(|garbage| _ = listed.remove(&garbage.key(self.id)));

        // What a later leader wrote, or anyone but Tierlog, is not this one's to judge.
        let epoch = uploader.epoch;
        let is_own = |key: &String| Name::of_key(key).is_some_and(|name| name.epoch <= epoch);
        inventory.orphans = listed.into_keys().filter(is_own).collect();
        inventory.orphans.sort();
        Ok(inventory)
    }
}
