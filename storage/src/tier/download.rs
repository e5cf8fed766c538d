//! Cold reads: ranged GETs through a bounded cache that all readers share.
//!
//! A download is a task of its own. It outlives the fetch that began it, so a consumer whose wait
//! is shorter than a GET still gets its records on a later try.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use tierlog_protocol::batch::BatchError;
use tierlog_protocol::{PartitionId, TopicId};
use tokio::sync::Semaphore;

use super::shelf::{Download, Shelf};
use super::stride::{MAX_CHUNK_BYTES, Readers, is_read_whole, readers_part};
use super::{Footer, Kind, Name, RemoteSegment};
use crate::Read;
use crate::fault::Fault;
use crate::meter::Meter;
use crate::segment::Summary;
use crate::segment::cut::{Cut, Landmarks};
use crate::segment::index::Index;
use crate::store::Shared;

const MAX_PARALLEL_CHUNKS: usize = 32;
const PARALLEL_CHECKS: usize = 4;

/// A range of an object's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Extent(PartitionId, Name, u64, u64);

#[derive(Debug)]
pub struct Downloads {
    footers: Arc<Shelf<Extent, Arc<Footer>>>,
    chunks: Arc<Shelf<Extent, Bytes>>,
    readers: Readers,
    slots: Semaphore,
}

impl Downloads {
    pub fn new(cache_bytes: u64) -> Self {
        let (footers, chunks) = (Shelf::new(cache_bytes / 8), Shelf::new(cache_bytes / 8 * 7));
        let readers = Readers::new(readers_part(cache_bytes));
        Self { footers, chunks, readers, slots: Semaphore::new(MAX_PARALLEL_CHUNKS) }
    }

    /// A deleted topic's records must not linger in memory.
    pub fn forget(&self, topic: TopicId) {
        let is_gone = |Extent(partition, ..): &Extent| partition.topic == topic;
        self.footers.forget(is_gone);
        self.chunks.forget(is_gone);
    }

