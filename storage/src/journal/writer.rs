//! Turns the queue into commits.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tierlog_protocol::Moment;

use super::commit::{Draft, Entry};
use super::ring::Ring;
use super::{Change, Journal, MAX_BACKLOG_BYTES, Queue};
use crate::fault::Fault;
use crate::log::{Flush, Log};

/// The journal's one writer.
#[derive(Debug)]
pub struct Writer {
    ring: Ring,
    /// Taken from the queue, and not yet wholly committed.
    taken: VecDeque<(Arc<Log>, Change)>,
    /// How much of the first taken batch went into earlier commits.
    sent: usize,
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

        let mut draft = self.ring.draft(cursor, room, now());
        let mut whole = 0;
        for (log, change) in &self.taken {
            if !change.add_to(&mut draft, log, &mut self.sent)? {
                break;
            }
            (whole, self.sent) = (whole + 1, 0);
        }
        let size = draft.seal();
        self.ring.write(cursor, room, size)?;

        self.confirm(journal, whole, now());
        let mut queue = journal.queue.lock();
        queue.next = cursor.after(size);
        if queue.is_half_full() {
            journal.checkpoint_due.notify_one();
        }
        Ok(size)
    }

    fn confirm(&mut self, journal: &Journal, count: usize, now: Moment) {
        let mut freed = 0;
        for (log, change) in self.taken.drain(..count) {
            freed += change.size();
            match change {
                Change::Append { end, .. } => log.confirm_append(now, end),
                Change::Trim { bounds, done } => {
                    log.confirm_trim(now, bounds);
                    done.send(()).ok();
                }
            }
        }
        if journal.backlog_bytes.fetch_sub(freed, Ordering::Relaxed) > MAX_BACKLOG_BYTES {
            journal.backlog_shrank.notify_waiters();
        }
    }
}

impl Change {
    /// Adds what fits of the change, beyond the `sent` bytes. Returns whether that was all of it.
    fn add_to(&self, draft: &mut Draft<'_>, log: &Log, sent: &mut usize) -> Result<bool, Fault> {
        let (Some(room), partition) = (draft.room(), log.id()) else { return Ok(false) };
        match *self {
            Self::Trim { bounds, .. } => draft.push(Entry::Trim { partition, bounds }, [&[], &[]]),
            Self::Append { segment, position, ref batch, follows_cached, .. } => {
                if follows_cached && *sent == 0 {
                    log.flush(Flush::Everything)?;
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
