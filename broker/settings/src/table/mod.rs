//! Every setting, defined once.
//!
//! To add one, write its row here, read it in `broker.rs` or `topic.rs`, and regenerate the manual:
//! `UPDATE_DOCS=1 cargo test -p tierlog-settings`.

mod access;
mod cluster;
mod queues;

use crate::error::{Excerpt, SettingsError};
use crate::number::{DAY, GIB, HOUR, KIB, MIB, MINUTE, Number, SECOND};
use crate::shape::{Choice, Kind, Ratio, Shape, Switch, Text};
pub use access::*;
pub use cluster::*;
pub use queues::*;

/// A row of the table. Code that names a row keeps its shape, so a switch is never read as a number.
pub struct Setting<S: ?Sized = dyn Shape> {
    pub name: &'static str,
    /// The keys that set it on a broker, in Kafka's order of precedence.
    pub keys: &'static [&'static str],
    doc: &'static str,
    pub shape: S,
}

impl Setting {
    pub fn doc(&self) -> &'static str {
        self.doc.trim_start()
    }

    /// The canonical form of what a client gave for `key`.
    pub fn check(&self, key: &str, value: &str) -> Result<String, SettingsError> {
        self.shape.canonical(key, value.trim()).ok_or_else(|| {
            let reason = format!("expected {}", self.shape.expected(key));
            SettingsError::new(format_args!("{key}={}", Excerpt(value)), reason)
        })
    }
}

pub fn all() -> impl Iterator<Item = &'static Setting> {
    [BROKER, CLUSTER, ACCESS, LISTENER, QUEUES, GROUP, SHARE_GROUP, TOPIC]
        .into_iter()
        .flatten()
        .copied()
}

/// Any group may have any of them, since its settings may come before it.
pub fn of_groups() -> impl Iterator<Item = &'static Setting> {
    [GROUP, SHARE_GROUP].into_iter().flatten().copied()
}

pub fn by_broker_key(key: &str) -> Option<&'static Setting> {
    all().find(|setting| setting.keys.contains(&key))
}

pub fn by_topic_key(key: &str) -> Option<&'static Setting> {
    TOPIC.iter().copied().find(|setting| setting.name == key)
}

