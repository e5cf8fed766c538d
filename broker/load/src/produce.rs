//! Produces as fast as the broker answers, or when the caller says.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use kafka_protocol::messages::ProduceRequest;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};

use super::cluster::{Route, fleet};
use super::connection::{Connection, Frame, Requests, Responses, TIMEOUT_MS, check_told};
use super::fleet::{Fleet, Senders};
use super::{Batch, Load, Moved, Topic};

const ACKS_ALL: i16 = -1;
/// The default of Kafka's producer.
const MAX_REQUEST_BYTES: usize = 1 << 20;

/// Partitions are dealt out among the connections. A request holds one batch for each of its
/// connection's partitions. If that is over 1 MiB, several requests take turns.
#[derive(Clone, Copy, Debug)]
pub struct Producers {
    pub connections: usize,
    /// The most unanswered requests on one connection.
    pub in_flight: usize,
}

/// A run ends at whichever comes first, though never before each connection has written once to
/// each of its partitions.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub duration: Duration,
    pub bytes: u64,
}

impl Limit {
    pub const ONCE: Self = Self { duration: Duration::ZERO, bytes: 0 };
}

struct Production<'a> {
    topic: &'a Topic,
    batch: &'a Batch,
    fleet: Fleet,
    lanes: Vec<Lane>,
    in_flight: usize,
    limit: Limit,
    length_before: u64,
}

/// One connection's requests, each with the number of its batches.
struct Lane {
    requests: Vec<(Frame, u64)>,
    sent: usize,
    max_requests: usize,
}

pub fn produce<'a>(
    topic: &'a Topic,
    batch: &'a Batch,
    producers: Producers,
    limit: Limit,
) -> Result<impl Load + 'a> {
    Production::new(topic, batch, producers, limit)
}

/// Writes about `bytes`, the same to each partition, however long that takes.
pub fn fill(topic: &Topic, batch: &Batch, bytes: u64) -> Result<Moved> {
    let connections = topic.partitions().min(4) as usize;
    let limit = Limit { duration: Duration::MAX, bytes: u64::MAX };
    let mut load = Production::new(topic, batch, Producers { connections, in_flight: 5 }, limit)?;
    let rounds = bytes / (batch.size() as u64 * topic.partitions() as u64);
    for lane in &mut load.lanes {
        lane.max_requests = lane.requests.len().saturating_mul(rounds.try_into()?);
    }
    load.run_and_verify()
}

impl<'a> Production<'a> {
    fn new(topic: &'a Topic, batch: &'a Batch, producers: Producers, limit: Limit) -> Result<Self> {
        let Producers { connections, in_flight } = producers;
        ensure!(
            connections > 0 && in_flight > 0,
            "a run needs a connection and a request in flight"
        );
        let (routes, mut built, mut lanes) = (topic.routes(connections), HashMap::new(), vec![]);
        for Route { partitions, .. } in &routes {
            // Connections that have the same partition share its requests.
            if !built.contains_key(partitions) {
                let parts = partitions.chunks(batches_per_request(batch));
                let frame = |part: &[i32]| {
                    Ok((Frame::new(&request(topic, batch, part))?, part.len() as u64))
                };
                built.insert(partitions, parts.map(frame).collect::<Result<Vec<_>>>()?);
            }
            let requests = built[partitions].clone();
            lanes.push(Lane { requests, sent: 0, max_requests: usize::MAX });
        }
        let fleet = fleet(routes.iter().map(|route| route.broker))?;
        Ok(Self { topic, batch, fleet, lanes, in_flight, limit, length_before: topic.length()? })
    }
}

impl Load for Production<'_> {
    fn run(&mut self) -> Result<Moved> {
        let Self { fleet, lanes, limit, .. } = self;
        let (max_batches, connections) = (limit.bytes / self.batch.size() as u64, lanes.len());
        let (start, mut sent, mut acknowledged) = (Instant::now(), 0, 0);
        let mut send_next = |senders: &mut Senders, wire: usize| {
            let lane: &mut Lane = &mut lanes[wire];
            let (frame, batches) = &lane.requests[lane.sent % lane.requests.len()];
            let has_room = lane.sent < lane.max_requests && sent + batches <= max_batches;
            if lane.sent < lane.requests.len() || (has_room && start.elapsed() < limit.duration) {
                senders.send(wire, frame)?;
                (lane.sent, sent) = (lane.sent + 1, sent + batches);
            }
            anyhow::Ok(())
        };
        for turn in 0..connections * self.in_flight {
            send_next(&mut fleet.senders, turn % connections)?;
        }
        fleet.drain(|senders, wire, answer| {
            acknowledged += answer.acknowledged()?;
            send_next(senders, wire)
        })?;
        ensure!(acknowledged == sent, "{sent} batches sent, {acknowledged} acknowledged");
        Ok(Moved::copies(self.batch, acknowledged, start.elapsed()))
    }

    fn verify(&self, &Moved { records, .. }: &Moved) -> Result<()> {
        let stored = self.topic.length()?.saturating_sub(self.length_before);
        ensure!(stored == records, "{records} records acknowledged, {stored} stored");
        Ok(())
    }
}

/// The halves of one connection, so that sending never has to wait for an answer.
pub fn producer(broker: SocketAddr) -> Result<(Sender, Answers)> {
    let Connection { requests, responses } = Connection::open(broker)?;
    Ok((Sender(requests), Answers(responses)))
}

pub struct Sender(Requests);

impl Sender {
    pub fn send(&mut self, topic: &Topic, partition: i32, batch: &Batch) -> Result<()> {
        self.0.send(&Frame::new(&request(topic, batch, &[partition]))?)
    }
}

pub struct Answers(Responses);

impl Answers {
    /// Waits until the oldest batch that has had no answer is acknowledged.
    pub fn await_next(&mut self) -> Result<()> {
        let response = self.0.receive::<ProduceRequest>()?;
        let mut partitions = response.responses.iter().flat_map(|topic| &topic.partition_responses);
        partitions.try_for_each(|it| check_told(it.error_code, it.error_message.as_ref()))
    }
}

pub(super) fn batches_per_request(batch: &Batch) -> usize {
    (MAX_REQUEST_BYTES / batch.size()).max(1)
}

pub(super) fn request(topic: &Topic, batch: &Batch, partitions: &[i32]) -> ProduceRequest {
    let data = |&partition| {
        PartitionProduceData::default().with_index(partition).with_records(Some(batch.encoded()))
    };
    let topic = TopicProduceData::default()
        .with_name(topic.name())
        .with_partition_data(partitions.iter().map(data).collect());
    let request = ProduceRequest::default().with_acks(ACKS_ALL).with_timeout_ms(TIMEOUT_MS);
    request.with_topic_data(vec![topic])
}
