//! CPU time, user and system together.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::time::{ClockId, clock_gettime};

/// What all threads of a process have taken, in ticks of usually 10 ms. Write-back by the kernel's
/// own threads is charged to nobody.
pub fn process_time(pid: u32) -> Result<Duration> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"));
    let stat = stat.with_context(|| format!("cannot find process {pid} on this machine"))?;
    time_in(&stat)
}

/// What the living threads of a process have taken whose names contain `name`.
pub fn named_threads_time(pid: u32, name: &str) -> Result<Duration> {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))?.flatten();
    let stats = threads.filter_map(|thread| fs::read_to_string(thread.path().join("stat")).ok());
    stats.filter(|stat| stat.contains(name)).map(|stat| time_in(&stat)).sum()
}

fn time_in(stat: &str) -> Result<Duration> {
    let ticks = ticks(stat).context("cannot find the CPU time")?;
    Ok(Duration::from_secs(ticks) / rustix::param::clock_ticks_per_second().try_into()?)
}

/// What the calling thread has taken.
pub fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// `utime` plus `stime`, fields 14 and 15. Field 2 is a name in parentheses that may hold anything.
fn ticks(stat: &str) -> Option<u64> {
    let (_, from_field_3) = stat.rsplit_once(')')?;
    let mut fields = from_field_3.split_whitespace().skip(14 - 3).map(str::parse::<u64>);
    Some(fields.next()?.ok()? + fields.next()?.ok()?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn cpu_time_is_user_plus_system_without_children() {
        let stat = "7 (a) b) S 1 7 7 0 -1 4194560 900 0 2 0 300 45 6000 7000 20 0 4 0";
        assert_eq!(super::ticks(stat), Some(345));
    }
}
