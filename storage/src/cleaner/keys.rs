//! The latest offset of each key, in bounded memory.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use tierlog_protocol::Offset;

/// What an entry can cost, with the table's spare room and its old copy while it grows.
const BYTES_PER_KEY: usize = 88;

/// Keys are known by a 128-bit hash with a secret seed, so no one can make two of them collide.
#[derive(Debug)]
pub struct Keys {
    seeds: [RandomState; 2],
    latest: HashMap<[u64; 2], Offset>,
    capacity: usize,
}

impl Keys {
    pub fn within(bytes: usize) -> Self {
        Self { seeds: Default::default(), latest: HashMap::new(), capacity: Self::capacity(bytes) }
    }

    pub fn capacity(bytes: usize) -> usize {
        (bytes / BYTES_PER_KEY).max(1)
    }

    /// Call in order of offset. Returns `false` if the key is new and there is no room for it.
    pub fn note(&mut self, key: &[u8], offset: Offset) -> bool {
        let hash = self.hash(key);
        let fits = self.latest.len() < self.capacity || self.latest.contains_key(&hash);
        if fits {
            self.latest.insert(hash, offset);
        }
        fits
    }

    pub fn supersedes(&self, key: &[u8], offset: Offset) -> bool {
        self.latest.get(&self.hash(key)).is_some_and(|&latest| offset < latest)
    }

    fn hash(&self, key: &[u8]) -> [u64; 2] {
        self.seeds.each_ref().map(|seed| seed.hash_one(key))
    }
}
