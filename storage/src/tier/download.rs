//! Cold reads: ranged GETs through a bounded cache that all readers share.
//!
//! A download is a task of its own. It outlives the fetch that began it, so a consumer whose wait
//! is shorter than a GET still gets its records on a later try.

use std::collections::HashMap;
use std::fmt::Debug;
use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use tierlog_protocol::batch::BatchError;
use tierlog_protocol::{Offset, PartitionId};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use super::footer::CHECKED_BYTES;
use super::{Footer, Kind, Name, RemoteSegment};
use crate::Read;
use crate::fault::Fault;
use crate::meter::Meter;
use crate::segment::cut::{Cut, Landmarks};
use crate::segment::index::Index;
use crate::store::Shared;

/// One GET. At this size a replay costs 128 requests a GiB.
const CHUNK_BYTES: usize = 8 * CHECKED_BYTES;
const READ_AHEAD_CHUNKS: usize = 2;
const MAX_PARALLEL_CHUNKS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct SegmentKey(PartitionId, Name, Offset);

#[derive(Debug)]
pub struct Downloads {
    footers: Arc<Shelf<SegmentKey, Arc<Footer>>>,
    chunks: Arc<Shelf<(SegmentKey, usize), Bytes>>,
    slots: Semaphore,
}

impl Downloads {
    pub fn new(cache_bytes: u64) -> Self {
        let (footers, chunks) = (Shelf::new(cache_bytes / 8), Shelf::new(cache_bytes / 8 * 7));
        Self { footers, chunks, slots: Semaphore::new(MAX_PARALLEL_CHUNKS) }
    }
}

/// One segment in the bucket, with the means to read it.
#[derive(Clone, Debug)]
pub struct Source {
    pub shared: Arc<Shared>,
    pub partition: PartitionId,
    pub segment: RemoteSegment,
    pub payer: Meter,
}

impl Source {
    /// The batches that `read` asks for, with their position. `next` is the following segment.
    pub async fn read(&self, read: Read, next: Option<Self>) -> Result<(usize, Bytes), Fault> {
        let (summary, footer) = (&self.segment.summary, self.footer().await?);
        let chunk_end = |position: usize| {
            (position / CHUNK_BYTES + 1).saturating_mul(CHUNK_BYTES).min(summary.size())
        };
        let landmarks = Landmarks::find(Index(&footer.index), summary, read, chunk_end);
        let (from, mut end) = (landmarks.from, chunk_end(landmarks.from));
        self.read_ahead(from / CHUNK_BYTES, next.as_ref());

        // Only a batch that straddles two chunks needs a second round, and is copied.
        loop {
            let window = self.bytes(from..end).await?;
            match landmarks.cut(&window, read).map_err(|cause| Fault::damaged(self.key(), cause))? {
                Cut::Batches(range) => {
                    return Ok((range.start, window.slice(range.start - from..range.end - from)));
                }
                Cut::Short(needed) if needed <= summary.size() => end = needed,
                Cut::Short(_) => return Err(Fault::damaged(self.key(), BatchError::Truncated)),
            }
        }
    }

    pub fn footer(&self) -> Download<Arc<Footer>> {
        let source = self.clone();
        self.shared.downloads.footers.get(
            self.cache_key(),
            self.shared.bucket.runtime(),
            async move {
                let start = source.segment.summary.size();
                let bytes = source.get(start..start + source.segment.footer_bytes as usize).await?;
                Ok((Arc::new(Footer::decode(&bytes, &source.key())?), bytes.len()))
            },
        )
    }

    fn chunk(&self, number: usize) -> Download<Bytes> {
        let source = self.clone();
        self.shared.downloads.chunks.get(
            (self.cache_key(), number),
            self.shared.bucket.runtime(),
            async move {
                let _slot = source.shared.downloads.slots.acquire().await;
                let start = number * CHUNK_BYTES;
                let range = start..source.segment.summary.size().min(start + CHUNK_BYTES);
                let (footer, bytes) = futures::try_join!(source.footer(), source.get(range))?;
                footer.verify(start, &bytes, &source.key())?;
                Ok((bytes.clone(), bytes.len()))
            },
        )
    }

