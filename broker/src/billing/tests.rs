//! The books, from appends under a test clock to the report.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tierlog_protocol::batch::{Batch, BatchBuilder, ValidBatch};
use tierlog_protocol::{Moment, NodeId, Offset, PartitionId, TopicId};
use tierlog_settings::{Overrides, Settings, Sources};
use tierlog_storage::meter::{Levels, Tally};
use tierlog_storage::{Clock, Log, TestClock, Workers};

use super::meters::Subject;
use super::report::Report;
use super::row::Row;
use super::{Query, TopicUsage};
use crate::broker::{Broker, Intent};
use crate::data_dir::{DataDir, Origin};
use crate::metadata::{NewTopic, controller};

const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);

const KNOWN_RETAINED: u128 = 183_971_638_076_800_000_000;
const KNOWN_BILLABLE: u128 = 116_827_067_770_240_000_000;

#[derive(Clone, Copy)]
enum Event {
    Append(u64),
    /// Of the oldest batch.
    Remove,
    Crash,
    Start,
}

/// One partition's November, with a day included.
const MONTH: &[(&str, Event)] = &[
    ("11-01T00:00:00", Event::Append(107_374_182_400)),
    ("11-08T00:05:00", Event::Remove),
    ("11-10T12:30:00", Event::Append(53_687_091_200)),
    ("11-11T06:30:00", Event::Remove),
    ("11-15T08:00:00.250", Event::Append(150_000_000_000)),
    ("11-15T08:00:00.250", Event::Append(50_000_000_000)),
    ("11-18T08:00:00", Event::Remove),
    ("11-20T02:00:00", Event::Crash),
    ("11-20T05:00:00", Event::Start),
    ("11-22T08:05:00", Event::Remove),
    ("11-29T18:00:00", Event::Append(429_496_729_600)),
    ("12-06T18:05:00", Event::Remove),
];

fn at(time: &str) -> Moment {
    Moment::from_millis(
        format!("2026-{time}Z").parse::<jiff::Timestamp>().unwrap().as_millisecond(),
    )
}

fn november(window: Duration) -> Query {
    Query {
        from: Some(at("11-01T00:00:00")),
        to: Some(at("12-01T00:00:00")),
        window,
        internal: false,
    }
}

/// A broker without sockets or background tasks, which keeps its books only when told to.
/// Dropping it is a crash.
struct Books {
    clock: Arc<TestClock>,
    broker: Arc<Broker>,
    _running: (Workers, DataDir),
}

impl Books {
    async fn open(path: &Path, clock: &Arc<TestClock>) -> Self {
        let flags = [("journal.bytes", "32MiB"), ("offsets.topic.num.partitions", "1")];
        let sources = Sources {
            flags: flags.map(|(key, value)| (key.into(), value.into())).into(),
            ..Sources::default()
        };
        let mut dir = DataDir::open(path, NodeId(1), Origin::New).unwrap();
        let (broker, workers) = crate::server::boot(
            Settings::load(&sources).unwrap().0,
            &mut dir,
            clock.clone(),
            tokio::runtime::Handle::current(),
        )
        .await
        .unwrap();
        Self { clock: clock.clone(), broker, _running: (workers, dir) }
    }

    async fn create(&self) {
        let new = NewTopic { name: "orders".into(), partitions: 1, overrides: Overrides::new() };
        self.broker.create_topic(Intent::Apply, &new).await.unwrap();
    }

    fn log(&self, topic: &str) -> Arc<Log> {
        self.broker.partitions.catalog().by_name(topic).unwrap().led(0).unwrap().clone()
    }

    async fn append(&self, bytes: u64) {
        let log = self.log("orders");
        log.committed(log.append(self.clock.wall(), batch_of(bytes as usize)).unwrap().end)
            .await
            .unwrap();
    }

    async fn remove_oldest(&self) {
        let log = self.log("orders");
        log.delete_before(log.status().unwrap().watermarks.start + 1).await.unwrap();
    }

    async fn usage(&self, query: Query) -> TopicUsage {
        let [usage] = self.broker.ledger.report(query).await.unwrap().try_into().unwrap();
        usage
    }

