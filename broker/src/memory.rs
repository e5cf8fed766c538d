//! The memory that clients can tie up, shared out so that no one of them can take it all.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tierlog_access::Principal;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Clients send about 1 MiB at a time, unless they are told otherwise.
const ORDINARY_REQUEST_BYTES: usize = 2 << 20;
const HELD_BYTES: usize = 256 << 20;

/// Each has a pool of its own, so that a jam in one leaves the others free.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    OrdinaryRequest,
    HugeRequest,
    /// Requests that wait for long, and responses that wait for their client.
    Held,
    /// Records that are read over HTTP.
    Page,
}

impl Purpose {
    pub fn of_request(bytes: usize) -> Self {
        if bytes <= ORDINARY_REQUEST_BYTES { Self::OrdinaryRequest } else { Self::HugeRequest }
    }
}

/// Clients that have not logged in are told apart by their address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    User(Principal),
    Address(IpAddr),
}

#[derive(Debug)]
pub struct Memory {
    /// For each purpose, the pool and the size of one owner's share of it.
    pools: [(Pool, usize); 4],
    purses: Mutex<HashMap<Owner, Weak<Purse>>>,
}

/// What all connections of one owner draw through: for each purpose, its share and the pool.
#[derive(Debug)]
pub struct Purse([[Pool; 2]; 4]);

/// Dropping it gives the memory back.
#[derive(Debug)]
pub struct Loan {
    _permits: [OwnedSemaphorePermit; 2],
}

#[derive(Clone, Debug)]
struct Pool {
    size: u32,
    free: Arc<Semaphore>,
}

impl Memory {
    /// `request_bytes` is `queued.max.request.bytes`.
    pub fn new(request_bytes: usize) -> Self {
        let requests = || (Pool::new(request_bytes / 2), request_bytes / 8);
        let held = || (Pool::new(HELD_BYTES), HELD_BYTES / 2);
        let pools = [requests(), requests(), held(), held()];
        Self { pools, purses: Mutex::default() }
    }

    pub fn purse(&self, owner: Owner) -> Arc<Purse> {
        let mut purses = self.purses.lock();
        if let Some(purse) = purses.get(&owner).and_then(Weak::upgrade) {
            return purse;
        }
        if purses.len() == purses.capacity() {
            purses.retain(|_, purse| purse.strong_count() > 0);
        }
        let shares = self.pools.each_ref().map(|(pool, share)| [Pool::new(*share), pool.clone()]);
        let purse = Arc::new(Purse(shares));
        purses.insert(owner, Arc::downgrade(&purse));
        purse
    }

    pub fn lent_bytes(&self) -> usize {
        self.pools.iter().map(|(pool, _)| pool.size as usize - pool.free.available_permits()).sum()
    }
}

impl Purse {
    /// An owner that is over its share waits in its own queue, and not in everyone's.
    pub async fn draw(&self, purpose: Purpose, bytes: usize) -> Option<Loan> {
        let [share, pool] = &self.0[purpose as usize];
        let take = |it: &Pool| it.free.clone().acquire_many_owned(it.permits(bytes));
        Some(Loan { _permits: [take(share).await.ok()?, take(pool).await.ok()?] })
    }

    pub fn try_draw(&self, purpose: Purpose, bytes: usize) -> Option<Loan> {
        let [share, pool] = &self.0[purpose as usize];
        let take = |it: &Pool| it.free.clone().try_acquire_many_owned(it.permits(bytes)).ok();
        Some(Loan { _permits: [take(share)?, take(pool)?] })
    }
}

impl Pool {
    fn new(bytes: usize) -> Self {
        let size = u32::try_from(bytes.min(Semaphore::MAX_PERMITS)).unwrap_or(u32::MAX).max(1);
        Self { size, free: Arc::new(Semaphore::new(size as usize)) }
    }

    /// What is larger than the pool takes all of it.
    fn permits(&self, bytes: usize) -> u32 {
        u32::try_from(bytes).unwrap_or(u32::MAX).min(self.size)
    }
}
