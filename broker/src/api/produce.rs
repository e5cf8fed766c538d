//! Produce appends one batch to each partition. v7 allows zstd, v8 adds error messages, v12 adds
//! partitions to a transaction unasked, and v13 names topics by id.
//!
//! It has two halves, so that a connection can go on appending while the first half's sync runs.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::produce_response::{
    BatchIndexAndErrorMessage, PartitionProduceResponse, TopicProduceResponse,
};
use kafka_protocol::messages::{ProduceRequest, ProduceResponse};
use tierlog_access::quota::Kind;
use tierlog_protocol::batch::{BatchError, MAX_DECOMPRESSED_BYTES, Rules, ValidBatch};
use tierlog_protocol::guard::decode_request;
use tierlog_protocol::outbox::Outbox;
use tierlog_protocol::{ErrorCode, Moment, Offset, TopicId};
use tierlog_settings::TopicSettings;
use tierlog_storage::{AppendError, Appended, Fault, Term};
use tokio::time::{Instant, timeout_at};

use super::clearance::Clearance;
use super::{Call, Hangup, Route, guard, wire};
use crate::broker::Broker;
use crate::internal;
use crate::partitions::{Catalog, Hosted};
use crate::refusal::Refusal;

const ACKS_NONE: i16 = 0;
const ACKS_ALL: i16 = -1;

/// A lone Kafka never times a write out, so clients with tiny timeouts must work here too.
const MIN_TIMEOUT: Duration = Duration::from_secs(5);

/// How long one request keeps a thread from other connections, give or take a batch.
const MAX_TURN: Duration = Duration::from_millis(2);

/// A batch of 1 MiB seldom holds more. Checking it takes a few milliseconds.
const MAX_DECOMPRESSED_IN_PLACE: usize = 16 << 20;

/// A request whose batches are appended, and whose answer may have to wait for their sync.
pub struct Producing {
    route: &'static Route,
    version: i16,
    correlation_id: i32,
    received: Instant,
    deadline: Instant,
    response: ProduceResponse,
    unsettled: Vec<Unsettled>,
}

struct Unsettled {
    log: Term,
    end: Offset,
    /// The topic's and the partition's place in the response.
    place: (usize, usize),
}

/// A stretch without yielding. It is short, so all its batches get the same time.
#[derive(Clone, Copy)]
struct Turn {
    began: Instant,
    now: Moment,
    wall: Moment,
}

impl Turn {
    fn begin(call: &Call<'_>, began: Instant) -> Self {
        let (now, wall) = call.broker.storage.time().now_and_wall();
        Self { began, now, wall }
    }
}

impl Producing {
    /// Appends the request's batches. Returns `None` if the client wants no answer.
    pub async fn begin(call: &Call<'_>, body: Bytes) -> Result<Option<Self>, Hangup> {
        call.pay_up(&[Kind::Produce]).await;
        call.broker.storage.keep_pace(body.len()).await;
        call.charge(Kind::Produce, body.len() as f64);
        let mut producing = call.timed(Self::append_all(call, body)).await?;
        match &mut producing {
            Some(producing) => producing.response.throttle_time_ms = call.tab.throttle_time_ms(),
            None => call.broker.metrics.answered(call.route, call.received),
        }
        Ok(producing)
    }

