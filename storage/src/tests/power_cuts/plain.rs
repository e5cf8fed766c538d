//! A log with one idempotent producer, whose sequences equal its offsets. So a record that is lost,
//! repeated or moved shows as a batch in the wrong place.

use std::ops::Range;

use fastrand::Rng;
use tierlog_protocol::Offset;
use tierlog_protocol::batch::ValidBatch;

use super::{Model, require};
use crate::tests::rig::{Rig, START, batch_of};

pub fn next_batch(model: &Model, random: &mut Rng) -> ValidBatch {
    let size = [10, 300, 3000, 25_000][random.usize(..4)];
    batch_of(model.end().get() as i32, random.usize(1..4), random.usize(..size), START)
}

pub fn check(model: &Model, rig: &Rig, number: usize) -> Result<(), String> {
    compare(model, model.start..model.end(), rig, number)?;
    model.sent.iter().rev().take(5).try_for_each(|batch| super::retry(rig, number, batch))
}

pub fn compare(
    model: &Model,
    range: Range<Offset>,
    rig: &Rig,
    number: usize,
) -> Result<(), String> {
    let is_kept = |end| range.start < end && end <= range.end;
    let expected = model.sent.iter().filter(|batch| is_kept(batch.header().end_offset()));
    let expected: Vec<_> = expected.map(|batch| batch.parts().concat()).collect();
    require(
        rig.batches(number).map_err(|error| error.to_string())? == expected,
        "the batches differ",
    )
}
