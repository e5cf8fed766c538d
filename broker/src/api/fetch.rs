//! Fetch reads batches, and waits for them if need be. v7 adds sessions, v9 the leader's epoch,
//! v12 the check for divergence, and v13 names topics by id.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use kafka_protocol::messages::fetch_request::FetchPartition;
use kafka_protocol::messages::fetch_response::{
    AbortedTransaction, EpochEndOffset, FetchableTopicResponse, PartitionData,
};
use kafka_protocol::messages::{FetchRequest, FetchResponse};
use tierlog_access::quota::Kind;
use tierlog_protocol::{ErrorCode, LeaderEpoch, Moment, NodeId, Offset, batch};
use tierlog_storage::{Aborted, Fetched, Isolation, Local, Log, Read, ReadError, Watermarks};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::{Call, guard, wire};
use crate::lag::Reset;
use crate::memory::Purpose;
use crate::partitions::{Catalog, Hosted};
use crate::refusal::Refusal;

/// A fetch with nothing else to return waits this long for the bucket, whatever its own wait is.
pub(super) const MIN_COLD_WAIT: Duration = Duration::from_millis(500);
/// How long a fetch may spend on getting past empty batches.
const MAX_PASSING: Duration = Duration::from_millis(500);

/// Records from the bucket keep the whole download that they came in alive.
pub(super) const DOWNLOAD_BYTES: usize = 8 << 20;
pub(super) const MEMORY_POLL: Duration = Duration::from_millis(20);

/// One partition of the request, and how it stands.
enum Slot {
    Open {
        log: Arc<Log>,
        offset: Offset,
        max_bytes: usize,
        answer: Answer,
        /// The empty batch that `offset` was moved past, to be sent if nothing after it is read.
        passed: Bytes,
    },
    /// The client has read records that this log does not have.
    Diverged {
        epoch: LeaderEpoch,
        end: Offset,
        watermarks: Watermarks,
    },
    /// A follower in the client's rack has what it wants.
    Referred {
        nearer: NodeId,
        watermarks: Watermarks,
    },
    Refused(ErrorCode),
}

/// What an open partition would be told now.
#[derive(Default)]
struct Answer {
    records: Bytes,
    aborted: Vec<Aborted>,
    watermarks: Watermarks,
    cold: bool,
    newest: Moment,
}

impl From<Fetched> for Answer {
    fn from(Fetched { records, aborted, watermarks, cold, newest, .. }: Fetched) -> Self {
        Self { records, aborted, watermarks, cold, newest }
    }
}

impl Answer {
    /// The last batch and its end, if no batch has a record and the reader may go further.
    fn dead_end(&self, isolation: Isolation) -> Option<(Bytes, Offset)> {
        let mut last = None;
        for batch in batch::split(&self.records) {
            last = Some(batch.ok().filter(|batch| batch.header.record_count() == 0)?.header);
        }
        let (size, end) = last.map(|header| (header.size(), header.end_offset()))?;
        (end < self.watermarks.limit(isolation))
            .then(|| (self.records.slice(self.records.len() - size..), end))
    }
}

pub async fn handle(call: &Call<'_>, mut request: FetchRequest) -> FetchResponse {
    call.pay_up(&[Kind::Fetch, Kind::ColdRead]).await;
    let sessions = &call.broker.fetch_sessions;
    let turn = match sessions.begin(call.received, &mut request, call.version >= 13) {
        Ok(turn) => turn,
        Err(error) => return FetchResponse::default().with_error_code(error.code()),
    };
    let mut response = read(call, request).await;
    sessions.finish(Instant::now(), turn, &mut response);
    response
}

