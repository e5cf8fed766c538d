//! One trial of a workload on a broker, and the figures that it yields.

use std::time::Duration;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use tierlog_load::{self as load, Batch, Consumers, Limit, Load, Moved, Pace, Producers, Topic};

use super::broker::{Broker, Rig};
use super::catalogue::{BATCHED, Kind, Shape};
use super::results::Better::{Aside, Higher, Lower, Neither};
use super::results::Figure;
use super::{idle, java, tiered};

pub const RATE: &str = "records/s";
/// A topic with this many partitions is kept from round to round: Kafka takes a minute to make and
/// remove it.
const KEPT_PARTITIONS: i32 = 10_000;
/// Of transactional producers, and of groups.
const CLIENTS: usize = 32;
const RECORDS_PER_TRANSACTION: u32 = 10;

/// `kept` is a topic that lasts through all the workload's trials on this broker.
pub fn run(
    kind: Kind,
    broker: &mut Broker,
    kept: &mut Option<Topic>,
    limit: Limit,
) -> Result<Vec<Figure>> {
    match kind {
        Kind::Produce(shape) if shape.partitions < KEPT_PARTITIONS => {
            broker.with_topic(shape.partitions, &[], |topic| produce(broker, topic, shape, limit))
        }
        Kind::Produce(shape) => {
            let topic = keep(broker, kept, shape.partitions)?;
            produce(broker, topic, shape, Limit { bytes: limit.bytes / 4, ..limit })
        }
        Kind::Consume { consumers } => broker.with_topic(BATCHED.partitions, &[], |topic| {
            // Every contender reads the same amount, however long it took to write.
            let (batch, share) = (BATCHED.batch()?, if consumers > 1 { 4 } else { 1 });
            load::fill(topic, &batch, limit.bytes / share)?;
            let consumers = Consumers { count: consumers, connections: BATCHED.connections };
            Ok(measure(broker, load::consume(topic, &batch, consumers)?)?.by_record())
        }),
        Kind::Steady { rate, records_per_batch, consumers } => {
            let duration = limit.duration * 2;
            let pace = Pace { records_per_second: rate, duration, connections: 1, consumers };
            broker.with_topic(1, &[], |topic| steady(broker, topic, records_per_batch, pace))
        }
        Kind::Transactions(dialect) => broker.with_topic(CLIENTS as i32, &[], |topic| {
            let batch = Batch::new(RECORDS_PER_TRANSACTION, 1024)?;
            load::fill(topic, &batch, 0)?;
            let load = load::transact(topic, &batch, CLIENTS, dialect, limit.duration)?;
            Ok(measure(broker, load)?.by_operation("transaction"))
        }),
        Kind::Commits => broker.with_topic(CLIENTS as i32, &[], |topic| {
            let clients = Producers { connections: CLIENTS, in_flight: 1 };
            Ok(measure(broker, load::commit(topic, clients, limit.duration)?)?
                .by_operation("commit"))
        }),
        Kind::Start => Ok(vec![
            Lower.figure("time to the first answer, ms", broker.start_up.as_secs_f64() * 1e3),
        ]),
        Kind::Java => java::run(broker, limit),
        Kind::Tiered => tiered::throughput(broker, limit),
        Kind::Disturbed => tiered::disturbances(broker, limit),
        Kind::Idle { partitions } => {
            let topic = keep(broker, kept, partitions)?;
            idle::run(broker, topic, partitions, limit)
        }
    }
}

fn keep<'a>(broker: &Broker, kept: &'a mut Option<Topic>, partitions: i32) -> Result<&'a Topic> {
    let topic = kept.take().map_or_else(|| broker.create(partitions, &[]), Ok)?;
    Ok(kept.insert(topic))
}

pub fn produce(
    broker: &impl Rig,
    topic: &Topic,
    shape: Shape,
    limit: Limit,
) -> Result<Vec<Figure>> {
    let batch = shape.batch()?;
    // A partition's first write may have files to create, which is not the subject here.
    if topic.length()? == 0 {
        load::fill(topic, &batch, 0)?;
    }
    Ok(measure(broker, load::produce(topic, &batch, shape.producers(), limit)?)?.by_record())
}

pub fn steady(broker: &impl Rig, topic: &Topic, records: u32, pace: Pace) -> Result<Vec<Figure>> {
    let batch = Batch::new(records, 1024)?;
    load::fill(topic, &batch, 0)?;
    broker.settle()?;
    let it = load::measure_latency(topic, &batch, pace)?;
    let answer = |per_mille| it.answer.milliseconds(per_mille).context("no batch was timed");
    Ok(vec![
        Lower.figure("p50 to the answer, ms", answer(500)?),
        Lower.figure("p99 to the answer, ms", answer(990)?),
        match it.end_to_end.milliseconds(990) {
            Some(p99) => Lower.figure("p99 end to end, ms", p99),
            None => Neither.figure("achieved records/s", it.moved.per_second(it.moved.records)),
        },
    ])
}

/// A run, and the CPU time that each side took for it.
pub struct Measured {
    pub moved: Moved,
    pub broker: Duration,
    pub client: Duration,
}

pub fn measure(broker: &impl Rig, mut load: impl Load) -> Result<Measured> {
    broker.settle()?;
    let before = load::thread_time();
    let (moved, cpu) = broker.gauge().cpu_time(|| load.run())?;
    let client = load::thread_time() - before;
    load.verify(&moved).map(|()| Measured { moved, broker: cpu, client })
}

impl Measured {
    pub fn by_record(&self) -> Vec<Figure> {
        let cost = self.broker.as_secs_f64() / ByteSize::b(self.moved.bytes).as_gib();
        vec![
            Higher.figure(RATE, self.moved.per_second(self.moved.records)),
            Lower.figure("broker CPU-seconds/GiB", cost),
            self.client_share(),
        ]
    }

    pub fn by_operation(&self, name: &str) -> Vec<Figure> {
        let count = self.moved.operations;
        let cost = self.broker.as_secs_f64() * 1e6 / count as f64;
        vec![
            Higher.figure(format!("{name}s/s"), self.moved.per_second(count)),
            Lower.figure(format!("broker CPU-µs/{name}"), cost),
            self.client_share(),
        ]
    }

    /// Near 100, the client was the limit.
    fn client_share(&self) -> Figure {
        Aside.figure(
            "client CPU, % of a core",
            100.0 * self.client.div_duration_f64(self.moved.elapsed),
        )
    }
}
