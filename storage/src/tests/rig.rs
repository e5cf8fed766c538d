//! One broker's storage, which a test steps, breaks and restarts.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::TryStreamExt;
use object_store::memory::InMemory;
use object_store::{ObjectStore, ObjectStoreExt};
use parking_lot::Mutex;
use tierlog_protocol::batch::{self, BatchBuilder, ProducerId, Sequence, ValidBatch};
use tierlog_protocol::{ClusterId, LeaderEpoch, Moment, Offset, PartitionId, TopicId};
use tokio::runtime::{Builder, Runtime};

use super::objects::Unreliable;
use crate::disk::simulated::SimulatedDisk;
use crate::log::Flush;
use crate::*;

pub const START: Moment = Moment::from_millis(1_800_000_000_000);
pub const HOUR: Duration = Duration::from_hours(1);

pub const CONFIG: LogConfig = LogConfig { segment_bytes: 16 << 10, ..LogConfig::LOCAL };

/// Uploads each sealed segment, and keeps none on disk.
pub const TIERED: LogConfig =
    LogConfig { tiered: true, local_retention: Retention { age: None, bytes: Some(0) }, ..CONFIG };

pub fn offset(raw: u32) -> Offset {
    Offset::ZERO + raw
}

/// `count` records of `size` bytes from one producer, whose sequences start at `first`.
pub fn batch_of(first: i32, count: usize, size: usize, at: Moment) -> ValidBatch {
    let mut builder = BatchBuilder::new(at).with_producer(ProducerId(1), 0, Sequence(first));
    for sequence in (first..).take(count) {
        builder.push(None, Some(&sequence.to_be_bytes().repeat(size / 4 + 1)[..size]), &[]);
    }
    builder.finish().unwrap()
}

pub struct Rig {
    pub disk: SimulatedDisk,
    pub clock: Arc<TestClock>,
    pub objects: Arc<InMemory>,
    pub weather: Arc<Mutex<Option<fastrand::Rng>>>,
    pub specs: Vec<LogSpec>,
    pub journal_bytes: u64,
    pub budget_bytes: Option<u64>,
    marker: Marker,
    pub runtime: Runtime,
    storage: Option<Arc<Storage>>,
    runs: u64,
}

impl Rig {
    /// A running storage with a log for each of `configs`.
    pub fn new(configs: &[LogConfig]) -> Self {
        let mut rig = Self {
            disk: SimulatedDisk::default(),
            clock: Arc::new(TestClock::new(START)),
            objects: Arc::default(),
            weather: Arc::default(),
            specs: (0..).zip(configs).map(|(topic, config)| spec(topic, config.clone())).collect(),
            journal_bytes: 64 << 10,
            budget_bytes: None,
            marker: Marker::first(ClusterId(Default::default())),
            runtime: Builder::new_current_thread().enable_time().build().unwrap(),
            storage: None,
            runs: 0,
        };
        rig.start().unwrap();
        rig.runtime
            .block_on(rig.storage().bucket().claim(&rig.storage().new_meter(START)))
            .unwrap();
        rig
    }

    /// Drops the running storage as a crash would, and opens it again in new epochs.
    pub fn start(&mut self) -> Result<(), Fault> {
        (self.storage, self.runs) = (None, self.runs + 1);
        self.specs.iter_mut().for_each(|spec| spec.epoch = spec.epoch.next());
        let options = Options {
            dir: "/".into(),
            disk: Arc::new(self.disk.clone()),
            clock: self.clock.clone(),
            bucket: self.bucket(),
            budget_bytes: self.budget_bytes,
            journal_bytes: self.journal_bytes,
            cache_bytes: 64 << 20,
            meter_period: HOUR,
            run: self.runs,
        };
        self.storage = Some(Arc::new(Storage::open(options, self.specs.clone())?));
        self.storage().logs().iter().for_each(|log| log.resume_meter(None, START));
        Ok(())
    }

    /// A broker on an empty disk that shares this one's bucket, and has not started.
    pub fn sibling(&self) -> Self {
        Self {
            disk: SimulatedDisk::default(),
            clock: self.clock.clone(),
            objects: self.objects.clone(),
            weather: Arc::default(),
            specs: self.specs.clone(),
            runtime: Builder::new_current_thread().enable_time().build().unwrap(),
            storage: None,
            ..*self
        }
    }

    /// A broker on an empty disk that has restored this one's bucket. This one goes on unaware.
    pub fn restored(&self) -> Self {
        let mut rig = self.sibling();
        let (mut bucket, payer) = (rig.bucket(), meter::Meter::detached(rig.clock.clone()));
        rig.runtime.block_on(bucket.discover(&payer)).unwrap();
        rig.marker = rig.runtime.block_on(bucket.take_over(0, &payer)).unwrap();
        rig.specs.iter_mut().for_each(|spec| spec.epoch = rig.marker.generation.first_epoch());
        rig.start().unwrap();
        rig.storage().logs().iter().for_each(|log| rig.runtime.block_on(log.restore()).unwrap());
        rig.commit_all().unwrap();
        rig.storage().sync().unwrap();
        rig
    }

    fn bucket(&self) -> Bucket {
        let (objects, disk) = (self.objects.clone(), self.disk.clone());
        let store = Arc::new(Unreliable { objects, disk, weather: self.weather.clone() });
        // A folder's calls are counted as requests.
        let url = BucketUrl::Folder("/no/such/folder".into());
        Bucket::over(store, url, self.marker, self.runtime.handle().clone())
    }

