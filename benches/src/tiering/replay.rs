//! Replays a partition from the bucket, beside plain GETs and a replay from the disk.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{GetOptions, ObjectStore};
use tierlog_load::{self as load, Batch, Consumers, Load, Topic};
use tierlog_tests::broker::Broker;
use tierlog_tests::client::batches_of;
use tierlog_tests::proxy::Counts;
use tierlog_tests::request;
use tierlog_tests::s3::Bucket;
use tierlog_tests::tiering::{folder, local_start, tier};
use tierlog_tests::time::eventually;
use tierlog_tests::topic::Partition;

use super::{Options, Report, filled, timed};

const MIB: u64 = 1 << 20;
const GIB: f64 = (1 << 30) as f64;
/// The size of the broker's own GETs.
const RANGE_BYTES: u64 = 8 * MIB;
/// Plain GETs are tried with each of these in flight, and the fastest counts.
const PARALLEL_GETS: [usize; 3] = [8, 16, 32];
const CROWD: usize = 10;

struct Stage {
    broker: Broker,
    bucket: Bucket,
    batch: Batch,
    /// Holds what `local` does, but only in the bucket.
    cold: (Topic, Partition),
    local: Topic,
    bytes: u64,
}

pub fn measure(options: &Options, report: &mut Report) -> Result<()> {
    let mut stage = Stage::prepare(options, report)?;
    for round in 1..=options.rounds {
        eprintln!("Replay, round {round} of {}", options.rounds);
        let mut plain: f64 = 0.0;
        for parallel in PARALLEL_GETS {
            let speed = stage.download(parallel)?;
            report.add(&format!("Plain GETs, {parallel} at a time, MiB/s"), speed);
            plain = plain.max(speed);
        }
        let local =
            stage.speed(load::consume(&stage.local, &stage.batch, Consumers::ONE)?.run()?.elapsed);
        let (cold, gets) = stage.replay(1)?;
        report.add("Local replay, MiB/s", local);
        report.add("Cold replay, MiB/s", cold);
        report.add(
            "Cold replay, % of the fastest GETs or of local if lower",
            100.0 * cold / plain.min(local),
        );
        report.add("GETs per GiB, one consumer", gets);
        report.add("GETs per GiB, ten consumers together", stage.replay(CROWD)?.1);

        let size = stage.batch.size() as u64;
        let places = [
            ("at the log's start", 0),
            ("within a segment", 5 * RANGE_BYTES / 2 / size),
            ("in a batch that spans two GETs", 3 * RANGE_BYTES / size),
        ];
        for (place, batches_before) in places {
            let round_trips = stage.first_record(batches_before).div_duration_f64(options.delay);
            report.add(&format!("First record {place}, round trips"), round_trips);
        }
    }
    Ok(())
}

impl Stage {
    fn prepare(options: &Options, report: &mut Report) -> Result<Self> {
        let (bucket, batch) = (Bucket::start(), Batch::new(250, 1024)?);
        bucket.proxy.delay(options.delay);
        let mut broker = bucket.broker(&[("journal.bytes", "256MiB")]);
        // A restart keeps its port, so that the topics can still reach it.
        broker.listen = broker.address().into();
        let cold = filled(&broker, &batch, options.bytes.as_u64())?;
        let (local, warm) = filled(&broker, &batch, options.bytes.as_u64())?;
        let mut client = broker.connect();
        client.alter_setting(&warm.topic, request::SET, "remote.storage.enable", "false")?;
        client.alter_setting(&cold.1.topic, request::SET, "local.retention.ms", "1")?;
        tier(&broker, "flush").map_err(anyhow::Error::msg)?;
        let end = client.end_offset(&cold.1);
        eventually(|| local_start(&mut client, &cold.1), end);
        rustix::fs::sync();

        let bytes = end as u64 / u64::from(batch.records()) * batch.size() as u64;
        let stage = Self { broker, bucket, batch, cold, local, bytes };
        let (puts, segments) =
            (stage.bucket.proxy.counts(&folder(&stage.cold.1)).put, stage.objects().count());
        report.add("PUTs per segment of 128 MiB", puts as f64 / segments as f64);
        Ok(stage)
    }

    /// Reads the cold partition's objects in ranges, and only counts the bytes. Returns MiB/s.
    fn download(&self, parallel: usize) -> Result<f64> {
        let (store, mut ranges) = (self.bucket.proxied_client(), vec![]);
        for (key, size) in self.objects() {
            let range = |start| (key.as_str().into(), start..size.min(start + RANGE_BYTES));
            ranges.extend((0..size).step_by(RANGE_BYTES as usize).map(range));
        }
        let get = async |(key, range)| {
            let options = GetOptions::new().with_range(Some::<std::ops::Range<u64>>(range));
            let body = store.get_opts(&key, options).await?.into_stream();
            body.try_fold(0, async |sum, part| Ok(sum + part.len() as u64)).await
        };
        let sizes = stream::iter(ranges).map(get).buffer_unordered(parallel);
        let (runtime, mut got) = (tokio::runtime::Runtime::new()?, Ok(vec![]));
        let took = timed(|| got = runtime.block_on(sizes.try_collect()));
        ensure!(self.bytes <= got?.iter().sum(), "the objects hold less than was produced");
        Ok(self.speed(took))
    }

    /// Returns the speed in MiB/s, and the GETs of all `consumers` for each GiB of the partition.
    fn replay(&mut self, consumers: usize) -> Result<(f64, f64)> {
        self.empty_caches();
        let consumers = Consumers { count: consumers, connections: 1 };
        let took = load::consume(&self.cold.0, &self.batch, consumers)?.run()?.elapsed;
        let gets = Counts::of(&self.bucket.proxy.take_requests()).get;
        Ok((self.speed(took), gets as f64 / (self.bytes as f64 / GIB)))
    }

    fn first_record(&mut self, batches_before: u64) -> Duration {
        self.empty_caches();
        let offset = batches_before as i64 * i64::from(self.batch.records());
        let mut fetch = request::long_poll(&self.cold.1, offset);
        fetch.topics[0].partitions[0].partition_max_bytes = MIB as i32;
        let (mut client, mut answer) = (self.broker.connect(), Default::default());
        let took = timed(|| answer = client.fetch_one(&fetch));
        assert_eq!(batches_of(&answer).map(|batches| batches[0].base_offset), Ok(offset));
        took
    }

    fn empty_caches(&mut self) {
        self.broker.restart();
        // What a start itself asks of the bucket is no part of a read.
        tier(&self.broker, "flush").expect("a flush");
        self.bucket.proxy.take_requests();
    }

    fn objects(&self) -> impl Iterator<Item = (String, u64)> {
        self.bucket.list(&format!("{}/segments", folder(&self.cold.1))).into_iter()
    }

    fn speed(&self, took: Duration) -> f64 {
        self.bytes as f64 / MIB as f64 / took.as_secs_f64()
    }
}
