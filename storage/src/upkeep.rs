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

use crate::fault::{Fault, blocking};
use crate::{Log, Storage};

const PARALLEL_ON_DISK: usize = 16;
const PARALLEL_IN_BUCKET: usize = 8;
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(5);
const LAST_COMPACTION_RETRY: Duration = Duration::from_mins(10);

/// Work that takes long, and so gets a task of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Chore {
    Bucket,
    Compaction,
}

struct Crew {
    storage: Arc<Storage>,
    bucket_slots: Semaphore,
    /// One round at a time, so that its memory is the most that compaction takes.
    compaction_slot: Semaphore,
    /// The chores that have a task.
    busy: Mutex<HashSet<(PartitionId, Chore)>>,
}

impl Storage {
    /// Looks for due logs once each `period`. Dropping the future ends all that it started.
    pub async fn run_upkeep(self: Arc<Self>, period: Duration) {
        let (bucket_slots, compaction_slot) =
            (Semaphore::new(PARALLEL_IN_BUCKET), Semaphore::new(1));
        let crew = Arc::new(Crew {
            storage: self.clone(),
            bucket_slots,
            compaction_slot,
            busy: Mutex::default(),
        });
        let (mut tasks, mut ticks) = (JoinSet::new(), interval(period));
        // One late tick must not make all the later ones late.
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            tokio::select! {
                _ = ticks.tick() => {}
                () = self.shared.upkeep.notified() => {}
            }
            let storage = self.clone();
            match blocking(move || storage.make_room()).await {
                Ok(()) | Err(Fault::Closed | Fault::NotLeader) => {}
                Err(fault) => tracing::error!("cannot make room on the disk: {fault}"),
            }
            while tasks.try_join_next().is_some() {}
            let now = self.time().now();
            let due: Vec<_> =
                self.logs().into_iter().filter(|log| log.take_if_due(now)).map(tend_disk).collect();
            let mut tended =
                stream::iter(due).buffer_unordered(PARALLEL_ON_DISK).flat_map(stream::iter);
            while let Some((log, chore)) = tended.next().await {
                if !crew.busy.lock().insert((log.id(), chore)) {
                    // Its task may be about to end without having seen this work.
                    log.tend_at(now);
                } else if chore == Chore::Bucket {
                    tasks.spawn_on(tend_bucket(crew.clone(), log), self.bucket().runtime());
                } else {
                    tasks.spawn_on(compact(crew.clone(), log), self.bucket().runtime());
                }
            }
        }
    }
}

impl Log {
    /// Does all that is due, one thing after another, for a caller that keeps time by itself.
    pub async fn tend(self: &Arc<Self>) -> Result<(), Fault> {
        loop {
            if self.tend_disk().await? {
                self.tend_bucket().await?;
            } else if self.wants_compaction() {
                self.compact().await?;
            } else {
                return Ok(());
            }
        }
    }
}

/// Returns the chores that are left.
async fn tend_disk(log: Arc<Log>) -> Vec<(Arc<Log>, Chore)> {
    match log.tend_disk().await {
        Ok(wants_bucket) => {
            let chores = [
                wants_bucket.then_some(Chore::Bucket),
                log.wants_compaction().then_some(Chore::Compaction),
            ];
            return chores.into_iter().flatten().map(|chore| (log.clone(), chore)).collect();
        }
        Err(Fault::Closed | Fault::NotLeader) => {}
        Err(fault) => tracing::error!(partition = %log, "{fault}"),
    }
    log.tend_at(Moment::MIN);
    Vec::new()
}

async fn compact(crew: Arc<Crew>, log: Arc<Log>) {
    for delay in compaction_delays() {
        let slot = crew.compaction_slot.acquire().await;
        let round = log.compact().await;
        drop(slot);
        let (Err(fault), Ok(_)) = (round, log.status()) else { break };
        if matches!(fault, Fault::Closed | Fault::NotLeader) {
            break;
        }
        tracing::warn!(partition = %log, "compaction failed, and is tried again in {delay:?}: {fault}");
        sleep(delay).await;
    }
    crew.busy.lock().remove(&(log.id(), Chore::Compaction));
}

/// A round may download a whole log before it fails, so one that keeps failing is tried ever less often.
fn compaction_delays() -> impl Iterator<Item = Duration> {
    std::iter::successors(Some(LAST_RETRY), |delay| Some(LAST_COMPACTION_RETRY.min(*delay * 2)))
}

async fn tend_bucket(crew: Arc<Crew>, log: Arc<Log>) {
    let mut delay = FIRST_RETRY;
    loop {
        let slot = crew.bucket_slots.acquire().await;
        let round = log.tend_bucket().await;
        drop(slot);
        match round {
            Ok(true) => delay = FIRST_RETRY,
            _ if !log.leads() => break,
            // A segment went while it was being read, or the epoch changed.
            Err(Fault::Closed | Fault::NotLeader) if log.status().is_ok() => {
                sleep(FIRST_RETRY).await
            }
            Err(fault) if log.status().is_ok() => {
                crew.storage.stats().bucket_failures.add(1);
                if delay == FIRST_RETRY {
                    tracing::warn!(partition = %log, "tiering is held up, and will keep trying: {fault}");
                }
                sleep(delay).await;
                delay = LAST_RETRY.min(delay * 2);
            }
            Ok(false) | Err(_) => break,
        }
    }
    crew.busy.lock().remove(&(log.id(), Chore::Bucket));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compaction_that_keeps_failing_is_tried_again_soon_and_then_every_ten_minutes() {
        let seconds: Vec<_> = compaction_delays().take(9).map(|delay| delay.as_secs()).collect();
        assert_eq!(seconds, [5, 10, 20, 40, 80, 160, 320, 600, 600]);
    }
}