    pub fn storage(&self) -> &Arc<Storage> {
        self.storage.as_ref().unwrap()
    }

    pub fn log(&self, number: usize) -> Arc<Log> {
        let log = self.storage().log(self.specs[number].clone());
        log.announce();
        log
    }

    /// Appends one record to log 0, whose sequence is its offset, and commits it.
    pub fn produce(&self, size: usize, at: Moment) -> Appended {
        let batch = batch_of(self.log(0).status().unwrap().end.get() as i32, 1, size, at);
        let appended = self.log(0).term().append(self.clock.wall(), batch).unwrap();
        self.commit_all().unwrap();
        appended
    }

    pub fn produce_many(&self, count: usize, size: usize) {
        for _ in 0..count {
            self.produce(size, START);
        }
    }

    pub fn commit(&self) -> Result<bool, Fault> {
        self.storage().commit(&mut self.storage().writer.lock())
    }

    /// Commits all that is queued, with a checkpoint whenever the ring is full.
    pub fn commit_all(&self) -> Result<(), Fault> {
        loop {
            while self.commit()? {}
            if !self.storage().shared.journal.is_full() {
                return Ok(());
            }
            self.storage().checkpoint(Flush::Journaled)?;
        }
    }

    /// Runs `work`, committing whatever it submits to the journal.
    pub fn drive<T, E: From<Fault>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let mut work = std::pin::pin!(work);
        // What it submits from a task of its own wakes nobody here.
        let mut ticks =
            self.runtime.block_on(async { tokio::time::interval(Duration::from_millis(2)) });
        self.runtime.block_on(std::future::poll_fn(|context| {
            while ticks.poll_tick(context).is_ready() {}
            let progress = work.as_mut().poll(context);
            // Only on demand, so that the order of the disk's operations depends on no thread.
            if self.storage().shared.journal.has_queued_trim() {
                self.commit_all()?;
            }
            progress
        }))
    }

    /// Does all that is due for a log, on disk and in the bucket.
    pub fn tend(&self, number: usize) -> Result<(), Fault> {
        let log = self.log(number);
        self.drive(async {
            let settle = async || {
                while log.tend_disk().await? {
                    log.tend_bucket().await?;
                }
                Ok::<_, Fault>(())
            };
            settle().await?;
            if log.wants_compaction() {
                log.compact().await?;
                settle().await?;
            }
            Ok(())
        })
    }

    /// Every readable batch of a log, from both tiers.
    pub fn batches(&self, number: usize) -> Result<Vec<Bytes>, ReadError> {
        let (log, mut batches) = (self.log(number), Vec::new());
        let Watermarks { start: mut offset, high, .. } = log.status()?.watermarks;
        while offset < high {
            let records = self.runtime.block_on(log.read(Read::at(offset, 10_000)))?.records;
            let mut rest = &records[..];
            assert!(!rest.is_empty());
            for batch in batch::split(&records).map(Result::unwrap) {
                batches.push(records.slice_ref(rest.split_off(..batch.header.size()).unwrap()));
                offset = batch.header.end_offset();
            }
        }
        Ok(batches)
    }

    /// The paths of log 0's files that end in `suffix`, in order.
    pub fn files(&self, suffix: &str) -> Vec<PathBuf> {
        let dir = PathBuf::from(format!("/logs/{}", self.specs[0].id));
        self.disk
            .list(&dir)
            .unwrap()
            .iter()
            .filter(|name| name.ends_with(suffix))
            .map(|name| dir.join(name))
            .collect()
    }

    /// Sweeps, and checks that the bucket then holds what the log is metered for, and all it needs.
    pub fn require_tidy_bucket(&self, number: usize) -> Result<(), String> {
        let log = self.log(number);
        self.runtime.block_on(log.sweep()).map_err(|fault| fault.to_string())?;
        let Inventory { bytes, damage, .. } = self.runtime.block_on(log.inventory()).unwrap();
        let objects = self.objects(&format!("{}/", log.id().topic));
        let (listed, metered) =
            (objects.iter().map(|it| it.size).sum(), log.meter().levels().remote);
        let is_tidy = damage.is_empty() && [listed, metered] == [bytes; 2];
        is_tidy
            .then_some(())
            .ok_or(format!("{bytes} named, {listed} listed, {metered} metered: {damage:?}"))
    }

    pub fn flip_a_bit(&self, key: &object_store::path::Path, position: usize) {
        let flip = async {
            let mut bytes = self.objects.get(key).await?.bytes().await?.to_vec();
            bytes[position] ^= 1;
            self.objects.put(key, bytes.into()).await
        };
        self.runtime.block_on(flip).unwrap();
    }

    /// The bucket's objects whose keys contain `part`, in order.
    pub fn objects(&self, part: &str) -> Vec<object_store::ObjectMeta> {
        let all: Vec<_> = self.runtime.block_on(self.objects.list(None).try_collect()).unwrap();
        all.into_iter().filter(|object| object.location.as_ref().contains(part)).collect()
    }
}

pub fn spec(topic: u128, config: LogConfig) -> LogSpec {
    let id = TopicId(format!("{topic:032x}").parse().unwrap());
    LogSpec {
        id: PartitionId { topic: id, index: 0 },
        label: "test".into(),
        config: config.into(),
        epoch: LeaderEpoch::FIRST,
        role: Role::ALONE,
        created: START,
    }
}
