//! Segments' files: their names, and bounded caches of their descriptors and maps.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt, io};

use bytes::Bytes;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use rustix::process::{Resource, getrlimit};
use tierlog_protocol::{Offset, PartitionId};

use crate::disk::{Disk, File, Map, Open};

pub const LOG_SUFFIX: &str = ".log";
pub const SIDECAR_SUFFIX: &str = ".index";

const MAX_DESCRIPTORS: u64 = 16_384;
/// Each of the two caches of maps stays well beneath Linux's default of 65,530 per process.
const MAX_MAPS: u64 = 16_384;
const MAX_MAPPED_BYTES: u64 = 64 << 30;
/// The least that is mapped of a segment, so that a young one is not mapped again at each read.
const MIN_MAP_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SegmentId {
    pub partition: PartitionId,
    pub stem: Stem,
}

/// What a segment's files are called: `<base>`, or `<base>.<generation>.<span>` once compacted.
///
/// The name alone says what a compacted segment replaces, so one rename puts it in their place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Stem {
    pub base: Offset,
    pub generation: u32,
    pub span: u64,
}

impl Stem {
    pub fn plain(base: Offset) -> Self {
        Self { base, generation: 0, span: 0 }
    }

    pub fn is_cleaned(self) -> bool {
        self.generation > 0
    }

    /// The stem of a file's name, if the name ends in `suffix`.
    pub fn parse(name: &str, suffix: &str) -> Option<Self> {
        let (base, rest) = name.strip_suffix(suffix)?.split_at_checked(20)?;
        let base = Offset::new(base.parse().ok()?)?;
        if rest.is_empty() {
            return Some(Self::plain(base));
        }
        let (generation, span) = rest.strip_prefix('.')?.split_once('.')?;
        Some(Self { base, generation: generation.parse().ok()?, span: span.parse().ok()? })
    }
}

impl fmt::Display for Stem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:020}", self.base)?;
        if self.is_cleaned() { write!(f, ".{}.{}", self.generation, self.span) } else { Ok(()) }
    }
}

#[derive(Debug)]
pub struct Files {
    disk: Arc<dyn Disk>,
    root: PathBuf,
    descriptors: Handles<Arc<dyn File>>,
    maps: Handles<Arc<dyn Map>>,
    indexes: Handles<Bytes>,
}

impl Files {
    /// Takes half of the process's descriptors and a quarter of its address space, at most.
    pub fn new(disk: Arc<dyn Disk>, root: PathBuf) -> Self {
        let share = |resource, divisor| getrlimit(resource).current.unwrap_or(u64::MAX) / divisor;
        let descriptors = share(Resource::Nofile, 2).min(MAX_DESCRIPTORS);
        let mapped = share(Resource::As, 4).min(MAX_MAPPED_BYTES);
        Self {
            disk,
            root,
            descriptors: Handles::new(descriptors, 1),
            maps: Handles::new(mapped, mapped / MAX_MAPS),
            indexes: Handles::new(mapped / 16, mapped / 16 / MAX_MAPS),
        }
    }

