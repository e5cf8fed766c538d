//! The one shape of bounded cache that storage uses.

use std::hash::Hash;

use quick_cache::sync::Cache;
use quick_cache::{OptionsBuilder, Weighter};

/// A cache that holds up to `capacity` of weight.
pub fn weighted<K: Eq + Hash, V: Clone, W: Weighter<K, V> + Clone>(
    capacity: u64,
    weighter: W,
) -> Cache<K, V, W> {
    let options = OptionsBuilder::new()
        // Shards would split the capacity, and one entry may be a good part of it.
        .shards(1)
        .estimated_items_capacity(256)
        .weight_capacity(capacity)
        // Half is for new entries, so that what was read ahead lasts until it is read.
        .hot_allocation(0.5)
        .build()
        .expect("both capacities are set");
    Cache::with_options(options, weighter, Default::default(), Default::default())
}
