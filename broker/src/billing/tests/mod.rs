//! The books, from appends under a test clock to the closed invoice.

mod calendar;
mod closing;
mod crashes;
mod model;
mod observed;
mod removals;
mod restore;

use std::sync::Arc;
use std::time::Duration;

use tierlog_billing::invoice::Bill;
use tierlog_billing::terms::AccountChange;
use tierlog_billing::text::{DAY, HOUR, time};
use tierlog_billing::{Month, Plan, Row, Totals, UsageRow};
use tierlog_protocol::batch::{BatchBuilder, ValidBatch};
use tierlog_protocol::{Moment, Offset};
use tierlog_storage::{Clock, Log, Term, TestClock};

use super::*;
use crate::audit::Actor;
use crate::broker::{Broker, Intent};
use crate::data_dir::Origin;
use crate::internal::{METER_STATE, USAGE};
use crate::metadata::{Image, controller};
use crate::own_records;
use crate::rehearsal::{Pairs, Rehearsal};
use crate::tiering::Publisher;

const HOUR_MS: u128 = HOUR.as_millis();

fn at(time: &str) -> Moment {
    time::parse(&format!("2026-{time}Z")).unwrap()
}

fn november() -> Month {
    "2026-11".parse().unwrap()
}

/// A broker's home, with its bucket beside its data directory.
struct Rig {
    running: Option<Rehearsal>,
    clock: Arc<TestClock>,
    home: tempfile::TempDir,
}

impl Rig {
    async fn new(time: &str) -> Self {
        let (home, clock) = (tempfile::tempdir().unwrap(), Arc::new(TestClock::new(at(time))));
        let mut rig = Self { running: None, clock, home };
        rig.start(Origin::New).await;
        rig
    }

    /// With the topic `orders`, which belongs to `acme` and is kept for ever.
    async fn with_orders(time: &str) -> Self {
        let rig = Self::new(time).await;
        rig.create("orders", &[("billing.account", "acme"), ("retention.ms", "-1")]).await;
        rig
    }

    fn bucket(&self) -> String {
        format!("file://{}/bucket", self.home.path().display())
    }

    async fn start(&mut self, origin: Origin) {
        let (bucket, path) = (self.bucket(), self.home.path().join("data"));
        let flags = [
            ("journal.bytes", "20MiB"),
            ("offsets.topic.num.partitions", "1"),
            ("transaction.state.log.num.partitions", "1"),
            ("bucket.url", &bucket),
        ];
        self.running = Some(Rehearsal::open(&path, origin, &self.clock, &flags).await.unwrap());
    }

    async fn crash_for(&mut self, downtime: Duration) {
        self.running = None;
        self.clock.advance(downtime);
        self.start(Origin::New).await;
    }

    fn broker(&self) -> &Broker {
        &self.running.as_ref().unwrap().broker
    }

    fn books(&self) -> Books {
        Books::of(self.broker()).unwrap()
    }

    fn log(&self, topic: &str) -> Term {
        self.broker().own_log(topic).unwrap()
    }

    async fn create(&self, topic: &str, settings: Pairs<'_>) {
        self.running.as_ref().unwrap().create(topic, 1, settings).await.unwrap();
    }

    async fn set(&self, topic: &str, key: &str, value: &str) {
        let edit = |topic: &mut crate::metadata::Topic| {
            topic.overrides.insert(key.into(), value.into());
            Ok(())
        };
        let alter = |image: &Image| controller::alter_topic(image, topic, edit);
        self.broker().change(Intent::Apply, &Actor::broker(), alter).await.unwrap();
    }

    async fn delete(&self, topic: &str) {
        let delete = |image: &Image| {
            Ok((controller::delete_topic(image, controller::existing(image, topic)?), ()))
        };
        self.broker().change(Intent::Apply, &Actor::broker(), delete).await.unwrap();
    }

    async fn append_batch(&self, topic: &str, batch: ValidBatch) {
        let log = self.log(topic);
        log.committed(log.append(self.broker().storage.time().now(), batch).unwrap().end)
            .await
            .unwrap();
    }