    /// The folder that holds every partition's folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn dir(&self, partition: PartitionId) -> PathBuf {
        self.root.join(partition.to_string())
    }

    pub fn path(&self, segment: SegmentId, suffix: &str) -> PathBuf {
        self.dir(segment.partition).join(format!("{}{suffix}", segment.stem))
    }

    /// Opens a segment's file, making it and its folder if need be.
    pub fn create(&self, segment: SegmentId) -> io::Result<Arc<dyn File>> {
        self.descriptor(segment, |path| {
            self.disk.create_dir(&self.dir(segment.partition))?;
            self.disk.open(path, Open::Create)
        })
    }

    pub fn open(&self, segment: SegmentId) -> io::Result<Arc<dyn File>> {
        self.descriptor(segment, |path| self.disk.open(path, Open::Existing))
    }

    /// A map of at least `size` bytes, unless getting one could wait for the disk.
    pub fn ready_map(&self, segment: SegmentId, size: usize) -> Option<Arc<dyn Map>> {
        let cached = self.maps.get(segment).filter(|map| size <= map.capacity());
        cached.or_else(|| self.map_file(segment, &*self.descriptors.get(segment)?, size).ok())
    }

    pub fn map(&self, segment: SegmentId, size: usize) -> io::Result<Arc<dyn Map>> {
        self.ready_map(segment, size)
            .map_or_else(|| self.map_file(segment, &*self.open(segment)?, size), Ok)
    }

    pub fn index(&self, segment: SegmentId) -> Option<Bytes> {
        self.indexes.get(segment)
    }

    pub fn keep_index(&self, segment: SegmentId, index: Bytes) {
        self.indexes.insert(segment, index.len(), index);
    }

    /// Lets go of a segment, so that removing its file frees the space.
    pub fn forget(&self, segment: SegmentId) {
        self.descriptors.cache.remove(&segment);
        self.maps.cache.remove(&segment);
        self.indexes.cache.remove(&segment);
    }

    /// One that is not open has not been written lately.
    pub fn write_back(&self, segment: SegmentId) {
        self.descriptors.get(segment).inspect(|file| file.write_back());
    }

    /// Takes a segment out of the page cache. Pages that a response still maps stay.
    pub fn uncache(&self, segment: SegmentId) {
        self.maps.cache.remove(&segment);
        // Past the cache of descriptors, where it would pin a file that is being removed.
        if let Ok(file) = self.disk.open(&self.path(segment, LOG_SUFFIX), Open::Existing) {
            file.uncache();
        }
    }

    /// Lets go of all that has not been used since the last call.
    pub fn release_idle(&self) {
        self.descriptors.release_idle();
        self.maps.release_idle();
        self.indexes.release_idle();
    }

    fn descriptor(
        &self,
        segment: SegmentId,
        open: impl FnOnce(&Path) -> io::Result<Arc<dyn File>>,
    ) -> io::Result<Arc<dyn File>> {
        if let Some(file) = self.descriptors.get(segment) {
            return Ok(file);
        }
        let file = open(&self.path(segment, LOG_SUFFIX))?;
        self.descriptors.insert(segment, 1, file.clone());
        Ok(file)
    }

    fn map_file(
        &self,
        segment: SegmentId,
        file: &dyn File,
        size: usize,
    ) -> io::Result<Arc<dyn Map>> {
        let map = file.map(size.next_power_of_two().max(MIN_MAP_BYTES))?;
        self.maps.insert(segment, map.capacity(), map.clone());
        Ok(map)
    }
}

#[derive(Debug)]
struct Handles<T> {
    cache: Cache<SegmentId, Arc<Slot<T>>, SlotWeight>,
    /// What even the smallest entry weighs, which bounds their number.
    min_weight: u64,
}

#[derive(Debug)]
struct Slot<T> {
    handle: T,
    weight: u64,
    used: AtomicBool,
}

#[derive(Clone, Debug)]
struct SlotWeight;

impl<T> Weighter<SegmentId, Arc<Slot<T>>> for SlotWeight {
    fn weight(&self, _: &SegmentId, slot: &Arc<Slot<T>>) -> u64 {
        slot.weight
    }
}

impl<T: Clone> Handles<T> {
    fn new(capacity: u64, min_weight: u64) -> Self {
        Self { cache: crate::cache::weighted(capacity, SlotWeight), min_weight: min_weight.max(1) }
    }

    fn get(&self, segment: SegmentId) -> Option<T> {
        let slot = self.cache.get(&segment)?;
        slot.used.store(true, Ordering::Relaxed);
        Some(slot.handle.clone())
    }

    fn insert(&self, segment: SegmentId, weight: usize, handle: T) {
        let weight = self.min_weight.max(weight as u64);
        self.cache.insert(segment, Arc::new(Slot { handle, weight, used: AtomicBool::new(true) }));
    }

    fn release_idle(&self) {
        // One at a time, so that no lock is held while a large map is torn down.
        for (segment, slot) in self.cache.iter() {
            if !slot.used.swap(false, Ordering::Relaxed) {
                self.cache.remove(&segment);
            }
        }
    }
}
