//! The disk budget: how much the logs may hold, and who is refused first.
//!
//! The logs' room is the budget less the journal and the other files beside them. It shrinks when
//! something else fills the disk. The top of it is measured in reserves, each an eighth of the room:
//!
//! | Room left      | What happens                                              |
//! |----------------|-----------------------------------------------------------|
//! | 2 reserves     | Uploaded segments are evicted, whatever their retention   |
//! | 1½             | Partitions that cannot upload refuse producers            |
//! | 1¼             | Producers wait, for as long as uploads free space         |
//! | 1              | All partitions refuse producers                           |
//! | ¼              | Offsets, the ledger and compaction stop                   |
//! | ⅛              | Transactions can no longer end                            |

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use tokio::sync::Notify;

use crate::fault::Fault;

const MAX_RESERVE_BYTES: u64 = 8 << 30;
const MIN_SEGMENT_CAP: u64 = 1 << 20;
/// How long producers wait for space before they are told that there is none.
const PATIENCE: Duration = Duration::from_secs(5);

const EVICTION_EIGHTHS: u64 = 16;
const EVICTION_GOAL_EIGHTHS: u64 = 20;
/// Within reach even after a partition that cannot upload has taken all that it may.
const UNSTALLED_EIGHTHS: u64 = 11;
const WAITING_EIGHTHS: u64 = 10;

/// A writer's place in the queue for the last of the space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// A user's partition whose data cannot leave the disk.
    Stuck,
    Tenant,
    /// The broker's own records, and compaction.
    Broker,
    /// What ends a transaction, and so lets its data leave the disk.
    Vital,
}

impl Standing {
    /// How many eighths of a reserve it must leave free.
    fn eighths(self) -> u64 {
        match self {
            Self::Stuck => 12,
            Self::Tenant => 8,
            Self::Broker => 2,
            Self::Vital => 1,
        }
    }
}

#[derive(Debug)]
pub struct Space {
    budget: AtomicU64,
    /// What the files beside the logs take.
    overhead: AtomicU64,
    room: AtomicU64,
    used: AtomicU64,
    /// Whether a producer has waited in vain since there last was space to spare.
    is_stalled: AtomicBool,
    freed: Notify,
    upkeep: Arc<Notify>,
}

/// Space that is given back when this is dropped.
#[derive(Debug)]
pub struct Loan<'a>(&'a Space, u64);

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.0.reweigh(self.1, 0);
    }
}

impl Space {
    /// Has no room until the first [`Self::survey`]. `upkeep` is told when the space needs a look.
    pub(crate) fn new(upkeep: Arc<Notify>) -> Self {
        let [budget, overhead, room, used] = Default::default();
        let (is_stalled, freed) = Default::default();
        Self { budget, overhead, room, used, is_stalled, freed, upkeep }
    }

    /// The most that the data directory may take.
    pub fn budget(&self) -> u64 {
        self.budget.load(Relaxed)
    }

    /// What the data directory takes.
    pub fn taken(&self) -> u64 {
        self.overhead.load(Relaxed) + self.used()
    }

    pub(crate) fn set_budget(&self, budget: u64) {
        self.budget.store(budget, Relaxed);
    }

    /// Takes in what the files beside the logs take, and what the file system has free.
    pub(crate) fn survey(&self, overhead: u64, free: u64) {
        let room = self.budget().saturating_sub(overhead).min(self.used().saturating_add(free));
        self.overhead.store(overhead, Relaxed);
        self.room.store(room, Relaxed);
        self.note_freed();
    }

    pub(crate) fn claim(&self, bytes: u64, standing: Standing) -> Result<(), Fault> {
        let limit = self.limit(standing.eighths());
        let add = |used: u64| Some(used + bytes).filter(|&sum| sum <= limit);
        let before = self.used.fetch_update(Relaxed, Relaxed, add).map_err(|_| Fault::Full)?;
        // A fast producer can fill a small budget between two of upkeep's own looks.
        let step = (self.reserve() / 4).max(1);
        if before / step != (before + bytes) / step && self.active_limit() < before + bytes {
            self.upkeep.notify_one();
        }
        Ok(())
    }

    pub(crate) fn borrow(&self, bytes: u64) -> Result<Loan<'_>, Fault> {
        self.claim(bytes, Standing::Broker).map(|()| Loan(self, bytes))
    }

    /// Something that was counted at `old` bytes turns out to take `new`.
    pub(crate) fn reweigh(&self, old: u64, new: u64) {
        self.used.fetch_add(new.wrapping_sub(old), Relaxed);
        if new < old {
            self.note_freed();
        }
    }

    /// Slows a producer of `bytes` to the pace of the uploads, unless those have stalled.
    pub(crate) async fn keep_pace(&self, bytes: u64) {
        let must_wait =
            || self.limit(WAITING_EIGHTHS) < self.used() + bytes && !self.is_stalled.load(Relaxed);
        if !must_wait() {
            return;
        }
        self.upkeep.notify_one();
        let waiting = async {
            loop {
                let freed = self.freed.notified();
                if !must_wait() {
                    return;
                }
                freed.await;
            }
        };
        if tokio::time::timeout(PATIENCE, waiting).await.is_err() {
            self.is_stalled.store(true, Relaxed);
        }
    }

    /// How many bytes should leave the disk ahead of their time.
    pub(crate) fn excess(&self) -> u64 {
        match self.used() {
            used if used <= self.limit(EVICTION_EIGHTHS) => 0,
            used => used - self.limit(EVICTION_GOAL_EIGHTHS),
        }
    }

    /// How much the active segments may hold together, since they cannot be uploaded.
    pub(crate) fn active_limit(&self) -> u64 {
        self.room.load(Relaxed) / 4
    }

    /// As [`Self::active_limit`], when only `movable` of the used bytes can ever leave the disk.
    /// Otherwise the active segments could fill what the rest leaves, and never be sealed.
    pub(crate) fn active_limit_with(&self, movable: u64) -> u64 {
        let left = self.limit(WAITING_EIGHTHS).saturating_sub(self.used().saturating_sub(movable));
        (left / 2).max(self.reserve() / 16).min(self.active_limit())
    }

    /// The size of the largest segment that compaction is sure to have room to rewrite.
    pub(crate) fn segment_cap(&self) -> u32 {
        u32::try_from((self.reserve() / 2).max(MIN_SEGMENT_CAP)).unwrap_or(u32::MAX)
    }

    pub(crate) fn used(&self) -> u64 {
        self.used.load(Relaxed)
    }

    fn reserve(&self) -> u64 {
        (self.room.load(Relaxed) / 8).min(MAX_RESERVE_BYTES)
    }

    fn limit(&self, eighths: u64) -> u64 {
        self.room.load(Relaxed).saturating_sub(self.reserve() / 8 * eighths)
    }

    fn note_freed(&self) {
        if self.used() <= self.limit(UNSTALLED_EIGHTHS) {
            self.is_stalled.store(false, Relaxed);
        }
        self.freed.notify_waiters();
    }
}
