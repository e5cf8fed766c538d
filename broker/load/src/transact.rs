//! Commits transactions of one batch each, as fast as the cluster answers.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use kafka_protocol::ResponseError::{ConcurrentTransactions, OffsetNotAvailable};
use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_protocol::messages::{
    AddPartitionsToTxnRequest, AddPartitionsToTxnResponse, EndTxnRequest, EndTxnResponse,
    InitProducerIdRequest, ProduceRequest, ProduceResponse, ProducerId, TransactionalId,
};

use super::cluster::{Coordinator, api_versions, fleet};
use super::connection::{Call, Connection, Frame, PATIENCE, check, check_told, patiently, text};
use super::fleet::{Fleet, Senders};
use super::scan::Scan;
use super::{Batch, Load, Moved, Topic, produce};

/// The default of Kafka's producer.
const TRANSACTION_TIMEOUT_MS: i32 = 60_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// AddPartitionsToTxn, Produce and EndTxn.
    Classic,
    /// Produce and EndTxn, which raises the epoch (KIP-890). Classic where the cluster lacks it.
    Newest,
}

#[derive(Clone, Copy)]
enum Step {
    Add,
    Produce,
    End,
}

struct Transactions<'a> {
    script: Script<'a>,
    /// Producer `n` has connection `2n` to its coordinator and `2n + 1` to its partition's leader.
    fleet: Fleet,
    producers: Vec<Producer>,
    duration: Duration,
    length_before: u64,
}

struct Script<'a> {
    topic: &'a Topic,
    batch: &'a Batch,
    classic: bool,
}

struct Producer {
    name: TransactionalId,
    id: ProducerId,
    epoch: i16,
    sequence: i32,
    partition: i32,
    step: Step,
}

/// Each producer writes to one partition, and has one request in flight.
pub fn transact<'a>(
    topic: &'a Topic,
    batch: &'a Batch,
    producers: usize,
    dialect: Dialect,
    duration: Duration,
) -> Result<impl Load + 'a> {
    let mut guide = topic.guide()?;
    let features = guide.connection.call(&api_versions())?.finalized_features;
    let has_newest =
        features.iter().any(|it| &*it.name == "transaction.version" && it.max_version_level >= 2);
    let script = Script { topic, batch, classic: dialect == Dialect::Classic || !has_newest };

    let (routes, mut producers, mut brokers) = (topic.routes(producers), vec![], vec![]);
    for (number, route) in routes.iter().enumerate() {
        let name = TransactionalId(text(&format!("{}-{number}", topic.name().as_str())));
        let coordinator = guide.coordinator(Coordinator::Transaction, &name)?;
        let request = InitProducerIdRequest::default()
            .with_transactional_id(Some(name.clone()))
            .with_transaction_timeout_ms(TRANSACTION_TIMEOUT_MS);
        let mut connection = Connection::open(coordinator)?;
        let given = patiently(|| {
            let given = connection.call(&request)?;
            check(given.error_code).map(|()| (given.producer_id, given.producer_epoch))
        });
        let (id, epoch) = given.context("cannot get a producer id")?;
        let (partition, step) = (route.partitions[0], script.first_step());
        producers.push(Producer { name, id, epoch, sequence: 0, partition, step });
        brokers.extend([coordinator, route.broker]);
    }
    let (fleet, length_before) = (fleet(brokers)?, topic.length()?);
    Ok(Transactions { script, fleet, producers, duration, length_before })
}

