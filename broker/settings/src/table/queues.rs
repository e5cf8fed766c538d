//! The settings of share groups and their dead letters.

use super::{Setting, rows};
use crate::number::{HOUR, MIB, MINUTE, Number, SECOND};
use crate::queues::Beginning;
use crate::shape::{Choice, Kind, Switch, Text};

rows! { QUEUES:
    /// The partitions of the topic that holds share groups' state; fixed at first start.
    SHARE_PARTITIONS "share.coordinator.state.topic.num.partitions": Number =
        Number::int(50).min(1).max(1000);

    /// The segment size of that topic.
    SHARE_SEGMENT_BYTES "share.coordinator.state.topic.segment.bytes": Number =
        Number::int(100 * MIB).min(super::MIN_SEGMENT_BYTES);

    /// The most members that a share group may have.
    SHARE_MAX_SIZE "group.share.max.size": Number = Number::int(200).min(1).max(1000);

    /// The most workers that may fetch from this broker at once.
    SHARE_MAX_SESSIONS "group.share.max.share.sessions": Number = Number::int(2000).min(1);

    /// The shortest `share.session.timeout.ms` that can be set on a group.
    SHARE_MIN_SESSION "group.share.min.session.timeout.ms": Number = Number::int(45 * SECOND).min(1);

    /// The longest.
    SHARE_MAX_SESSION "group.share.max.session.timeout.ms": Number = Number::int(MINUTE).min(1);

    /// The shortest `share.heartbeat.interval.ms` that can be set on a group.
    SHARE_MIN_HEARTBEAT "group.share.min.heartbeat.interval.ms": Number =
        Number::int(5 * SECOND).min(1);

    /// The longest.
    SHARE_MAX_HEARTBEAT "group.share.max.heartbeat.interval.ms": Number =
        Number::int(15 * SECOND).min(1);

    /// The shortest `share.record.lock.duration.ms` that can be set on a group.
    SHARE_MIN_LOCK "group.share.min.record.lock.duration.ms": Number =
        Number::int(15 * SECOND).min(SECOND).max(30 * SECOND);

    /// The longest.
    SHARE_MAX_LOCK "group.share.max.record.lock.duration.ms": Number =
        Number::int(MINUTE).min(30 * SECOND).max(12 * HOUR);

    /// The lowest `share.delivery.count.limit` that can be set on a group.
    SHARE_MIN_ATTEMPTS "group.share.min.delivery.count.limit": Number = Number::int(2).min(1).max(5);

    /// The highest.
    SHARE_MAX_ATTEMPTS "group.share.max.delivery.count.limit": Number =
        Number::int(10).min(5).max(1000);

    /// The lowest `share.partition.max.record.locks` that can be set on a group.
    SHARE_MIN_LOCKS "group.share.min.partition.max.record.locks": Number =
        Number::int(100).min(100).max(2000);

    /// The highest.
    SHARE_MAX_LOCKS "group.share.max.partition.max.record.locks": Number =
        Number::int(4000).min(2000).max(10_000);

    /// What the name of a dead-letter topic must begin with.
    DEAD_LETTER_PREFIX "errors.deadletterqueue.topic.name.prefix": Text =
        Text::string("any text, or nothing").or("dlq.").or_nothing();

    /// Whether a group's dead-letter topic is created when its first letter is due.
    DEAD_LETTER_AUTO_CREATE "errors.deadletterqueue.auto.create.topics.enable": Switch =
        Switch { default: false };
}

rows! { SHARE_GROUP:
    /// How long a member may go without a heartbeat.
    SHARE_SESSION_TIMEOUT "share.session.timeout.ms" ["group.share.session.timeout.ms"]: Number =
        Number::int(45 * SECOND).min(1);

    /// How often a member sends one.
    SHARE_HEARTBEAT_INTERVAL "share.heartbeat.interval.ms" ["group.share.heartbeat.interval.ms"]:
        Number = Number::int(5 * SECOND).min(1);

    /// How long a worker has a record to itself: the visibility timeout.
    SHARE_LOCK "share.record.lock.duration.ms" ["group.share.record.lock.duration.ms"]: Number =
        Number::int(30 * SECOND).min(SECOND).max(12 * HOUR);

    /// Whether a worker may renew a lock.
    SHARE_RENEWS "share.renew.acknowledge.enable" ["group.share.renew.acknowledge.enable"]: Switch =
        Switch { default: true };

    /// The attempts after which a record is given up.
    SHARE_ATTEMPTS "share.delivery.count.limit" ["group.share.delivery.count.limit"]: Number =
        Number::int(5).min(1).max(1000);

    /// The records of one partition that may be locked before no more are handed out.
    SHARE_LOCKS "share.partition.max.record.locks" ["group.share.partition.max.record.locks"]:
        Number = Number::int(2000).min(100).max(10_000);

    /// Where the group begins in a partition, at its first fetch there.
    SHARE_BEGINNING "share.auto.offset.reset" ["group.share.auto.offset.reset"]: Beginning =
        Beginning::Latest;

    /// Whether records of open and aborted transactions are delivered.
    SHARE_ISOLATION "share.isolation.level" ["group.share.isolation.level"]: Choice =
        Choice::of(Kind::String, &["read_uncommitted", "read_committed"]);

    /// Where records that are rejected or run out of attempts go; when unset, they are dropped.
    DEAD_LETTER_TOPIC "errors.deadletterqueue.topic.name" ["group.errors.deadletterqueue.topic.name"]:
        Text = Text::string("a topic's name").at_most(249);

    /// Whether a dead letter has the record's key, value and headers, or only points to it.
    DEAD_LETTER_COPIES "errors.deadletterqueue.copy.record.enable"
        ["group.errors.deadletterqueue.copy.record.enable"]: Switch = Switch { default: false };
}
