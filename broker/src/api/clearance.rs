//! The check that comes before a transactional Produce (KIP-890).
//!
//! A batch that no coordinator knows of would open a transaction that nobody ends. So a batch that
//! opens one in its partition is first cleared with the coordinator: up to v11 the client must have
//! added the partition, and from v12 this adds it. The log's ticket catches a marker in between.

use std::collections::HashMap;

use kafka_protocol::messages::ProduceRequest;
use tierlog_coordinator::transactions::{Enlistment, Producer};
use tierlog_protocol::batch::{Header, ProducerStamp};
use tierlog_protocol::{ErrorCode, PartitionId};
use tierlog_storage::{Log, Term, Ticket};

use super::{Call, produce, transactional};
use crate::internal;
use crate::partitions::Catalog;
use crate::refusal::Refusal;

/// The verdicts on one request's transactional batches.
#[derive(Default)]
pub struct Clearance {
    /// That of the first such batch. `None` if the request names no transactional id.
    producer: Option<Producer>,
    tickets: HashMap<PartitionId, Result<Ticket, ErrorCode>>,
}

impl Clearance {
    /// Asks the coordinator at most once, however many partitions the request has.
    pub async fn obtain(call: &Call<'_>, catalog: &Catalog, request: &ProduceRequest) -> Self {
        let Some(id) = &request.transactional_id else { return Self::default() };
        let batches = transactional_batches(call, catalog, request);
        let Some(producer) = batches.first().map(|batch| Producer::from(batch.stamp)) else {
            return Self::default();
        };
        let (mut tickets, mut opening) = (HashMap::new(), Vec::new());
        for batch in batches.iter().filter(|batch| producer == batch.stamp.into()) {
            let verdict = batch.ticket(call.version);
            opening.extend(verdict.is_ok_and(Ticket::needs_verification).then_some(batch));
            tickets.insert(batch.log.id(), verdict);
        }
        if !opening.is_empty() {
            let partitions = Vec::from_iter(opening.iter().map(|batch| batch.partition));
            let verify_only = call.version < 12;
            let enlistment = Enlistment { id, producer, partitions: &partitions, verify_only };
            let enlisted = transactional::enlist(call, enlistment).await;
            for (place, batch) in opening.iter().enumerate() {
                let error = match &enlisted {
                    Ok(enlisted) if enlisted[place] => continue,
                    Ok(_) => transactional::not_enlisted(call.version >= 11),
                    Err(error) => for_producer(*error, call.version),
                };
                tickets.insert(batch.log.id(), Err(error));
            }
        }
        Self { producer: Some(producer), tickets }
    }

    pub fn ticket(&self, log: &Log, batch: Header<'_>) -> Result<Ticket, Refusal> {
        if self.producer.is_none() {
            let message = "A transactional batch needs a producer and a transactional id.";
            return Err(Refusal::new(ErrorCode::TransactionalIdAuthorizationFailed, message));
        }
        let is_same_producer = batch.producer().map(Producer::from) == self.producer;
        match self.tickets.get(&log.id()).filter(|_| is_same_producer) {
            Some(&verdict) => Ok(verdict?),
            None => Err(Refusal::new(
                ErrorCode::InvalidProducerIdMapping,
                "The request's transactional batches are from different producers.",
            )),
        }
    }
}

/// A transactional batch that has yet to be validated.
struct Candidate<'a> {
    partition: (&'a str, i32),
    log: &'a Term,
    stamp: ProducerStamp,
}

impl Candidate<'_> {
    /// From v12 each transaction counts from zero. So a stranger that begins higher has overtaken
    /// a batch of its own which was told to try again, and must not shut that one out.
    fn ticket(&self, version: i16) -> Result<Ticket, ErrorCode> {
        let ticket = self.log.ticket(self.stamp);
        let is_stranger =
            || self.log.producers().is_ok_and(|all| all.iter().all(|it| it.id != self.stamp.id));
        if version >= 12 && ticket.needs_verification() && self.stamp.first.0 > 0 && is_stranger() {
            return Err(ErrorCode::OutOfOrderSequenceNumber);
        }
        Ok(ticket)
    }
}

/// Leaves out those for partitions that the request cannot write to anyway.
fn transactional_batches<'a>(
    call: &Call<'_>,
    catalog: &'a Catalog,
    request: &ProduceRequest,
) -> Vec<Candidate<'a>> {
    let mut batches = Vec::new();
    for topic in &request.topic_data {
        let Ok(hosted) = produce::find_topic(call, catalog, topic) else { continue };
        let name = &*hosted.topic.name;
        for data in topic.partition_data.iter().filter(|_| !internal::is_internal(name)) {
            if let Ok(log) = hosted.led(data.index)
                && let Some(stamp) = data.records.as_deref().and_then(transactional_stamp)
            {
                batches.push(Candidate { partition: (name, data.index), log, stamp });
            }
        }
    }
    batches
}

fn transactional_stamp(batch: &[u8]) -> Option<ProducerStamp> {
    Header::parse(batch).ok().filter(|header| header.is_transactional())?.producer()
}

/// Producers do not expect a coordinator's errors here, but all of them retry NOT_ENOUGH_REPLICAS.
fn for_producer(error: ErrorCode, version: i16) -> ErrorCode {
    match error {
        ErrorCode::ConcurrentTransactions if version >= 12 => error,
        _ if transactional::is_passing(error) => ErrorCode::NotEnoughReplicas,
        _ => transactional::fenced_as_known(error, false),
    }
}
