//! Finds records for one share fetch, and waits for them if need be.
//!
//! A read holds no lock, so another worker may take what it found. It is then simply repeated: it
//! copies nothing, and costs little.

use std::sync::Arc;
use std::time::Duration;

use futures::future::{OptionFuture, select_all};
use tierlog_access::quota::Kind;
use tierlog_coordinator::queues::Appetite;
use tierlog_protocol::share::ShareFetchRequest;
use tierlog_protocol::{ErrorCode, PartitionId};
use tierlog_storage::{Fetched, Local, Read, ReadError};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::api::fetch::{DOWNLOAD_BYTES, MEMORY_POLL, MIN_COLD_WAIT};
use crate::api::share_session::{Bill, Visit};
use crate::api::wire;
use crate::memory::Purpose;
use crate::queues::{Delivery, Queue, stretches};
use crate::refusal::Refusal;

/// How long the partition whose turn it is may keep the others waiting for the bucket.
const COLD_TURN: Duration = Duration::from_millis(20);
const MAX_COLD_READS: usize = 4;

type Outcome = (PartitionId, Result<Delivery, Refusal>);

struct Gathering<'a> {
    visit: &'a Visit<'a>,
    is_exact: bool,
    /// What the response still has room for.
    records: u64,
    bytes: usize,
    changed: Arc<Notify>,
    outcomes: Vec<Outcome>,
    has_records: bool,
    bill: Bill,
}

/// What a look at one queue came to, short of records or an error.
enum Pending {
    Nothing,
    Loading(Arc<Queue>),
    Cold(Arc<Queue>, Read),
}

/// Has an outcome for each partition with records or an error.
pub async fn gather(
    visit: &Visit<'_>,
    request: &ShareFetchRequest,
    wanted: Vec<PartitionId>,
) -> Vec<Outcome> {
    let (call, size) = (visit.call, |limit: i32| usize::try_from(limit).unwrap_or(0));
    let bytes = size(request.max_bytes).min(call.broker.settings.fetch_max_bytes);
    let mut gathering = Gathering {
        visit,
        is_exact: request.share_acquire_mode == 1,
        records: size(request.max_records) as u64,
        bytes: bytes.min(call.tab.portion(Kind::Fetch)),
        changed: Arc::default(),
        outcomes: Vec::new(),
        has_records: false,
        bill: Bill::default(),
    };
    if gathering.records > 0 && bytes > 0 && !wanted.is_empty() {
        let deadline = call.received + wire::duration(request.max_wait_ms);
        if request.min_bytes > 1 {
            let enough = size(request.min_bytes).min(bytes) as u64;
            timeout_at(deadline, gathering.await_bytes(&wanted, enough)).await.ok();
        }
        gathering.run(&wanted, deadline).await;
    }
    gathering.bill.book(call);
    gathering.outcomes
}

