//! Turns the queue into commits.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tierlog_protocol::{Moment, PartitionId};

use super::commit::{Draft, Entry};
use super::ring::Ring;
use super::{Change, Journal, MAX_BACKLOG_BYTES, Queue};
use crate::fault::Fault;
use crate::log::{Flush, Log};
use crate::mark::Mark;

/// From here on, a sync of its own costs a log less than writing its bytes twice.
const MIN_BULK_BYTES: usize = 192 << 10;

/// The journal's one writer.
#[derive(Debug)]
pub struct Writer {
    ring: Ring,
    /// Taken from the queue, and not yet wholly committed.
    taken: VecDeque<(Arc<Log>, Change)>,
    /// How much of the first taken batch went into earlier commits.
    sent: usize,
}

/// A log whose own files were synced for a commit.
#[derive(Clone, Copy)]
struct Bulk {
    partition: PartitionId,
    synced: Mark,
    /// How many of the taken changes, of any log, go in that commit.
    changes: usize,
}

impl Writer {
    pub fn new(ring: Ring) -> Self {
        Self { ring, taken: VecDeque::new(), sent: 0 }
    }

    /// Waits for both a change and room for it. Returns `false` when stopping.
    pub fn await_work(&self, journal: &Journal) -> bool {
        let idle = |queue: &Queue| self.taken.is_empty() && queue.changes.is_empty();
        let blocked = |queue: &mut Queue| {
            !queue.stopping && (idle(queue) || queue.next.room(queue.oldest) == 0)
        };
        let mut queue = journal.queue.lock();
        journal.commit_due.wait_while(&mut queue, blocked);
        !queue.stopping
    }

    /// Commits as much as fits, and returns the bytes written. An error is final.
    pub fn commit(&mut self, journal: &Journal, now: impl Fn() -> Moment) -> Result<usize, Fault> {
        let (cursor, room) = {
            let mut queue = journal.queue.lock();
            self.taken.append(&mut queue.changes);
            (queue.next, queue.next.room(queue.oldest))
        };
        if self.taken.is_empty() || room == 0 {
            return Ok(0);
        }

        let bulk = self.sync_bulk(MIN_BULK_BYTES.min(cursor.capacity as usize / 4))?;
        let mut draft = self.ring.draft(cursor, room, now());
        let mut whole = 0;
        for (log, change) in self.taken.iter().take(bulk.map_or(usize::MAX, |it| it.changes)) {
            let synced =
                bulk.filter(|it| it.partition == log.id()).map(|it| it.synced).unwrap_or_default();
            if !change.add_to(&mut draft, log, synced, &mut self.sent)? {
                break;
            }
            (whole, self.sent) = (whole + 1, 0);
        }
        let size = draft.seal();
        self.ring.write(cursor, room, size)?;

        let busy = self.confirm(journal, whole, now());
        let mut queue = journal.queue.lock();
        queue.next = cursor.after(size);
        queue.busy.extend(busy);
        if queue.has_chore() {
            journal.checkpoint_due.notify_one();
        }
        Ok(size)
    }

    /// Syncs the files of the first log that has `min_bytes` waiting, so that those reach the disk
    /// once and not twice. Any other such log steps back to a later commit: the first one's
    /// producers can then send more while the disk is busy with the next.
    fn sync_bulk(&mut self, min_bytes: usize) -> Result<Option<Bulk>, Fault> {
        let logs = self.logs_with(min_bytes);
        let Some((first, others)) = logs.split_first() else { return Ok(None) };
        logs.iter().for_each(|log| log.write_back());

        // The change in front may be in part committed.
        let front = self.taken.front().map(|(log, _)| log.id());
        let steps_back = |(log, _): &(Arc<Log>, Change)| {
            Some(log.id()) != front && others.iter().any(|other| Arc::ptr_eq(other, log))
        };
        let (mut later, now): (VecDeque<_>, _) = self.taken.drain(..).partition(steps_back);
        let changes = now.len();
        self.taken = now;
        self.taken.append(&mut later);
        Ok(Some(Bulk { partition: first.id(), synced: first.try_flush()?, changes }))
    }

    /// The logs that have `min_bytes` waiting, in order of their turn.
    fn logs_with(&self, min_bytes: usize) -> Vec<Arc<Log>> {
        // Small batches, the usual case, are spared the sums.
        let large = self.taken.iter().filter(|(_, change)| change.size() >= min_bytes / 32);
        let mut waiting = HashMap::new();
        for (log, change) in large.clone() {
            *waiting.entry(log.id()).or_default() += change.size();
        }
        let mut is_bulk =
            |log: &Log| waiting.remove(&log.id()).is_some_and(|it: usize| it >= min_bytes);
        large.filter(|(log, _)| is_bulk(log)).map(|(log, _)| log.clone()).collect()
    }

    /// Returns the logs whose files are worth writing back.
    fn confirm(&mut self, journal: &Journal, count: usize, now: Moment) -> Vec<Arc<Log>> {
        let (mut freed, mut busy) = (0, Vec::new());
        for (log, change) in self.taken.drain(..count) {
            freed += change.size();
            match change {
                Change::Append { end, .. } => {
                    busy.extend(log.confirm_append(now, end).then_some(log))
                }
                Change::Trim { bounds, done } => {
                    log.confirm_trim(now, bounds);
                    done.send(()).ok();
                }
            }
        }
        if journal.backlog_bytes.fetch_sub(freed, Ordering::Relaxed) > MAX_BACKLOG_BYTES {
            journal.backlog_shrank.notify_waiters();
        }
        busy
    }
}

impl Change {
    /// Adds what fits of the change, beyond the `sent` bytes. Returns whether that was all of it.
    fn add_to(
        &self,
        draft: &mut Draft<'_>,
        log: &Log,
        synced: Mark,
        sent: &mut usize,
    ) -> Result<bool, Fault> {
        let (Some(room), partition) = (draft.room(), log.id()) else { return Ok(false) };
        match *self {
            Self::Trim { bounds, .. } => draft.push(Entry::Trim { partition, bounds }, [&[], &[]]),
            Self::Append { segment, end, .. } if end <= synced => {
                draft.push(Entry::Synced { partition, segment, end }, [&[], &[]]);
                *sent = self.size();
            }
            Self::Append { segment, position, ref batch, follows_cached, .. } => {
                if follows_cached && *sent == 0 {
                    log.flush(Flush::Journaled)?;
                }
                let length = room.min(self.size() - *sent);
                let entry = Entry::Write {
                    partition,
                    segment,
                    position: (position + *sent) as u64,
                    length,
                };
                draft.push(entry, slice_of(batch.parts(), *sent, *sent + length));
                *sent += length;
            }
        }
        Ok(*sent == self.size())
    }
}

/// The bytes `start..end` of two parts laid end to end.
fn slice_of([head, body]: [&[u8]; 2], start: usize, end: usize) -> [&[u8]; 2] {
    let split = head.len();
    [
        &head[start.min(split)..end.min(split)],
        &body[start.saturating_sub(split)..end.saturating_sub(split)],
    ]
}
