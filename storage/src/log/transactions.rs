//! A log's part in transactions: their batches, their markers, and how far all are decided.

use tierlog_protocol::Moment;
use tierlog_protocol::batch::{Marker, ProducerStamp, ValidBatch};

use super::{AppendError, Appended, Log, State, Term};
use crate::fault::Fault;
use crate::history::{ProducerState, Ticket};
use crate::mark::Mark;

impl Term {
    pub fn ticket(&self, producer: ProducerStamp) -> Ticket {
        let state = self.state.lock();
        Ticket {
            epoch: self.epoch(),
            log_end: state.end().offset,
            is_open: state.history.producers.is_in_transaction(producer),
        }
    }

    /// As [`Self::append`], unless the producer's transaction has ended since `ticket` was taken.
    pub fn append_transactional(
        &self,
        now: Moment,
        batch: ValidBatch,
        ticket: Ticket,
    ) -> Result<Appended, AppendError> {
        if ticket.epoch != self.epoch() {
            return Err(Fault::NotLeader.into());
        }
        self.admit(now, batch, Some(ticket))
    }

    /// Ends a transaction here. A repeated marker is harmless.
    pub fn append_marker(
        &self,
        now: Moment,
        marker: Marker,
        bumps_epoch: bool,
    ) -> Result<Appended, AppendError> {
        let batch = marker.to_batch(self.shared.time.wall());
        let mut state = self.lock()?;
        state.history.producers.check_marker(marker, bumps_epoch)?;
        Ok(self.extend(&mut state, now, batch)?)
    }
}

impl Log {
    pub fn producers(&self) -> Result<Vec<ProducerState>, Fault> {
        let state = self.state.lock();
        state.require_serving()?;
        Ok(state.history.producers.states().collect())
    }
}

impl State {
    /// The last stable offset. A transaction holds it back until its marker is committed.
    pub(super) fn stable(&self) -> Mark {
        let undecided =
            self.ending.iter().map(|&(start, _)| start).chain(self.history.producers.first_open());
        undecided.fold(self.high_watermark, Mark::min).max(self.bounds.start)
    }
}
