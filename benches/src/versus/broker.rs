//! A contender's running process, and the clean state that each trial starts from.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Stdio};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;
use tierlog_load::Topic;

use super::Contender;
use super::gauge::Gauge;
use super::wait::wait_for;

/// How much a broker's own topics may grow during a trial.
const INTERNAL_GROWTH_BYTES: u64 = 4 << 20;

/// Killed, and its data removed, when dropped.
pub struct Broker {
    pub contender: Contender,
    pub gauge: Gauge,
    address: SocketAddr,
    child: Child,
    data: TempDir,
}

impl Broker {
    /// The broker's log is left in `folder`; its data is not.
    pub fn start(contender: Contender, folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder)?;
        let data = TempDir::with_prefix_in("data-", folder)?;
        let log_path = folder.join(format!("{contender:?}.log").to_lowercase());
        let log = File::create(&log_path)?;
        let (mut command, address) = contender.command(data.path())?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let child = command.spawn().with_context(|| format!("cannot run {command:?}"))?;

        let mut broker = Self { contender, gauge: Gauge::new(child.id()), address, child, data };
        wait_for("it to be ready", || broker.is_ready(&log_path))
            .with_context(|| format!("{contender} did not start; see {}", log_path.display()))?;
        Ok(broker)
    }

    /// Lends `trial` a new topic, and returns when that has left the disk again.
    pub fn with_topic<T>(
        &self,
        partitions: i32,
        trial: impl FnOnce(&Topic) -> Result<T>,
    ) -> Result<T> {
        let when_empty = segment_bytes(self.data.path()) + INTERNAL_GROWTH_BYTES;
        let topic = Topic::create(self.address, partitions)?;
        let outcome = trial(&topic)?;
        topic.delete()?;
        wait_for("the topic's files to go", || Ok(segment_bytes(self.data.path()) <= when_empty))?;
        self.settle()?;
        Ok(outcome)
    }

    /// Waits until the broker is idle and the disk has taken every dirty page.
    pub fn settle(&self) -> Result<()> {
        wait_for("the broker to fall idle", || self.gauge.is_idle())?;
        rustix::fs::sync();
        Ok(())
    }

    fn is_ready(&mut self, log: &Path) -> Result<bool> {
        match self.child.try_wait()? {
            Some(status) => bail!("it ended with {status}"),
            None => Ok(fs::read_to_string(log)?.contains(self.contender.ready_message())),
        }
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        if let Err(error) = self.child.kill().and_then(|()| self.child.wait()) {
            eprintln!("cannot stop {}: {error}", self.contender);
        }
    }
}

/// The size of all `.log` files at or under `path`. What vanishes meanwhile counts as empty.
fn segment_bytes(path: &Path) -> u64 {
    if path.extension().is_some_and(|extension| extension == "log") {
        return path.metadata().map_or(0, |metadata| metadata.len());
    }
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    entries.map(|entry| segment_bytes(&entry.path())).sum()
}
