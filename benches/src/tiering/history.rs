//! Opens and uploads to a partition with very many remote segments, beside one with a single one.

use std::time::Duration;

use anyhow::{Context, Result};
use tierlog_load::{self as load, Batch, Limit, Load, Producers, Topic};
use tierlog_tests::broker::Broker;
use tierlog_tests::proxy::{Counts, Kind, Moment};
use tierlog_tests::request::Settings;
use tierlog_tests::s3::Bucket;
use tierlog_tests::tiering::{folder, last_tiered, local_start, tier};
use tierlog_tests::time::poll;
use tierlog_tests::topic::Partition;

use super::{Options, Report, filled, timed};

/// Each batch fills a segment, which stays an object of its own.
const VALUE_BYTES: usize = 9000;
const SETTINGS: Settings = &[
    ("log.segment.bytes", "16384"),
    ("log.local.retention.ms", "1"),
    ("log.tier.merge.enable", "false"),
    // Only the next batch seals a segment, however long the preparation takes.
    ("log.tier.max.lag.ms", "1d"),
    ("tier.interval.ms", "1"),
];
/// A manifest's list of segments grows to this length and starts again, so this is a whole cycle.
const UPLOADS: u32 = 256;
const PATIENCE: Duration = Duration::from_hours(1);

struct Subject {
    name: String,
    broker: Broker,
    bucket: Bucket,
    batch: Batch,
    topic: Topic,
    partition: Partition,
}

pub fn measure(options: &Options, report: &mut Report) -> Result<()> {
    eprintln!("Uploading {} segments", options.segments);
    let mut subjects = [
        Subject::prepare("New".into(), 1)?,
        Subject::prepare(format!("{} segments", options.segments), options.segments)?,
    ];
    rustix::fs::sync();
    for round in 1..=options.rounds {
        eprintln!("History, round {round} of {}", options.rounds);
        for subject in &mut subjects {
            subject.bucket.proxy.delay(options.delay);
            subject.open(report);
            // A delay would be the same for both, and hide what the broker itself takes.
            subject.bucket.proxy.delay(Duration::ZERO);
            subject.upload(report)?;
        }
    }
    for subject in subjects {
        subject.restore(options, report)?;
    }
    Ok(())
}

impl Subject {
    fn prepare(name: String, segments: u64) -> Result<Self> {
        let bucket = Bucket::start();
        let (mut broker, batch) = (bucket.broker(SETTINGS), Batch::new(1, VALUE_BYTES)?);
        broker.listen = broker.address().into();
        let (topic, partition) = filled(&broker, &batch, (segments + 1) * batch.size() as u64)?;
        let mut client = broker.connect();
        let is_evicted = || (local_start(&mut client, &partition) == segments as i64).then_some(());
        poll(PATIENCE, is_evicted).context("the uploads never ended")?;
        Ok(Self { name, broker, bucket, batch, topic, partition })
    }

    /// From starting the process until the partition says what it has in the bucket.
    fn open(&mut self, report: &mut Report) {
        self.broker.stop();
        let took = timed(|| {
            self.broker.boot();
            assert!(0 <= last_tiered(&mut self.broker.connect(), &self.partition));
        });
        self.report(report, "start to first answer, ms", took.as_secs_f64() * 1e3);
    }

    fn upload(&self, report: &mut Report) -> Result<()> {
        // A run's first upload is followed by its sweep, which the second then waits for.
        self.bucket.proxy.take_requests();
        let first = self.upload_one()? + self.upload_one()?;
        let lists = self.bucket.proxy.counts(&folder(&self.partition)).list;
        self.report(
            report,
            "a run's first two uploads and its sweep, ms",
            first.as_secs_f64() * 1e3,
        );
        self.report(report, "LISTs of that sweep", lists as f64);

        self.bucket.proxy.take_requests();
        let took = (0..UPLOADS).map(|_| self.upload_one()).sum::<Result<Duration>>()?;
        let requests = self.bucket.proxy.take_requests();
        let Counts { put, get, list, delete } = Counts::of(&requests);
        let listing = requests.iter().filter(|request| !request.key.contains("/segments/"));
        let listing_bytes: u64 = listing.map(|request| request.body_bytes).sum();
        for (measure, total) in [
            ("an upload, ms", took.as_secs_f64() * 1e3),
            ("PUTs per upload", put as f64),
            ("other requests per upload", (get + list + delete) as f64),
            ("KiB of manifest and pages per upload", listing_bytes as f64 / 1024.0),
        ] {
            self.report(report, measure, total / f64::from(UPLOADS));
        }
        Ok(())
    }

    /// From the produce that seals a segment to the upload's last request.
    fn upload_one(&self) -> Result<Duration> {
        let manifests = format!("{}/manifests/", folder(&self.partition));
        let last = self.bucket.proxy.trap(Moment::After, move |it| it.is(Kind::Delete, &manifests));
        let (producers, mut outcome) = (Producers { connections: 1, in_flight: 1 }, Ok(()));
        let took = timed(|| {
            outcome = load::produce(&self.topic, &self.batch, producers, Limit::ONCE)
                .and_then(|mut it| it.run_and_verify())
                .map(drop);
            last.await_catch_within(PATIENCE);
        });
        last.release();
        outcome.map(|()| took)
    }

    /// Opens the partition with nothing on disk, not even the copy of its manifest.
    fn restore(mut self, options: &Options, report: &mut Report) -> Result<()> {
        tier(&self.broker, "flush").map_err(anyhow::Error::msg)?;
        self.broker.kill();
        self.bucket.proxy.delay(options.delay);
        for _ in 0..options.rounds {
            let took = timed(|| self.broker = self.bucket.restored_broker(SETTINGS));
            self.report(report, "a whole restore, ms", took.as_secs_f64() * 1e3);
            self.broker.kill();
        }
        Ok(())
    }

    fn report(&self, report: &mut Report, measure: &str, value: f64) {
        report.add(&format!("{}: {measure}", self.name), value);
    }
}
