//! The topics that the broker keeps for itself. Clients may read them, and change nothing.

use tierlog_protocol::{ErrorCode, NodeId};
use tierlog_settings::{Overrides, Settings};
use tierlog_storage::Standing;

use crate::metadata::{NewTopic, Nodes, Replicas};
use crate::refusal::Refusal;

pub const CONSUMER_OFFSETS: &str = "__consumer_offsets";
pub const TRANSACTION_STATE: &str = "__transaction_state";
pub const SHARE_GROUP_STATE: &str = "__share_group_state";
pub const USAGE: &str = "__usage";
pub const METER_STATE: &str = "__meter_state";
pub const INVOICES: &str = "__invoices";
pub const AUDIT: &str = "__audit";

/// These stay with the leader of [`USAGE`], so that one broker keeps all the books.
pub const BESIDE_USAGE: [&str; 3] = [METER_STATE, INVOICES, AUDIT];
/// Once there are brokers enough.
pub const REPLICAS: usize = 3;
/// These are compacted.
const OF_COORDINATORS: [&str; 3] = [CONSUMER_OFFSETS, TRANSACTION_STATE, SHARE_GROUP_STATE];
/// No client may take this name, since Kafka gives it a meaning.
const RESERVED: &str = "__cluster_metadata";

const BILLING_SEGMENT_BYTES: u32 = 16 << 20;
/// Two months of the books stay on disk, so that everyday reports do not need the bucket.
const BOOKS_LOCAL_RETENTION_MS: i64 = 62 * 24 * 3_600_000;

/// Rows come in a burst at each period's end, and count as complete only in the bucket.
const BOOKS_TIER_LAG_MS: i64 = 1000;
const AUDIT_TIER_LAG_MS: i64 = 60_000;

pub fn is_internal(topic: &str) -> bool {
    OF_COORDINATORS.contains(&topic) || topic == USAGE || BESIDE_USAGE.contains(&topic)
}

pub fn standing(topic: &str) -> Standing {
    match topic {
        TRANSACTION_STATE => Standing::Vital,
        _ if is_internal(topic) => Standing::Broker,
        _ => Standing::Tenant,
    }
}

pub fn require_users_own(topic: &str) -> Result<(), Refusal> {
    if is_internal(topic) || topic == RESERVED {
        let message = format!("The topic {topic} is internal, and only the broker can change it.");
        return Err(Refusal::new(ErrorCode::InvalidTopicException, message));
    }
    Ok(())
}

/// They begin on the broker that founds the cluster.
pub fn topics(settings: &Settings) -> [NewTopic; 7] {
    let shares = &settings.share_groups;
    let founder = Nodes::from_slice(&[NodeId(settings.node_id)]);
    let place = |new: NewTopic| NewTopic {
        replicas: Replicas::Given(vec![founder.clone(); new.partitions as usize]),
        ..new
    };
    [
        topic(CONSUMER_OFFSETS, settings.offsets_partitions, settings.offsets_segment_bytes, -1),
        topic(
            TRANSACTION_STATE,
            settings.transaction_partitions,
            settings.transaction_segment_bytes,
            -1,
        ),
        topic(SHARE_GROUP_STATE, shares.partitions, shares.segment_bytes, -1),
        topic(METER_STATE, 1, BILLING_SEGMENT_BYTES, -1),
        book(USAGE, BOOKS_TIER_LAG_MS),
        book(INVOICES, BOOKS_TIER_LAG_MS),
        book(AUDIT, AUDIT_TIER_LAG_MS),
    ]
    .map(place)
}

/// A topic that is kept whole and for ever.
fn book(name: &str, tier_lag_ms: i64) -> NewTopic {
    let mut book = topic(name, 1, BILLING_SEGMENT_BYTES, BOOKS_LOCAL_RETENTION_MS);
    book.overrides.insert("tier.max.lag.ms".into(), tier_lag_ms.to_string());
    book
}

/// Spells out each setting whose broker-wide default could cost the topic its data, or cost money.
fn topic(name: &str, partitions: u32, segment_bytes: u32, local_retention_ms: i64) -> NewTopic {
    let overrides = [
        // The books are kept whole, and the meters trim their own checkpoints.
        (
            "cleanup.policy",
            if OF_COORDINATORS.contains(&name) { "compact" } else { "delete" }.into(),
        ),
        ("segment.bytes", segment_bytes.to_string()),
        ("retention.ms", "-1".into()),
        ("retention.bytes", "-1".into()),
        ("local.retention.ms", local_retention_ms.to_string()),
        ("local.retention.bytes", "-1".into()),
        ("remote.storage.enable", "true".into()),
        ("tier.storage.class", "default".into()),
        ("write.caching", "false".into()),
    ];
    NewTopic {
        name: name.into(),
        partitions,
        replicas: Replicas::Factor(1),
        overrides: Overrides::from(overrides.map(|(key, value)| (key.into(), value))),
    }
}
