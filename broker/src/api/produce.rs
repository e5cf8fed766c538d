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
use tierlog_protocol::batch::{BatchError, Rules, ValidBatch};
use tierlog_protocol::guard::decode_request;
use tierlog_protocol::outbox::Outbox;
use tierlog_protocol::{ErrorCode, Moment, Offset, TopicId};
use tierlog_settings::TopicSettings;
use tierlog_storage::{AppendError, Appended, Fault, Log};
use tokio::time::{Instant, timeout_at};

use super::clearance::Clearance;
use super::{Call, Hangup, Route, wire};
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
    log: Arc<Log>,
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
        call.broker.storage.keep_pace(body.len()).await;
        let request: ProduceRequest = decode_request(body, call.version)?;
        let catalog = call.broker.partitions.catalog();
        let clearance = Clearance::obtain(call, &catalog, &request).await;
        let (mut responses, mut unsettled) =
            (Vec::with_capacity(request.topic_data.len()), Vec::new());
        let (mut failure, mut turn) = (None, Turn::begin(call, call.received));

        for topic in request.topic_data {
            let hosted = find_topic(call, &catalog, &topic);
            let mut partitions = Vec::with_capacity(topic.partition_data.len());
            for data in &topic.partition_data {
                let mut answer = PartitionProduceResponse::default().with_index(data.index);
                match append(call, turn, request.acks, &clearance, hosted, data, &mut answer) {
                    Ok((log, end)) if request.acks == ACKS_ALL && !log.has_committed(end) => {
                        unsettled.push(Unsettled {
                            log: log.clone(),
                            end,
                            place: (responses.len(), partitions.len()),
                        });
                    }
                    Ok(_) => {}
                    Err(refusal) => refuse(&mut answer, failure.insert(refusal)),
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

        if request.acks == ACKS_NONE {
            call.broker.metrics.answered(call.route, call.received);
            return failure.map_or(Ok(None), |refusal| Err(Hangup::Unacknowledged(refusal)));
        }
        let &Call { route, version, correlation_id, received, .. } = call;
        let deadline = received + wire::duration(request.timeout_ms).max(MIN_TIMEOUT);
        let response = ProduceResponse::default().with_responses(responses);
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
                // The batch may yet turn out to be in the log, which only this code allows for.
                Ok(Err(_)) | Err(_) => Some(Refusal::new(
                    ErrorCode::RequestTimedOut,
                    "The batch was not synced in time.",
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

/// Appends one partition's batch and fills in its answer. Returns the log and the batch's end.
fn append<'a>(
    call: &Call<'_>,
    turn: Turn,
    acks: i16,
    clearance: &Clearance,
    hosted: Result<&'a Arc<Hosted>, ErrorCode>,
    data: &PartitionProduceData,
    answer: &mut PartitionProduceResponse,
) -> Result<(&'a Arc<Log>, Offset), Refusal> {
    let hosted = hosted?;
    let log = hosted.led(data.index)?;
    if !(ACKS_ALL..=1).contains(&acks) {
        return Err(ErrorCode::InvalidRequiredAcks.into());
    }
    internal::require_users_own(&hosted.topic.name)?;

    let records = data.records.clone().unwrap_or_default();
    let checked = prepare(&records, &hosted.settings, call.version, turn.wall);
    let batch = checked.map_err(|error| blame(answer, &error))?;

    let appended = if batch.header().is_transactional() {
        let ticket = clearance.ticket(log, batch.header())?;
        log.append_transactional(turn.now, batch, ticket)
    } else {
        log.append(turn.now, batch)
    };
    let appended = appended.inspect_err(|error| {
        if let AppendError::Fault(fault) = error {
            call.broker.metrics.report_fault(fault);
        }
    });
    let Appended { base, end, max_timestamp, log_start } = appended?;
    (answer.base_offset, answer.log_start_offset) = (base.get(), log_start.get());
    if hosted.settings.log_append_time {
        answer.log_append_time_ms = max_timestamp.millis();
    }
    call.broker.metrics.produced_bytes.inc_by(records.len() as u64);
    Ok((log, end))
}

/// The batch as the topic stores it.
fn prepare(
    records: &Bytes,
    topic: &TopicSettings,
    version: i16,
    now: Moment,
) -> Result<ValidBatch, BatchError> {
    let batch = ValidBatch::check(records, &rules(topic, version, now))?;
    match topic.compression {
        Some(codec) => batch.recompress(codec, topic.max_message_bytes),
        None => Ok(batch),
    }
}

fn rules(topic: &TopicSettings, version: i16, now: Moment) -> Rules {
    let earliest = topic.timestamp_before_max.map_or(Moment::MIN, |limit| now - limit);
    let latest = topic.timestamp_after_max.map_or(Moment::MAX, |limit| now + limit);
    Rules {
        max_bytes: topic.max_message_bytes,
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