    /// Starts the download of chunk `number` and, unless downloads are queueing, of those after it.
    fn read_ahead(&self, number: usize, next: Option<&Self>) {
        let ahead =
            if self.shared.downloads.slots.available_permits() > 0 { READ_AHEAD_CHUNKS } else { 0 };
        let chunks = [Some(self), next].into_iter().flatten().flat_map(|source| {
            (0..source.segment.summary.size().div_ceil(CHUNK_BYTES))
                .map(move |number| (source, number))
        });
        chunks.skip(number).take(1 + ahead).for_each(|(source, number)| drop(source.chunk(number)));
    }

    async fn bytes(&self, range: Range<usize>) -> Result<Bytes, Fault> {
        let mut parts = Vec::new();
        for number in range.start / CHUNK_BYTES..range.end.div_ceil(CHUNK_BYTES) {
            let (chunk, start) = (self.chunk(number).await?, number * CHUNK_BYTES);
            parts.push(
                chunk.slice(range.start.saturating_sub(start)..chunk.len().min(range.end - start)),
            );
        }
        Ok(if let [part] = &parts[..] { part.clone() } else { parts.concat().into() })
    }

    async fn get(&self, range: Range<usize>) -> Result<Bytes, Fault> {
        let start = self.segment.position + range.start as u64;
        let got = self
            .shared
            .bucket
            .get(&self.key(), Some(start..start + range.len() as u64), &self.payer)
            .await;
        let bytes = got.inspect_err(|_| self.shared.stats.bucket_failures.add(1))?;
        self.shared.stats.downloaded_bytes.add(bytes.len() as u64);
        (bytes.len() == range.len())
            .then_some(bytes)
            .ok_or_else(|| Fault::damaged(self.key(), "it is cut short"))
    }

    fn key(&self) -> String {
        Kind::Segment.key(self.partition, self.segment.object)
    }

    fn cache_key(&self) -> SegmentKey {
        SegmentKey(self.partition, self.segment.object, self.segment.summary.base())
    }
}

/// Dropping this does not cancel the download.
pub type Download<V> = BoxFuture<'static, Result<V, Fault>>;

/// Downloads that are finished or under way. Each key is fetched once, however many ask for it.
#[derive(Debug)]
struct Shelf<K, V> {
    finished: Cache<K, (V, usize), BySize>,
    running: Mutex<HashMap<K, futures::future::Shared<Download<V>>>>,
}

#[derive(Clone, Debug)]
struct BySize;

impl<K, V> Weighter<K, (V, usize)> for BySize {
    fn weight(&self, _: &K, (_, size): &(V, usize)) -> u64 {
        *size as u64 + 256
    }
}

impl<K, V> Shelf<K, V>
where
    K: Copy + Eq + Hash + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    fn new(capacity: u64) -> Arc<Self> {
        Arc::new(Self {
            finished: crate::cache::weighted(capacity, BySize),
            running: Mutex::default(),
        })
    }

    /// `download` yields the value with its size. It runs only if no one has begun it already.
    fn get(
        self: &Arc<Self>,
        key: K,
        runtime: &Handle,
        download: impl Future<Output = Result<(V, usize), Fault>> + Send + 'static,
    ) -> Download<V> {
        let mut running = self.running.lock();
        if let Some((value, _)) = self.finished.get(&key) {
            return std::future::ready(Ok(value)).boxed();
        }
        let start = || {
            let shelf = self.clone();
            let task = runtime.spawn(async move {
                let downloaded = download.await.inspect_err(|fault| tracing::warn!("{fault}"));
                if let Ok(entry) = &downloaded {
                    shelf.finished.insert(key, entry.clone());
                }
                shelf.running.lock().remove(&key);
                downloaded.map(|(value, _)| value)
            });
            task.map(|joined| joined.unwrap_or(Err(Fault::Closed))).boxed().shared()
        };
        running.entry(key).or_insert_with(start).clone().boxed()
    }
}
