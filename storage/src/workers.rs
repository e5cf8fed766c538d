//! The two threads that wait for syncs: one commits the journal, one takes checkpoints.

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::Storage;
use crate::fault::Fault;
use crate::journal::Chore;
use crate::log::Flush;

/// Bounds what a start must scan, what `write.caching` can lose, and how long idle files stay open.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(30);
const RETRY_DELAY: Duration = Duration::from_millis(500);

/// Dropping this ends the threads without a last checkpoint, as a crash would.
#[derive(Debug)]
pub struct Workers {
    storage: Arc<Storage>,
    threads: Vec<JoinHandle<()>>,
}

impl Workers {
    pub fn spawn(storage: &Arc<Storage>) -> io::Result<Self> {
        let mut workers = Self { storage: storage.clone(), threads: Vec::new() };
        for (name, work) in [("journal", commit as fn(&Storage)), ("checkpoint", checkpoint)] {
            let storage = storage.clone();
            workers
                .threads
                .push(thread::Builder::new().name(name.into()).spawn(move || work(&storage))?);
        }
        Ok(workers)
    }

    /// Syncs everything, so that the next start has nothing to replay or scan.
    pub fn stop(self) -> Result<(), Fault> {
        let storage = self.storage.clone();
        drop(self);
        storage.checkpoint(Flush::Everything)
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.storage.shared.journal.stop();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

fn commit(storage: &Storage) {
    let mut writer = storage.writer.lock();
    while writer.await_work(&storage.shared.journal) {
        if let Err(fault) = storage.commit(&mut writer) {
            return storage.logs().iter().for_each(|log| log.halt(fault.clone()));
        }
    }
}

fn checkpoint(storage: &Storage) {
    let mut last_full = Instant::now();
    let remaining = |since: Instant| CHECKPOINT_INTERVAL.saturating_sub(since.elapsed());
    while let Some(chore) = storage.shared.journal.await_chore(remaining(last_full)) {
        if let Chore::WriteBack(logs) = chore {
            logs.iter().for_each(|log| log.write_back());
            continue;
        }
        let mut depth = Flush::Journaled;
        if remaining(last_full).is_zero() {
            (depth, last_full) = (Flush::Everything, Instant::now());
            storage.shared.files.release_idle();
        }
        if let Err(fault) = storage.checkpoint(depth) {
            tracing::error!("cannot take a checkpoint: {fault}");
            thread::sleep(RETRY_DELAY);
        }
    }
}
