//! A process's CPU time and memory, from Linux's `/proc`.

use std::fs;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use bytesize::ByteSize;

const MEMORY_SAMPLE_INTERVAL: Duration = Duration::from_millis(50);
/// A process is idle if it takes at most a tenth of a core over this long.
const IDLE_WINDOW: Duration = Duration::from_millis(200);

pub struct Gauge {
    folder: PathBuf,
}

impl Gauge {
    pub fn new(pid: u32) -> Self {
        Self { folder: format!("/proc/{pid}").into() }
    }

    /// The user and system time that all the process's threads took during `work`. Write-back by
    /// the kernel's own threads is charged to nobody.
    pub fn cpu_time<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
        let before = self.cpu_time_so_far()?;
        let outcome = work()?;
        Ok((outcome, self.cpu_time_so_far()? - before))
    }

    pub fn is_idle(&self) -> Result<bool> {
        let before = self.cpu_time_so_far()?;
        thread::sleep(IDLE_WINDOW);
        Ok(self.cpu_time_so_far()? - before <= IDLE_WINDOW / 10)
    }

    /// The most resident memory seen during `work`, leaving out mapped files. Those are page cache,
    /// which both brokers use and the kernel can take back.
    pub fn peak_anonymous_memory<T>(
        &self,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<(T, ByteSize)> {
        let (working, done) = mpsc::channel::<()>();
        thread::scope(|scope| {
            let sampler = scope.spawn(move || {
                let mut peak = self.anonymous_memory()?;
                while done.recv_timeout(MEMORY_SAMPLE_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    peak = peak.max(self.anonymous_memory()?);
                }
                anyhow::Ok(peak)
            });
            let outcome = work();
            drop(working);
            Ok((outcome?, sampler.join().ok().context("the memory sampler panicked")??))
        })
    }

    fn cpu_time_so_far(&self) -> Result<Duration> {
        let ticks = cpu_ticks(&self.read("stat")?).context("cannot find the CPU time")?;
        Ok(Duration::from_secs(ticks) / rustix::param::clock_ticks_per_second().try_into()?)
    }

    fn anonymous_memory(&self) -> Result<ByteSize> {
        anonymous_kib(&self.read("status")?).map(ByteSize::kib).context("cannot find RssAnon")
    }

    fn read(&self, file: &str) -> Result<String> {
        let path = self.folder.join(file);
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
    }
}

/// `utime` plus `stime`, fields 14 and 15. Field 2 is a name in parentheses that may hold anything.
fn cpu_ticks(stat: &str) -> Option<u64> {
    let (_, from_field_3) = stat.rsplit_once(')')?;
    let mut fields = from_field_3.split_whitespace().skip(14 - 3).map(str::parse::<u64>);
    Some(fields.next()?.ok()? + fields.next()?.ok()?)
}

fn anonymous_kib(status: &str) -> Option<u64> {
    let amount = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?;
    amount.strip_suffix("kB")?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_time_is_user_plus_system_without_children() {
        let stat = "7 (a) b) S 1 7 7 0 -1 4194560 900 0 2 0 300 45 6000 7000 20 0 4 0";
        assert_eq!(cpu_ticks(stat), Some(345));
    }

    #[test]
    fn memory_leaves_out_mapped_files() {
        let status = "VmRSS:\t    9000 kB\nRssAnon:\t    1200 kB\nRssFile:\t    7800 kB\n";
        assert_eq!(anonymous_kib(status), Some(1200));
    }
}