    /// The `ce_id` and the value of each row in the ledger.
    async fn rows(&self) -> Vec<(String, String)> {
        let (mut rows, text) = (Vec::new(), |bytes: Option<&[u8]>| {
            String::from_utf8(bytes.unwrap().to_vec()).unwrap()
        });
        let note = |batch: Batch<'_>| {
            batch.find_map(|record| {
                rows.push((
                    text(record.headers().find(|(name, _)| name == b"ce_id").unwrap().1),
                    text(record.value),
                ));
                None::<()>
            })
        };
        self.log("__usage").find_map(Offset::ZERO..Offset::ZERO + u32::MAX, note).await.unwrap();
        rows
    }
}

/// A batch of one record that is exactly `bytes` long, and dated 1970.
fn batch_of(bytes: usize) -> ValidBatch {
    let with_value = |size| {
        let mut builder = BatchBuilder::new(Moment::ZERO);
        builder.push(None, Some(&vec![0; size]), &[]);
        builder
    };
    (bytes - 80..bytes)
        .map(with_value)
        .find(|builder| builder.size() == bytes)
        .unwrap()
        .finish()
        .unwrap()
}

async fn fresh(time: &str) -> (tempfile::TempDir, Arc<TestClock>, Books) {
    let (dir, clock) = (tempfile::tempdir().unwrap(), Arc::new(TestClock::new(at(time))));
    let books = Books::open(dir.path(), &clock).await;
    books.create().await;
    (dir, clock, books)
}

#[test]
fn the_meter_gives_the_known_answer_to_the_byte_millisecond() {
    let (mut tally, mut batches) =
        (Tally::new(HOUR, at("11-01T00:00:00")), std::collections::VecDeque::new());
    for &(time, event) in MONTH {
        let mut appended = tally.levels().appended;
        match event {
            Event::Append(bytes) => appended += *batches.push_back_mut(bytes),
            Event::Remove => drop(batches.pop_front()),
            Event::Crash | Event::Start => {}
        }
        tally.set(at(time), Levels { appended, retained: batches.iter().sum(), ..tally.levels() });
    }

    let subject = Subject::Partition {
        id: PartitionId { topic: TopicId::random(), index: 0 },
        topic: "orders".into(),
    };
    for (window, billable) in [(DAY, KNOWN_BILLABLE), (Duration::ZERO, KNOWN_RETAINED)] {
        let mut report = Report::new(november(window), at("12-07T00:00:00"), HOUR).unwrap();
        let rows = || {
            tally
                .closed()
                .flat_map(|(start, usage)| Row::of(&subject, NodeId(1), start, HOUR, usage))
        };
        // A crash can repeat rows, and those must not count again.
        rows().take(300).chain(rows()).for_each(|row| report.add(row.key().as_bytes(), &row));
        let usage = &report.topics["orders"];
        assert_eq!((usage.retained_byte_ms, usage.billable_byte_ms), (KNOWN_RETAINED, billable));
    }
}

#[tokio::test]
async fn real_bytes_give_the_known_answer_through_the_ledger_and_a_crash() {
    const SCALE: u64 = 25_600;
    let (dir, clock, mut books) = fresh("11-01T00:00:00").await;
    for &(time, event) in MONTH {
        clock.advance(at(time).since(clock.wall()));
        match event {
            Event::Append(bytes) => books.append(bytes / SCALE).await,
            Event::Remove => books.remove_oldest().await,
            Event::Crash => {}
            Event::Start => {
                drop(books);
                books = Books::open(dir.path(), &clock).await;
            }
        }
        books.broker.ledger.keep().await;
    }

    let usage = books.usage(november(DAY)).await;
    let scaled = [usage.retained_byte_ms, usage.billable_byte_ms]
        .map(|quantity| quantity * u128::from(SCALE));
    assert_eq!(scaled, [KNOWN_RETAINED, KNOWN_BILLABLE]);
    assert_eq!((usage.partition_ms, usage.provisional), (30 * 24 * 3_600_000, false));

    // Each half of the month needs the window's rows from before its start.
    let middle = Some(at("11-15T20:00:00"));
    let halves = [
        books.usage(Query { to: middle, ..november(DAY) }).await,
        books.usage(Query { from: middle, ..november(DAY) }).await,
    ];
    assert_eq!(halves[0].billable_byte_ms + halves[1].billable_byte_ms, usage.billable_byte_ms);

    let mut ids: Vec<_> = books.rows().await.into_iter().map(|(id, _)| id).collect();
    let written = ids.len();
    ids.sort();
    ids.dedup();
    assert_eq!(ids.len(), written, "a row was written twice");
}

