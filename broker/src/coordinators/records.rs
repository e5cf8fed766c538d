//! A machine's records on their way into the log, and back out of it.

use tierlog_coordinator::transactions::Producer;
use tierlog_coordinator::{FormatError, Machine, Record};
use tierlog_protocol::Offset;
use tierlog_protocol::batch::{self, BatchBuilder, BatchError, ProducerId};
use tierlog_storage::{AppendError, Fault, Read, ReadError, Term, Ticket, Timekeeper};
use tokio::task::{JoinError, spawn_blocking};

/// A batch ends with the record that takes it past this, so that any consumer can fetch it.
const FULL_BATCH_BYTES: usize = 512 << 10;
const READ_BYTES: usize = 4 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    #[error(transparent)]
    Fault(#[from] Fault),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Batch(#[from] BatchError),
    #[error("at offset {offset}, {source}")]
    Record { offset: Offset, source: FormatError },
    #[error(transparent)]
    Interrupted(#[from] JoinError),
}

/// The transaction that a step's records belong to.
#[derive(Clone, Copy, Debug)]
pub struct Within {
    pub producer: Producer,
    pub ticket: Ticket,
}

/// Returns the log's new end, or `None` if there was nothing to write. After an error or a crash
/// the log holds some prefix of `records`, which a [`Machine`] allows for.
pub fn append(
    log: &Term,
    time: &Timekeeper,
    within: Option<Within>,
    records: &[impl Record],
) -> Result<Option<Offset>, AppendError> {
    let (mut records, mut end) = (records.iter().peekable(), None);
    while records.peek().is_some() {
        let mut batch = BatchBuilder::new(time.wall());
        if let Some(Within { producer, .. }) = within {
            batch = batch.in_transaction(producer.id, producer.epoch);
        }
        while batch.size() < FULL_BATCH_BYTES
            && let Some(record) = records.next()
        {
            batch.push(Some(&record.key()), record.value().as_deref(), &[]);
        }
        if let Some(batch) = batch.finish() {
            let appended = match within {
                Some(within) => log.append_transactional(time.now(), batch, within.ticket),
                None => log.append(time.now(), batch),
            };
            end = Some(appended?.end);
        }
    }
    Ok(end)
}

pub fn apply<M: Machine>(machine: &mut M, transaction: Option<ProducerId>, record: M::Record) {
    match transaction {
        Some(producer) => machine.apply_in_transaction(producer, record),
        None => machine.apply(record),
    }
}

/// Applies the whole log to `machine`, and returns it with the log's end.
pub async fn replay<M: Machine>(log: &Term, mut machine: M) -> Result<(M, Offset), ReplayError> {
    let status = log.status()?;
    // An earlier machine's last appends cannot be read until they are durable.
    log.committed(status.end).await?;
    let mut offset = status.watermarks.start;
    loop {
        let batches = log.read(Read::at(offset, READ_BYTES)).await?.records;
        // This ends the replay, and not reaching `status.end`: compaction may have emptied the tail.
        if batches.is_empty() {
            return Ok((machine, status.end));
        }
        let applying = move || apply_batches(&mut machine, &batches).map(|end| (machine, end));
        (machine, offset) = spawn_blocking(applying).await??;
    }
}

/// Returns the end of the last batch.
fn apply_batches<M: Machine>(machine: &mut M, batches: &[u8]) -> Result<Offset, ReplayError> {
    let mut end = Offset::ZERO;
    for batch in batch::split(batches) {
        let batch = batch?;
        end = batch.header.end_offset();
        if batch.header.is_control() {
            batch.marker().into_iter().for_each(|it| machine.apply_marker(it.producer, it.outcome));
            continue;
        }
        let transaction = batch.header.producer().map(|producer| producer.id);
        let failure = batch.find_map(|record| {
            let decoded = M::Record::decode(record.key.unwrap_or_default(), record.value);
            let source = decoded.map(|decoded| apply(machine, transaction, decoded)).err()?;
            Some(ReplayError::Record { offset: record.offset, source })
        })?;
        failure.map_or(Ok(()), Err)?;
    }
    Ok(end)
}
