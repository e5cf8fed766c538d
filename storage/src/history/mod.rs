//! What a log remembers of its batches after they have left the disk.

mod aborts;
mod epochs;
mod producers;

use serde::{Deserialize, Serialize};
use tierlog_protocol::Moment;
use tierlog_protocol::batch::{Batch, Outcome};

use crate::mark::Mark;
pub use aborts::{Aborted, Aborts};
pub use epochs::Epochs;
pub use producers::{ProducerState, SequenceError, Ticket, Written};

/// Derived from batches alone, by one function for live appends and for recovery.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct History {
    pub producers: producers::Producers,
    pub epochs: epochs::Epochs,
    /// Of the segments on disk. Each sidecar stores only its own.
    #[serde(skip)]
    pub aborts: Aborts,
}

impl History {
    /// Takes in a batch that begins at `start`. Returns the start of the transaction that it ends.
    pub fn apply(&mut self, now: Moment, batch: Batch<'_>, start: Mark) -> Option<Mark> {
        let (header, written) = (batch.header, Written::of(batch.header));
        if let Some(epoch) = header.leader_epoch() {
            self.epochs.begin(epoch, written.base);
        }
        let Some(marker) = batch.marker() else {
            self.producers.record(
                now,
                header.producer()?,
                written,
                header.is_transactional().then_some(start),
            );
            return None;
        };
        let ended = self.producers.record_marker(now, marker, written)?;
        if marker.outcome == Outcome::Abort {
            let stable = self.producers.first_open().map_or(written.end, |open| open.offset);
            self.aborts.0.push_back(Aborted {
                producer: marker.producer,
                first: ended.offset,
                marker: written.base,
                stable,
            });
        }
        Some(ended)
    }
}
