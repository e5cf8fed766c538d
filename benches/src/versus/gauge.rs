//! The CPU time and memory of processes, from Linux's `/proc`.

use std::fs;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use memmap2::{MmapMut, MmapOptions};

const WARM_MIB: usize = 10 << 10;
const MEMORY_SAMPLE_INTERVAL: Duration = Duration::from_millis(50);
/// A process is idle if it takes at most a tenth of a core over this long.
const IDLE_WINDOW: Duration = Duration::from_millis(100);

/// Touches free memory, and frees it again but for a page in each MiB, which the result keeps.
///
/// A virtual machine may give whole blocks of free pages back to its host within seconds. That stalls
/// its disk for hundreds of milliseconds at a time, and the next use of each page costs more than all
/// that a broker does with it. Broken blocks stay, and are what the page cache takes first.
pub fn warm_memory() -> Result<Vec<MmapMut>> {
    let memory = fs::read_to_string("/proc/meminfo")?;
    let free = memory.lines().find_map(|line| line.strip_prefix("MemAvailable:"));
    let free: usize = free.context("no MemAvailable")?.trim_end_matches("kB").trim().parse()?;
    let touch = |bytes| MmapOptions::new().len(bytes).populate().map_anon();
    let pairs = (0..WARM_MIB.min(free / 1024 / 2)).map(|_| Ok((touch(1 << 20)?, touch(1)?)));
    pairs.collect::<Result<(Vec<_>, Vec<_>)>>().map(|(_freed, kept)| kept)
}

/// Of one process, or of several added up.
pub struct Gauge {
    pids: Vec<u32>,
}

impl FromIterator<Self> for Gauge {
    fn from_iter<I: IntoIterator<Item = Self>>(gauges: I) -> Self {
        Self { pids: gauges.into_iter().flat_map(|gauge| gauge.pids).collect() }
    }
}

impl Gauge {
    pub fn new(pid: u32) -> Self {
        Self { pids: vec![pid] }
    }

    /// The user and system time that all the process's threads took during `work`. Write-back by
    /// the kernel's own threads is charged to nobody.
    pub fn cpu_time<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
        let before = self.cpu_time_so_far()?;
        let outcome = work()?;
        Ok((outcome, self.cpu_time_so_far()? - before))
    }

    /// The share of a JVM's CPU time during `work` that went to its just-in-time compilers.
    pub fn compiling_share<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
        let of = |&pid| tierlog_load::named_threads_time(pid, "CompilerThre");
        let compiling = || self.pids.iter().map(of).sum::<Result<Duration>>();
        let before = compiling()?;
        let (outcome, all) = self.cpu_time(work)?;
        Ok((outcome, compiling()?.saturating_sub(before).div_duration_f64(all)))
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

    /// All that is resident, mapped files included.
    pub fn resident_memory(&self) -> Result<ByteSize> {
        self.memory("VmRSS:")
    }

    pub fn cpu_time_so_far(&self) -> Result<Duration> {
        self.pids.iter().copied().map(tierlog_load::process_time).sum()
    }

    fn anonymous_memory(&self) -> Result<ByteSize> {
        self.memory("RssAnon:")
    }

    fn memory(&self, label: &str) -> Result<ByteSize> {
        let of = |pid| {
            let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
            kib(&status, label).with_context(|| format!("cannot find {label}"))
        };
        self.pids.iter().map(of).sum::<Result<_>>().map(ByteSize::kib)
    }
}

fn kib(status: &str, label: &str) -> Option<u64> {
    let amount = status.lines().find_map(|line| line.strip_prefix(label))?;
    amount.strip_suffix("kB")?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_leaves_out_mapped_files() {
        let status = "VmRSS:\t    9000 kB\nRssAnon:\t    1200 kB\nRssFile:\t    7800 kB\n";
        assert_eq!(kib(status, "RssAnon:"), Some(1200));
    }
}
