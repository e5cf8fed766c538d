//! The control batch that ends a transaction in one partition.

use serde::{Deserialize, Serialize};

use bytes::BufMut;

use super::header::attribute;
use super::{Batch, BatchBuilder, ProducerId, Record, ValidBatch};
use crate::Moment;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Abort = 0,
    Commit = 1,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marker {
    pub producer: ProducerId,
    pub epoch: i16,
    pub outcome: Outcome,
    pub coordinator_epoch: i32,
}

impl Marker {
    /// Its key is a version and the outcome, and its value a version and the coordinator's epoch.
    pub fn to_batch(self, at: Moment) -> ValidBatch {
        let mut value = vec![0, 0];
        value.put_i32(self.coordinator_epoch);
        let mut builder = BatchBuilder::new(at).in_transaction(self.producer, self.epoch);
        builder.push(Some(&[0, 0, 0, self.outcome as u8]), Some(&value), &[]);
        builder.assemble(attribute::CONTROL)
    }
}

impl Batch<'_> {
    /// `None` unless this is a control batch that ends a transaction.
    pub fn marker(&self) -> Option<Marker> {
        let producer = self.header.producer().filter(|_| self.header.is_control())?;
        let read = |record: Record<'_>| {
            let outcome = match record.key?.get(2..4)? {
                [0, 0] => Outcome::Abort,
                [0, 1] => Outcome::Commit,
                _ => return None,
            };
            let coordinator_epoch = i32::from_be_bytes(*record.value?.get(2..)?.first_chunk()?);
            Some(Marker {
                producer: producer.id,
                epoch: producer.epoch,
                outcome,
                coordinator_epoch,
            })
        };
        self.find_map(read).ok().flatten()
    }
}
