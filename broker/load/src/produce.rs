//! Produces as fast as the broker answers, or when the caller says.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use kafka_protocol::messages::ProduceRequest;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};

use super::connection::{Connection, Frame, Requests, Responses, TIMEOUT_MS, check_told};
use super::{Batch, Moved, Topic, in_parallel};

const ACKS_ALL: i16 = -1;

/// Partitions are dealt out among the connections. A request holds one batch for each of its
/// connection's partitions.
#[derive(Clone, Copy, Debug)]
pub struct Producers {
    pub connections: i32,
    /// The most unanswered requests on one connection.
    pub in_flight: u64,
}

/// A run ends at whichever comes first, though never before one request on each connection.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub duration: Duration,
    pub bytes: u64,
}

impl Limit {
    pub const ONE_REQUEST: Self = Self { duration: Duration::ZERO, bytes: 0 };
}

/// Fails unless the topic grew by exactly the records that were acknowledged.
pub fn produce(topic: &Topic, batch: &Batch, producers: Producers, limit: Limit) -> Result<Moved> {
    let Producers { connections, in_flight } = producers;
    ensure!(connections > 0 && in_flight > 0, "a run needs a connection and a request in flight");
    ensure!(connections <= topic.partitions(), "each connection needs a partition of its own");
    let clients = (0..connections).map(|first| {
        let partitions = (first..topic.partitions()).step_by(connections as usize);
        Ok((topic.connect()?, request(topic, batch, partitions)?))
    });
    let clients = clients.collect::<Result<_>>()?;
    let max_requests = limit.bytes / (batch.size() as u64 * topic.partitions() as u64);

    let before: i64 = topic.end_offsets()?.iter().sum();
    let deadline = Instant::now() + limit.duration;
    let moved = in_parallel(clients, batch, |(connection, frame)| {
        let go_on = |sent| sent == 0 || (sent < max_requests && Instant::now() < deadline);
        pipeline(connection, frame, in_flight, go_on)
    })?;

    let stored = topic.end_offsets()?.iter().sum::<i64>() - before;
    let acknowledged = moved.records;
    ensure!(stored as u64 == acknowledged, "{acknowledged} records acknowledged, {stored} stored");
    Ok(moved)
}

/// The halves of one connection, so that sending never has to wait for an answer.
pub fn producer(broker: SocketAddr) -> Result<(Sender, Answers)> {
    let Connection { requests, responses } = Connection::open(broker)?;
    Ok((Sender(requests), Answers(responses)))
}

pub struct Sender(Requests);

impl Sender {
    pub fn send(&mut self, topic: &Topic, partition: i32, batch: &Batch) -> Result<()> {
        self.0.send(&mut request(topic, batch, [partition])?)
    }
}

pub struct Answers(Responses);

impl Answers {
    /// Waits until the oldest batch that has had no answer is acknowledged.
    pub fn await_next(&mut self) -> Result<()> {
        await_answer(&mut self.0).map(drop)
    }
}

/// Keeps `in_flight` requests unanswered while `go_on(sent)`, and counts the batches acknowledged.
fn pipeline(
    mut connection: Connection,
    mut frame: Frame<ProduceRequest>,
    in_flight: u64,
    go_on: impl Fn(u64) -> bool,
) -> Result<u64> {
    let (mut sent, mut answered, mut batches) = (0, 0, 0);
    loop {
        while sent - answered < in_flight && go_on(sent) {
            connection.requests.send(&mut frame)?;
            sent += 1;
        }
        if answered == sent {
            return Ok(batches);
        }
        batches += await_answer(&mut connection.responses)?;
        answered += 1;
    }
}

pub(super) fn request(
    topic: &Topic,
    batch: &Batch,
    partitions: impl IntoIterator<Item = i32>,
) -> Result<Frame<ProduceRequest>> {
    let data = |partition| {
        PartitionProduceData::default().with_index(partition).with_records(Some(batch.encoded()))
    };
    let topic = TopicProduceData::default()
        .with_name(topic.name())
        .with_partition_data(partitions.into_iter().map(data).collect());
    let request = ProduceRequest::default().with_acks(ACKS_ALL).with_timeout_ms(TIMEOUT_MS);
    Frame::new(&request.with_topic_data(vec![topic]))
}

/// Returns how many batches the next response acknowledges. A refusal of any is an error.
pub(super) fn await_answer(responses: &mut Responses) -> Result<u64> {
    let response = responses.receive::<ProduceRequest>()?;
    let partitions = response.responses.iter().flat_map(|topic| &topic.partition_responses);
    partitions.map(|it| check_told(it.error_code, it.error_message.as_ref()).map(|()| 1)).sum()
}