    async fn append_all(call: &Call<'_>, body: Bytes) -> Result<Option<Self>, Hangup> {
        let mut request: ProduceRequest = decode_request(body, call.version)?;
        let verdict = guard::screen(call, &mut request);
        let clearance = Clearance::obtain(call, &call.catalog, &request).await;
        let (mut responses, mut unsettled) =
            (Vec::with_capacity(request.topic_data.len()), Vec::new());
        let mut turn = Turn::begin(call, call.received);

        for topic in request.topic_data {
            let hosted = find_topic(call, &call.catalog, &topic);
            let mut partitions = Vec::with_capacity(topic.partition_data.len());
            for data in &topic.partition_data {
                let mut answer = PartitionProduceResponse::default().with_index(data.index);
                let appending = async {
                    let (hosted, log) = target(hosted, data.index, request.acks)?;
                    let batch = prepare(call, data, &hosted.settings, turn.wall).await;
                    let batch = batch.map_err(|error| blame(&mut answer, &error))?;
                    let appended = append(call, turn.now, &clearance, log, batch)?;
                    accept(&mut answer, appended, hosted);
                    Ok((log, appended.end))
                };
                match appending.await {
                    Ok((log, end)) if request.acks == ACKS_ALL && !log.has_committed(end) => {
                        let place = (responses.len(), partitions.len());
                        unsettled.push(Unsettled { log: log.clone(), end, place });
                    }
                    Ok(_) => {}
                    Err(refusal) => refuse(&mut answer, &refusal),
                }
                partitions.push(answer);
                // A few compressed bytes can be much work, so it is time that decides when to yield.
                if turn.began.elapsed() > MAX_TURN {
                    tokio::task::yield_now().await;
                    turn = Turn::begin(call, Instant::now());
                }
            }
            let answer =
                TopicProduceResponse::default().with_name(topic.name).with_topic_id(topic.topic_id);
            responses.push(answer.with_partition_responses(partitions));
        }

        let response = verdict.complete(ProduceResponse::default().with_responses(responses));
        if request.acks == ACKS_NONE {
            return first_failure(&response).map_or(Ok(None), |it| Err(Hangup::Unacknowledged(it)));
        }
        let &Call { route, version, correlation_id, .. } = call;
        let (received, timeout) =
            (call.received, wire::duration(request.timeout_ms).max(MIN_TIMEOUT));
        let deadline = turn.began + timeout;
        Ok(Some(Self { route, version, correlation_id, received, deadline, response, unsettled }))
    }

    pub fn is_settled(&mut self) -> bool {
        while self.unsettled.pop_if(|last| last.log.has_committed(last.end)).is_some() {}
        self.unsettled.is_empty()
    }

    /// Returns once each batch is durable, or is known not to be in time. It is safe to cancel.
    pub async fn settle(&mut self) {
        // The last batch is committed last, so one wake-up usually settles them all.
        while let Some(Unsettled { log, end, place: (topic, partition) }) = self.unsettled.last() {
            let refusal = match timeout_at(self.deadline, log.committed(*end)).await {
                Ok(Ok(())) => None,
                Ok(Err(Fault::Closed)) => Some(ErrorCode::UnknownTopicOrPartition.into()),
                Ok(Err(Fault::NotLeader)) => Some(ErrorCode::NotLeaderOrFollower.into()),
                // The batch may yet turn out to be in the log, which only this code allows for.
                Ok(Err(_)) | Err(_) => Some(Refusal::new(
                    ErrorCode::RequestTimedOut,
                    "The batch was not synced and replicated in time.",
                )),
            };
            if let Some(refusal) = refusal {
                refuse(
                    &mut self.response.responses[*topic].partition_responses[*partition],
                    &refusal,
                );
            }
            self.unsettled.pop();
        }
    }

    pub fn answer(self, broker: &Broker, outbox: &mut Outbox) -> Result<(), Hangup> {
        broker.metrics.answered(self.route, self.received);
        Ok(outbox.push(self.correlation_id, &self.response, self.version, &[])?)
    }
}

pub fn find_topic<'a>(
    call: &Call<'_>,
    catalog: &'a Catalog,
    topic: &TopicProduceData,
) -> Result<&'a Arc<Hosted>, ErrorCode> {
    if call.version >= 13 {
        catalog.by_id(TopicId(topic.topic_id))
    } else {
        catalog.by_name(&topic.name)
    }
}

fn target(
    hosted: Result<&Arc<Hosted>, ErrorCode>,
    partition: i32,
    acks: i16,
) -> Result<(&Hosted, &Term), Refusal> {
    let hosted = hosted?;
    let log = hosted.led(partition)?;
    if !(ACKS_ALL..=1).contains(&acks) {
        return Err(ErrorCode::InvalidRequiredAcks.into());
    }
    internal::require_users_own(&hosted.topic.name)?;
    if acks == ACKS_ALL && !hosted.has_quorum(hosted.partition_of(log)) {
        let message = "Fewer replicas are in sync than min.insync.replicas.";
        return Err(Refusal::new(ErrorCode::NotEnoughReplicas, message));
    }
    Ok((hosted, log))
}

