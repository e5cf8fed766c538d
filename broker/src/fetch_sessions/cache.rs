//! Which sessions the broker keeps, within a number of slots and a number of bytes.

use std::collections::HashMap;
use std::time::Duration;

use tierlog_protocol::ErrorCode;
use tokio::time::Instant;

use super::session::Session;

/// A session is safe from eviction until it is this old, so that a full cache does not churn.
const GRACE: Duration = Duration::from_mins(2);
const FIRST_EPOCH: i32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SessionId(pub i32);

impl SessionId {
    pub const NONE: Self = Self(0);
}

#[derive(Debug)]
pub struct Cache {
    slots: usize,
    max_bytes: usize,
    entries: HashMap<SessionId, Entry>,
    /// The sum over `entries`.
    bytes: usize,
    evictions: u64,
}

#[derive(Debug)]
struct Entry {
    /// `None` while a request has it.
    session: Option<Session>,
    next_epoch: i32,
    bytes: usize,
    opened: Instant,
    used: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Census {
    pub sessions: usize,
    pub bytes: usize,
    pub evictions: u64,
}

impl Cache {
    pub fn new(slots: usize, max_bytes: usize) -> Self {
        Self { slots, max_bytes, entries: HashMap::new(), bytes: 0, evictions: 0 }
    }

    /// `None` if there is no room. The client then goes on without a session.
    pub fn open(&mut self, now: Instant, session: Session, bytes: usize) -> Option<SessionId> {
        // Random, so that an id from before a restart is unlikely to name another client's session.
        let mut ids = std::iter::repeat_with(|| SessionId(fastrand::i32(1..)));
        let id = ids.find(|id| !self.entries.contains_key(id))?;
        let entry = Entry {
            session: Some(session),
            next_epoch: FIRST_EPOCH,
            bytes,
            opened: now,
            used: now,
        };
        self.admit(now, id, entry).then_some(id)
    }

    /// Hands the session to the request that continues it, until [`Self::give_back`].
    pub fn lend(
        &mut self,
        now: Instant,
        id: SessionId,
        epoch: i32,
        by_id: bool,
    ) -> Result<Session, ErrorCode> {
        let entry = self.entries.get_mut(&id).ok_or(ErrorCode::FetchSessionIdNotFound)?;
        if entry.session.is_none() || epoch != entry.next_epoch {
            return Err(ErrorCode::InvalidFetchSessionEpoch);
        }
        let session = entry.session.take_if(|session| session.by_id == by_id);
        let session = session.ok_or(ErrorCode::FetchSessionTopicIdError)?;
        (entry.next_epoch, entry.used) = (epoch.checked_add(1).unwrap_or(FIRST_EPOCH), now);
        Ok(session)
    }

    /// A session that was closed meanwhile, or has outgrown the room, is not found the next time.
    pub fn give_back(&mut self, now: Instant, id: SessionId, session: Session, bytes: usize) {
        if let Some(entry) = self.remove(id) {
            let kept =
                self.admit(now, id, Entry { session: Some(session), bytes, used: now, ..entry });
            self.evictions += u64::from(!kept);
        }
    }

    pub fn close(&mut self, id: SessionId) {
        self.remove(id);
    }

    pub fn census(&self) -> Census {
        Census { sessions: self.entries.len(), bytes: self.bytes, evictions: self.evictions }
    }

    fn admit(&mut self, now: Instant, id: SessionId, entry: Entry) -> bool {
        let Some(room) = self.max_bytes.checked_sub(entry.bytes) else { return false };
        while self.entries.len() >= self.slots || self.bytes > room {
            let Some(victim) = self.victim(now, entry.bytes) else { return false };
            self.close(victim);
            self.evictions += 1;
        }
        self.bytes += entry.bytes;
        self.entries.insert(id, entry);
        true
    }

    /// The session that has been idle the longest, or else the smallest, if it saves less than a
    /// newcomer of `bytes` would.
    fn victim(&self, now: Instant, bytes: usize) -> Option<SessionId> {
        let old = self.entries.iter().filter(|(_, entry)| now - entry.opened > GRACE);
        let idle = old.clone().filter(|(_, entry)| now - entry.used > GRACE);
        let smaller = old.filter(|(_, entry)| entry.bytes < bytes);
        let idlest = idle.min_by_key(|(_, entry)| entry.used);
        idlest.or_else(|| smaller.min_by_key(|(_, entry)| entry.bytes)).map(|(&id, _)| id)
    }

    fn remove(&mut self, id: SessionId) -> Option<Entry> {
        self.entries.remove(&id).inspect(|entry| self.bytes -= entry.bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_cache_evicts_the_idle_and_then_the_small() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        // Two sessions, of 10 and 20 bytes, were opened at 0.
        let cases = [
            // (case, slots, last used, newcomer's time and bytes, which of the three are kept)
            ("there is room", 3, [0, 0], (1, 70), [true, true, true]),
            ("both are young", 2, [0, 0], (120, 30), [true, true, false]),
            ("no bytes are left", 3, [0, 0], (1, 71), [true, true, false]),
            ("the idlest goes", 2, [2, 1], (200, 1), [true, false, true]),
            ("idle goes before small", 2, [199, 1], (200, 30), [true, false, true]),
            ("the smallest goes", 2, [199, 199], (200, 30), [false, true, true]),
            ("an equal stays", 2, [199, 199], (200, 10), [true, true, false]),
            ("as many go as must", 3, [199, 199], (200, 90), [false, false, true]),
            ("none goes in vain", 3, [0, 0], (200, 101), [true, true, false]),
        ];
        for (case, slots, used, (now, bytes), expected) in cases {
            let mut cache = Cache::new(slots, 100);
            let [a, b] = [(10, used[0]), (20, used[1])].map(|(bytes, used)| {
                let id = cache.open(start, Session::new(true), bytes).unwrap();
                let session = cache.lend(at(used), id, 1, true).unwrap();
                cache.give_back(at(used), id, session, bytes);
                Some(id)
            });
            let new = cache.open(at(now), Session::new(true), bytes);
            let kept = [a, b, new].map(|id| id.is_some_and(|id| cache.entries.contains_key(&id)));
            assert_eq!(kept, expected, "{case}");
        }
    }

    #[test]
    fn a_session_serves_one_request_at_a_time_and_its_epoch_wraps() {
        let (mut cache, now) = (Cache::new(1, 100), Instant::now());
        let id = cache.open(now, Session::new(true), 10).unwrap();
        cache.entries.get_mut(&id).unwrap().next_epoch = i32::MAX;
        let session = cache.lend(now, id, i32::MAX, true).unwrap();
        assert_eq!(cache.lend(now, id, 1, true).err(), Some(ErrorCode::InvalidFetchSessionEpoch));
        cache.give_back(now, id, session, 10);
        assert!(cache.lend(now, id, 1, true).is_ok());
    }

    #[test]
    fn a_session_that_outgrows_the_cache_is_dropped() {
        let (mut cache, now) = (Cache::new(1, 100), Instant::now());
        let id = cache.open(now, Session::new(true), 10).unwrap();
        let session = cache.lend(now, id, 1, true).unwrap();
        cache.give_back(now, id, session, 101);
        assert_eq!(cache.census(), Census { sessions: 0, bytes: 0, evictions: 1 });
    }
}
