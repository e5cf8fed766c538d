//! What a log remembers of its batches after they have left the disk.

mod epochs;
mod producers;

use serde::{Deserialize, Serialize};
use tierlog_protocol::Moment;
use tierlog_protocol::batch::Header;

pub use producers::{SequenceError, Written};

/// Derived from batch headers alone, by one function for live appends and for recovery.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct History {
    pub producers: producers::Producers,
    pub epochs: epochs::Epochs,
}

impl History {
    pub fn apply(&mut self, now: Moment, batch: Header<'_>) {
        if let Some(epoch) = batch.leader_epoch() {
            self.epochs.begin(epoch, batch.base_offset());
        }
        if let Some(producer) = batch.producer() {
            self.producers.record(now, producer, Written::of(batch));
        }
    }
}
