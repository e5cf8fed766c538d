//! All of a broker's logs, with what they share.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tierlog_protocol::{LeaderEpoch, Moment, PartitionId, TopicId};
use tokio::sync::{Notify, SetOnce};

use crate::checkpoint::{self, Checkpoint};
use crate::disk::{Disk, File, Open};
use crate::fault::{Fault, blocking};
use crate::journal::Journal;
use crate::journal::replay::{Replayed, replay};
use crate::journal::ring::{Cursor, Ring};
use crate::journal::writer::Writer;
use crate::log::{Flush, Log, LogSpec};
use crate::meter::{Meter, Tally};
use crate::segment::files::Files;
use crate::tier::{self, Bucket, Downloads};
use crate::{Clock, Space, Stats, Timekeeper, plan};

const JOURNAL_FILE: &str = "journal";
const LOGS_DIR: &str = "logs";
const MIN_JOURNAL_BYTES: u64 = 1 << 20;

/// Syncs and reads of many small files wait on the disk, so threads help even on few cores.
const PARALLEL_THREADS: usize = 8;
const MIN_ITEMS_PER_THREAD: usize = 8;
/// For this many, writing out the whole file system is quicker than each log's files in turn.
const MANY_LOGS: usize = 500;

#[derive(Debug)]
pub struct Options {
    /// An existing folder, which the caller has to itself.
    pub dir: PathBuf,
    pub disk: Arc<dyn Disk>,
    pub clock: Arc<dyn Clock>,
    pub bucket: Bucket,
    /// The most that `dir` may take. By default, 80% of what it has and what is free.
    pub budget_bytes: Option<u64>,
    /// The journal takes no more than an eighth of the budget.
    pub journal_bytes: u64,
    /// Memory for what cold reads have downloaded.
    pub cache_bytes: u64,
    pub meter_period: Duration,
    /// A number that no earlier run used and that no client can guess.
    pub run: u64,
}

/// Says whether this broker still leads. Without one, it always does.
#[async_trait]
pub trait Tenure: Debug + Send + Sync {
    /// `Ok` only if no later epoch had begun when this was called.
    async fn confirm(&self, partition: PartitionId, epoch: LeaderEpoch) -> Result<(), Fault>;
}

/// What every log needs.
#[derive(Debug)]
pub struct Shared {
    pub disk: Arc<dyn Disk>,
    pub files: Files,
    pub journal: Journal,
    pub time: Arc<Timekeeper>,
    pub bucket: Bucket,
    pub downloads: Downloads,
    pub stats: Stats,
    pub space: Space,
    /// Brings upkeep's next look forward.
    pub upkeep: Arc<Notify>,
    pub tenure: OnceLock<Box<dyn Tenure>>,
    meter_period: Duration,
    failure: SetOnce<Fault>,
}

impl Shared {
    /// After a failed sync, the page cache no longer says what is on disk. So nothing is written or
    /// synced again, and the journal stays as it is for the next start to replay.
    pub fn fail(&self, fault: impl Into<Fault>) -> Fault {
        let fault = fault.into();
        self.failure.set(fault.clone()).ok();
        fault
    }

    pub fn sync(&self, file: &dyn File) -> Result<(), Fault> {
        file.sync().map_err(|error| self.fail(error))
    }

    pub fn require_healthy(&self) -> Result<(), Fault> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    pub fn new_meter(&self, since: Moment) -> Meter {
        Meter::new(self.time.clone(), Tally::new(self.meter_period, since))
    }
}

/// Nothing commits, checkpoints or tiers until [`crate::Workers`] and [`Storage::run_upkeep`] run.
#[derive(Debug)]
pub struct Storage {
    pub(crate) shared: Arc<Shared>,
    pub(crate) writer: Mutex<Writer>,
    dir: PathBuf,
    logs: Mutex<BTreeMap<PartitionId, Arc<Log>>>,
    checkpointing: Mutex<()>,
    /// How many have asked for a checkpoint, and how many of those have had one.
    asked: AtomicU64,
    served: tokio::sync::Mutex<u64>,
}