impl Gathering<'_> {
    async fn run(&mut self, wanted: &[PartitionId], deadline: Instant) {
        let (call, mut loading) = (self.visit.call, Vec::<Arc<Queue>>::new());
        loop {
            // One that has failed to load is gone, and looking for it would only load it again.
            let failure = |it: Arc<Queue>| Some((it.log.id(), Err(it.failure()?.into())));
            self.outcomes.extend(loading.drain(..).filter_map(failure));
            if !self.outcomes.is_empty() {
                return;
            }
            // A client chooses how long it waits, and its leave to read may end meanwhile.
            let (catalog, mut cold, mut patience) =
                (call.broker.partitions.catalog(), Vec::new(), deadline);
            for (place, &id) in wanted.iter().enumerate() {
                if self.records == 0 {
                    break;
                }
                let pending = match self.visit.queue(&catalog, id) {
                    Ok(queue) => self.look(queue, place == 0 && wanted.len() > 1).await,
                    Err(code) => Err(code.into()),
                };
                match pending {
                    Ok(Pending::Nothing) => continue,
                    Ok(Pending::Loading(queue)) => loading.push(queue),
                    Ok(Pending::Cold(queue, read)) => cold.push((queue, read)),
                    Err(refusal) => self.outcomes.push((id, Err(refusal))),
                }
                // An empty answer now would only make the client spin.
                patience = deadline.max(call.received + MIN_COLD_WAIT);
            }
            if !self.outcomes.is_empty() || patience <= Instant::now() {
                return;
            }
            cold.truncate(MAX_COLD_READS);
            let changed = self.changed.clone();
            let (queue, read, outcome) = tokio::select! {
                biased;
                found = self.read_cold(cold) => found,
                () = changed.notified() => continue,
                () = sleep_until(patience) => return,
            };
            if let Err(refusal) = self.take(&queue, read, outcome).await {
                self.outcomes.push((queue.log.id(), Err(refusal)));
            }
        }
    }

    async fn look(&mut self, queue: Arc<Queue>, has_turn: bool) -> Result<Pending, Refusal> {
        let mut last = None;
        while let Some(read) = self.next_read(&queue)?.filter(|read| last != Some(read.offset)) {
            last = Some(read.offset);
            let outcome = match queue.log.read_local(read, Some(&self.changed)).await {
                Ok(Local::Evicted { at_most, .. }) => {
                    let most = at_most.min(self.visit.call.tab.portion(Kind::ColdRead));
                    let read = Read { max_bytes: read.max_bytes.min(most), ..read };
                    let turn = has_turn
                        .then(|| tokio::time::timeout(COLD_TURN, self.download(&queue, read)));
                    match OptionFuture::from(turn).await {
                        Some(Ok(outcome)) => outcome,
                        _ => return Ok(Pending::Cold(queue, read)),
                    }
                }
                Ok(Local::Read(fetched)) => Ok(fetched),
                Err(error) => Err(error),
            };
            if self.take(&queue, read, outcome).await? {
                break;
            }
            // There may be no end of aborted records to pass over.
            tokio::task::consume_budget().await;
        }
        Ok(if queue.is_loading() { Pending::Loading(queue) } else { Pending::Nothing })
    }

    fn next_read(&self, queue: &Queue) -> Result<Option<Read>, ErrorCode> {
        let next = queue.next_read(&self.visit.rules, self.records, &self.changed)?;
        Ok(next.map(|(offset, bytes)| Read {
            offset,
            max_bytes: bytes.min(self.bytes),
            at_least_one: !self.has_records,
            isolation: self.visit.settings.isolation,
        }))
    }

    /// What the first of `reads` to finish has. The downloads go on regardless.
    async fn read_cold(
        &self,
        mut reads: Vec<(Arc<Queue>, Read)>,
    ) -> (Arc<Queue>, Read, Result<Fetched, ReadError>) {
        if reads.is_empty() {
            return std::future::pending().await;
        }
        let downloads = reads.iter().map(|(queue, read)| Box::pin(self.download(queue, *read)));
        let (outcome, place, others) = select_all(downloads).await;
        drop(others);
        let (queue, read) = reads.swap_remove(place);
        (queue, read, outcome)
    }

    async fn download(&self, queue: &Queue, read: Read) -> Result<Fetched, ReadError> {
        let call = self.visit.call;
        while call.loan.get().is_none() {
            match call.peer.purse().try_draw(Purpose::Held, DOWNLOAD_BYTES + read.max_bytes) {
                Some(loan) => _ = call.loan.set(loan),
                None => tokio::time::sleep(MEMORY_POLL).await,
            }
        }
        queue.log.read(read).await
    }

    /// Returns whether anything was acquired.
    async fn take(
        &mut self,
        queue: &Queue,
        read: Read,
        outcome: Result<Fetched, ReadError>,
    ) -> Result<bool, Refusal> {
        let Visit { call, worker, rules, .. } = self.visit;
        let fetched = match outcome {
            Ok(fetched) => fetched,
            Err(ReadError::OutOfRange { log, .. }) if read.offset < log.start => {
                queue.change_if(|progress| progress.follow_start(log.start));
                return Ok(false);
            }
            Err(ReadError::OutOfRange { .. }) => return Err(ErrorCode::NotLeaderOrFollower.into()),
            Err(ReadError::Fault(fault)) => {
                call.broker.metrics.report_fault(&fault);
                return Err(fault.into());
            }
        };
        let found = (&fetched, stretches(call.broker, &fetched).await?);
        let (time, is_empty_handed) = (call.broker.storage.time(), !self.has_records);
        let appetite = Appetite {
            member: &worker.member,
            records: self.records,
            is_exact: self.is_exact,
            is_empty_handed,
        };
        let Some(delivery) = queue.acquire((time.steady(), rules), appetite, read.offset, found)
        else {
            return Ok(false);
        };

        let (count, size) = (delivery.count(), delivery.records.len());
        self.bill.add(&queue.log, delivery.billed_bytes());
        let is_alone = delivery.acquired.iter().any(|it| it.is_last_attempt(rules));
        self.records = if is_alone { 0 } else { self.records.saturating_sub(count) };
        (self.bytes, self.has_records) = (self.bytes.saturating_sub(size), true);
        self.outcomes.push((queue.log.id(), Ok(delivery)));

        let now = time.now();
        queue.log.meter().served(now, size as u64, fetched.cold, now.since(fetched.newest));
        call.broker.metrics.fetched_bytes.inc_by(size as u64);
        call.broker.metrics.queue_deliveries.inc_by(count);
        call.charge(Kind::Fetch, size as f64);
        if fetched.cold {
            call.charge(Kind::ColdRead, size as f64);
        }
        Ok(true)
    }

    /// Returns once so many bytes wait, or anything else is worth an answer.
    async fn await_bytes(&self, wanted: &[PartitionId], enough: u64) -> Option<()> {
        loop {
            let (catalog, mut waiting) = (self.visit.call.broker.partitions.catalog(), 0);
            for &id in wanted {
                let queue = self.visit.queue(&catalog, id).ok()?;
                let Some(read) = self.next_read(&queue).ok()? else { continue };
                let read = Read { max_bytes: 0, at_least_one: true, ..read };
                let Local::Read(it) = queue.log.read_local(read, Some(&self.changed)).await.ok()?
                else {
                    return None;
                };
                waiting += it.records.len() as u64 + it.bytes_behind;
            }
            (waiting < enough).then_some(())?;
            self.changed.notified().await;
        }
    }
}
