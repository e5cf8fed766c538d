//! The classes behind `kafka-producer-perf-test` and `kafka-consumer-perf-test`.

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use tierlog_load::Limit;
use tierlog_tests::process::Process;

use super::broker::{Broker, Rig};
use super::catalogue::BATCHED;
use super::programs::kafka_tool;
use super::results::Better::{Higher, Lower};
use super::results::Figure;
use super::wait::wait_for;

const VALUE_BYTES: u64 = 1024;

pub fn run(broker: &Broker, limit: Limit) -> Result<Vec<Figure>> {
    let records = limit.bytes / 4 / VALUE_BYTES;
    let gib = ByteSize::b(records * VALUE_BYTES).as_gib();
    broker.with_topic(BATCHED.partitions, &[], |topic| {
        let (address, name) = (broker.addresses.kafka, topic.name().to_string());
        let both = format!("--bootstrap-server {address} --topic {name} --num-records {records}");
        let tool = |class, own: &str| {
            broker.settle()?;
            broker.gauge().cpu_time(|| last_line(class, &format!("{both} {own}")))
        };
        let settings = "--command-property acks=all batch.size=262144 linger.ms=5";
        let own = format!("--record-size {VALUE_BYTES} --throughput -1 {settings}");
        let (produced, producer_cpu) = tool("ProducerPerformance", &own)?;
        ensure!(topic.length()? == records, "the topic does not hold the producer's records");
        let (consumed, consumer_cpu) = tool("ConsumerPerformance", "--timeout 60000")?;
        ensure!(field(&consumed, 4)? == records as f64, "the consumer missed records: {consumed}");
        Ok(vec![
            Higher.figure("producer, records/s", field(&produced, 1)?),
            Lower.figure("producer, broker CPU-seconds/GiB", producer_cpu.as_secs_f64() / gib),
            // `fetch.nMsg.sec`, which leaves out joining the group.
            Higher.figure("consumer, records/s", field(&consumed, 9)?),
            Lower.figure("consumer, broker CPU-seconds/GiB", consumer_cpu.as_secs_f64() / gib),
        ])
    })
}

fn last_line(class: &str, arguments: &str) -> Result<String> {
    let mut process = Process::spawn(kafka_tool(class)?.args(arguments.split(' ')));
    wait_for(class, || Ok(process.has_ended()))?;
    let exit = process.wait();
    ensure!(exit.code == Some(0), "{class} failed: {:.500}{:.500}", exit.stderr, exit.stdout);
    exit.stdout.lines().last().map(String::from).with_context(|| format!("{class} printed nothing"))
}

/// The number with which a comma-separated field begins.
fn field(line: &str, place: usize) -> Result<f64> {
    let number = || line.split(", ").nth(place)?.split(' ').next()?.parse().ok();
    number().with_context(|| format!("no number in field {place} of {line:?}"))
}
