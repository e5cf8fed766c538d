//! Seeded runs of random work, each ended by a power cut and checked against what was promised.

mod compacted;
mod plain;

use std::sync::Arc;

use fastrand::Rng;
use tierlog_protocol::Offset;
use tierlog_protocol::batch::ValidBatch;

use super::keyed::RULES;
use super::rig::{CONFIG, HOUR, Rig, START, TIERED, spec};
use crate::log::Flush;
use crate::{AppendError, Compaction, Fault, LogConfig, ReadError, Retention};

const SEEDS: u64 = 1000;
const CRASHES_PER_SEED: usize = 3;

const LIMITED: LogConfig =
    LogConfig { retention: Retention { age: None, bytes: Some(40 << 10) }, ..TIERED };
/// Its rounds have memory for only half of the keys.
const COMPACTED: LogConfig = LogConfig {
    compaction: Some(Compaction { buffer_bytes: 600, ..RULES }),
    segment_bytes: 4 << 10,
    ..CONFIG
};
const PLAIN_LOGS: &[LogConfig] = &[CONFIG, TIERED, LIMITED];
const COMPACTED_LOGS: &[LogConfig] = &[COMPACTED];
/// Its segments are compacted in the bucket alone, and in both tiers.
const COMPACTED_IN_BUCKET: &[LogConfig] = &[LogConfig {
    tiered: true,
    local_retention: Retention { age: None, bytes: Some(8 << 10) },
    ..COMPACTED
}];

/// What a log's clients know.
#[derive(Default)]
struct Model {
    sent: Vec<ValidBatch>,
    /// The end of what `acks=all` acknowledged or a consumer saw, without write caching.
    promised: Offset,
    /// The ends of journaled batches that have not been promised yet.
    journaled: Vec<Offset>,
    /// The start that was confirmed, and the greatest that was asked for.
    start: Offset,
    asked_start: Offset,
}

impl Model {
    fn end(&self) -> Offset {
        self.sent.last().map_or(Offset::ZERO, |batch| batch.header().end_offset())
    }
}

struct Run {
    rig: Rig,
    random: Rng,
    models: Vec<Model>,
    topics: u128,
    reached: Reached,
}

/// How often runs got to what the test is meant to cover.
#[derive(Debug, Default)]
struct Reached {
    wraps: usize,
    lost_tails: usize,
    compacted_records: usize,
    restored_records: u64,
}

/// The power went.
struct Interrupted;

impl From<Fault> for Interrupted {
    fn from(fault: Fault) -> Self {
        assert!(matches!(fault, Fault::Disk(_) | Fault::Bucket { .. }), "{fault}");
        Self
    }
}

impl Run {
    fn new(seed: u64, configs: &[LogConfig], reached: Reached) -> Self {
        let models = configs.iter().map(|_| Model::default()).collect();
        let (random, topics) = (Rng::with_seed(seed), configs.len() as u128);
        Self { rig: Rig::new(configs), random, models, topics, reached }
    }

    /// Works until the fuse blows, crashes, and checks what is left. The last crash cuts the power.
    fn live_and_die(&mut self, last: bool) -> Result<(), String> {
        self.rig.disk.machine().fuse = Some(self.random.u32(..350));
        while self.step().is_ok() {
            self.note_promises();
        }
        assert!(self.rig.disk.machine().off, "a step failed while the power was on");
        let cursor = self.rig.storage().shared.journal.cursor();
        self.reached.wraps += usize::from(cursor.written > cursor.capacity);

        // Recovery itself may be cut short, any number of times.
        loop {
            if last || self.random.u8(..4) > 0 {
                self.rig.disk.cut_power(&mut self.random);
            }
            self.rig.disk.restart();
            self.rig.disk.machine().fuse = self.random.bool().then(|| self.random.u32(..30));
            self.rig.journal_bytes = self.random.u64(8..32) << 12;
            match self.rig.start() {
                Ok(()) => break,
                Err(_) if self.rig.disk.machine().off => {}
                Err(fault) => return Err(fault.to_string()),
            }
        }
        self.rig.disk.restart();
        (0..self.models.len()).try_for_each(|number| {
            self.check(number).map_err(|broken| format!("log {number}: {broken}"))
        })
    }