impl Storage {
    /// Recovers the logs in `specs`. One that is damaged comes back offline, with its files intact.
    pub fn open(options: Options, specs: Vec<LogSpec>) -> Result<Self, Fault> {
        let Options { dir, disk, clock, bucket, budget_bytes, meter_period, run, .. } = options;
        let (journal_path, logs_dir) = (dir.join(JOURNAL_FILE), dir.join(LOGS_DIR));
        let previous = Checkpoint::read(&*disk, &dir)?;
        if previous.is_none() && !disk.list(&logs_dir)?.is_empty() {
            return Err(Fault::damaged(
                dir.display(),
                format!("its file `{}` is missing", checkpoint::FILE_NAME),
            ));
        }
        disk.create_dir(&logs_dir)?;

        let files = Files::new(disk.clone(), logs_dir);
        let specs: BTreeMap<_, _> = specs.into_iter().map(|spec| (spec.id, spec)).collect();
        let replayed = match &previous {
            Some(previous) => replay(&*disk, &journal_path, previous.cursor, &files, |id| {
                specs.contains_key(&id)
            })?,
            None => Replayed::default(),
        };

        if replayed.logs.len() >= MANY_LOGS {
            disk.open(files.root(), Open::Folder)?.write_file_system();
        }

        let available = budget_bytes.unwrap_or(overhead(&*disk, &dir, 0)? + disk.free(&dir)?);
        let capacity = options.journal_bytes.min((available / 8).max(MIN_JOURNAL_BYTES));
        let (cursor, upkeep) = (Cursor::start(run, capacity), Arc::<Notify>::default());
        let last_run = replayed.last_commit.max(previous.as_ref().map(|previous| previous.at));
        let shared = Arc::new(Shared {
            disk: disk.clone(),
            files,
            journal: Journal::new(cursor),
            time: Arc::new(Timekeeper::new(clock, last_run)),
            bucket,
            downloads: Downloads::new(options.cache_bytes),
            space: Space::new(upkeep.clone()),
            upkeep,
            stats: Stats::default(),
            meter_period,
            tenure: OnceLock::new(),
            failure: SetOnce::new(),
        });
        let logs = in_parallel(&specs.values().collect::<Vec<_>>(), |spec| {
            let saved = previous.as_ref().and_then(|previous| previous.logs.get(&spec.id)).copied();
            Log::recover(&shared, spec, saved.unwrap_or_default(), replayed.logs.get(&spec.id))
        })?;

        // The new run's checkpoint voids the journal, so only then may the ring change.
        write_checkpoint(&shared, &dir, cursor, &logs)?;
        let ring = Ring::open(&*disk, &journal_path, cursor.capacity)?;
        disk.sync_dir(&dir)?;
        let (overhead, free) = (overhead(&*disk, &dir, cursor.capacity)?, disk.free(&dir)?);
        let most = (overhead + shared.space.used() + free) / 5 * 4;
        shared.space.set_budget(budget_bytes.unwrap_or(most));
        shared.space.survey(overhead, free);
        Ok(Self {
            shared,
            writer: Mutex::new(Writer::new(ring)),
            dir,
            logs: Mutex::new(logs.into_iter().map(|log| (log.id(), log)).collect()),
            checkpointing: Mutex::new(()),
            asked: 0.into(),
            served: 0.into(),
        })
    }

