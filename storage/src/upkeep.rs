//! Carries out each log's plan when it is due.
//!
//! Work on disk and work in the bucket are separate tasks, so that retention and rolling go on
//! while the bucket hangs.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tierlog_protocol::{Moment, PartitionId};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval, sleep};

use crate::fault::Fault;
use crate::{Log, Storage};

const PARALLEL_ON_DISK: usize = 16;
const PARALLEL_IN_BUCKET: usize = 8;
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(5);

struct Uploads {
    storage: Arc<Storage>,
    slots: Semaphore,
    /// The logs that have a task.
    busy: Mutex<HashSet<PartitionId>>,
}

impl Storage {
    /// Looks for due logs once each `period`. Dropping the future ends all that it started.
    pub async fn run_upkeep(self: Arc<Self>, period: Duration) {
        let (slots, busy) = (Semaphore::new(PARALLEL_IN_BUCKET), Mutex::default());
        let uploads = Arc::new(Uploads { storage: self.clone(), slots, busy });
        let (mut tasks, mut ticks) = (JoinSet::new(), interval(period));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            while tasks.try_join_next().is_some() {}
            let now = self.time().now();
            let due: Vec<_> =
                self.logs().into_iter().filter(|log| log.take_if_due(now)).map(tend_disk).collect();
            let mut tended = stream::iter(due).buffer_unordered(PARALLEL_ON_DISK);
            while let Some(wants_bucket) = tended.next().await {
                match wants_bucket {
                    Some(log) if uploads.busy.lock().insert(log.id()) => {
                        tasks.spawn_on(tend_bucket(uploads.clone(), log), self.bucket().runtime());
                    }
                    // Its task may be about to end without having seen this work.
                    Some(log) => log.tend_at(now),
                    None => {}
                }
            }
        }
    }
}

/// Returns the log if it has work in the bucket.
async fn tend_disk(log: Arc<Log>) -> Option<Arc<Log>> {
    match log.tend_disk().await {
        Ok(wants_bucket) => return wants_bucket.then_some(log),
        Err(Fault::Closed) => {}
        Err(fault) => tracing::error!(partition = %log, "{fault}"),
    }
    log.tend_at(Moment::MIN);
    None
}

async fn tend_bucket(uploads: Arc<Uploads>, log: Arc<Log>) {
    let mut delay = FIRST_RETRY;
    loop {
        let slot = uploads.slots.acquire().await;
        let round = log.tend_bucket().await;
        drop(slot);
        match round {
            Ok(true) => delay = FIRST_RETRY,
            Err(fault) if log.status().is_ok() => {
                uploads.storage.stats().bucket_failures.add(1);
                if delay == FIRST_RETRY {
                    tracing::warn!(partition = %log, "tiering is held up, and will keep trying: {fault}");
                }
                sleep(delay).await;
                delay = LAST_RETRY.min(delay * 2);
            }
            Ok(false) | Err(_) => break,
        }
    }
    uploads.busy.lock().remove(&log.id());
}
