//! What many partitions cost at rest, and how soon they serve again after `kill -9`.

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use tierlog_load::{self as load, Batch, Limit, Topic};

use super::broker::{Broker, Rig};
use super::results::Better::Lower;
use super::results::Figure;
use super::wait::watch_for;

/// By then the last of the work that a write causes is done.
const METERS_SAVED: Duration = Duration::from_millis(5500);

pub fn run(
    broker: &mut Broker,
    topic: &Topic,
    partitions: i32,
    limit: Limit,
) -> Result<Vec<Figure>> {
    let (batch, window) = (Batch::new(2, 1024)?, limit.duration * 5 / 2);
    load::fill(topic, &batch, 0)?;
    thread::sleep(METERS_SAVED);
    broker.settle()?;
    let before = broker.gauge().cpu_time_so_far()?;
    thread::sleep(window);
    let cpu = broker.gauge().cpu_time_so_far()? - before;
    let memory = broker.gauge().resident_memory()?;

    // The crash comes straight after a write to every partition, so each has something to recover.
    load::fill(topic, &batch, 0)?;
    let (length, address) = (topic.length()?, broker.addresses.kafka);
    let produce = || {
        let (mut sender, mut answers) = load::producer(address)?;
        sender.send(topic, partitions - 1, &batch)?;
        answers.await_next()
    };
    let began = broker.crash()?;
    watch_for("a produce", || broker.require_running().map(|()| produce().is_ok()))?;
    let recovery = began.elapsed();
    ensure!(topic.length()? >= length + u64::from(batch.records()), "the crash lost records");
    broker.settle()?;
    Ok(vec![
        Lower.figure("idle CPU, % of a core", 100.0 * cpu.div_duration_f64(window)),
        Lower.figure("idle RSS, MiB", memory.as_mib()),
        Lower.figure("from a start after `kill -9` to a produce, ms", recovery.as_secs_f64() * 1e3),
    ])
}