    /// Removes all that a storage which is not open has put in `dir`.
    pub fn erase(disk: &(dyn Disk + 'static), dir: &Path) -> Result<(), Fault> {
        disk.remove_dir(&dir.join(LOGS_DIR))?;
        disk.remove_if_present(&dir.join(JOURNAL_FILE))?;
        Ok(disk.remove_if_present(&dir.join(checkpoint::FILE_NAME))?)
    }

    /// Whether the data directory `dir` has a checkpoint, as each has from its first start on.
    pub fn exists(disk: &dyn Disk, dir: &Path) -> Result<bool, Fault> {
        Ok(disk.list(dir)?.iter().any(|name| name == checkpoint::FILE_NAME))
    }

    /// The log of `spec`, made empty if it is new. It has no files until its first append.
    pub fn log(&self, spec: LogSpec) -> Arc<Log> {
        let log = self
            .logs
            .lock()
            .entry(spec.id)
            .or_insert_with(|| Log::new(&self.shared, &spec))
            .clone();
        log.configure(spec);
        log
    }

    pub fn logs(&self) -> Vec<Arc<Log>> {
        self.logs.lock().values().cloned().collect()
    }

    /// The partitions that have a folder in the data directory `dir`.
    pub fn folders(disk: &dyn Disk, dir: &Path) -> Result<Vec<PartitionId>, Fault> {
        let parse = |name: &String| {
            let (topic, index) = name.rsplit_once('-')?;
            Some(PartitionId { topic: topic.parse().ok()?, index: index.parse().ok()? })
        };
        Ok(disk.list(&dir.join(LOGS_DIR))?.iter().filter_map(parse).collect())
    }

    pub fn find(&self, id: PartitionId) -> Option<Arc<Log>> {
        self.logs.lock().get(&id).cloned()
    }

    /// Call before any log leads.
    pub fn set_tenure(&self, tenure: impl Tenure + 'static) {
        self.shared.tenure.get_or_init(|| Box::new(tenure));
    }

    /// What the cache of cold reads holds.
    pub fn cached_bytes(&self) -> u64 {
        self.shared.downloads.cached_bytes()
    }

    /// Removes a deleted topic's files. Requests that still hold one of its logs find it closed.
    pub async fn remove_from_disk(&self, topic: TopicId, partitions: u32) -> Result<(), Fault> {
        let ids = (0..partitions).map(move |index| PartitionId { topic, index });
        let logs: Vec<_> =
            ids.clone().filter_map(|id| self.logs.lock().get(&id).cloned()).collect();
        let shared = self.shared.clone();
        blocking(move || {
            logs.iter().for_each(|log| log.close_files());
            ids.clone().try_for_each(|id| shared.disk.remove_dir(&shared.files.dir(id)))?;
            logs.iter().for_each(|log| log.release_footprint());
            shared.downloads.forget(topic);
            Ok(shared.disk.sync_dir(shared.files.root())?)
        })
        .await
    }

    /// Returns once a topic that was removed from disk has no upload under way.
    pub async fn forget(&self, topic: TopicId) {
        let range = PartitionId { topic, index: 0 }..=PartitionId { topic, index: u32::MAX };
        let logs: Vec<_> = self.logs.lock().range(range).map(|(_, log)| log.clone()).collect();
        for log in &logs {
            log.await_uploads().await;
            self.logs.lock().remove(&log.id());
        }
    }

    /// Deletes the objects of a topic that was removed from disk. `meter` counts the requests.
    pub async fn remove_from_bucket(&self, topic: TopicId, meter: &Meter) -> Result<(), Fault> {
        self.forget(topic).await;
        self.shared.bucket.delete_under(&tier::topic_prefix(topic), meter).await.map(drop)
    }

    /// Returns once the journal and the disk can take `bytes` more, or the disk is not going to.
    pub async fn keep_pace(&self, bytes: usize) {
        self.shared.journal.keep_pace().await;
        self.shared.space.keep_pace(bytes as u64).await;
    }

    /// Returns when storage has failed for good, after which the broker must stop.
    pub async fn failed(&self) -> Fault {
        tokio::select! {
            fault = self.shared.failure.wait() => fault.clone(),
            () = self.shared.bucket.deposed() => Fault::Deposed,
        }
    }

    /// Makes all that the logs hold durable, with their bounds. Blocks on the disk.
    pub fn sync(&self) -> Result<(), Fault> {
        self.checkpoint(Flush::Everything)
    }

    pub fn journal_bytes(&self) -> u64 {
        self.shared.journal.cursor().capacity
    }

    pub fn space(&self) -> &Space {
        &self.shared.space
    }

    /// Looks at the disk, and evicts and seals what it must to stay within the budget.
    pub(crate) fn make_room(&self) -> Result<(), Fault> {
        let Shared { disk, space, .. } = &*self.shared;
        space.survey(overhead(&**disk, &self.dir, self.journal_bytes())?, disk.free(&self.dir)?);
        if space.used() <= space.active_limit() {
            return Ok(());
        }
        let (logs, excess) = (self.logs(), space.excess());
        let (holdings, leaving): (Vec<_>, Vec<_>) =
            logs.iter().map(|log| log.holding(excess > 0)).unzip();
        let excess = excess.saturating_sub(leaving.iter().sum());
        let limit = space.active_limit_with(holdings.iter().map(|it| it.movable_bytes).sum());
        let reliefs = logs.iter().zip(plan::relieve(excess, limit, &holdings));
        let due = reliefs.filter(|(_, relief)| *relief != plan::Relief::default());
        due.map(|(log, relief)| log.relieve(relief)).fold(Ok(()), Result::and)
    }

    pub fn time(&self) -> &Arc<Timekeeper> {
        &self.shared.time
    }

    pub fn bucket(&self) -> &Bucket {
        &self.shared.bucket
    }

    pub fn stats(&self) -> &Stats {
        &self.shared.stats
    }

    /// A meter for what belongs to no log.
    pub fn new_meter(&self, since: Moment) -> Meter {
        self.shared.new_meter(since)
    }

    /// Makes one commit of what is queued. Returns `false` if nothing was, or the ring is full.
    pub(crate) fn commit(&self, writer: &mut Writer) -> Result<bool, Fault> {
        let Shared { journal, time, stats, .. } = &*self.shared;
        self.shared.require_healthy()?;
        let written =
            writer.commit(journal, || time.now()).map_err(|fault| self.shared.fail(fault))?;
        stats.journal_commits.add(u64::from(written > 0));
        stats.journal_bytes.add(written as u64);
        Ok(written > 0)
    }

    /// Returns after a checkpoint that began after this call. Callers that come together share one.
    pub(crate) async fn checkpoint_from_now(self: &Arc<Self>) -> Result<(), Fault> {
        let ticket = self.asked.fetch_add(1, Ordering::SeqCst);
        let mut served = self.served.lock().await;
        if *served <= ticket {
            let (asked, storage) = (self.asked.load(Ordering::SeqCst), self.clone());
            blocking(move || storage.checkpoint(Flush::Journaled)).await?;
            *served = asked;
        }
        Ok(())
    }

    /// Syncs the logs' files, so that the journal up to now is no longer needed.
    pub(crate) fn checkpoint(&self, depth: Flush) -> Result<(), Fault> {
        let _one_at_a_time = self.checkpointing.lock();
        // The cursor comes first: all that precedes it is in the files that are synced next.
        let cursor = self.shared.journal.cursor();
        let logs = self.logs();
        let unsynced: Vec<_> = logs.iter().filter(|log| log.needs(depth)).collect();
        // The disk then has every file to work on, and the first syncs do the work of all.
        unsynced.iter().for_each(|log| log.write_back());
        in_parallel(&unsynced, |log| log.flush(depth))?;
        write_checkpoint(&self.shared, &self.dir, cursor, &logs)?;
        self.shared.journal.release(cursor);
        Ok(())
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        self.shared.journal.abandon();
    }
}

/// What the files beside the logs take, once the journal has grown to `journal_bytes`.
fn overhead(disk: &dyn Disk, dir: &Path, journal_bytes: u64) -> Result<u64, Fault> {
    let least = |name: &str| if name == JOURNAL_FILE { journal_bytes } else { 0 };
    Ok(disk.sizes(dir)?.iter().map(|(name, size)| least(name).max(*size)).sum())
}

fn write_checkpoint(
    shared: &Shared,
    dir: &Path,
    cursor: Cursor,
    logs: &[Arc<Log>],
) -> Result<(), Fault> {
    shared.require_healthy()?;
    let logs = logs.iter().filter_map(|log| Some((log.id(), log.saved()?))).collect();
    Checkpoint { at: shared.time.now(), cursor, logs }.write(&*shared.disk, dir)?;
    shared.stats.checkpoints.add(1);
    Ok(())
}

fn in_parallel<T: Sync, U: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<U, Fault> + Sync,
) -> Result<Vec<U>, Fault> {
    let work_through = |share: &[T]| share.iter().map(&work).collect::<Result<Vec<U>, Fault>>();
    if items.len() <= MIN_ITEMS_PER_THREAD {
        return work_through(items);
    }
    std::thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(PARALLEL_THREADS).max(MIN_ITEMS_PER_THREAD));
        let spawn =
            |share| std::thread::Builder::new().spawn_scoped(scope, move || work_through(share));
        let mut results = Vec::with_capacity(items.len());
        for thread in shares.map(spawn).collect::<Vec<_>>() {
            results
                .extend(thread?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(results)
    })
}
