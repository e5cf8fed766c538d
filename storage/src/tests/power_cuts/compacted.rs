//! A compacted log with a few keys, tombstones, and transactions that overlap.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use fastrand::Rng;
use tierlog_protocol::Offset;
use tierlog_protocol::batch::{BatchBuilder, Marker, Outcome, ProducerId, Sequence, ValidBatch};

use super::{Model, require};
use crate::tests::keyed::{Keyed, records_of};
use crate::tests::rig::{Rig, START};

/// Producer 0 is idempotent, and the others are transactional.
const PRODUCERS: i64 = 3;
const KEYS: u8 = 12;

pub fn next_batch(model: &Model, random: &mut Rng) -> ValidBatch {
    let producer = ProducerId(random.i64(0..PRODUCERS));
    if producer.0 > 0 && random.bool() {
        let outcome = if random.u8(..3) == 0 { Outcome::Abort } else { Outcome::Commit };
        return Marker { producer, epoch: 0, outcome, coordinator_epoch: 0 }.to_batch(START);
    }
    let last = last_data(model, producer).and_then(|batch| batch.header().producer());
    let sequence = last.map_or(Sequence(0), |last| last.last.after(1));
    let builder = BatchBuilder::new(START).with_producer(producer, 0, sequence);
    let mut builder = if producer.0 > 0 { builder.transactional() } else { builder };
    for _ in 0..random.usize(1..4) {
        let value = vec![random.u8(..); random.usize(..1500)];
        builder.push(Some(&[random.u8(..KEYS)]), (random.u8(..5) > 0).then_some(&value), &[]);
    }
    builder.finish().unwrap()
}

/// Returns how many committed records compaction has removed.
pub fn check(model: &Model, rig: &Rig, number: usize) -> Result<usize, String> {
    let stable = decide(model).1.max(model.start);
    require(rig.log(number).status().unwrap().watermarks.stable == stable, "the stable offset")?;
    let last = (0..PRODUCERS).filter_map(|producer| last_data(model, ProducerId(producer)));
    last.into_iter().try_for_each(|batch| super::retry(rig, number, batch))?;
    compare(model, model.start..stable, rig, number)
}

pub fn compare(
    model: &Model,
    range: Range<Offset>,
    rig: &Rig,
    number: usize,
) -> Result<usize, String> {
    let mut committed = decide(model).0;
    committed.retain(|offset, _| range.contains(offset));
    let found = rig.committed(number).map_err(|error| error.to_string())?;
    let is_committed = |record: &Keyed| committed.get(&record.offset) == Some(record);
    require(found.iter().all(is_committed), "a record was served that was never committed")?;
    require(found.is_sorted_by(|a, b| a.offset < b.offset), "records are out of order")?;
    require(table(found.iter()) == table(committed.values()), "a key has the wrong value")?;
    Ok(committed.len() - found.len())
}

/// The committed records, and the first offset that is undecided.
fn decide(model: &Model) -> (BTreeMap<Offset, Keyed>, Offset) {
    let (mut committed, mut open) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    for batch in model.sent.iter().map(ValidBatch::batch) {
        let producer = batch.header.producer().unwrap().id;
        match batch.marker().map(|marker| marker.outcome) {
            Some(Outcome::Commit) => committed.extend(open.remove(&producer).unwrap_or_default()),
            Some(Outcome::Abort) => drop(open.remove(&producer)),
            None if producer.0 > 0 => open.entry(producer).or_default().extend(records_of(batch)),
            None => committed.extend(records_of(batch)),
        }
    }
    let undecided = open.values().map(|records| records[0].offset).min();
    let committed = committed.into_iter().map(|record| (record.offset, record)).collect();
    (committed, undecided.unwrap_or(model.end()))
}

/// What an application that replays `records` ends up with.
fn table<'a>(records: impl Iterator<Item = &'a Keyed>) -> BTreeMap<&'a [u8], &'a Keyed> {
    let mut table: BTreeMap<_, _> = records.map(|record| (&record.key[..], record)).collect();
    table.retain(|_, record| record.value.is_some());
    table
}

fn last_data(model: &Model, producer: ProducerId) -> Option<&ValidBatch> {
    model.sent.iter().rfind(|batch| {
        !batch.header().is_control() && batch.header().producer().unwrap().id == producer
    })
}