/// Makes a constant of each row, and lists them all. Without `[keys]`, the name is the only key.
macro_rules! rows {
    ($list:ident: $(
        $(#[doc = $doc:literal])+
        $row:ident $name:literal $([$($key:literal),+])?: $shape:ty = $value:expr;
    )+) => {
        $(pub const $row: &Setting<$shape> = &Setting {
            name: $name,
            keys: rows!(@keys $name $($($key)+)?),
            doc: concat!($($doc),+),
            shape: $value,
        };)+
        pub const $list: &[&Setting] = &[$($row),+];
    };
    (@keys $name:literal) => { &[$name] };
    (@keys $name:literal $($key:literal)+) => { &[$($key),+] };
}

use rows;

pub const UNLIMITED: i64 = -1;
pub const SAME_AS_TOTAL: i64 = -2;

const NO_LIMIT: &[(i64, &str)] = &[(UNLIMITED, "no limit")];
const NO_LIMIT_OR_TOTAL: &[(i64, &str)] =
    &[(UNLIMITED, "no limit"), (SAME_AS_TOTAL, "the same as total retention")];
const MIN_SEGMENT_BYTES: i64 = 16 * KIB;
const INT_MAX: i64 = i32::MAX as i64;

rows! { BROKER:
    /// This broker's id.
    NODE_ID "node.id" ["node.id", "broker.id"]: Number = Number::int(1);

    /// The rack that this broker reports to clients.
    RACK "broker.rack": Text = Text::string("a name");

    /// The data directory.
    LOG_DIRS "log.dirs" ["log.dirs", "log.dir"]: Text =
        Text::list("one directory").or("./tierlog-data");

    /// Where Kafka clients connect; an empty host means every interface.
    LISTENERS "listeners": Text =
        Text::list("a list of NAME://HOST:PORT").or("PLAINTEXT://127.0.0.1:9092");

    /// The address that each listener tells clients to use, where that is not the one it binds.
    ADVERTISED_LISTENERS "advertised.listeners": Text = Text::list("a list of NAME://HOST:PORT");

    /// The protocol of each listener that is not named after one.
    PROTOCOL_MAP "listener.security.protocol.map": Text = Text::string("a list of NAME:PROTOCOL");

    /// The listeners that Kafka's controller would use, which Tierlog skips.
    CONTROLLER_LISTENERS "controller.listener.names": Text = Text::list("a list of names");

    /// Where the HTTP API, the metrics and the health checks are served.
    HTTP_LISTEN "http.listen": Text = Text::string("HOST:PORT").or("127.0.0.1:9644");

    /// The object store for sealed segments; when unset, a folder in the data directory.
    BUCKET_URL "bucket.url": Text = Text::string("an s3://, gs://, az:// or file:// URL");

    /// Whether a broker without other credentials uses the machine's role or managed identity.
    INSTANCE_ROLE "bucket.instance.role.enable": Switch = Switch { default: false };

    /// Whether a client that asks for a missing topic may create it.
    AUTO_CREATE_TOPICS "auto.create.topics.enable": Switch = Switch { default: true };

    /// Whether topics may be deleted.
    DELETE_TOPIC_ENABLE "delete.topic.enable": Switch = Switch { default: true };

    /// The partitions of a topic that is created without a count.
    NUM_PARTITIONS "num.partitions": Number = Number::int(1).min(1).max(100_000);

    /// The replicas of a topic that is created without a count.
    DEFAULT_REPLICATION_FACTOR "default.replication.factor": Number =
        Number::int(1).min(1).max(i16::MAX as i64);

    /// The largest request that the broker reads.
    MAX_REQUEST_BYTES "socket.request.max.bytes": Number = Number::int(100 * MIB).min(1);

    /// The memory that large requests in flight share, which must hold the largest request.
    REQUEST_MEMORY_BYTES "queued.max.request.bytes": Number =
        Number::long(-1).min(1).or(&[(-1, "the greater of 256MiB and twice the largest request")]);

    /// The most that one fetch returns, unless its first batch is larger.
    FETCH_MAX_BYTES "fetch.max.bytes": Number = Number::int(55 * MIB).min(KIB);

    /// The most fetch sessions that the broker keeps; further consumers fetch without one.
    FETCH_SESSION_SLOTS "max.incremental.fetch.session.cache.slots": Number = Number::int(1000);

    /// The most partitions on one page of DescribeTopicPartitions.
    MAX_DESCRIBED_PARTITIONS "max.request.partition.size.limit": Number = Number::int(2000).min(1);

    /// How long a connection may be idle before the broker closes it.
    CONNECTIONS_MAX_IDLE "connections.max.idle.ms": Number =
        Number::long(10 * MINUTE).min(1).or(NO_LIMIT);

    /// The most Kafka connections that are open at once.
    MAX_CONNECTIONS "max.connections": Number = Number::int(INT_MAX).min(1);

    /// The most Kafka connections from one address; further ones are closed.
    MAX_CONNECTIONS_PER_IP "max.connections.per.ip": Number = Number::int(INT_MAX).min(1);

    /// How long a client has to log in, to send a large request, and to take more of a response.
    CONNECTIONS_MAX_STALL "connections.max.stall.ms": Number = Number::long(MINUTE).min(100).max(HOUR);

    /// The most idempotent producers that all partitions together remember.
    MAX_PRODUCERS "producer.id.max.count": Number = Number::int(2_000_000).min(1);

    /// How long a partition remembers an idempotent producer after its last write.
    PRODUCER_ID_EXPIRATION "producer.id.expiration.ms": Number = Number::int(DAY).min(1);

    /// The longest that an expired segment waits to be deleted.
    RETENTION_CHECK_INTERVAL "log.retention.check.interval.ms": Number =
        Number::long(5 * MINUTE).min(1);

    /// The partitions of the topic that holds group offsets; fixed at first start.
    OFFSETS_PARTITIONS "offsets.topic.num.partitions": Number = Number::int(50).min(1).max(100_000);

    /// The segment size of the topic that holds group offsets.
    OFFSETS_SEGMENT_BYTES "offsets.topic.segment.bytes": Number =
        Number::int(100 * MIB).min(MIN_SEGMENT_BYTES);

    /// How long committed offsets are kept once their group no longer uses them.
    OFFSETS_RETENTION "offsets.retention.minutes": Number = Number::long(7 * DAY).min(MINUTE);

    /// How often expired offsets are removed.
    OFFSETS_RETENTION_CHECK_INTERVAL "offsets.retention.check.interval.ms": Number =
        Number::long(10 * MINUTE).min(1);

    /// The most metadata that a committed offset may carry.
    OFFSET_METADATA_MAX_BYTES "offset.metadata.max.bytes": Number = Number::int(4 * KIB);

    /// The shortest session timeout that a group member may ask for.
    GROUP_MIN_SESSION_TIMEOUT "group.min.session.timeout.ms": Number = Number::int(6 * SECOND);

    /// The longest session timeout that a group member may ask for.
    GROUP_MAX_SESSION_TIMEOUT "group.max.session.timeout.ms": Number = Number::int(30 * MINUTE);

    /// How long an empty group waits for more members before its first rebalance.
    GROUP_INITIAL_REBALANCE_DELAY "group.initial.rebalance.delay.ms": Number =
        Number::int(3 * SECOND);

    /// The most groups, of which each partition of the offsets topic holds an equal share.
    MAX_GROUPS "group.max.count": Number = Number::int(1_000_000).min(1);

    /// The stretch of time over which a group's rates are measured.
    LAG_WINDOW "group.lag.window.ms": Number = Number::long(MINUTE).min(SECOND).max(HOUR);

    /// The most topics, and the most groups, that metrics name in their labels.
    METRICS_MAX_NAMES "metrics.max.names": Number = Number::int(200).max(100_000);

    /// The most members that a classic group may have.
    GROUP_MAX_SIZE "group.max.size": Number = Number::int(INT_MAX).min(1);

    /// The shortest `consumer.session.timeout.ms` that can be set on a group.
    CONSUMER_MIN_SESSION "group.consumer.min.session.timeout.ms": Number =
        Number::int(45 * SECOND).min(1);

    /// The longest `consumer.session.timeout.ms` that can be set on a group.
    CONSUMER_MAX_SESSION "group.consumer.max.session.timeout.ms": Number =
        Number::int(MINUTE).min(1);

    /// The shortest `consumer.heartbeat.interval.ms` that can be set on a group.
    CONSUMER_MIN_HEARTBEAT "group.consumer.min.heartbeat.interval.ms": Number =
        Number::int(5 * SECOND).min(1);

    /// The longest `consumer.heartbeat.interval.ms` that can be set on a group.
    CONSUMER_MAX_HEARTBEAT "group.consumer.max.heartbeat.interval.ms": Number =
        Number::int(15 * SECOND).min(1);

    /// The most members that a consumer group may have.
    CONSUMER_MAX_SIZE "group.consumer.max.size": Number = Number::int(INT_MAX).min(1);

    /// The assignors that a consumer group's members may ask for. The first is the default.
    CONSUMER_ASSIGNORS "group.consumer.assignors": Text =
        Text::list("uniform, range or both").or("uniform,range");

    /// Which way a group that has members may change between the classic and consumer protocols.
    CONSUMER_MIGRATION_POLICY "group.consumer.migration.policy": Choice =
        Choice::of(Kind::String, &["bidirectional", "upgrade", "downgrade", "disabled"]);

    /// The partitions of the topic that holds transactions; fixed at first start.
    TRANSACTION_PARTITIONS "transaction.state.log.num.partitions": Number =
        Number::int(50).min(1).max(100_000);

    /// The segment size of the topic that holds transactions.
    TRANSACTION_SEGMENT_BYTES "transaction.state.log.segment.bytes": Number =
        Number::int(100 * MIB).min(MIN_SEGMENT_BYTES);

    /// The longest transaction timeout that a producer may ask for.
    TRANSACTION_MAX_TIMEOUT "transaction.max.timeout.ms": Number = Number::int(15 * MINUTE).min(1);

    /// How long a transactional id is remembered after its last transaction.
    TRANSACTIONAL_ID_EXPIRATION "transactional.id.expiration.ms": Number =
        Number::int(7 * DAY).min(1);

    /// The longest wait before a due upload or eviction starts.
    TIER_INTERVAL "tier.interval.ms": Number = Number::long(SECOND).min(1);

    /// The period of the usage ledger, which must divide an hour; fixed at first start.
    METER_PERIOD "meter.period.ms": Number = Number::long(HOUR).min(100).max(HOUR);

    /// Where usage is posted as CloudEvents, such as OpenMeter's `/api/v1/events`.
    WEBHOOK_URL "billing.webhook.url": Text = Text::string("an http:// or https:// URL");

    /// A file that holds the webhook's bearer token, and is read before each post.
    WEBHOOK_TOKEN_FILE "billing.webhook.token.file": Text = Text::string("a path");

    /// The most that the data directory may take, apart from a bucket inside it.
    DISK_BUDGET "disk.budget.bytes": Number =
        Number::long(-1).min(16 * MIB).or(&[(-1, "80% of the free space and its own")]);

    /// The size of the journal that all partitions share, up to an eighth of the disk budget.
    JOURNAL_BYTES "journal.bytes": Number = Number::long(256 * MIB).min(MIB).max(64 * GIB);

    /// The memory that caches reads from the bucket.
    REMOTE_CACHE_BYTES "remote.cache.bytes": Number = Number::long(256 * MIB).min(32 * MIB);

    /// The bytes of memory for the keys of a round of compaction.
    CLEANER_BUFFER "log.cleaner.dedupe.buffer.size": Number = Number::long(128 * MIB).min(KIB);
}

rows! { GROUP:
    /// How long a member with `group.protocol=consumer` may go without a heartbeat.
    CONSUMER_SESSION_TIMEOUT "consumer.session.timeout.ms" ["group.consumer.session.timeout.ms"]:
        Number = Number::int(45 * SECOND).min(1);

    /// How often such a member sends a heartbeat, which is also how it learns of a rebalance.
    CONSUMER_HEARTBEAT_INTERVAL "consumer.heartbeat.interval.ms"
        ["group.consumer.heartbeat.interval.ms"]: Number = Number::int(5 * SECOND).min(1);

    /// The backlog, in offsets, above which a group raises an event.
    LAG_MAX_RECORDS "lag.max.records" ["group.lag.max.records"]: Number =
        Number::long(UNLIMITED).or(NO_LIMIT);

    /// The same, in how long its oldest record has waited.
    LAG_MAX_AGE "lag.max.ms" ["group.lag.max.ms"]: Number = Number::long(15 * MINUTE).or(NO_LIMIT);

    /// How long before retention overtakes a group that raises an event.
    LAG_LOSS_WARNING "lag.loss.warning.ms" ["group.lag.loss.warning.ms"]: Number =
        Number::long(HOUR).or(&[(-1, "never")]);
}

rows! { TOPIC:
    /// Whether old records go by retention, by compaction or by both; an empty list keeps them.
    CLEANUP_POLICY "cleanup.policy" ["log.cleanup.policy"]: Choice =
        Choice::of(Kind::List, &["delete", "compact"]);

    /// The share of a log that must be new for compaction to begin.
    MIN_DIRTY_RATIO "min.cleanable.dirty.ratio" ["log.cleaner.min.cleanable.ratio"]: Ratio =
        Ratio { default: 0.5 };

    /// How long a record is safe from compaction.
    MIN_COMPACTION_LAG "min.compaction.lag.ms" ["log.cleaner.min.compaction.lag.ms"]: Number =
        Number::long(0);

    /// The age at which a record is compacted, however little of the log is new.
    MAX_COMPACTION_LAG "max.compaction.lag.ms" ["log.cleaner.max.compaction.lag.ms"]: Number =
        Number::long(i64::MAX).min(1);

    /// How long a tombstone outlasts its first compaction.
    DELETE_RETENTION "delete.retention.ms" ["log.cleaner.delete.retention.ms"]: Number =
        Number::long(DAY);

    /// How batches are compressed in the log; any codec but the producer's costs CPU time.
    COMPRESSION_TYPE "compression.type": Choice =
        Choice::of(Kind::String, &["producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"]);

    /// The size at which a segment is sealed.
    SEGMENT_BYTES "segment.bytes" ["log.segment.bytes"]: Number =
        Number::int(128 * MIB).min(MIN_SEGMENT_BYTES);

    /// The age at which a segment is sealed.
    SEGMENT_AGE "segment.ms" ["log.roll.ms", "log.roll.hours"]: Number =
        Number::long(7 * DAY).min(1);

    /// How long records are kept, on disk or in the bucket.
    RETENTION "retention.ms" ["log.retention.ms", "log.retention.minutes", "log.retention.hours"]:
        Number = Number::long(7 * DAY).or(NO_LIMIT);

    /// How much of a partition is kept, on disk or in the bucket.
    RETENTION_BYTES "retention.bytes" ["log.retention.bytes"]: Number =
        Number::long(UNLIMITED).or(NO_LIMIT);

    /// How long an uploaded segment also stays on disk.
    LOCAL_RETENTION "local.retention.ms" ["log.local.retention.ms"]: Number =
        Number::long(HOUR).or(NO_LIMIT_OR_TOTAL);

    /// How much of a partition stays on disk before uploaded segments leave it.
    LOCAL_RETENTION_BYTES "local.retention.bytes" ["log.local.retention.bytes"]: Number =
        Number::long(SAME_AS_TOTAL).or(NO_LIMIT_OR_TOTAL);

    /// Whether sealed segments go to the bucket.
    REMOTE_STORAGE "remote.storage.enable" ["log.remote.storage.enable"]: Switch =
        Switch { default: true };

    /// The age of its oldest byte at which a segment is sealed and uploaded.
    TIER_MAX_LAG "tier.max.lag.ms" ["log.tier.max.lag.ms"]: Number =
        Number::long(10 * MINUTE).min(1);

    /// Whether small neighbouring objects are merged, which saves requests on replays.
    TIER_MERGE "tier.merge.enable" ["log.tier.merge.enable"]: Switch = Switch { default: true };

    /// The storage class of new segments in the bucket.
    STORAGE_CLASS "tier.storage.class" ["log.tier.storage.class"]: Text =
        Text::string("a class of the bucket's cloud, such as STANDARD_IA").or("default");

    /// Whether acks=all is answered from the page cache, as Kafka does, and not after a sync.
    WRITE_CACHING "write.caching" ["log.write.caching"]: Switch = Switch { default: false };

    /// Who pays for the topic; when unset, the account with the longest prefix of its name.
    BILLING_ACCOUNT "billing.account" ["log.billing.account"]: Text =
        Text::string("a name of up to 128 characters").at_most(128);

    /// Whether share groups may write their dead letters to the topic.
    TAKES_DEAD_LETTERS "errors.deadletterqueue.group.enable"
        ["log.errors.deadletterqueue.group.enable"]: Switch = Switch { default: false };

    /// The largest record batch that a producer may send.
    MAX_MESSAGE_BYTES "max.message.bytes" ["message.max.bytes"]: Number = Number::int(MIB + 12);

    /// The fewest in-sync replicas with which an acks=all write is accepted; capped at the replicas.
    MIN_INSYNC_REPLICAS "min.insync.replicas": Number = Number::int(1).min(1);

    /// Whether a record's timestamp is the producer's or the broker's.
    TIMESTAMP_TYPE "message.timestamp.type" ["log.message.timestamp.type"]: Choice =
        Choice::of(Kind::String, &["CreateTime", "LogAppendTime"]);

    /// How far a producer's timestamp may be behind the broker's clock.
    TIMESTAMP_BEFORE_MAX "message.timestamp.before.max.ms" ["log.message.timestamp.before.max.ms"]:
        Number = Number::long(i64::MAX);

    /// How far a producer's timestamp may be ahead of the broker's clock.
    TIMESTAMP_AFTER_MAX "message.timestamp.after.max.ms" ["log.message.timestamp.after.max.ms"]:
        Number = Number::long(HOUR);

    /// Whether a replica that is out of sync may become the leader.
    UNCLEAN_LEADER_ELECTION "unclean.leader.election.enable": Switch = Switch { default: false };
}
