//! The runtime's promises, on real storage whose journal commits only once a test lets it.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tempfile::TempDir;
use tierlog_coordinator::{FormatError, Machine, Record, Step, Waiter};
use tierlog_protocol::batch::{self, BatchBuilder};
use tierlog_protocol::{ClusterId, ErrorCode, LeaderEpoch, Moment, Offset, PartitionId, TopicId};
use tierlog_storage::*;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::yield_now;
use tokio::time::timeout;

use super::Context;
use super::shard::Shard;

/// A machine that stores notes, and tells its listeners when it is given one.
#[derive(Default)]
struct Notebook {
    notes: Vec<Note>,
    listeners: Vec<Waiter<()>>,
}

#[derive(Clone, PartialEq)]
struct Note(Vec<u8>);

impl Record for Note {
    fn key(&self) -> Vec<u8> {
        self.0.clone()
    }

    fn value(&self) -> Option<Vec<u8>> {
        None
    }

    fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Self, FormatError> {
        value.map_or(Ok(Self(key.into())), |_| Err(FormatError::Malformed))
    }
}

impl Machine for Notebook {
    type Record = Note;

    fn apply(&mut self, note: Note) {
        self.notes.push(note);
    }

    fn next_deadline(&self) -> Option<Moment> {
        None
    }

    fn resume(&mut self, _: &mut Step<Note>) {}
    fn expire(&mut self, _: &mut Step<Note>) {}
    fn forget_deleted_topics(&mut self, _: &mut Step<Note>) {}
}

async fn write(shard: &Shard<Notebook>, notes: &[Note]) -> Result<(), ErrorCode> {
    let act = |notebook: &mut Notebook, step: &mut Step<Note>| {
        notes.iter().for_each(|note| step.write(note.clone()));
        mem::take(&mut notebook.listeners).into_iter().for_each(|it| step.reply(it, Ok(())));
    };
    shard.ask(act).await
}

async fn count(shard: &Shard<Notebook>) -> Result<usize, ErrorCode> {
    shard.ask(|notebook, _| notebook.notes.len()).await
}

async fn listen(shard: &Shard<Notebook>) -> Result<(), ErrorCode> {
    let act = |notebook: &mut Notebook, _: &mut Step<Note>, waiter| {
        notebook.listeners.push(waiter);
        Ok(())
    };
    shard.park(act).await
}

/// Drives a shard until it has tried to load.
async fn load(shard: &Arc<Shard<Notebook>>) {
    tokio::spawn(shard.clone().drive());
    let loading = async {
        while count(shard).await == Err(ErrorCode::CoordinatorLoadInProgress) {
            yield_now().await;
        }
    };
    timeout(Duration::from_secs(30), loading).await.unwrap();
}

struct Rig {
    log: tierlog_storage::Term,
    context: Arc<Context<Notebook>>,
    _dir: TempDir,
}

impl Rig {
    fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let url = BucketUrl::Folder(dir.path().into());
        let options = Options {
            dir: dir.path().into(),
            disk: Arc::new(OsDisk),
            clock: Arc::new(SystemClock::default()),
            bucket: Bucket::open(
                url,
                &Default::default(),
                Marker::first(ClusterId::random()),
                Handle::current(),
            )
            .unwrap(),
            budget_bytes: None,
            journal_bytes: 16 << 20,
            cache_bytes: 1 << 20,
            meter_period: Duration::from_hours(1),
            run: 1,
        };
        let config = Arc::new(LogConfig { segment_bytes: 1 << 20, ..LogConfig::LOCAL });
        let storage = Arc::new(Storage::open(options, Vec::new()).unwrap());
        let id = PartitionId { topic: TopicId::random(), index: 0 };
        let log = storage
            .log(LogSpec {
                label: "test".into(),
                id,
                config,
                epoch: LeaderEpoch::FIRST,
                role: tierlog_storage::Role::ALONE,
                created: Moment::ZERO,
            })
            .term();
        let (image, new_machine) = (watch::channel(Arc::default()).1, Box::new(Notebook::default));
        Self { log, context: Arc::new(Context { storage, image, new_machine }), _dir: dir }
    }

    fn shard(&self) -> Arc<Shard<Notebook>> {
        Shard::new(self.log.clone(), self.context.clone())
    }

    fn start_committing(&self) -> Workers {
        Workers::spawn(&self.context.storage).unwrap()
    }
}

