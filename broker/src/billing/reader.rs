//! Reads the ledger in order and in bounded memory, decoding it on several threads.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use tierlog_billing::row;
use tierlog_billing::{Counter, Entry, Row};
use tierlog_protocol::batch::{self, Record};
use tierlog_protocol::{Moment, Offset};
use tierlog_storage::{Fault, Log, Read, ReadError};
use tokio::task::{JoinHandle, spawn_blocking};

use crate::internal::USAGE;
use crate::own_records;

/// Compressed: a few thousand rows.
const CHUNK_BYTES: usize = 64 << 10;
const CHUNKS_AHEAD: usize = 4;
const MAX_RESERVED_ROWS: usize = 1 << 15;
const USUAL_ROW_BYTES: usize = 512;
const UNPUBLISHED_AT_ONCE: usize = 4096;

pub type Unpublished = Box<dyn Iterator<Item = Row> + Send>;

pub struct Reader {
    log: Arc<Log>,
    unread: Range<Offset>,
    decoding: VecDeque<JoinHandle<Result<Vec<Entry>, Fault>>>,
    /// The rows that follow the ledger's.
    unpublished: Unpublished,
    counter: Counter,
}

impl Reader {
    /// Reads no further than `end`.
    pub async fn new(
        log: Arc<Log>,
        end: Option<Offset>,
        unpublished: Unpublished,
        counter: Counter,
    ) -> Result<Self, Fault> {
        // A row is written after its period, so none that matters lies before this.
        let written = own_records::since(&log, counter.needs().start).await?;
        let unread = written.start..end.unwrap_or(written.end);
        Ok(Self { log, unread, decoding: VecDeque::new(), unpublished, counter })
    }

    /// The next few entries that count.
    pub async fn next(&mut self) -> Result<Option<Vec<Entry>>, Fault> {
        while self.decoding.len() < CHUNKS_AHEAD && !self.unread.is_empty() {
            self.read_chunk().await?;
        }
        let mut entries = match self.decoding.pop_front() {
            Some(decoding) => decoding.await.map_err(|_| Fault::Closed)??,
            None => {
                let rows = self.unpublished.by_ref().take(UNPUBLISHED_AT_ONCE);
                let entries: Vec<_> = rows.map(|row| Entry::new(row, None)).collect();
                if entries.is_empty() {
                    return Ok(None);
                }
                entries
            }
        };
        let end = self.counter.needs().end;
        let completes = |it: &Entry| it.row.closes_period() && end <= it.row.period_end();
        if let Some(last) = entries.iter().position(completes) {
            entries.truncate(last + 1);
            self.decoding.clear();
            (self.unread.end, self.unpublished) = (Offset::ZERO, Box::new(std::iter::empty()));
        }
        entries.retain_mut(|entry| self.counter.count(entry));
        Ok(Some(entries))
    }

    pub async fn for_each<E: From<Fault>>(
        mut self,
        mut visit: impl FnMut(&Entry) -> Result<(), E>,
    ) -> Result<(), E> {
        while let Some(entries) = self.next().await? {
            entries.iter().try_for_each(&mut visit)?;
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    async fn read_chunk(&mut self) -> Result<(), Fault> {
        let range = self.unread.clone();
        let batches = match self.log.read(Read::at(range.start, CHUNK_BYTES)).await {
            Ok(fetched) => fetched.records,
            Err(ReadError::Fault(fault)) => return Err(fault),
            Err(error) => return Err(Fault::damaged(USAGE, error)),
        };
        let last = batch::split(&batches).flatten().last();
        self.unread.start = last.map_or(range.end, |batch| batch.header.end_offset());
        self.decoding.push_back(spawn_blocking(move || decode(&batches, range)));
        Ok(())
    }
}

fn decode(batches: &[u8], range: Range<Offset>) -> Result<Vec<Entry>, Fault> {
    let damaged = |cause| Fault::damaged(format!("{USAGE} after offset {}", range.start), cause);
    let count = batch::split(batches).flatten().map(|it| it.header.record_count() as usize).sum();
    let count = usize::min(count, MAX_RESERVED_ROWS);
    let (mut entries, mut places) = (Vec::with_capacity(count), Vec::with_capacity(count));
    let mut values = Vec::with_capacity(count * USUAL_ROW_BYTES);
    for batch in batch::split(batches) {
        let batch = batch.and_then(|batch| batch.verify().map(|()| batch)).map_err(damaged)?;
        let mut take = |record: Record<'_>| {
            entries.push(Entry::new(row(record)?, None));
            let start = values.len();
            values.extend_from_slice(record.value.unwrap_or_default());
            places.push((record.offset, start..values.len()));
            Ok(())
        };
        let failure = batch.find_map(|it| range.contains(&it.offset).then(|| take(it))?.err());
        failure.map_err(damaged)?.map_or(Ok(()), Err::<(), Fault>)?;
    }
    let values = Bytes::from(values);
    for (entry, (offset, place)) in entries.iter_mut().zip(places) {
        entry.stored = Some((offset, values.slice(place)));
    }
    Ok(entries)
}

pub fn row(record: Record<'_>) -> Result<Row, Fault> {
    let row: Row = own_records::json(USAGE, record)?;
    own_records::require_version(USAGE, row.version, row::VERSION).map(|()| row)
}

/// The time through which the rows before `end` are complete.
pub async fn complete_before(log: &Arc<Log>, end: Offset) -> Result<Option<Moment>, Fault> {
    let period_end = |record: Record<'_>| {
        let is_brokers = record.key.is_some_and(|key| key.starts_with(b"broker/"));
        let closing = is_brokers.then(|| row(record)).transpose()?.filter(Row::closes_period);
        Ok(closing.map(|row| row.period_end()))
    };
    Ok(own_records::latest(log, Offset::ZERO..end, 1, period_end).await?.pop())
}
