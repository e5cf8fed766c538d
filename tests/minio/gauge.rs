//! Watches a data directory's size from outside the broker.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, channel};

use tierlog_tests::files;

use super::*;

const INTERVAL: Duration = Duration::from_millis(10);

/// A broker on `bucket` with [`budget`] for its disk, and the default pace of tiering.
pub fn budgeted_broker(bucket: &Bucket) -> Broker {
    let budget = budget().to_string();
    let defaults = [("tier.interval.ms", "1000"), ("journal.bytes", "256MiB")];
    bucket.broker(&[&defaults[..], &[("disk.budget.bytes", &budget)]].concat())
}

/// Fails unless `dir` stays within the budget during `work`. Returns the most that it took.
pub fn within_budget(dir: &Path, work: impl FnOnce()) -> usize {
    let (working, ended) = channel::<()>();
    let peak = thread::scope(|scope| {
        let watcher = scope.spawn(move || {
            let mut peak = taken(dir);
            while ended.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                peak = peak.max(taken(dir));
            }
            peak.max(taken(dir))
        });
        let working = working;
        work();
        drop(working);
        watcher.join().unwrap()
    });
    assert!(peak <= budget(), "the directory took {peak} bytes of {}", budget());
    peak
}

/// Each file counts by its length or by its blocks, whichever is more.
fn taken(dir: &Path) -> usize {
    let files = files::below(dir).into_iter().filter_map(|path| path.metadata().ok());
    files.map(|file| file.len().max(file.blocks() * 512) as usize).sum()
}