    async fn append(&self, topic: &str, bytes: u64) {
        self.append_batch(topic, batch_of(bytes, Moment::ZERO)).await;
    }

    async fn remove_oldest(&self, topic: &str) {
        let log = self.log(topic);
        log.delete_before(log.status().unwrap().watermarks.start + 1).await.unwrap();
    }

    async fn keep(&self) {
        Ledger::keep(self.broker()).await;
    }

    /// Lets time pass, with a checkpoint before and after.
    async fn pass(&self, span: Duration) {
        self.keep().await;
        self.clock.advance(span);
        self.keep().await;
    }

    /// Puts all that the topic holds in the bucket.
    async fn upload(&self, topic: &str) {
        Publisher::publish(self.broker()).await.unwrap();
        self.log(topic).begin_flush().unwrap();
        self.log(topic).tend().await.unwrap();
    }

    /// Runs `work` while the broker does its chores.
    async fn while_tiering<T>(&self, work: impl Future<Output = T>) -> T {
        let (done, mut finished) = tokio::sync::oneshot::channel();
        let chores = async {
            while finished.try_recv().is_err() {
                Publisher::publish(self.broker()).await.unwrap();
                for log in self.broker().partitions.catalog().logs() {
                    log.tend().await.unwrap();
                }
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        };
        let work = async {
            let result = work.await;
            done.send(()).map(|()| result).unwrap()
        };
        tokio::join!(work, chores).0
    }

    async fn flush(&self) {
        self.while_tiering(crate::tiering::flush(self.broker(), Duration::from_secs(60)))
            .await
            .unwrap();
    }

    async fn close(&self, month: Month) -> Result<Bill, BillingError> {
        self.while_tiering(Office::close(self.broker(), &Actor::broker(), month, false)).await
    }

    async fn apply(&self, file: &str) -> Result<(), BillingError> {
        let plan = Plan::parse(format!("currency = 'USD'\n{file}").as_bytes()).unwrap();
        Office::apply_plan(self.broker(), Intent::Apply, &Actor::broker(), plan).await.map(drop)
    }

    /// From the start of November.
    async fn report(&self, by: &str, query: Query) -> Vec<UsageRow> {
        let query = Query { from: query.from.or(Some(november().start())), ..query };
        self.books().report(query, by.parse().unwrap()).await.unwrap()
    }

    /// Of the only topic.
    async fn usage(&self, query: Query) -> Totals {
        let [row] = self.report("topic", query).await.try_into().unwrap();
        row.totals
    }

    /// The `ce_id` and the value of each record in the ledger.
    async fn records(&self) -> Vec<(String, Row, Vec<u8>)> {
        let mut records = Vec::new();
        let note = |record: tierlog_protocol::batch::Record<'_>| {
            let id = record.headers().find(|(name, _)| name == b"ce_id").unwrap().1.unwrap();
            records.push((
                String::from_utf8_lossy(id).into(),
                reader::row(record)?,
                record.value.unwrap().to_vec(),
            ));
            Ok(())
        };
        own_records::for_each(&self.log(USAGE), Offset::ZERO..Offset::ZERO + u32::MAX, note)
            .await
            .unwrap();
        records
    }

    /// No period is missing, and none is there twice.
    async fn assert_whole(&self) {
        self.keep().await;
        let mut ids: Vec<_> = self.records().await.into_iter().map(|(id, ..)| id).collect();
        ids.sort();
        assert!(ids.windows(2).all(|pair| pair[0] != pair[1]), "a row was written twice");
        Publisher::publish(self.broker()).await.unwrap();
        assert_eq!(self.books().verify(None).await.unwrap().findings, [""; 0]);
    }
}

/// A batch of one record that is exactly `bytes` long.
fn batch_of(bytes: u64, timestamp: Moment) -> ValidBatch {
    let with_value = |size| {
        let mut builder = BatchBuilder::new(timestamp);
        builder.push(None, Some(&vec![0; size as usize]), &[]);
        builder
    };
    (bytes - 80..bytes)
        .map(with_value)
        .find(|it| it.size() as u64 == bytes)
        .unwrap()
        .finish()
        .unwrap()
}