impl Load for Transactions<'_> {
    fn run(&mut self) -> Result<Moved> {
        let (start, script, mut committed) = (Instant::now(), &self.script, 0);
        for (number, producer) in self.producers.iter().enumerate() {
            script.ask(&mut self.fleet.senders, number, producer)?;
        }
        self.fleet.drain(|senders, wire, answer| {
            let (producer, elapsed) = (&mut self.producers[wire / 2], start.elapsed());
            let ended = script.advance(producer, answer)?;
            committed += u64::from(ended);
            if ended && elapsed >= self.duration {
                return Ok(());
            }
            ensure!(elapsed < self.duration + PATIENCE, "a transaction never ended");
            script.ask(senders, wire / 2, producer)
        })?;
        Ok(Moved::copies(script.batch, committed, start.elapsed()))
    }

    /// Each transaction also takes an offset for its marker, which may follow the answer.
    fn verify(&self, moved: &Moved) -> Result<()> {
        let due = moved.records + moved.operations;
        let stored = patiently(|| match self.script.topic.length()? {
            length if length < self.length_before + due => Err(OffsetNotAvailable.into()),
            length => Ok(length - self.length_before),
        });
        let stored = stored.context("committed records or their markers are missing")?;
        ensure!(stored == due, "{due} records and markers were due, and {stored} are stored");
        Ok(())
    }
}

impl Script<'_> {
    fn first_step(&self) -> Step {
        if self.classic { Step::Add } else { Step::Produce }
    }

    /// Of Produce and EndTxn.
    fn versions(&self) -> (i16, i16) {
        if self.classic { (ProduceRequest::VERSION, EndTxnRequest::VERSION) } else { (12, 5) }
    }

    fn ask(&self, senders: &mut Senders, number: usize, producer: &Producer) -> Result<()> {
        let &Producer { id, epoch, sequence, partition, .. } = producer;
        let name = producer.name.clone();
        match producer.step {
            Step::Add => {
                let topic = AddPartitionsToTxnTopic::default().with_name(self.topic.name());
                let request = AddPartitionsToTxnRequest::default()
                    .with_v3_and_below_transactional_id(name)
                    .with_v3_and_below_producer_id(id)
                    .with_v3_and_below_producer_epoch(epoch)
                    .with_v3_and_below_topics(vec![topic.with_partitions(vec![partition])]);
                senders.send(2 * number, &Frame::new(&request)?)
            }
            Step::Produce => {
                let batch = self.batch.in_transaction(id.0, epoch, sequence);
                let request = produce::request(self.topic, &batch, &[partition]);
                let request = request.with_transactional_id(Some(name));
                senders.send(2 * number + 1, &Frame::at(self.versions().0, &request)?)
            }
            Step::End => {
                let request = EndTxnRequest::default().with_transactional_id(name);
                let request = request.with_producer_id(id).with_producer_epoch(epoch);
                senders
                    .send(2 * number, &Frame::at(self.versions().1, &request.with_committed(true))?)
            }
        }
    }

    /// Says whether a transaction ended. While the last one's markers are on their way the step
    /// stays, to be tried again at once, where a real client would back off.
    fn advance(&self, producer: &mut Producer, answer: Scan<'_>) -> Result<bool> {
        let busy = |code| code == ConcurrentTransactions.code();
        match producer.step {
            Step::Add => {
                let added: AddPartitionsToTxnResponse =
                    answer.decode(AddPartitionsToTxnRequest::VERSION)?;
                let topics = added.results_by_topic_v3_and_below.iter();
                let result = topics.flat_map(|it| &it.results_by_partition).next();
                let code = result.context("an answer left its partition out")?.partition_error_code;
                if !busy(code) {
                    check(code)?;
                    producer.step = Step::Produce;
                }
            }
            Step::Produce => {
                let produced: ProduceResponse = answer.decode(self.versions().0)?;
                let result =
                    produced.responses.iter().flat_map(|it| &it.partition_responses).next();
                let result = result.context("an answer left its batch out")?;
                if !busy(result.error_code) {
                    check_told(result.error_code, result.error_message.as_ref())?;
                    let next = producer.sequence.wrapping_add_unsigned(self.batch.records());
                    (producer.sequence, producer.step) = (next & i32::MAX, Step::End);
                }
            }
            Step::End => {
                let ended: EndTxnResponse = answer.decode(self.versions().1)?;
                if !busy(ended.error_code) {
                    check(ended.error_code)?;
                    if !self.classic {
                        (producer.id, producer.epoch) = (ended.producer_id, ended.producer_epoch);
                        producer.sequence = 0;
                    }
                    producer.step = self.first_step();
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
