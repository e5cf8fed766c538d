//! A twin beside a real log: the same batches and settings must give the same books.

use std::time::Duration;

use tierlog_protocol::batch::{BatchBuilder, ValidBatch};

use super::keyed::RULES;
use super::rig::{CONFIG, HOUR, Rig, START};
use crate::meter::{Requests, Tally, Usage};
use crate::twin::{Cache, Effect, Payload, Reader, Twin};
use crate::{Clock, Compaction, LogConfig, Retention};

const CACHE: Cache = Cache { bytes: 64 << 20, readers: 1 };
const MINUTE: Duration = Duration::from_mins(1);
const RECORDS: u32 = 4;

struct Pair {
    rig: Rig,
    twin: Twin,
    requests: Requests,
    random: fastrand::Rng,
    keys: u64,
    value_bytes: usize,
}

impl Pair {
    fn new(config: LogConfig, seed: u64, keys: u64, value_bytes: usize) -> Self {
        let mut rig = Rig::new(std::slice::from_ref(&config));
        rig.journal_bytes = 64 * value_bytes.max(1024) as u64;
        rig.start().unwrap();
        let mut random = fastrand::Rng::with_seed(seed);
        let batch_bytes = batch(&rig, &mut random, keys, value_bytes).header().size() as u32;
        let payload = Payload { batch_bytes, batch_records: RECORDS, keys: Some(keys) };
        let twin = Twin::new(config, payload, CACHE.bytes, Tally::new(HOUR, START));
        Self { rig, twin, requests: Requests::default(), random, keys, value_bytes }
    }

    fn configure(&mut self, config: LogConfig) {
        self.rig.specs[0].config = config.clone().into();
        self.rig.log(0);
        self.twin.configure(config);
    }

    /// The log is tended at every step, and the twin only when it asks.
    fn step(&mut self, pause: Duration, batches: u64) {
        self.rig.clock.advance(pause);
        let now = self.rig.clock.wall();
        for _ in 0..batches {
            let batch = batch(&self.rig, &mut self.random, self.keys, self.value_bytes);
            self.rig.log(0).term().append(now, batch).unwrap();
            self.rig.commit_all().unwrap();
        }
        self.twin.append(batches, now, now);
        self.rig.drive(self.rig.log(0).tend()).unwrap();
        while self.twin.due() <= now {
            self.twin.tend(now, &mut |effect| self.requests += requests_of(effect));
        }
    }

    /// What the log and the twin have used.
    fn books(self) -> [Usage; 2] {
        let now = self.rig.clock.wall();
        let sum = |mut tally: Tally| {
            tally.advance(now);
            let mut sum = Usage::default();
            for period in tally.closed().chain([tally.open()]) {
                sum.retained_byte_ms += period.usage.retained_byte_ms;
                sum.local_byte_ms += period.usage.local_byte_ms;
                sum.remote_byte_ms += period.usage.remote_byte_ms;
                sum.requests += period.usage.requests;
            }
            sum
        };
        let twin = Usage { requests: self.requests, ..sum(self.twin.into_tally()) };
        [sum(self.rig.log(0).meter().read(now)), twin]
    }
}

fn batch(rig: &Rig, random: &mut fastrand::Rng, keys: u64, value_bytes: usize) -> ValidBatch {
    let mut builder = BatchBuilder::new(rig.clock.wall());
    for _ in 0..RECORDS {
        builder.push(Some(&random.u64(..keys).to_be_bytes()), Some(&vec![7; value_bytes]), &[]);
    }
    builder.finish().unwrap()
}

fn requests_of(effect: Effect) -> Requests {
    match effect {
        Effect::Put(_) => Requests { put: 1, ..Requests::default() },
        Effect::Delete(_) => Requests { delete: 1, ..Requests::default() },
        Effect::Get { count, .. } => Requests { get: count, ..Requests::default() },
        Effect::Upkeep(requests) => requests,
    }
}

fn random_config(random: &mut fastrand::Rng) -> LogConfig {
    let mut retention = |minutes: u32, kib: u64| Retention {
        age: random.bool().then(|| MINUTE * random.u32(..minutes)),
        bytes: (random.u8(..4) == 0).then(|| random.u64(..kib) << 10),
    };
    LogConfig {
        retention: retention(900, 900),
        local_retention: retention(120, 60),
        retention_grace: 5 * MINUTE,
        segment_age: MINUTE * random.u32(1..200),
        tiered: random.u8(..8) > 0,
        tier_max_lag: MINUTE * random.u32(1..30),
        merges: random.bool(),
        ..CONFIG
    }
}

