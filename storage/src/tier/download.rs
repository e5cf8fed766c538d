//! Cold reads: ranged GETs through a bounded cache that all readers share.
//!
//! A download is a task of its own. It outlives the fetch that began it, so a consumer whose wait
//! is shorter than a GET still gets its records on a later try.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use tierlog_protocol::batch::BatchError;
use tierlog_protocol::{Offset, PartitionId};
use tokio::sync::Semaphore;

use super::shelf::{Download, Shelf};
use super::stride::{Readers, Stride};
use super::{Footer, Kind, Name, RemoteSegment};
use crate::Read;
use crate::fault::Fault;
use crate::meter::Meter;
use crate::segment::cut::{Cut, Landmarks};
use crate::segment::index::Index;
use crate::store::Shared;

const MAX_PARALLEL_CHUNKS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct SegmentKey(PartitionId, Name, Offset);

#[derive(Debug)]
pub struct Downloads {
    footers: Arc<Shelf<SegmentKey, Arc<Footer>>>,
    /// By their start and end within the segment.
    chunks: Arc<Shelf<(SegmentKey, usize, usize), Bytes>>,
    readers: Readers,
    slots: Semaphore,
}

impl Downloads {
    pub fn new(cache_bytes: u64) -> Self {
        let (footers, chunks) = (Shelf::new(cache_bytes / 8), Shelf::new(cache_bytes / 8 * 7));
        // Half of a cache is for new entries, and those are what readers share out.
        let readers = Readers::new(cache_bytes as usize / 16 * 7);
        Self { footers, chunks, readers, slots: Semaphore::new(MAX_PARALLEL_CHUNKS) }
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
        let stride =
            self.shared.downloads.readers.stride(self.partition, self.shared.time.steady());
        let chunk_bytes = stride.chunk_bytes;
        let chunk_end = |position: usize| {
            (position / chunk_bytes + 1).saturating_mul(chunk_bytes).min(summary.size())
        };
        let landmarks = Landmarks::find(Index(&footer.index), summary, read, chunk_end);
        let (from, mut end) = (landmarks.from, chunk_end(landmarks.from));
        self.read_ahead(stride, from / chunk_bytes, next.as_ref());

        // Only a batch that straddles two chunks needs a second round, and is copied.
        loop {
            let window = self.bytes(chunk_bytes, from..end).await?;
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

    fn chunk(&self, chunk_bytes: usize, number: usize) -> Download<Bytes> {
        let (source, start) = (self.clone(), number * chunk_bytes);
        let end = self.segment.summary.size().min(start + chunk_bytes);
        self.shared.downloads.chunks.get(
            (self.cache_key(), start, end),
            self.shared.bucket.runtime(),
            async move {
                let _slot = source.shared.downloads.slots.acquire().await;

                let (footer, bytes) = futures::try_join!(source.footer(), source.get(start..end))?;
                footer.verify(start, &bytes, &source.key())?;
                Ok((bytes.clone(), bytes.len()))
            },
        )
    }

    /// Starts the download of chunk `number` and of those that `stride` reads ahead.
    fn read_ahead(&self, stride: Stride, number: usize, next: Option<&Self>) {
        let chunks = [Some(self), next].into_iter().flatten().flat_map(|source| {
            (0..source.segment.summary.size().div_ceil(stride.chunk_bytes))
                .map(move |number| (source, number))
        });
        for (source, number) in chunks.skip(number).take(1 + stride.ahead) {
            drop(source.chunk(stride.chunk_bytes, number));
        }
    }

    async fn bytes(&self, chunk_bytes: usize, range: Range<usize>) -> Result<Bytes, Fault> {
        let mut parts = Vec::new();
        for number in range.start / chunk_bytes..range.end.div_ceil(chunk_bytes) {
            let (chunk, start) = (self.chunk(chunk_bytes, number).await?, number * chunk_bytes);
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
