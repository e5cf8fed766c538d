//! From a topic's settings to those of its logs.

use tierlog_storage::{Compaction, LogConfig, Retention, Standing, StorageClass};

use crate::{Settings, TopicSettings};

impl Settings {
    /// For a user's topic. `class` is what its storage class means in the bucket.
    pub fn log_config(&self, topic: &TopicSettings, class: Option<StorageClass>) -> LogConfig {
        let retention = Retention { age: topic.retention, bytes: topic.retention_bytes };
        let compaction = Compaction {
            min_dirty_ratio: topic.min_dirty_ratio,
            min_lag: topic.min_compaction_lag,
            max_lag: topic.max_compaction_lag,
            delete_retention: topic.delete_retention,
            buffer_bytes: self.cleaner_buffer_bytes,
        };
        LogConfig {
            compaction: topic.compacts.then_some(compaction),
            segment_bytes: topic.segment_bytes,
            segment_age: topic.segment_age,
            retention: if topic.deletes { retention } else { Retention::FOREVER },
            local_retention: Retention {
                age: topic.local_retention,
                bytes: topic.local_retention_bytes,
            },
            retention_grace: self.retention_check_interval,
            tiered: topic.remote_storage,
            merges: topic.merges,
            class,
            standing: Standing::Tenant,
            tier_max_lag: topic.tier_max_lag,
            write_caching: topic.write_caching,
            producer_expiration: self.producer_id_expiration,
        }
    }
}
