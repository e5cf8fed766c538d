//! Waiting for a condition, within a limit.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// Kafka takes minutes over 10,000 partitions.
const PATIENCE: Duration = Duration::from_mins(5);

pub fn wait_for(what: &str, condition: impl FnMut() -> Result<bool>) -> Result<()> {
    poll(what, Duration::from_millis(20), condition)
}

/// For a wait that is timed.
pub fn watch_for(what: &str, condition: impl FnMut() -> Result<bool>) -> Result<()> {
    poll(what, Duration::from_millis(1), condition)
}

fn poll(what: &str, interval: Duration, mut condition: impl FnMut() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while !condition()? {
        ensure!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(interval);
    }
    Ok(())
}