/// Answers for every partition of `request`, in its order.
async fn read(call: &Call<'_>, request: FetchRequest) -> FetchResponse {
    let catalog = call.broker.partitions.catalog();
    let mut slots = Vec::new();
    for topic in &request.topics {
        let hosted = guard::readable(call, &catalog, topic);
        slots.extend(topic.partitions.iter().map(|wanted| {
            open(call, hosted, wanted, &request.rack_id)
                .unwrap_or_else(|refusal| Slot::Refused(refusal.code))
        }));
    }

    let max_bytes = bytes(request.max_bytes).min(call.broker.settings.fetch_max_bytes);
    let max_bytes = max_bytes.min(call.tab.portion(Kind::Fetch));
    let mut fetch = Fetch {
        call,
        slots,
        isolation: wire::isolation(request.isolation_level),
        max_bytes,
        min_bytes: bytes(request.min_bytes).min(max_bytes),
    };
    let deadline = call.received + wire::duration(request.max_wait_ms);
    fetch.gather(deadline).await;
    fetch.pass_empty_batches(deadline).await;
    let latest = call.broker.partitions.catalog();
    if !Arc::ptr_eq(&latest, &catalog) {
        refuse_revoked(call, &latest, &request, &mut fetch.slots);
    }

    let mut answers = fetch.answers().into_iter();
    let topics = request.topics.into_iter().map(|topic| {
        let numbered = topic.partitions.iter().zip(&mut answers);
        let partitions = numbered
            .map(|(wanted, answer)| answer.with_partition_index(wanted.partition))
            .collect();
        FetchableTopicResponse::default()
            .with_topic(topic.topic)
            .with_topic_id(topic.topic_id)
            .with_partitions(partitions)
    });
    FetchResponse::default().with_responses(topics.collect())
}

/// A client chooses how long it waits, and its leave to read may have ended meanwhile.
fn refuse_revoked(call: &Call<'_>, catalog: &Catalog, request: &FetchRequest, slots: &mut [Slot]) {
    let verdicts = request.topics.iter().flat_map(|topic| {
        std::iter::repeat_n(guard::readable(call, catalog, topic).err(), topic.partitions.len())
    });
    for (slot, verdict) in slots.iter_mut().zip(verdicts) {
        if let Some(code @ ErrorCode::TopicAuthorizationFailed) = verdict {
            *slot = Slot::Refused(code);
        }
    }
}

/// The records of a response, which go to the socket from where they are.
pub fn records(response: &FetchResponse) -> Vec<Bytes> {
    let partitions = response.responses.iter().flat_map(|topic| &topic.partitions);
    partitions
        .filter_map(|partition| partition.records.clone())
        .filter(|records| !records.is_empty())
        .collect()
}

fn open(
    call: &Call<'_>,
    hosted: Result<&Arc<Hosted>, ErrorCode>,
    wanted: &FetchPartition,
    rack: &str,
) -> Result<Slot, Refusal> {
    let (hosted, offset) = (hosted?, Offset::new(wanted.fetch_offset));
    hosted.check_epoch(wanted.partition, LeaderEpoch::new(wanted.current_leader_epoch))?;
    let is_near =
        |node| call.catalog.image.member(node).is_some_and(|it| it.rack.as_deref() == Some(rack));
    let seeks_near = !rack.is_empty()
        && call.broker.settings.cluster.as_ref().is_some_and(|it| it.is_rack_aware);
    let (log, term) = (hosted.held(wanted.partition)?, hosted.led(wanted.partition));
    let is_in_sync = || hosted.partition_of(log).in_sync.contains(&call.broker.node);
    if term.is_err() && !(seeks_near && is_in_sync() && !log.leads()) {
        return Err(ErrorCode::NotLeaderOrFollower.into());
    }
    let offset = offset.ok_or(ErrorCode::OffsetOutOfRange)?;
    if let Some(last_fetched) = LeaderEpoch::new(wanted.last_fetched_epoch) {
        let found = log.end_of_epoch(last_fetched)?;
        if found.is_none_or(|(epoch, end)| epoch < last_fetched || end < offset) {
            // A follower may merely be behind.
            let (epoch, end) = term.and(found.ok_or(ErrorCode::OffsetOutOfRange))?;
            return Ok(Slot::Diverged { epoch, end, watermarks: log.status()?.watermarks });
        }
    }
    let far = term.ok().filter(|_| seeks_near && !is_near(call.broker.node));
    if let Some(nearer) = far.and_then(|term| term.follower_with(offset, is_near)) {
        return Ok(Slot::Referred { nearer, watermarks: log.status()?.watermarks });
    }
    Ok(Slot::Open {
        log: log.clone(),
        offset,
        max_bytes: bytes(wanted.partition_max_bytes),
        answer: Answer::default(),
        passed: Bytes::new(),
    })
}

struct Fetch<'a> {
    call: &'a Call<'a>,
    slots: Vec<Slot>,
    isolation: Isolation,
    min_bytes: usize,
    max_bytes: usize,
}

