//! A cache in which each missing entry is fetched once, by a task of its own.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use tokio::runtime::Handle;

use crate::fault::Fault;

/// The slot, the key and a decoded footer's own fields.
const ENTRY_OVERHEAD_BYTES: u64 = 768;

/// Dropping this does not cancel the download.
pub type Download<V> = BoxFuture<'static, Result<V, Fault>>;

/// Downloads that are finished or under way. Each key is fetched once, however many ask for it.
#[derive(Debug)]
pub struct Shelf<K, V> {
    finished: Cache<K, (V, usize), BySize>,
    running: Mutex<HashMap<K, futures::future::Shared<Download<V>>>>,
}

#[derive(Clone, Debug)]
struct BySize;

impl<K, V> Weighter<K, (V, usize)> for BySize {
    fn weight(&self, _: &K, (_, size): &(V, usize)) -> u64 {
        *size as u64 + ENTRY_OVERHEAD_BYTES
    }
}

impl<K, V> Shelf<K, V>
where
    K: Copy + Eq + Hash + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    pub fn new(capacity: u64) -> Arc<Self> {
        Arc::new(Self {
            finished: crate::cache::weighted(capacity, BySize),
            running: Mutex::default(),
        })
    }

    pub fn has(&self, key: &K) -> bool {
        self.running.lock().contains_key(key) || self.finished.contains_key(key)
    }

    pub fn forget(&self, is_gone: impl Fn(&K) -> bool) {
        self.finished.retain(|key, _| !is_gone(key));
    }

    pub fn bytes(&self) -> u64 {
        self.finished.weight()
    }

    /// `download` yields the value with its size. It runs only if no one has begun it already.
    pub fn get(
        self: &Arc<Self>,
        key: K,
        runtime: &Handle,
        download: impl Future<Output = Result<(V, usize), Fault>> + Send + 'static,
    ) -> Download<V> {
        let mut running = self.running.lock();
        if let Some((value, _)) = self.finished.get(&key) {
            return std::future::ready(Ok(value)).boxed();
        }
        let start = || {
            let shelf = self.clone();
            let task = runtime.spawn(async move {
                let downloaded = download.await.inspect_err(|fault| tracing::warn!("{fault}"));
                if let Ok(entry) = &downloaded {
                    shelf.finished.insert(key, entry.clone());
                }
                shelf.running.lock().remove(&key);
                downloaded.map(|(value, _)| value)
            });
            task.map(|joined| joined.unwrap_or(Err(Fault::Closed))).boxed().shared()
        };
        running.entry(key).or_insert_with(start).clone().boxed()
    }
}