#[tokio::test]
async fn a_crash_between_checkpoints_errs_only_in_the_tenants_favour() {
    let (dir, clock, books) = fresh("11-01T00:59:50").await;
    books.append(1000).await;
    clock.advance(Duration::from_secs(8));
    books.broker.ledger.keep().await;
    clock.advance(Duration::from_secs(1));
    books.append(500).await;
    clock.advance(Duration::from_secs(2));
    books.remove_oldest().await;
    drop(books);

    clock.advance(3 * HOUR);
    let usage = Books::open(dir.path(), &clock).await.usage(Query::default()).await;
    // The append is timed exactly. The removal is dated back from 11 s to the checkpoint at 8 s.
    assert_eq!(usage.retained_byte_ms, 1000 * 8000 + 500 * (2000 + 3 * 3_600_000));
    assert_eq!((usage.bytes_in, usage.provisional), (1500, true));
}

#[tokio::test]
async fn the_open_period_is_reported_up_to_now_with_its_share_of_the_window() {
    let (_dir, clock, books) = fresh("11-01T00:00:00").await;
    books.append(1000).await;
    clock.advance(2 * HOUR + HOUR / 4);
    books.append(200).await;
    clock.advance(HOUR / 4);

    let usage = books.usage(Query { window: 2 * HOUR, ..Query::default() }).await;
    assert_eq!(
        (usage.retained_byte_ms, usage.billable_byte_ms),
        (1000 * 9_000_000 + 200 * 900_000, 1000 * 1_800_000)
    );
    assert_eq!((usage.from, usage.to), (at("11-01T00:00:00"), at("11-01T02:30:00")));
}

#[tokio::test]
async fn a_deleted_topic_stops_accruing_and_stays_on_the_books() {
    for crashes in [false, true] {
        let (dir, clock, mut books) = fresh("11-01T00:00:00").await;
        books.append(1000).await;
        clock.advance(HOUR / 2);
        books.broker.ledger.keep().await;
        let delete = |image: &_| {
            Ok((controller::delete_topic(image, controller::existing(image, "orders")?), ()))
        };
        books.broker.change(Intent::Apply, delete).await.unwrap();
        if crashes {
            drop(books);
            books = Books::open(dir.path(), &clock).await;
        }

        books.create().await;
        books.append(300).await;
        for _round in 0..3 {
            clock.advance(HOUR);
            books.broker.ledger.keep().await;
        }
        assert_eq!(
            books.usage(Query::default()).await.retained_byte_ms,
            1000 * 1_800_000 + 300 * 3 * 3_600_000
        );
        let meters = books.broker.meters.all();
        assert_eq!(meters.iter().filter(|(subject, _)| matches!(subject, Subject::Partition { topic, .. } if &**topic == "orders")).count(), 1);
    }
}

#[tokio::test]
async fn a_row_that_a_crash_repeats_has_the_same_id_and_bytes() {
    let (dir, clock, books) = fresh("11-01T00:00:00").await;
    books.append(1000).await;
    clock.advance(HOUR);
    books.broker.ledger.round().await.unwrap();
    let first = books.rows().await;
    drop(books);

    let books = Books::open(dir.path(), &clock).await;
    books.broker.ledger.keep().await;
    assert_eq!(books.rows().await, [first.clone(), first].concat());
    assert_eq!(books.usage(Query::default()).await.retained_byte_ms, 1000 * 3_600_000);
}
