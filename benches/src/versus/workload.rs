//! The workloads, and the figures that a trial of each yields.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use tierlog_load::{self as load, Batch, Consumers, Limit, Load, Moved, Pace, Producers, Samples};

use super::{Better, Broker, Figure};

const VALUE_BYTES: usize = 1024;

/// Five requests in flight is the default of Kafka's producer.
const PIPELINED: Producers = Producers { connections: 4, in_flight: 5 };
const SYNCHRONOUS: Producers = Producers { connections: 32, in_flight: 1 };

const BATCHED: Shape = Shape { partitions: 4, records_per_batch: 250, producers: PIPELINED };
const SINGLE: Shape = Shape { partitions: 32, records_per_batch: 1, producers: SYNCHRONOUS };
const WIDE: Shape = Shape { partitions: 1000, records_per_batch: 2, producers: PIPELINED };

const STEADY_RECORDS_PER_SECOND: u32 = 20_000;
const STEADY_RECORDS_PER_BATCH: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Workload {
    /// Produce batches of 250 records to 4 partitions, on 4 pipelined connections
    Batched,
    /// Produce one record a request on 32 connections, each of which waits for its answer
    Single,
    /// Produce batches of 2 records to 1,000 partitions, on 4 pipelined connections
    Wide,
    /// Read once, from the page cache, what `batched` would write
    Consume,
    /// Produce 20 records each millisecond to one partition, with a consumer waiting
    Latency,
}

struct Shape {
    partitions: i32,
    records_per_batch: u32,
    producers: Producers,
}

impl Workload {
    pub fn run(self, broker: &Broker, limit: Limit) -> Result<Vec<Figure>> {
        match self {
            Self::Batched => self.produce(broker, BATCHED, limit),
            Self::Single => self.produce(broker, SINGLE, limit),
            Self::Wide => self.produce(broker, WIDE, limit),
            Self::Consume => self.consume(broker, BATCHED, limit),
            Self::Latency => self.latency(broker, limit.duration),
        }
    }

    fn produce(self, broker: &Broker, shape: Shape, limit: Limit) -> Result<Vec<Figure>> {
        let batch = Batch::new(shape.records_per_batch, VALUE_BYTES)?;
        broker.with_topic(shape.partitions, |topic| {
            // A partition's first write may have files to create, which is not the subject here.
            load::fill(topic, &batch, 0)?;
            self.throughput(broker, || {
                load::produce(topic, &batch, shape.producers, limit)?.run_and_verify()
            })
        })
    }

    fn consume(self, broker: &Broker, shape: Shape, limit: Limit) -> Result<Vec<Figure>> {
        let batch = Batch::new(shape.records_per_batch, VALUE_BYTES)?;
        broker.with_topic(shape.partitions, |topic| {
            // Every contender reads the same amount, however long it took to write.
            load::fill(topic, &batch, limit.bytes)?;
            self.throughput(broker, || {
                load::consume(topic, &batch, Consumers { count: 1, connections: 4 })?.run()
            })
        })
    }

    fn throughput(
        self,
        broker: &Broker,
        run: impl FnOnce() -> Result<Moved>,
    ) -> Result<Vec<Figure>> {
        broker.settle()?;
        let (moved, cpu) = broker.gauge.cpu_time(run)?;
        let rate = moved.records as f64 / moved.elapsed.as_secs_f64();
        let cost = cpu.as_secs_f64() / ByteSize::b(moved.bytes).as_gib();
        Ok(vec![
            Figure::new(self, "records/s", Better::Higher, rate),
            Figure::new(self, "broker CPU-seconds/GiB", Better::Lower, cost),
        ])
    }

    fn latency(self, broker: &Broker, duration: Duration) -> Result<Vec<Figure>> {
        let batch = Batch::new(STEADY_RECORDS_PER_BATCH, VALUE_BYTES)?;
        let latencies = broker.with_topic(1, |topic| {
            broker.settle()?;
            load::fill(topic, &batch, 0)?;
            let records_per_second = STEADY_RECORDS_PER_SECOND;
            load::measure_latency(
                topic,
                &batch,
                Pace { records_per_second, duration, connections: 1, consumers: 1 },
            )
        })?;
        let figure = |measure, samples: &Samples, percent: usize| {
            Figure::new(
                self,
                measure,
                Better::Lower,
                samples.milliseconds(percent * 10).unwrap_or(f64::NAN),
            )
        };
        Ok(vec![
            figure("p50 to the answer, ms", &latencies.answer, 50),
            figure("p99 to the answer, ms", &latencies.answer, 99),
            figure("p99 end to end, ms", &latencies.end_to_end, 99),
        ])
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Batched => "Produce in large batches",
            Self::Single => "One record a request, 32 connections",
            Self::Wide => "Small batches, 1,000 partitions",
            Self::Consume => "Consume from the page cache",
            Self::Latency => "Latency at 20,000 records/s",
        })
    }
}
