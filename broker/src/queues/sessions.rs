//! Share sessions: the partitions that each worker fetches from, and the order of its requests.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use tierlog_coordinator::Text;
use tierlog_protocol::{ErrorCode, PartitionId};

pub const OPENING: i32 = 0;
pub const CLOSING: i32 = -1;
/// In all sessions together, at about 40 bytes each.
const MAX_PARTITIONS: usize = 2_000_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Worker {
    pub group: Arc<str>,
    pub member: Text,
}

#[derive(Debug, Default)]
pub struct Sessions {
    max: usize,
    table: Mutex<Table>,
}

#[derive(Debug, Default)]
struct Table {
    sessions: HashMap<Worker, Session>,
    partitions: usize,
}

#[derive(Debug)]
struct Session {
    /// It lasts as long as the one on which it was opened.
    connection: u64,
    /// That of the next request.
    epoch: i32,
    partitions: BTreeSet<PartitionId>,
    fetches: usize,
}

impl Sessions {
    pub fn new(max: usize) -> Self {
        Self { max, table: Mutex::default() }
    }

    pub fn count(&self) -> usize {
        self.table.lock().sessions.len()
    }

    /// Replaces any session that the worker has. Its locks stay.
    pub fn open(&self, worker: &Worker, connection: u64) -> Result<(), ErrorCode> {
        let mut table = self.table.lock();
        table.remove(worker);
        if table.sessions.len() >= self.max {
            return Err(ErrorCode::ShareSessionLimitReached);
        }
        let session = Session { connection, epoch: 1, partitions: BTreeSet::new(), fetches: 0 };
        table.sessions.insert(worker.clone(), session);
        Ok(())
    }

    /// Admits a request within a session, or one that is about to close it.
    pub fn advance(&self, worker: &Worker, epoch: i32) -> Result<(), ErrorCode> {
        let mut table = self.table.lock();
        let session = table.sessions.get_mut(worker).ok_or(ErrorCode::ShareSessionNotFound)?;
        if epoch != session.epoch && epoch != CLOSING {
            return Err(ErrorCode::InvalidShareSessionEpoch);
        }
        session.epoch = session.epoch.checked_add(1).unwrap_or(1);
        Ok(())
    }

    /// Returns the partitions to fetch from. Each comes first in turn, so that none starves.
    pub fn amend(
        &self,
        worker: &Worker,
        added: impl Iterator<Item = PartitionId>,
        forgotten: impl Iterator<Item = PartitionId>,
    ) -> Result<Vec<PartitionId>, ErrorCode> {
        let table = &mut *self.table.lock();
        let session = table.sessions.get_mut(worker).ok_or(ErrorCode::ShareSessionNotFound)?;
        table.partitions -= session.partitions.len();
        session.partitions.extend(added);
        forgotten.for_each(|id| _ = session.partitions.remove(&id));
        table.partitions += session.partitions.len();
        if table.partitions > MAX_PARTITIONS {
            table.remove(worker);
            return Err(ErrorCode::ShareSessionLimitReached);
        }
        let mut partitions = Vec::from_iter(session.partitions.iter().copied());
        partitions.rotate_left(session.fetches % session.partitions.len().max(1));
        session.fetches += 1;
        Ok(partitions)
    }

    pub fn close(&self, worker: &Worker) {
        self.table.lock().remove(worker);
    }

    /// No session opens while `dismiss` runs, or a worker that has reconnected would lose new locks.
    pub(super) fn close_all_of(&self, connection: u64, dismiss: impl Fn(&Worker)) {
        let mut table = self.table.lock();
        let own = table.sessions.iter().filter(|(_, it)| it.connection == connection);
        let workers = Vec::from_iter(own.map(|(worker, _)| worker.clone()));
        for worker in &workers {
            table.remove(worker);
            dismiss(worker);
        }
    }
}

impl Table {
    fn remove(&mut self, worker: &Worker) {
        self.partitions -= self.sessions.remove(worker).map_or(0, |it| it.partitions.len());
    }
}
