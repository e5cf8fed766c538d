//! Keyed records: writing them, and reading them back as a `read_committed` consumer does.

use std::collections::HashSet;
use std::time::Duration;

use tierlog_protocol::Offset;
use tierlog_protocol::batch::{self, BatchBuilder, ValidBatch};

use super::rig::{CONFIG, HOUR, Rig};
use crate::{Compaction, Fetched, Isolation, LogConfig, Read, ReadError, Watermarks};

pub const RULES: Compaction = Compaction {
    min_dirty_ratio: 0.0,
    min_lag: Duration::ZERO,
    max_lag: Duration::MAX,
    delete_retention: HOUR,
    buffer_bytes: 1 << 20,
};
pub const COMPACTED: LogConfig = LogConfig { compaction: Some(RULES), ..CONFIG };

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keyed {
    pub offset: Offset,
    pub key: Vec<u8>,
    pub value: Option<Vec<u8>>,
}

/// The records of a batch that is not a marker.
pub fn records_of(batch: batch::Batch<'_>) -> Vec<Keyed> {
    let mut records = Vec::new();
    let note = |record: batch::Record<'_>| {
        let (key, value) = (record.key.unwrap().to_vec(), record.value.map(<[u8]>::to_vec));
        records.push(Keyed { offset: record.offset, key, value });
    };
    batch.for_each(note).unwrap();
    records
}

/// Finishes a batch with records written as `key=value`, or as `key` for a tombstone.
pub fn with_records(mut builder: BatchBuilder, records: &str) -> ValidBatch {
    for record in records.split(' ') {
        let (key, value) = record.split_once('=').map_or((record, None), |(k, v)| (k, Some(v)));
        builder.push(Some(key.as_bytes()), value.map(str::as_bytes), &[]);
    }
    builder.finish().unwrap()
}

impl Rig {
    /// Every record that a `read_committed` consumer gets from a log.
    pub fn committed(&self, number: usize) -> Result<Vec<Keyed>, ReadError> {
        let (log, mut records) = (self.log(number), Vec::new());
        let Watermarks { start, stable, .. } = log.status()?.watermarks;
        let mut offset = start;
        while offset < stable {
            let read = Read { isolation: Isolation::Committed, ..Read::at(offset, 5000) };
            offset = consume(&self.runtime.block_on(log.read(read))?, &mut records);
        }
        records.retain(|record| start <= record.offset);
        Ok(records)
    }
}

/// Skips aborted batches as clients do, from one response alone. Returns where to fetch next.
fn consume(fetched: &Fetched, records: &mut Vec<Keyed>) -> Offset {
    let (mut listed, mut aborting) = (fetched.aborted.iter().peekable(), HashSet::new());
    let mut next = None;
    for batch in batch::split(&fetched.records).map(Result::unwrap) {
        let (header, end) = (batch.header, batch.header.end_offset());
        while let Some(aborted) = listed.next_if(|aborted| aborted.first < end) {
            aborting.insert(aborted.producer);
        }
        let producer = header.producer().filter(|_| header.is_transactional());
        match (batch.marker(), producer) {
            (Some(marker), _) if marker.outcome == batch::Outcome::Abort => {
                aborting.remove(&marker.producer);
            }
            (_, Some(producer)) if header.is_control() || aborting.contains(&producer.id) => {}
            _ => records.extend(records_of(batch)),
        }
        next = Some(end);
    }
    next.expect("a read below the stable offset finds a batch")
}
