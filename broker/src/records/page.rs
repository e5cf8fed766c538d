//! From the batches of a fetch to one page of records.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet, VecDeque};

use kafka_protocol::messages::fetch_response::PartitionData;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_protocol::Offset;
use tierlog_protocol::batch::{self, BatchError, ProducerId};

use super::Record;

/// A page has no more than this, unless it is a single record.
pub const PAGE_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Page {
    /// In each partition's order, and by time between partitions.
    pub records: Vec<Record>,
    /// Offsets that were asked for, and had been removed.
    pub gaps: Vec<Gap>,
    /// Give this as `after` to read on.
    pub cursor: String,
    /// Whether the topic has records after the cursor already.
    pub more: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Gap {
    pub partition: u32,
    pub start_offset: i64,
    /// The first offset after the gap.
    pub end_offset: i64,
}

/// One partition's records that are decoded and not yet on the page.
#[derive(Debug)]
pub struct Strand {
    pub partition: u32,
    records: VecDeque<(Record, usize)>,
    /// The end of what was looked through.
    scanned: Offset,
}

impl Strand {
    /// Decodes up to `limit` records from `from` on, while there is `room`, of which it takes.
    pub fn decode(
        fetched: &PartitionData,
        from: Offset,
        limit: usize,
        room: &mut usize,
    ) -> Result<Self, BatchError> {
        let partition = fetched.partition_index.cast_unsigned();
        let mut strand = Self { partition, records: VecDeque::new(), scanned: from };
        let mut aborted = fetched.aborted_transactions.iter().flatten().peekable();
        let mut aborting = HashSet::new();
        for batch in batch::split(fetched.records.as_deref().unwrap_or_default()) {
            let (batch, end) = batch.map(|it| (it, it.header.end_offset()))?;
            while let Some(begun) = aborted.next_if(|it| it.first_offset < end.get()) {
                aborting.insert(ProducerId(begun.producer_id.0));
            }
            let producer = batch.header.producer().filter(|_| batch.header.is_transactional());
            let is_wanted = producer.is_none_or(|it| !aborting.contains(&it.id));
            if let Some(marker) = batch.marker() {
                aborting.remove(&marker.producer);
            } else if *room == 0
                || strand.records.len() == limit
                || (is_wanted && batch.find_map(|it| strand.take(it, limit, room))?.is_some())
            {
                break;
            }
            strand.scanned = strand.scanned.max(end);
        }
        Ok(strand)
    }

    /// Returns something once it has had enough.
    fn take(&mut self, record: batch::Record<'_>, limit: usize, room: &mut usize) -> Option<()> {
        let weight = Record::weigh(record);
        *room = room.saturating_sub(weight);
        if record.offset < self.scanned {
            return None;
        }
        self.records.push_back((Record::of(self.partition, record), weight));
        self.scanned = record.offset + 1;
        (*room == 0 || self.records.len() == limit).then_some(())
    }

    /// Where the next page begins.
    pub fn next(&self) -> Offset {
        self.records.front().and_then(|(it, _)| Offset::new(it.offset)).unwrap_or(self.scanned)
    }
}

/// Takes the oldest records off the fronts of `strands`.
pub fn merge(strands: &mut [Strand], limit: usize) -> Vec<Record> {
    let front = |strands: &[Strand], place: usize| {
        let Strand { records, partition, .. } = &strands[place];
        records.front().map(|(it, weight)| Reverse((it.timestamp, *partition, place, *weight)))
    };
    let mut fronts: BinaryHeap<_> =
        (0..strands.len()).filter_map(|it| front(strands, it)).collect();
    let (mut records, mut bytes) = (Vec::new(), 0);
    while let Some(Reverse((.., place, weight))) = fronts.pop() {
        bytes += weight;
        if records.len() == limit || (bytes > PAGE_BYTES && !records.is_empty()) {
            break;
        }
        records.extend(strands[place].records.pop_front().map(|(record, _)| record));
        fronts.extend(front(strands, place));
    }
    records
}