    fn step(&mut self) -> Result<(), Interrupted> {
        let number = self.random.usize(..self.models.len());
        match self.random.u8(..100) {
            // acks=0 and acks=1 do not wait, and so leave their commit to a later step.
            0..35 => self.append(number)?,
            35..60 => {
                self.append(number)?;
                self.rig.commit_all()?;
            }
            60..72 => drop(self.rig.commit()?),
            72..75 => self.rig.storage().checkpoint(Flush::Journaled)?,
            75..78 => self.rig.storage().checkpoint(Flush::Everything)?,
            78..90 => self.tend(number)?,
            90..95 => self.delete_records(number)?,
            95..99 => Arc::make_mut(&mut self.rig.specs[number].config).write_caching ^= true,
            _ => self.replace_topic(number)?,
        }
        Ok(())
    }

    fn tend(&mut self, number: usize) -> Result<(), Interrupted> {
        self.rig.clock.advance(HOUR / 3);
        *self.rig.weather.lock() = (self.random.u8(..3) == 0).then(|| self.random.fork());
        let tended = self.rig.tend(number);
        *self.rig.weather.lock() = None;
        match tended {
            Err(Fault::Bucket { .. }) if !self.rig.disk.machine().off => Ok(()),
            tended => Ok(tended?),
        }
    }

    /// Checks that the bucket alone holds a stretch of each log, as it was or as compaction left it.
    fn restore(&mut self) -> Result<(), String> {
        (0..self.models.len()).try_for_each(|number| self.rig.require_tidy_bucket(number))?;
        let restored = self.rig.restored();
        for (number, model) in self.models.iter().enumerate() {
            let log = restored.log(number);
            let start = log.status().unwrap().watermarks.start;
            let end = restored.runtime.block_on(log.tiered_end()).unwrap().unwrap_or(start);
            match restored.specs[number].config.compaction {
                Some(_) => compacted::compare(model, start..end, &restored, number).map(drop),
                None => plain::compare(model, start..end, &restored, number),
            }?;
            self.reached.restored_records += end.since(start);
        }
        Ok(())
    }

    fn append(&mut self, number: usize) -> Result<(), Interrupted> {
        let model = &mut self.models[number];
        let next_batch = match self.rig.specs[number].config.compaction {
            Some(_) => compacted::next_batch,
            None => plain::next_batch,
        };
        let mut batch = next_batch(model, &mut self.random);
        batch.stamp(model.end(), self.rig.specs[number].epoch);
        // A write that reports failure may still have reached the disk whole.
        model.sent.push(batch.clone());
        let (log, marker) = (self.rig.log(number), batch.batch().marker());
        let appended = match marker {
            Some(marker) => log.term().append_marker(START, marker, false),
            None => log.term().append(START, batch),
        };
        match appended {
            Ok(appended) => assert_eq!(appended.end, model.end()),
            Err(AppendError::Fault(fault)) => return Err(fault.into()),
            Err(error) => panic!("{error}"),
        }
        let is_journaled = marker.is_some() || !self.rig.specs[number].config.write_caching;
        model.journaled.extend(is_journaled.then_some(model.end()));
        Ok(())
    }

    fn delete_records(&mut self, number: usize) -> Result<(), Interrupted> {
        let log = self.rig.log(number);
        let readable = log.status()?.watermarks;
        let before =
            readable.start + self.random.u32(..=readable.high.since(readable.start) as u32);
        self.models[number].asked_start = self.models[number].asked_start.max(before);
        match self.rig.drive(log.delete_before(before)) {
            Ok(start) => assert_eq!(start, before),
            Err(ReadError::Fault(fault)) => return Err(fault.into()),
            Err(error) => panic!("{error}"),
        }
        Ok(())
    }

