//! The journal that all partitions share, so that one sync makes all their appends durable.
//!
//! An append goes to its segment's file, unsynced, and joins the queue here. A commit writes
//! whatever is queued, syncs once, and raises each log's high watermark. There is no timer: while
//! one commit syncs, the next one grows. A checkpoint syncs the segments, which frees the ring.
//!
//! A log with much waiting has its own files synced instead, and the commit only says so.

mod commit;
pub mod replay;
pub mod ring;
pub mod writer;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tierlog_protocol::Offset;
use tierlog_protocol::batch::ValidBatch;
use tokio::sync::{Notify, oneshot};

use crate::log::Log;
use crate::mark::{Bounds, Mark};
use ring::Cursor;

/// Producers that do not wait for their sync are held back once this much is queued.
const MAX_BACKLOG_BYTES: usize = 16 << 20;

/// A change to a log that is not durable yet.
#[derive(Debug)]
pub enum Change {
    Append {
        segment: Offset,
        position: usize,
        batch: ValidBatch,
        end: Mark,
        /// Earlier bytes of the log skipped the journal, so their files must be synced first.
        follows_cached: bool,
    },
    Trim {
        bounds: Bounds,
        done: oneshot::Sender<()>,
    },
}

impl Change {
    fn size(&self) -> usize {
        match self {
            Self::Append { batch, .. } => batch.header().size(),
            Self::Trim { .. } => 0,
        }
    }
}

#[derive(Debug)]
pub struct Journal {
    queue: Mutex<Queue>,
    commit_due: Condvar,
    checkpoint_due: Condvar,
    backlog_bytes: AtomicUsize,
    backlog_shrank: Notify,
}

#[derive(Debug)]
struct Queue {
    changes: VecDeque<(Arc<Log>, Change)>,
    /// Every change before this is durable, and its log knows.
    next: Cursor,
    /// The last checkpoint's cursor.
    oldest: Cursor,
    /// Logs whose files are worth writing back.
    busy: Vec<Arc<Log>>,
    stopping: bool,
}

impl Queue {
    fn is_half_full(&self) -> bool {
        self.next.written - self.oldest.written >= self.next.capacity / 2
    }

    fn has_chore(&self) -> bool {
        self.stopping || self.is_half_full() || !self.busy.is_empty()
    }
}

/// What the segments' files need next.
#[derive(Debug)]
pub enum Chore {
    /// These are written out a little at a time, so that no commit waits behind a flood.
    WriteBack(Vec<Arc<Log>>),
    Checkpoint,
}

impl Journal {
    pub fn new(start: Cursor) -> Self {
        Self {
            queue: Mutex::new(Queue {
                changes: VecDeque::new(),
                next: start,
                oldest: start,
                busy: Vec::new(),
                stopping: false,
            }),
            commit_due: Condvar::new(),
            checkpoint_due: Condvar::new(),
            backlog_bytes: AtomicUsize::new(0),
            backlog_shrank: Notify::new(),
        }
    }

    /// Call with the log's lock held, so that the journal has each log's changes in order.
    pub fn submit(&self, log: Arc<Log>, change: Change) {
        self.backlog_bytes.fetch_add(change.size(), Ordering::Relaxed);
        self.queue.lock().changes.push_back((log, change));
        self.commit_due.notify_one();
    }

    /// Returns once the backlog is within its limit.
    pub async fn keep_pace(&self) {
        let is_long = || self.backlog_bytes.load(Ordering::Relaxed) > MAX_BACKLOG_BYTES;
        while is_long() {
            let shrank = self.backlog_shrank.notified();
            if is_long() {
                shrank.await;
            }
        }
    }

    pub fn cursor(&self) -> Cursor {
        self.queue.lock().next
    }

    /// Frees the ring up to `cursor`, which a durable checkpoint now holds.
    pub fn release(&self, cursor: Cursor) {
        self.queue.lock().oldest = cursor;
        self.commit_due.notify_one();
    }

    /// A checkpoint is due when the ring is half full, or after `limit`. `None` when stopping.
    pub fn await_chore(&self, limit: Duration) -> Option<Chore> {
        let mut queue = self.queue.lock();
        self.checkpoint_due.wait_while_for(&mut queue, |queue| !queue.has_chore(), limit);
        match std::mem::take(&mut queue.busy) {
            _ if queue.stopping => None,
            busy if busy.is_empty() || queue.is_half_full() || limit.is_zero() => {
                Some(Chore::Checkpoint)
            }
            busy => Some(Chore::WriteBack(busy)),
        }
    }

    /// Wakes both workers to end. What is still queued is left to the last checkpoint.
    pub fn stop(&self) {
        self.queue.lock().stopping = true;
        self.commit_due.notify_all();
        self.checkpoint_due.notify_all();
    }

    /// Drops what is queued, since each change keeps its log, and so this journal, alive.
    pub fn abandon(&self) {
        let mut queue = self.queue.lock();
        let held = (std::mem::take(&mut queue.changes), std::mem::take(&mut queue.busy));
        drop(queue);
        drop(held);
    }
}

#[cfg(test)]
impl Journal {
    pub fn is_full(&self) -> bool {
        let queue = self.queue.lock();
        queue.next.room(queue.oldest) == 0
    }

    pub fn has_queued_trim(&self) -> bool {
        self.queue.lock().changes.iter().any(|(_, change)| matches!(change, Change::Trim { .. }))
    }
}
