//! Running totals for metrics. Unlike the meters, they restart at zero.

use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Debug, Default)]
pub struct Stats {
    pub journal_commits: Total,
    pub journal_bytes: Total,
    pub checkpoints: Total,
    pub uploaded_segments: Total,
    pub uploaded_bytes: Total,
    pub downloaded_bytes: Total,
    pub bucket_failures: Total,
    pub merged_objects: Total,
    pub swept_objects: Total,
    pub refused_appends: Total,
    pub compactions: Total,
    pub compacted_bytes: Total,
    pub replicated_bytes: Total,
    pub truncations: Total,
}

#[derive(Debug, Default)]
pub struct Total(AtomicU64);

impl Total {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}
