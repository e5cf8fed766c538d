//! Tells which offsets of a read are work.
//!
//! Kafka hands out the gaps that compaction leaves in a batch. A Java worker that is given only gaps
//! waits out its whole poll, so here they are passed over.

use std::ops::Range;

use tierlog_coordinator::queues::Stretch;
use tierlog_protocol::batch::{self, Batch, Header};
use tierlog_protocol::{ErrorCode, Offset};
use tierlog_storage::{Aborted, Fetched};

use crate::broker::Broker;

/// Only a batch with gaps is opened.
pub async fn stretches(broker: &Broker, fetched: &Fetched) -> Result<Vec<Stretch>, ErrorCode> {
    if !batch::split(&fetched.records).flatten().any(|it| has_gaps(it.header)) {
        return Ok(of_batches(&fetched.records, &fetched.aborted));
    }
    let (records, aborted) = (fetched.records.clone(), fetched.aborted.clone());
    let opening = broker.codecs.run(move || of_batches(&records, &aborted));
    opening.await.map_err(|_| ErrorCode::BrokerNotAvailable)
}

fn of_batches(records: &[u8], aborted: &[Aborted]) -> Vec<Stretch> {
    let mut stretches = Vec::new();
    for batch in batch::split(records).flatten() {
        let (offsets, is_work) = (offsets(batch.header), is_work(batch.header, aborted));
        match (is_work && has_gaps(batch.header)).then(|| survivors(batch)).flatten() {
            None => stretches.push(Stretch { offsets, is_work }),
            Some(runs) => {
                stretches.extend(runs.into_iter().map(|offsets| Stretch { offsets, is_work }));
                stretches.push(Stretch { offsets: offsets.end..offsets.end, is_work: false });
            }
        }
    }
    stretches
}

/// `None` if the batch cannot be read, which is then for the worker to find.
fn survivors(batch: Batch<'_>) -> Option<Vec<Range<Offset>>> {
    let mut runs = Vec::<Range<Offset>>::new();
    let read = batch.for_each(|record| match runs.last_mut() {
        Some(run) if run.end == record.offset => run.end = record.offset + 1,
        _ => runs.push(record.offset..record.offset + 1),
    });
    read.ok().map(|()| runs)
}

fn has_gaps(batch: Header<'_>) -> bool {
    (1..batch.end_offset().since(batch.base_offset())).contains(&batch.record_count().into())
}

fn offsets(batch: Header<'_>) -> Range<Offset> {
    batch.base_offset()..batch.end_offset()
}

fn is_work(batch: Header<'_>, aborted: &[Aborted]) -> bool {
    let producer = batch.producer().filter(|_| batch.is_transactional()).map(|it| it.id);
    let is_its = |it: &Aborted| {
        Some(it.producer) == producer && (it.first..it.marker).contains(&batch.base_offset())
    };
    !batch.is_control() && batch.record_count() > 0 && !aborted.iter().any(is_its)
}