fn note() -> [Note; 1] {
    [Note(b"note".into())]
}

#[tokio::test]
async fn no_writer_reader_or_waiter_hears_of_a_record_before_it_is_durable() {
    let (rig, note) = (Rig::new(), note());
    let shard = rig.shard();
    let mut listener = listen(&shard).boxed();
    let mut writer = write(&shard, &note).boxed();
    let mut reader = count(&shard).boxed();
    for _ in 0..2 {
        assert_eq!((&mut listener).now_or_never(), None);
        assert_eq!((&mut writer).now_or_never(), None);
        assert_eq!((&mut reader).now_or_never(), None);
    }

    let _workers = rig.start_committing();
    assert_eq!((listener.await, writer.await, reader.await), (Ok(()), Ok(()), Ok(1)));
}

#[tokio::test]
async fn a_successor_says_that_it_is_loading_and_then_knows_what_was_still_in_flight() {
    let rig = Rig::new();
    assert_eq!(write(&rig.shard(), &note()).now_or_never(), None);
    let successor = rig.shard();
    assert_eq!(count(&successor).await, Err(ErrorCode::CoordinatorLoadInProgress));

    let commit_later = async {
        yield_now().await;
        rig.start_committing()
    };
    let ((), _workers) = tokio::join!(load(&successor), commit_later);
    assert_eq!(count(&successor).await, Ok(1));
}

#[tokio::test]
async fn a_large_step_is_split_into_batches_and_replays_in_order() {
    let rig = Rig::new();
    let _workers = rig.start_committing();
    let notes = Vec::from_iter((0..250).map(|index| Note(vec![index; 20_000])));
    write(&rig.shard(), &notes).await.unwrap();

    let first = Read::at(Offset::ZERO, 0);
    let batches = rig.log.read(first).await.unwrap().records;
    assert!(batch::split(&batches).all(|batch| batch.unwrap().header.size() < 1 << 20));

    let successor = rig.shard();
    load(&successor).await;
    assert_eq!(successor.ask(|notebook, _| notebook.notes == notes).await, Ok(true));
}

#[tokio::test]
async fn a_failed_write_discards_the_machine_and_releases_its_waiters() {
    let rig = Rig::new();
    let shard = rig.shard();
    let mut listener = listen(&shard).boxed();
    assert_eq!((&mut listener).now_or_never(), None);

    rig.log.close();
    assert_eq!(write(&shard, &note()).await, Err(ErrorCode::CoordinatorNotAvailable));
    assert_eq!(listener.await, Err(ErrorCode::NotCoordinator));
    assert_eq!(count(&shard).await, Err(ErrorCode::CoordinatorNotAvailable));
}

#[tokio::test]
async fn a_deposed_shard_releases_its_waiters_and_writes_no_more() {
    let rig = Rig::new();
    let shard = rig.shard();
    let mut listener = listen(&shard).boxed();
    assert_eq!((&mut listener).now_or_never(), None);

    shard.close();
    assert_eq!(listener.await, Err(ErrorCode::NotCoordinator));
    assert_eq!(write(&shard, &note()).await, Err(ErrorCode::NotCoordinator));
}

#[tokio::test]
async fn a_log_that_cannot_be_read_is_never_served_as_empty() {
    let rig = Rig::new();
    let _workers = rig.start_committing();
    let mut batch = BatchBuilder::new(Moment::ZERO);
    batch.push(None, Some(b"not a note"), &[]);
    rig.log.append(Moment::ZERO, batch.finish().unwrap()).unwrap();

    let shard = rig.shard();
    load(&shard).await;
    assert_eq!(count(&shard).await, Err(ErrorCode::CoordinatorNotAvailable));
}
