//! Bounds the connections that are open: in all, and from one address.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

type Taken = Arc<Mutex<HashMap<IpAddr, usize>>>;

#[derive(Debug)]
pub struct Seats {
    free: Arc<Semaphore>,
    per_address: usize,
    taken: Taken,
}

/// Dropping it frees the seat.
#[derive(Debug)]
pub struct Seat {
    _permit: OwnedSemaphorePermit,
    address: IpAddr,
    taken: Taken,
}

impl Seats {
    pub fn new(total: usize, per_address: usize) -> Self {
        let free = Arc::new(Semaphore::new(total.min(Semaphore::MAX_PERMITS)));
        Self { free, per_address, taken: Taken::default() }
    }

    /// Waits while all are taken, as Kafka does. `None` if the address has all that it may.
    pub async fn take(&self, address: IpAddr) -> Option<Seat> {
        let _permit = self.free.clone().acquire_owned().await.ok()?;
        let mut taken = self.taken.lock();
        let count = Some(taken.entry(address).or_default()).filter(|it| **it < self.per_address)?;
        *count += 1;
        Some(Seat { _permit, address, taken: self.taken.clone() })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        if let Entry::Occupied(mut count) = self.taken.lock().entry(self.address) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}