/// The batch as the topic stores it. One that is much work waits for a turn on another thread.
async fn prepare(
    call: &Call<'_>,
    data: &PartitionProduceData,
    topic: &TopicSettings,
    now: Moment,
) -> Result<ValidBatch, BatchError> {
    let (records, rules) =
        (data.records.clone().unwrap_or_default(), rules(topic, call.version, now));
    let is_kept =
        |batch: &ValidBatch| topic.compression.is_none_or(|it| batch.header().codec() == Ok(it));
    let checked = match ValidBatch::check(&records, &rules) {
        Ok(batch) if is_kept(&batch) => return Ok(batch),
        Ok(batch) => Some(batch),
        Err(BatchError::TooLargeDecompressed) => None,
        Err(error) => return Err(error),
    };
    let codec = topic.compression;
    let work = move || {
        let (began, rules) =
            (Instant::now(), Rules { max_decompressed_bytes: MAX_DECOMPRESSED_BYTES, ..rules });
        let batch = checked.map_or_else(|| ValidBatch::check(&records, &rules), Ok);
        let batch = match codec {
            Some(codec) => batch.and_then(|batch| batch.recompress(codec, rules.max_bytes)),
            None => batch,
        };
        (batch, began.elapsed())
    };
    let done = call.broker.codecs.run(work).await;
    let (batch, busy) = done.map_err(|error| BatchError::Compression(error.to_string()))?;
    call.charge_time(busy);
    batch
}

fn append(
    call: &Call<'_>,
    now: Moment,
    clearance: &Clearance,
    log: &Term,
    batch: ValidBatch,
) -> Result<Appended, Refusal> {
    let size = batch.header().size();
    let room = call.broker.access.caps.claim(log.id().topic, size);
    // A retry must be told where its batch is, or its producer would take that for lost.
    room.or_else(|refusal| log.has_appended(batch.header()).then_some(()).ok_or(refusal))?;
    let appended = if batch.header().is_transactional() {
        let ticket = clearance.ticket(log, batch.header())?;
        log.append_transactional(now, batch, ticket)
    } else {
        log.append(now, batch)
    };
    match &appended {
        Ok(_) => call.broker.metrics.produced_bytes.inc_by(size as u64),
        Err(AppendError::Fault(fault)) => call.broker.metrics.report_fault(fault),
        Err(_) => {}
    }
    Ok(appended?)
}

fn accept(answer: &mut PartitionProduceResponse, appended: Appended, hosted: &Hosted) {
    (answer.base_offset, answer.log_start_offset) = (appended.base.get(), appended.log_start.get());
    if hosted.settings.log_append_time {
        answer.log_append_time_ms = appended.max_timestamp.millis();
    }
}

fn first_failure(response: &ProduceResponse) -> Option<Refusal> {
    response.responses.iter().flat_map(|topic| &topic.partition_responses).find_map(|answer| {
        let message = answer.error_message.as_ref().map(ToString::to_string);
        ErrorCode::try_from_code(answer.error_code).map(|code| Refusal { code, message })
    })
}

fn rules(topic: &TopicSettings, version: i16, now: Moment) -> Rules {
    let earliest = topic.timestamp_before_max.map_or(Moment::MIN, |limit| now - limit);
    let latest = topic.timestamp_after_max.map_or(Moment::MAX, |limit| now + limit);
    Rules {
        max_bytes: topic.max_message_bytes,
        max_decompressed_bytes: MAX_DECOMPRESSED_IN_PLACE,
        zstd_allowed: version >= 7,
        keys_required: topic.compacts,
        timestamps: earliest..=latest,
        log_append_time: topic.log_append_time.then_some(now),
    }
}

/// Names the record at fault in `answer`, if there is one.
fn blame(answer: &mut PartitionProduceResponse, error: &BatchError) -> Refusal {
    let culprit = |index| {
        let culprit = BatchIndexAndErrorMessage::default().with_batch_index(index as i32);
        culprit.with_batch_index_error_message(Some(wire::text(error)))
    };
    answer.record_errors.extend(error.record_index().map(culprit));
    Refusal::new(error.code(), error)
}

fn refuse(answer: &mut PartitionProduceResponse, refusal: &Refusal) {
    (answer.error_code, answer.error_message) =
        (refusal.code.code(), refusal.message.as_ref().map(wire::text));
    (answer.base_offset, answer.log_append_time_ms) = (-1, -1);
}
