//! The cluster's metadata in the bucket: whole snapshots, of which the highest is the truth.

use bytes::Bytes;

use super::{Bucket, Name};
use crate::fault::Fault;
use crate::meter::Meter;

const PREFIX: &str = "metadata";

impl Bucket {
    /// Within a generation, `revision` must rise whenever `snapshot` changes. Returns the bytes that
    /// the bucket now holds for no topic.
    pub async fn put_snapshot(
        &self,
        revision: u64,
        snapshot: Bytes,
        payer: &Meter,
    ) -> Result<u64, Fault> {
        let size = snapshot.len() as u64;
        let name = Name { epoch: self.marker.generation.first_epoch(), sequence: revision };
        self.create(&format!("{PREFIX}/{name}"), &[snapshot], payer).await?;
        let older = self.snapshots(payer).await?.into_iter().filter(|(other, _)| *other < name);
        let owned = self.confirm(payer).await?;
        self.delete(owned, older.map(|(_, key)| key).collect(), payer).await?;
        Ok(size + self.ownership_bytes(payer).await?)
    }

    /// The latest snapshot, with its key.
    pub async fn snapshot(&self, payer: &Meter) -> Result<Option<(String, Bytes)>, Fault> {
        let Some((_, key)) = self.snapshots(payer).await?.into_iter().max() else {
            return Ok(None);
        };
        self.get(&key, None, payer).await.map(|bytes| Some((key, bytes)))
    }

    pub async fn has_snapshot(&self, payer: &Meter) -> Result<bool, Fault> {
        Ok(!self.snapshots(payer).await?.is_empty())
    }

    async fn snapshots(&self, payer: &Meter) -> Result<Vec<(Name, String)>, Fault> {
        let listed = self.list(PREFIX, payer).await?.into_iter();
        Ok(listed.filter_map(|(key, _)| Some((Name::of_key(&key)?, key))).collect())
    }
}