#[track_caller]
fn assert_near(what: &str, log: u128, twin: u128, percent: u128) {
    assert!(log.abs_diff(twin) * 100 <= log * percent, "{what}: the log {log}, the twin {twin}");
}

#[test]
fn a_twin_holds_and_requests_what_a_log_does_under_any_settings() {
    for seed in 0..24 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let mut pair = Pair::new(random_config(random), seed, 1, 700);
        for step in 0..200 {
            if step == 120 {
                pair.configure(random_config(random));
            }
            pair.step(Duration::from_secs(random.u64(1..800)), random.u64(..8).saturating_sub(2));
            let (log, twin) = (pair.rig.log(0).meter().levels(), pair.twin.levels());
            assert_eq!((log.retained, log.local), (twin.retained, twin.local), "{seed}: {step}");
        }
        let [log, twin] = pair.books();
        assert_eq!(log.retained_byte_ms, twin.retained_byte_ms, "{seed}");
        assert_eq!(log.local_byte_ms, twin.local_byte_ms, "{seed}");
        assert_eq!(log.requests.put, twin.requests.put, "{seed}");
        // The log has been restarted, so it also checks the marker and sweeps after its first commit.
        assert!(log.requests.get.abs_diff(twin.requests.get) <= 3, "{seed}: {log:?} {twin:?}");
        assert_near(&format!("{seed}"), log.remote_byte_ms, twin.remote_byte_ms, 1);
    }
}

#[test]
fn a_twin_writes_pages_and_merges_as_a_log_does() {
    for merges in [false, true] {
        let config = LogConfig { merges, ..super::rig::TIERED };
        let mut pair = Pair::new(config, 0, 1, 2500);
        (0..300).for_each(|_| pair.step(MINUTE, 1));
        let [log, twin] = pair.books();
        assert_eq!(log.requests.put, twin.requests.put, "{merges}");
        assert_eq!(log.requests.delete, twin.requests.delete, "{merges}");
    }
}

#[test]
fn a_twin_replays_with_as_many_gets_as_a_log() {
    for (value_bytes, segment_bytes, batches) in [(500, 16 << 10, 300), (250_000, 10 << 20, 25)] {
        let config = LogConfig { segment_bytes, merges: true, ..super::rig::TIERED };
        let mut pair = Pair::new(config, 0, 1, value_bytes);
        (0..batches).for_each(|_| pair.step(Duration::from_secs(1), 1));
        let gets = |rig: &Rig| rig.log(0).meter().read(START).open().usage.requests.get;
        let (before, mut predicted) = (gets(&pair.rig), 0);
        let bytes: usize = pair.rig.batches(0).unwrap().iter().map(|batch| batch.len()).sum();

        let count = &mut |effect| predicted += requests_of(effect).get;
        let served = pair.twin.read(&mut Reader::default(), u64::MAX, CACHE, count);
        assert_eq!((served.bytes, predicted), (bytes as u64, gets(&pair.rig) - before));
    }
}

#[test]
fn a_twin_compacts_to_about_the_size_that_a_log_does() {
    let on_disk = Retention { age: Some(HOUR), bytes: None };
    let cases = [
        ("on disk", false, Retention::FOREVER, 1 << 20),
        ("in both tiers", true, on_disk, 1 << 20),
        ("with room for a third of the keys", true, on_disk, 88 * 100),
    ];
    for (case, tiered, local_retention, buffer_bytes) in cases {
        let compaction = Some(Compaction { min_dirty_ratio: 0.5, buffer_bytes, ..RULES });
        let config = LogConfig { tiered, local_retention, compaction, ..CONFIG };
        let mut pair = Pair::new(config, 1, 300, 400);
        (0..400).for_each(|_| pair.step(MINUTE, 3));
        let [log, twin] = pair.books();
        assert_near(case, log.retained_byte_ms, twin.retained_byte_ms, 3);
        assert_near(case, log.remote_byte_ms, twin.remote_byte_ms, 3);
        assert_near(case, log.requests.put.into(), twin.requests.put.into(), 10);
    }
}