    pub fn cached_bytes(&self) -> u64 {
        self.footers.bytes() + self.chunks.bytes()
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
    /// The batches that `read` asks for, with their position. It reads ahead into `following`.
    pub async fn read(
        &self,
        read: Read,
        following: impl Iterator<Item = RemoteSegment>,
    ) -> Result<(usize, Bytes), Fault> {
        let (summary, downloads) = (&self.segment.summary, &self.shared.downloads);
        let stride = downloads.readers.stride(self.partition, self.shared.time.steady());
        let chunk_bytes = stride.chunk_bytes;
        let was_expected = |number| downloads.chunks.has(&self.chunk_extent(chunk_bytes, number));
        // The first batch needs no index, so its chunk need not wait for the footer.
        let first_was_expected = was_expected(0);
        if read.offset == summary.base() {
            drop(self.chunk(chunk_bytes, 0));
        }
        let footer = self.footer().await?;
        let chunk_end = |position: usize| {
            (position / chunk_bytes + 1).saturating_mul(chunk_bytes).min(summary.size())
        };
        let index = Index(&footer.sidecar.index);
        let landmarks = Landmarks::find(index, summary, read, chunk_end);
        let (from, mut end) = (landmarks.from, chunk_end(landmarks.from));
        let number = from / chunk_bytes;
        let is_replay = if number == 0 { first_was_expected } else { was_expected(number) };

        // The batch seems to run on into the next chunk, which should not cost another round trip.
        if end < summary.size() && index.by_position(end).position == from {
            drop(self.chunk(chunk_bytes, number + 1));
        }
        // Only a batch that straddles two chunks needs a second round, and is copied.
        let found = loop {
            let window = self.bytes(chunk_bytes, from..end).await?;
            match landmarks.cut(&window, read).map_err(|cause| Fault::damaged(self.key(), cause))? {
                Cut::Batches(at) => break (at.start, window.slice(at.start - from..at.end - from)),
                Cut::Short(needed) if needed <= summary.size() => end = needed,
                Cut::Short(_) => return Err(Fault::damaged(self.key(), BatchError::Truncated)),
            }
        };
        // Only now, so that the first records share the network with nothing. A lone look-up, which
        // no earlier read foresaw, does not pay for the whole window.
        let ahead = if is_replay { stride.ahead } else { stride.ahead.min(1) };
        let ahead = ahead.saturating_sub(self.lead(found.0, found.1.len()) / chunk_bytes);
        self.read_ahead(chunk_bytes, number + 1..number + 1 + ahead, following);
        Ok(found)
    }

    pub fn footer(&self) -> Download<Arc<Footer>> {
        let (source, range) = (self.clone(), self.footer_range());
        let extent = self.extent(range.clone());
        self.shared.downloads.footers.get(extent, self.shared.bucket.runtime(), async move {
            let bytes = match source.is_read_whole() {
                true => Bytes::copy_from_slice(&source.bytes(usize::MAX, range).await?),
                false => source.get(extent).await?,
            };
            Ok((Arc::new(source.decode_footer(&bytes)?), bytes.len()))
        })
    }

    /// The segment's object, checked, and past the cache.
    pub async fn download_whole(&self) -> Result<Bytes, Fault> {
        let object = self.get(self.whole()).await?;
        Footer::verify_object(object.clone(), &self.key())?;
        self.decode_footer(
            &object.slice(self.segment.position as usize..).slice(self.footer_range()),
        )?;
        Ok(object)
    }

    /// Reads every byte of the object past the cache, and checks it.
    pub async fn check(&self) -> Result<(), Fault> {
        if self.is_read_whole() {
            return self.download_whole().await.map(drop);
        }
        let footer = &self.decode_footer(&self.get(self.extent(self.footer_range())).await?)?;
        let check = |number| async move {
            let bytes = self.get(self.chunk_extent(MAX_CHUNK_BYTES, number)).await?;
            footer.verify(number * MAX_CHUNK_BYTES, &bytes, &self.key())
        };
        let checks: Vec<_> = (0..self.chunk_count(MAX_CHUNK_BYTES)).map(check).collect();
        futures::stream::iter(checks).buffer_unordered(PARALLEL_CHECKS).try_collect().await
    }

    /// How far a reader of `size` bytes at `position` is ahead of those who will want them too.
    fn lead(&self, position: usize, size: usize) -> usize {
        let (start, now) =
            (self.segment.summary.start.bytes + position as u64, self.shared.time.steady());
        self.shared.downloads.readers.lead(self.partition, start..start + size as u64, now)
    }

    /// Counts from the segment's start.
    fn footer_range(&self) -> Range<usize> {
        let start = self.segment.summary.size();
        start..start + self.segment.footer_bytes as usize
    }

    /// Checksums pass any sound object, even one that was copied here from another key.
    fn decode_footer(&self, bytes: &Bytes) -> Result<Footer, Fault> {
        let footer = Footer::decode(bytes, &self.key())?;
        let identity = |it: &Summary| (it.start, it.end, it.size(), it.max_timestamp);
        let is_listed = identity(&footer.sidecar.summary) == identity(&self.segment.summary);
        is_listed
            .then_some(footer)
            .ok_or_else(|| Fault::damaged(self.key(), "it holds another segment"))
    }

    fn is_read_whole(&self) -> bool {
        is_read_whole(self.segment.summary.size())
    }

    fn chunk_count(&self, chunk_bytes: usize) -> usize {
        self.segment.summary.size().div_ceil(chunk_bytes)
    }

    fn chunk_extent(&self, chunk_bytes: usize, number: usize) -> Extent {
        if self.is_read_whole() {
            return self.whole();
        }
        let start = number * chunk_bytes;
        self.extent(start..self.segment.summary.size().min(start + chunk_bytes))
    }

    fn chunk(&self, chunk_bytes: usize, number: usize) -> Download<Bytes> {
        let (source, extent) = (self.clone(), self.chunk_extent(chunk_bytes, number));
        self.shared.downloads.chunks.get(extent, self.shared.bucket.runtime(), async move {
            let _slot = source.shared.downloads.slots.acquire().await;
            let bytes = if source.is_read_whole() {
                source.download_whole().await?
            } else {
                let (footer, bytes) = futures::try_join!(source.footer(), source.get(extent))?;
                footer.verify(number * chunk_bytes, &bytes, &source.key()).map(|()| bytes)?
            };
            Ok((bytes.clone(), bytes.len()))
        })
    }

    /// Starts the downloads of the chunks in `numbers`, which count on into `following`.
    fn read_ahead(
        &self,
        chunk_bytes: usize,
        numbers: Range<usize>,
        following: impl Iterator<Item = RemoteSegment>,
    ) {
        let objects = following.filter(|segment| segment.position == 0);
        let sources = std::iter::once(self.segment).chain(objects);
        let chunks = sources.map(|segment| Self { segment, ..self.clone() }).flat_map(|source| {
            (0..source.chunk_count(chunk_bytes)).map(move |number| (source.clone(), number))
        });
        for (source, number) in chunks.take(numbers.end).skip(numbers.start) {
            drop(source.chunk(chunk_bytes, number));
        }
    }

    /// `range` counts from the segment's start.
    async fn bytes(&self, chunk_bytes: usize, range: Range<usize>) -> Result<Bytes, Fault> {
        if self.is_read_whole() {
            let object = self.chunk(chunk_bytes, 0).await?;
            return Ok(object.slice(self.segment.position as usize..).slice(range));
        }
        let mut parts = Vec::new();
        for number in range.start / chunk_bytes..range.end.div_ceil(chunk_bytes) {
            let (chunk, start) = (self.chunk(chunk_bytes, number).await?, number * chunk_bytes);
            parts.push(
                chunk.slice(range.start.saturating_sub(start)..chunk.len().min(range.end - start)),
            );
        }
        Ok(if let [part] = &parts[..] { part.clone() } else { parts.concat().into() })
    }

    async fn get(&self, Extent(_, _, start, end): Extent) -> Result<Bytes, Fault> {
        let got = self.shared.bucket.get(&self.key(), Some(start..end), &self.payer).await;
        let bytes = got.inspect_err(|_| self.shared.stats.bucket_failures.add(1))?;
        self.shared.stats.downloaded_bytes.add(bytes.len() as u64);
        let is_whole = bytes.len() as u64 == end - start;
        is_whole.then_some(bytes).ok_or_else(|| Fault::damaged(self.key(), "it is cut short"))
    }

    fn key(&self) -> String {
        Kind::Segment.key(self.partition, self.segment.object)
    }

    /// `range` counts from the segment's start.
    fn extent(&self, range: Range<usize>) -> Extent {
        let RemoteSegment { object, position, .. } = self.segment;
        Extent(self.partition, object, position + range.start as u64, position + range.end as u64)
    }

    fn whole(&self) -> Extent {
        Extent(self.partition, self.segment.object, 0, self.segment.object_bytes)
    }
}
