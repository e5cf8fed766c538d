//! The rows about being a member of a cluster.

use super::{Setting, rows};
use crate::number::{MINUTE, Number, SECOND};
use crate::shape::{Switch, Text};

pub const RACK_AWARE_SELECTOR: &str = "org.apache.kafka.common.replica.RackAwareReplicaSelector";

rows! { CLUSTER:
    /// The members of etcd. When set, the broker is a member of a cluster.
    ETCD_ENDPOINTS "etcd.endpoints": Text = Text::list("a list of http:// or https:// URLs");
    /// What this cluster's keys in etcd begin with.
    ETCD_PREFIX "etcd.prefix": Text = Text::string("a name that ends in /, without @").or("/tierlog/");
    /// The user to log in to etcd as.
    ETCD_USER "etcd.user": Text = Text::string("a name");
    /// A file that holds that user's password.
    ETCD_PASSWORD_FILE "etcd.password.file": Text = Text::string("a path");
    /// The authorities to trust for etcd's certificate, in place of the system's.
    ETCD_TRUSTSTORE "etcd.ssl.truststore.location": Text = Text::string("the path of a PEM file");
    /// The key and the certificate that this broker shows to etcd.
    ETCD_KEYSTORE "etcd.ssl.keystore.location": Text = Text::string("the path of a PEM file");
    /// How long etcd goes without hearing from a broker before that counts as down.
    ETCD_LEASE "etcd.lease.ms": Number = Number::int(3 * SECOND).min(2 * SECOND).max(10 * MINUTE);
    /// Whether the controller drops etcd's history after five minutes, for every user of that etcd.
    ETCD_COMPACTION "etcd.compaction.enable": Switch = Switch { default: true };
    /// Where other brokers connect; when unset, port 9645 on the first listener's host.
    CLUSTER_LISTEN "cluster.listen": Text = Text::string("HOST:PORT");
    /// The address that other brokers are told to use, where that is not the one it binds.
    CLUSTER_ADVERTISE "cluster.advertise": Text = Text::string("HOST:PORT");
    /// Whether traffic between brokers is encrypted as well as authenticated. All must agree.
    CLUSTER_TLS "cluster.tls.enable": Switch = Switch { default: false };
    /// How long a follower may stay behind before it leaves the in-sync set.
    REPLICA_MAX_LAG "replica.lag.time.max.ms": Number = Number::long(30 * SECOND).min(SECOND);
    /// Sends each consumer to an in-sync replica in its own `client.rack`.
    REPLICA_SELECTOR "replica.selector.class": Text = Text::string(RACK_AWARE_SELECTOR);
    /// Whether leadership goes back to each partition's first replica.
    AUTO_LEADER_REBALANCE "auto.leader.rebalance.enable": Switch = Switch { default: true };
    /// How often that is done.
    LEADER_REBALANCE_INTERVAL "leader.imbalance.check.interval.seconds": Number =
        Number::long(5 * MINUTE).min(SECOND);
    /// Whether a broker that is told to stop first hands over what it leads.
    CONTROLLED_SHUTDOWN "controlled.shutdown.enable": Switch = Switch { default: true };
}
