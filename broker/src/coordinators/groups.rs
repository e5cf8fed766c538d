//! The group coordinator, on `__consumer_offsets`.

use std::sync::Arc;

use tierlog_coordinator::groups::{Assignor, ConsumerConfig, GroupConfig, Groups, ShareConfig};
use tierlog_settings::Settings;
use tierlog_storage::Storage;

use super::{Context, Coordinator};
use crate::internal::CONSUMER_OFFSETS;
use crate::metadata::Metadata;
use crate::partitions::Catalog;

/// Starts to load the groups that this broker leads, on the current runtime.
pub fn start(
    settings: &Settings,
    storage: Arc<Storage>,
    metadata: &Metadata,
    catalog: &Catalog,
) -> Coordinator<Groups> {
    let (consumer, share) = (&settings.consumer_groups, &settings.share_groups);
    let shards = catalog.image.topic(CONSUMER_OFFSETS).map_or(1, |topic| topic.partitions.len());
    let config = GroupConfig {
        session_timeouts: settings.group_min_session_timeout..=settings.group_max_session_timeout,
        initial_rebalance_delay: settings.group_initial_rebalance_delay,
        max_size: settings.group_max_size,
        max_groups: settings.max_groups.div_ceil(shards),
        max_offset_metadata: settings.offset_metadata_max_bytes,
        offsets_retention: settings.offsets_retention,
        retention_check_interval: settings.offsets_retention_check_interval,
        consumer: ConsumerConfig {
            session_timeout: consumer.session_timeout,
            heartbeat_interval: consumer.heartbeat_interval,
            max_size: consumer.max_size,
            assignors: consumer.assignors.iter().filter_map(|name| Assignor::named(name)).collect(),
            upgrades: consumer.upgrades,
            downgrades: consumer.downgrades,
        },
        share: ShareConfig {
            session_timeout: share.session_timeout,
            heartbeat_interval: share.heartbeat_interval,
            max_size: share.max_size,
        },
    };
    let new_machine = Box::new(move || Groups::new(config.clone(), fastrand::u64(..)));
    let context = Context { storage, image: metadata.subscribe(), new_machine };
    let coordinator = Coordinator::new(CONSUMER_OFFSETS, context);
    coordinator.take_office(catalog);
    coordinator
}
