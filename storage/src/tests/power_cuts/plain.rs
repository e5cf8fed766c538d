//! A log with one idempotent producer, whose sequences equal its offsets. So a record that is lost,
//! repeated or moved shows as a batch in the wrong place.

use fastrand::Rng;
use tierlog_protocol::batch::ValidBatch;

use super::{Model, require};
use crate::tests::rig::{Rig, START, batch_of};

pub fn next_batch(model: &Model, random: &mut Rng) -> ValidBatch {
    let size = [10, 300, 3000, 25_000][random.usize(..4)];
    batch_of(model.end().get() as i32, random.usize(1..4), random.usize(..size), START)
}

pub fn check(model: &Model, rig: &Rig, number: usize) -> Result<(), String> {
    let expected = model.sent.iter().filter(|batch| model.start < batch.header().end_offset());
    let expected: Vec<_> = expected.map(|batch| batch.parts().concat()).collect();
    let found = rig.batches(number).map_err(|error| error.to_string())?;
    require(found == expected, "the batches differ")?;
    model.sent.iter().rev().take(5).try_for_each(|batch| super::retry(rig, number, batch))
}