impl Fetch<'_> {
    /// Reads until there is enough to answer with, or the deadline has passed.
    async fn gather(&mut self, deadline: Instant) {
        let changed = Arc::new(Notify::new());
        loop {
            let (enough, cold) = self.read_local(&changed).await;
            if !cold.is_empty() {
                let deadline = if enough {
                    self.call.received
                } else {
                    deadline.max(self.call.received + MIN_COLD_WAIT)
                };
                if self.read_cold(cold, deadline, &changed).await
                    || enough
                    || deadline <= Instant::now()
                {
                    return;
                }
                continue;
            }
            if enough || deadline <= Instant::now() {
                return;
            }
            tokio::select! {
                () = changed.notified() => {}
                () = sleep_until(deadline) => return,
            }
        }
    }

    /// Compaction can leave an empty batch at the end of any segment, and a read stays within one.
    /// KafkaJS would ask for such a batch for ever, so a fetch goes on to the records behind it.
    async fn pass_empty_batches(&mut self, deadline: Instant) {
        let mut give_up = None;
        loop {
            let mut moved = false;
            for slot in &mut self.slots {
                if let Slot::Open { offset, answer, passed, .. } = slot
                    && let Some(dead_end) = answer.dead_end(self.isolation)
                {
                    ((*passed, *offset), moved) = (dead_end, true);
                }
            }
            if !moved || *give_up.get_or_insert(Instant::now() + MAX_PASSING) < Instant::now() {
                return;
            }
            tokio::task::yield_now().await;
            self.gather(deadline).await;
        }
    }

    /// Returns whether that is enough, and the reads that only the bucket can serve.
    async fn read_local(&mut self, changed: &Arc<Notify>) -> (bool, Vec<(usize, Read)>) {
        let (mut taken, mut set_aside, mut available, mut cold) = (0, 0, 0, Vec::new());
        let mut urgent = self.slots.is_empty();
        for (place, slot) in self.slots.iter_mut().enumerate() {
            let Slot::Open { log, offset, max_bytes, answer, .. } = slot else {
                urgent = true;
                continue;
            };
            let room = self.max_bytes.saturating_sub(taken + set_aside);
            let at_least_one = taken == 0 && cold.is_empty();
            let read = Read {
                offset: *offset,
                max_bytes: room.min(*max_bytes),
                at_least_one,
                isolation: self.isolation,
            };
            let watcher = (taken == 0 || available < self.min_bytes).then_some(changed);
            match log.read_local(read, watcher).await {
                Ok(Local::Read(fetched)) => {
                    let size = fetched.records.len();
                    taken += size;
                    available += size.max((size + fetched.bytes_behind as usize).min(*max_bytes));
                    *answer = Answer::from(fetched);
                }
                Ok(Local::Evicted { watermarks, at_most }) => {
                    // Live partitions keep half of the response, however slow the bucket is.
                    let max_bytes = at_most.min(*max_bytes);
                    set_aside = (set_aside + max_bytes).min(self.max_bytes / 2);
                    cold.push((place, Read { max_bytes, ..read }));
                    *answer = Answer { watermarks, ..Answer::default() };
                }
                Err(error) => (*slot, urgent) = (Slot::failed(self.call, log, error), true),
            }
        }

        let mut room =
            self.max_bytes.saturating_sub(taken).min(self.call.tab.portion(Kind::ColdRead));
        cold.retain_mut(|(_, read)| {
            read.max_bytes = read.max_bytes.min(room);
            room -= read.max_bytes;
            read.max_bytes > 0 || read.at_least_one
        });
        // An empty answer while the bucket is being asked would only make the client spin.
        let enough = available >= self.min_bytes && (taken > 0 || cold.is_empty());
        (urgent || enough, cold)
    }

    /// Takes what the bucket has for `reads` by the time that the first is done. Returns whether
    /// any was. The downloads go on regardless, for the next fetch to find.
    async fn read_cold(
        &mut self,
        reads: Vec<(usize, Read)>,
        deadline: Instant,
        changed: &Notify,
    ) -> bool {
        if self.call.loan.get().is_none() {
            let bytes =
                DOWNLOAD_BYTES + reads.iter().map(|(_, read)| read.max_bytes).sum::<usize>();
            let Some(loan) = self.call.peer.purse().try_draw(Purpose::Held, bytes) else {
                sleep_until(deadline.min(Instant::now() + MEMORY_POLL)).await;
                return false;
            };
            self.call.loan.get_or_init(|| loan);
        }
        let start = |(place, read): (usize, Read)| {
            let Slot::Open { log, .. } = &self.slots[place] else { return None };
            let log = log.clone();
            Some(async move { (place, log.read(read).await) })
        };
        let mut reads: FuturesUnordered<_> = reads.into_iter().filter_map(start).collect();
        let first = tokio::select! {
            biased;
            first = reads.next() => first,
            () = changed.notified() => None,
            () = sleep_until(deadline) => None,
        };
        let any = first.is_some();
        for (place, outcome) in
            first.into_iter().chain(std::iter::from_fn(|| reads.next().now_or_never()?))
        {
            match (outcome, &mut self.slots[place]) {
                (Ok(fetched), Slot::Open { answer, .. }) => *answer = Answer::from(fetched),
                (Err(error), Slot::Open { log, .. }) => {
                    self.slots[place] = Slot::failed(self.call, log, error);
                }
                _ => {}
            }
        }
        any
    }

    fn answers(self) -> Vec<PartitionData> {
        let read_committed = self.isolation == Isolation::Committed;
        let Call { broker, .. } = self.call;
        let now = broker.storage.time().now();
        let blank =
            PartitionData::default().with_high_watermark(-1).with_aborted_transactions(None);
        let at = |Watermarks { start, stable, high }| {
            let answer =
                blank.clone().with_high_watermark(high.get()).with_last_stable_offset(stable.get());
            answer
                .with_log_start_offset(start.get())
                .with_aborted_transactions(read_committed.then(Vec::new))
        };
        let (mut served, mut served_cold) = (0, 0);
        let answer = |slot| match slot {
            // Kafka's list is empty for a partition that it lacks or withholds, and null for other errors.
            Slot::Refused(
                code @ (ErrorCode::UnknownTopicOrPartition
                | ErrorCode::UnknownTopicId
                | ErrorCode::TopicAuthorizationFailed),
            ) => blank.clone().with_error_code(code.code()).with_aborted_transactions(Some(vec![])),
            Slot::Refused(code) => blank.clone().with_error_code(ErrorCode::code(&code)),
            Slot::Referred { nearer, watermarks } => {
                at(watermarks).with_preferred_read_replica(nearer.0.into())
            }
            Slot::Diverged { epoch, end, watermarks } => at(watermarks).with_diverging_epoch(
                EpochEndOffset::default().with_epoch(epoch.get()).with_end_offset(end.get()),
            ),
            Slot::Open { log, answer, passed, .. } => {
                let Answer { records, aborted, watermarks, cold, newest } = answer;
                // A batch that was passed has no record to be old.
                let (records, newest) =
                    if records.is_empty() { (passed, now) } else { (records, newest) };
                if !records.is_empty() {
                    log.meter().served(now, records.len() as u64, cold, now.since(newest));
                    served += records.len();
                    served_cold += if cold { records.len() } else { 0 };
                }
                let aborted =
                    read_committed.then(|| aborted.into_iter().map(aborted_transaction).collect());
                at(watermarks).with_records(Some(records)).with_aborted_transactions(aborted)
            }
        };
        let answers = self.slots.into_iter().map(answer).collect();
        broker.metrics.fetched_bytes.inc_by(served as u64);
        self.call.charge(Kind::Fetch, served as f64);
        if served_cold > 0 {
            self.call.charge(Kind::ColdRead, served_cold as f64);
        }
        answers
    }
}

impl Slot {
    fn failed(
        Call { broker, client_id, peer, .. }: &Call<'_>,
        log: &Log,
        error: ReadError,
    ) -> Self {
        match error {
            ReadError::Fault(ref fault) => broker.metrics.report_fault(fault),
            ReadError::OutOfRange { requested: wanted, log: Watermarks { start, .. } }
                if wanted < start =>
            {
                let (at, connection) = (broker.storage.time().steady(), peer.address);
                let reset = Reset { at, connection, wanted, start, resumed: None };
                broker.lag.resets.lock().overtaken(log.id(), client_id, reset);
            }
            ReadError::OutOfRange { .. } => {}
        }
        Self::Refused(Refusal::from(error).code)
    }
}

fn aborted_transaction(Aborted { producer, first, .. }: Aborted) -> AbortedTransaction {
    AbortedTransaction::default().with_producer_id(producer.0.into()).with_first_offset(first.get())
}

fn bytes(limit: i32) -> usize {
    usize::try_from(limit).unwrap_or(0)
}
