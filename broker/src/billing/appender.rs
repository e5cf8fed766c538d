//! Writes the broker's own records to its billing topics.

use std::sync::Arc;

use tierlog_protocol::batch::{BatchBuilder, RecordHeader, ValidBatch};
use tierlog_protocol::{Moment, Offset};
use tierlog_storage::{AppendError, Log};

/// Well within what any consumer of the ledger will fetch.
const MAX_BATCH_BYTES: usize = 512 << 10;

/// Writes any number of records to an internal topic, in order and in bounded memory.
pub struct Appender<'a> {
    log: &'a Arc<Log>,
    now: Moment,
    batch: BatchBuilder,
    finish: fn(BatchBuilder) -> Option<ValidBatch>,
    /// The offset of the first record.
    pub first: Option<Offset>,
    pub bytes: usize,
}

impl<'a> Appender<'a> {
    pub fn new(
        log: &'a Arc<Log>,
        now: Moment,
        finish: fn(BatchBuilder) -> Option<ValidBatch>,
    ) -> Self {
        Self { log, now, batch: BatchBuilder::new(now), finish, first: None, bytes: 0 }
    }

    pub async fn push(
        &mut self,
        key: &str,
        value: Option<&[u8]>,
        headers: &[RecordHeader<'_>],
    ) -> Result<(), AppendError> {
        self.batch.push(Some(key.as_bytes()), value, headers);
        if self.batch.size() >= MAX_BATCH_BYTES { self.commit().await } else { Ok(()) }
    }

    /// Returns once all that was pushed is durable.
    pub async fn commit(&mut self) -> Result<(), AppendError> {
        let full = std::mem::replace(&mut self.batch, BatchBuilder::new(self.now));
        let Some(batch) = (self.finish)(full) else { return Ok(()) };
        self.bytes += batch.header().size();
        let appended = self.log.append(self.now, batch)?;
        self.first.get_or_insert(appended.base);
        Ok(self.log.committed(appended.end).await?)
    }
}
