//! Writes and reads the records of the broker's bookkeeping topics.

use std::ops::Range;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use tierlog_billing::text::time;
use tierlog_protocol::batch::{Batch, BatchBuilder, Record, RecordHeader};
use tierlog_protocol::{ClusterId, Moment, Offset};
use tierlog_storage::{AppendError, Fault, Log, Term};

/// Well within what any consumer will fetch.
const FULL_BATCH_BYTES: usize = 512 << 10;
const FIRST_STRIDE: u64 = 64;
const LAST_STRIDE: u64 = 1 << 16;

/// What makes a record a CloudEvent, in Kafka's binary mode.
pub struct Envelope<'a> {
    pub cluster: ClusterId,
    pub id: &'a str,
    pub kind: &'a str,
    pub subject: &'a str,
    pub time: Moment,
}

/// Writes any number of records to one topic, in order and in bounded memory.
pub struct Appender<'a> {
    log: &'a Term,
    now: Moment,
    batch: BatchBuilder,
    /// The offset of the first record.
    pub first: Option<Offset>,
    pub bytes: usize,
}

impl<'a> Appender<'a> {
    pub fn new(log: &'a Term, now: Moment) -> Self {
        Self { log, now, batch: BatchBuilder::new(now), first: None, bytes: 0 }
    }

    pub fn push(&mut self, key: &str, value: Option<&[u8]>, headers: &[RecordHeader<'_>]) {
        self.batch.push(Some(key.as_bytes()), value, headers);
    }

    pub fn push_event(&mut self, key: &str, envelope: Envelope<'_>, json: &[u8]) {
        let headers = [
            ("ce_specversion", "1.0"),
            ("ce_id", envelope.id),
            ("ce_source", &tierlog_billing::Event::source(envelope.cluster)),
            ("ce_type", envelope.kind),
            ("ce_subject", envelope.subject),
            ("ce_time", &time::format(envelope.time)),
            ("content-type", "application/json"),
        ];
        self.push(
            key,
            Some(json),
            &headers.map(|(name, it)| (name.as_bytes(), Some(it.as_bytes()))),
        );
    }

    /// Commits the batch if it is full. What is pushed between two calls shares a batch.
    pub async fn pace(&mut self) -> Result<(), AppendError> {
        if self.batch.size() >= FULL_BATCH_BYTES { self.commit().await } else { Ok(()) }
    }

    /// Returns once all that was pushed is durable.
    pub async fn commit(&mut self) -> Result<(), AppendError> {
        let full = std::mem::replace(&mut self.batch, BatchBuilder::new(self.now));
        let Some(batch) = full.finish_compressed() else { return Ok(()) };
        self.bytes += batch.header().size();
        let appended = self.log.append(self.now, batch)?;
        self.first.get_or_insert(appended.base);
        Ok(self.log.committed(appended.end).await?)
    }
}

/// The offsets of the records that were written at `time` or later.
pub async fn since(log: &Arc<Log>, time: Moment) -> Result<Range<Offset>, Fault> {
    let first = log.first_at_or_after(time).await?;
    let end = log.status()?.watermarks.high;
    Ok(first.map_or(end, |first| first.offset)..end)
}

pub async fn for_each(
    log: &Arc<Log>,
    range: Range<Offset>,
    mut visit: impl FnMut(Record<'_>) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let each = |batch: Batch<'_>| {
        batch.find_map(|record| range.contains(&record.offset).then(|| visit(record))?.err())
    };
    log.find_map(range.clone(), each).await?.map_or(Ok(()), Err)
}

/// The last `count` things that `pick` finds in `range`, oldest first. It reads from the end.
pub async fn latest<T>(
    log: &Arc<Log>,
    mut range: Range<Offset>,
    count: usize,
    mut pick: impl FnMut(Record<'_>) -> Result<Option<T>, Fault>,
) -> Result<Vec<T>, Fault> {
    let (mut found, mut stride) = (Vec::new(), FIRST_STRIDE);
    while found.len() < count && !range.is_empty() {
        let start =
            Offset::new(range.end.get() - stride as i64).unwrap_or_default().max(range.start);
        let mut earlier = Vec::new();
        for_each(log, start..range.end, |record| pick(record).map(|it| earlier.extend(it))).await?;
        earlier.append(&mut found);
        (found, range.end, stride) = (earlier, start, LAST_STRIDE.min(stride * 4));
    }
    Ok(found.split_off(found.len().saturating_sub(count)))
}

/// The value of a record of `topic`.
pub fn json<T: DeserializeOwned>(topic: &str, record: Record<'_>) -> Result<T, Fault> {
    let damaged = |cause| Fault::damaged(format!("{topic} at offset {}", record.offset), cause);
    let text = str::from_utf8(record.value.unwrap_or_default());
    let text = text.map_err(|cause| damaged(cause.to_string()))?;
    serde_json::from_str(text).map_err(|cause| damaged(cause.to_string()))
}

/// Refuses a value that a later release wrote.
pub fn require_version(topic: &str, found: u16, known: u16) -> Result<(), Fault> {
    (found <= known).then_some(()).ok_or_else(|| Fault::TooNew {
        place: topic.into(),
        found,
        known,
    })
}