    /// Deletes a topic while the journal may still name it, and makes another.
    fn replace_topic(&mut self, number: usize) -> Result<(), Interrupted> {
        self.topics += 1;
        let new = spec(self.topics, LogConfig::clone(&self.rig.specs[number].config));
        let old = std::mem::replace(&mut self.rig.specs[number], new);
        self.models[number] = Model::default();
        Ok(self.rig.runtime.block_on(self.rig.storage().remove_from_disk(old.id.topic, 1))?)
    }

    fn note_promises(&mut self) {
        for (number, model) in self.models.iter_mut().enumerate() {
            let log = self.rig.log(number);
            let acknowledged =
                model.journaled.extract_if(.., |end| log.term().has_committed(*end)).max();
            model.promised = model.promised.max(acknowledged.unwrap_or_default());
            model.start = log.status().unwrap().watermarks.start;
        }
    }

    fn check(&mut self, number: usize) -> Result<(), String> {
        let (log, model) = (self.rig.log(number), &mut self.models[number]);
        let status = log.status().map_err(|fault| fault.to_string())?;
        let (start, end) = (status.watermarks.start, status.end);
        require(model.promised <= end, "acknowledged records were lost")?;
        require(model.start <= start, "deleted records came back")?;
        let has_retention = self.rig.specs[number].config.retention != Retention::FOREVER;
        require(has_retention || start <= model.asked_start, "records were deleted unasked")?;

        self.reached.lost_tails += usize::from(end < model.end());
        model.sent.retain(|batch| batch.header().end_offset() <= end);
        require(model.end() == end, "the log ends within a batch, or beyond what was sent")?;
        (model.promised, model.start, model.journaled) = (end, start, Vec::new());
        match self.rig.specs[number].config.compaction {
            Some(_) => compacted::check(model, &self.rig, number)
                .map(|removed| self.reached.compacted_records += removed),
            None => plain::check(model, &self.rig, number),
        }
    }
}

fn require(holds: bool, promise: &str) -> Result<(), String> {
    holds.then_some(()).ok_or(promise.to_owned())
}

/// The producer never heard of a batch, and sends it again.
fn retry(rig: &Rig, number: usize, batch: &ValidBatch) -> Result<(), String> {
    let retried =
        rig.log(number).term().append(START, batch.clone()).map_err(|error| error.to_string())?;
    require(retried.base == batch.header().base_offset(), "a retry was stored twice")
}

/// Plays every seed, up to the first that breaks a promise.
fn play(configs: &[LogConfig], ignored_syncs: Option<&'static str>) -> Result<Reached, String> {
    (0..SEEDS).try_fold(Reached::default(), |reached, seed| {
        let mut run = Run::new(seed, configs, reached);
        run.rig.disk.machine().ignored_syncs = ignored_syncs;
        for crash in 1..=CRASHES_PER_SEED {
            run.live_and_die(crash == CRASHES_PER_SEED)
                .map_err(|broken| format!("seed {seed}, crash {crash}: {broken}"))?;
        }
        run.restore().map_err(|broken| format!("seed {seed}, restored: {broken}"))?;
        Ok(run.reached)
    })
}

#[test]
fn nothing_acknowledged_is_lost_or_repeated_by_a_power_cut() {
    let reached = play(PLAIN_LOGS, None).unwrap();
    assert!(reached.wraps > 1000 && reached.lost_tails > 1000, "too tame: {reached:?}");
}

#[test]
fn transactions_and_compaction_survive_a_power_cut() {
    let reached = play(COMPACTED_LOGS, None).unwrap();
    assert!(reached.compacted_records > 5000 && reached.lost_tails > 300, "too tame: {reached:?}");
}

#[test]
fn compaction_in_the_bucket_survives_a_power_cut() {
    let reached = play(COMPACTED_IN_BUCKET, None).unwrap();
    assert!(reached.compacted_records > 5000 && reached.restored_records > 5000, "{reached:?}");
}

#[test]
fn the_power_cuts_notice_a_missing_sync() {
    for file in ["journal", ".log", "checkpoint.new"] {
        assert!(play(PLAIN_LOGS, Some(file)).is_err(), "no seed missed the sync of {file}");
    }
    assert!(play(COMPACTED_LOGS, Some("cleaning")).is_err(), "no seed missed a draft's sync");
}
