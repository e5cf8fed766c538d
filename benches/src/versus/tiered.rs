//! What tiering takes from producers: in throughput, and in latency while it is busy.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use tierlog_load::{self as load, Batch, Consumers, Limit, Load, Mould, Pace, Topic, join};
use tierlog_tests::client::Client;
use tierlog_tests::tiering::local_start;
use tierlog_tests::time::now_ms;

use super::broker::{Broker, Rig};
use super::catalogue::BATCHED;
use super::contender::Contender;
use super::results::Better::{Aside, Lower, Neither};
use super::results::Figure;
use super::trial::measure;
use super::wait::wait_for;

const UPLOADED: &str = "tierlog_uploaded_bytes_total";
const DOWNLOADED: &str = "tierlog_downloaded_bytes_total";
const COMPACTED: &str = "tierlog_compacted_bytes_total";
const ROUNDS: &str = "tierlog_compactions_total";
const DEFAULT_SEGMENT_BYTES: u64 = 128 << 20;
/// Live traffic has begun by then.
const LEAD_IN: Duration = Duration::from_millis(100);

/// One partition, so that segments are sealed from early on.
pub fn throughput(broker: &Broker, limit: Limit) -> Result<Vec<Figure>> {
    let (batch, limit) = (BATCHED.batch()?, Limit { duration: limit.duration * 3, ..limit });
    let segment = (limit.bytes / 16).min(DEFAULT_SEGMENT_BYTES).to_string();
    broker.with_topic(1, &[("segment.bytes", &segment)], |topic| {
        load::fill(topic, &batch, 0)?;
        let bucket_cpu = || broker.bucket_gauge().map(|it| it.cpu_time_so_far()).transpose();
        let (uploaded, cpu_before) = (broker.addresses.metric(UPLOADED)?, bucket_cpu()?);
        let measured = measure(broker, load::produce(topic, &batch, BATCHED.producers(), limit)?)?;
        let (mut figures, bytes) = (measured.by_record(), measured.moved.bytes);
        if broker.contender != Contender::Durable {
            let share = 100.0 * (broker.addresses.metric(UPLOADED)? - uploaded) / bytes as f64;
            figures.push(Neither.figure("% uploaded by the trial's end", share));
        }
        if let Some((after, before)) = bucket_cpu()?.zip(cpu_before) {
            let cost = (after - before).as_secs_f64() / ByteSize::b(bytes).as_gib();
            figures.push(Neither.figure("MinIO's CPU-seconds/GiB", cost));
        }
        Ok(figures)
    })
}

pub fn disturbances(broker: &Broker, limit: Limit) -> Result<Vec<Figure>> {
    let (batch, at, window) = (BATCHED.batch()?, broker.addresses, limit.duration * 2);
    let quiet = live(broker, window, || {
        thread::sleep(window - LEAD_IN);
        Ok(())
    })?;
    let mut figures = vec![Lower.figure("p99 to the answer when quiet, ms", quiet.0)];
    let mut add = |name: &str, (p99, count): (f64, usize)| {
        figures.push(Lower.figure(format!("p99 during {name}, ms"), p99));
        figures.push(Lower.figure(format!("p99 during {name}, over quiet"), p99 / quiet.0));
        figures.push(Aside.figure(format!("batches timed during {name}"), count as f64));
    };

    broker.with_topic(1, &[("remote.storage.enable", "false")], |topic| {
        let bytes = load::fill(topic, &batch, limit.bytes / 2)?.bytes;
        let upload = || topic.configure(&[].into()).and_then(|()| at.flush());
        add("uploads", raising(broker, UPLOADED, bytes, || live(broker, window, upload))?);

        evict(broker, topic, bytes)?;
        let replay = || load::consume(topic, &batch, Consumers::ONE)?.run().map(drop);
        add("a cold replay", raising(broker, DOWNLOADED, bytes, || live(broker, window, replay))?);
        Ok(())
    })?;

    broker.with_topic(1, &[], |topic| {
        fill_with_keys(broker, topic, limit.bytes / 4)?;
        at.flush()?;
        let (before, rounds) = (at.metric(COMPACTED)?, at.metric(ROUNDS)?);
        let compact = || {
            topic.configure(&[("cleanup.policy".into(), "compact".into())].into())?;
            wait_for("compaction", || {
                Ok(at.metric(COMPACTED)? > before && at.metric(ROUNDS)? > rounds)
            })
        };
        add("compaction", live(broker, window, compact)?);
        Ok(())
    })?;
    Ok(figures)
}

/// The p99 in milliseconds, and the number, of the live batches that fell due while `work` ran.
fn live(
    broker: &Broker,
    duration: Duration,
    work: impl FnOnce() -> Result<()> + Send,
) -> Result<(f64, usize)> {
    let batch = Batch::new(20, 1024)?;
    let pace = Pace { records_per_second: 20_000, duration, connections: 1, consumers: 1 };
    broker.with_topic(1, &[], |topic| {
        load::fill(topic, &batch, 0)?;
        broker.settle()?;
        let samples = thread::scope(|scope| {
            let busy = scope.spawn(|| {
                thread::sleep(LEAD_IN);
                let began = Instant::now();
                work().map(|()| began..Instant::now())
            });
            let latencies = load::measure_latency(topic, &batch, pace)?;
            join(busy).map(|span| latencies.answers_within(&span))
        })?;
        Ok((samples.milliseconds(990).context("no live batch met the work")?, samples.count()))
    })
}

/// Fails unless `work` raises the metric by `bytes`, which shows that it did what it is named for.
fn raising<T>(
    broker: &Broker,
    metric: &str,
    bytes: u64,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let before = broker.addresses.metric(metric)?;
    let outcome = work()?;
    let rise = broker.addresses.metric(metric)? - before;
    ensure!(rise >= bytes as f64, "{metric} rose by {rise}, where {bytes} were due");
    Ok(outcome)
}

fn evict(broker: &Broker, topic: &Topic, bytes: u64) -> Result<()> {
    let used = || broker.addresses.metric("tierlog_disk_used_bytes");
    let before = used()?;
    topic.configure(&[("local.retention.ms".into(), "1".into())].into())?;
    let mut client = Client::connect(&broker.addresses.kafka.to_string());
    let (partition, end) = (client.find_topic(&topic.name()).partition(0), topic.length()?);
    wait_for("eviction", || Ok(local_start(&mut client, &partition) as u64 == end))?;
    // The files go a little later.
    wait_for("the files to go", || Ok(before - used()? > bytes as f64 * 0.95))
}

/// With half as many keys as records, compaction keeps about 43% of them.
fn fill_with_keys(broker: &Broker, topic: &Topic, bytes: u64) -> Result<()> {
    let (batch_bytes, records) = (512 << 10, 500);
    let batches = bytes / batch_bytes as u64;
    let mould = Mould::new(batch_bytes, records, Some(batches * u64::from(records) / 2))?;
    let (mut sender, mut answers) = load::producer(broker.addresses.kafka)?;
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..batches {
        sender.send(topic, 0, &mould.cast(now_ms(), &mut random)?)?;
    }
    (0..batches).try_for_each(|_| answers.await_next())
}
