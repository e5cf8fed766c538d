//! How logs tell a task which of them have changed, so that it need not look at them all.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tokio::sync::Notify;

/// The bells of one task.
#[derive(Debug, Default)]
pub struct Board {
    rung: Mutex<Vec<u64>>,
    urgent: Notify,
}

impl Board {
    /// The numbers of the bells that have rung. Each stays silent until it is [reset](Bell::reset).
    pub fn take(&self) -> Vec<u64> {
        std::mem::take(&mut self.rung.lock())
    }

    /// Returns when a bell rings for something that cannot wait.
    pub async fn urgent(&self) {
        self.urgent.notified().await;
    }
}

#[derive(Debug)]
pub struct Bell {
    board: Arc<Board>,
    number: u64,
    has_rung: AtomicBool,
}

impl Bell {
    pub fn new(board: &Arc<Board>, number: u64) -> Arc<Self> {
        Arc::new(Self { board: board.clone(), number, has_rung: false.into() })
    }

    pub fn ring(&self) {
        self.ring_softly();
        self.board.urgent.notify_one();
    }

    /// The task hears it when it next looks.
    pub fn ring_softly(&self) {
        if !self.has_rung.swap(true, Ordering::AcqRel) {
            self.board.rung.lock().push(self.number);
        }
    }

    /// Call before looking at the log.
    pub fn reset(&self) {
        self.has_rung.store(false, Ordering::Release);
    }
}
