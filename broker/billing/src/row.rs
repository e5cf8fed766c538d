//! A row of the ledger: one subject's facts for one period.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tierlog_protocol::{ClusterId, Moment, NodeId, PartitionId, TopicId};
use tierlog_storage::meter::{AgedBytes, Levels, Period, Requests, Usage};

use crate::text::{Name, string, time};
use crate::{Account, Terms};

pub const VERSION: u16 = 1;
pub const CLUSTER: NodeId = NodeId(-1);

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// What a tenant retained, from the partition's leader.
    #[default]
    Partition,
    /// What one node stored, served and requested for a partition.
    Replica,
    /// What an account used apart from its topics.
    Account,
    /// A node's time, and what it stored and requested for no topic. One such row comes last, and
    /// [shows](Row::closes_period) that the period is complete.
    Broker,
}

/// A row has only the quantities of its kind. The others read as zero, so rows simply add up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Row {
    pub version: u16,
    pub kind: Kind,
    /// In a cluster, [`CLUSTER`] for what belongs to no one node.
    pub node: i32,
    /// Marks the broker rows of a cluster's members, after which the cluster's own is still to come.
    pub member: bool,
    /// Who owned the topic in this period. The broker's own topics have no owner.
    #[serde(deserialize_with = "account")]
    pub account: Option<Account>,
    #[serde(deserialize_with = "name")]
    pub topic: Option<Arc<str>>,
    #[serde(deserialize_with = "topic_id")]
    pub topic_id: Option<TopicId>,
    pub partition: u32,
    #[serde(with = "time")]
    pub period_start: Moment,
    pub period_ms: u64,

    #[serde(with = "string")]
    pub retained_byte_ms: u128,
    pub bytes_in: u64,
    #[serde(with = "string")]
    pub fresh_byte_ms: u128,
    pub partition_ms: u64,
    pub compacted: bool,

    #[serde(with = "string")]
    pub local_byte_ms: u128,
    #[serde(with = "string")]
    pub remote_byte_ms: u128,
    pub bytes_out: u64,
    pub cold_bytes_out: u64,
    /// `None` for all zeros. Few rows have any, and a report moves millions of rows.
    pub aged_bytes_out: Option<Box<AgedBytes>>,
    /// A maximum, and so the one quantity that does not add up.
    pub oldest_read_ms: u64,
    pub requests: Requests,
    pub queue_requests: u64,
    pub node_ms: u64,

    pub capacity_unit_ms: u64,

    /// These four are levels at the period's end, from which a restore carries on.
    pub retained_bytes: u64,
    pub appended_bytes: u64,
    pub local_bytes: u64,
    pub remote_bytes: u64,
}

fn name<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Arc<str>>, D::Error> {
    Ok(Option::deserialize(from)?.map(|Name(name)| name))
}

fn account<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Account>, D::Error> {
    Ok(name(from)?.map(Account))
}

fn topic_id<'de, D: Deserializer<'de>>(from: D) -> Result<Option<TopicId>, D::Error> {
    string::deserialize(from).map(Some)
}

/// What a row is about. With the cluster and the period, it is the row's id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Partition(PartitionId),
    Replica(PartitionId, NodeId),
    Account(Account, NodeId),
    Broker(NodeId),
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Partition(id) => write!(f, "partition/{}/{}", id.topic, id.index),
            Self::Replica(id, node) => write!(f, "replica/{}/{}/{}", id.topic, id.index, node.0),
            Self::Account(account, node) => write!(f, "account/{account}/{}", node.0),
            Self::Broker(node) => write!(f, "broker/{}", node.0),
        }
    }
}

impl Row {
    pub fn blank(node: NodeId, period_start: Moment, length: Duration) -> Self {
        let period_ms = length.as_millis() as u64;
        Self { version: VERSION, node: node.0, period_start, period_ms, ..Self::default() }
    }

    #[must_use]
    pub fn about(self, id: PartitionId, topic: Arc<str>, account: Option<Account>) -> Self {
        Self { account, topic: Some(topic), topic_id: Some(id.topic), partition: id.index, ..self }
    }

    /// From a blank row, one for each account that had capacity in its period.
    pub fn of_accounts(&self, terms: &Terms) -> Vec<Self> {
        let row = |(account, capacity_unit_ms): (&Account, _)| Self {
            kind: Kind::Account,
            account: Some(account.clone()),
            capacity_unit_ms,
            ..self.clone()
        };
        terms.capacity(self.period_start, Duration::from_millis(self.period_ms)).map(row).collect()
    }

    /// Fills in a blank row: twice for a partition, and once for a broker. A row that would report
    /// no usage is left out.
    pub fn fill(self, Period { usage, levels, .. }: Period) -> impl Iterator<Item = Self> {
        let Usage { retained_byte_ms, bytes_in, fresh_byte_ms, partition_ms, .. } = usage;
        let Usage { local_byte_ms, remote_byte_ms, bytes_out, cold_bytes_out, requests, .. } =
            usage;
        let Usage { aged_bytes_out: aged, oldest_read_ms, queue_requests, .. } = usage;
        let Levels { compacted, retained, appended, local, remote, .. } = levels;
        let is_broker = self.topic.is_none();
        let retained = (!is_broker && (partition_ms > 0 || bytes_in > 0)).then(|| Self {
            retained_byte_ms,
            bytes_in,
            fresh_byte_ms,
            partition_ms,
            compacted,
            retained_bytes: retained,
            appended_bytes: appended,
            ..self.clone()
        });
        let has_stored = (local_byte_ms, remote_byte_ms, bytes_out, requests, queue_requests)
            != Default::default();
        let stored = (is_broker || has_stored).then_some(Self {
            kind: if is_broker { Kind::Broker } else { Kind::Replica },
            local_byte_ms,
            remote_byte_ms,
            bytes_out,
            cold_bytes_out,
            aged_bytes_out: (aged != AgedBytes::default()).then(|| aged.into()),
            oldest_read_ms,
            requests,
            queue_requests,
            node_ms: if is_broker && self.node != CLUSTER.0 { partition_ms } else { 0 },
            local_bytes: local,
            remote_bytes: remote,
            ..self
        });
        retained.into_iter().chain(stored)
    }

    pub fn partition_id(&self) -> Option<PartitionId> {
        self.topic_id.map(|topic| PartitionId { topic, index: self.partition })
    }

    pub fn closes_period(&self) -> bool {
        self.kind == Kind::Broker && !self.member
    }

    pub fn period_end(&self) -> Moment {
        self.period_start + Duration::from_millis(self.period_ms)
    }

    pub fn key(&self) -> Key {
        let node = NodeId(self.node);
        match (self.kind, self.partition_id(), &self.account) {
            (Kind::Partition, Some(id), _) => Key::Partition(id),
            (Kind::Replica, Some(id), _) => Key::Replica(id, node),
            (Kind::Account, _, Some(account)) => Key::Account(account.clone(), node),
            _ => Key::Broker(node),
        }
    }

    pub fn id(&self, cluster: ClusterId) -> String {
        format!("{cluster}/{}/{}", self.key(), self.period_start.millis())
    }

    /// Its CloudEvents type.
    pub fn event_type(&self) -> &'static str {
        match self.kind {
            Kind::Partition => "tierlog.usage.partition",
            Kind::Replica => "tierlog.usage.replica",
            Kind::Account => "tierlog.usage.account",
            Kind::Broker => "tierlog.usage.broker",
        }
    }

    /// Its CloudEvents subject: the account, or else the broker.
    pub fn subject(&self) -> String {
        self.account.as_ref().map_or_else(|| format!("broker/{}", self.node), Account::to_string)
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(None)?;
        macro_rules! put {
            ($($field:ident),+) => {{ $(map.serialize_entry(stringify!($field), &self.$field)?;)+ }};
        }
        macro_rules! put_string {
            ($($field:ident),+) => {
                $(map.serialize_entry(stringify!($field), &format_args!("{}", self.$field))?;)+
            };
        }
        put!(version, kind, node, account);
        if self.member {
            put!(member);
        }
        if let Some(id) = self.topic_id {
            put!(topic);
            map.serialize_entry("topic_id", &id.to_string())?;
            put!(partition);
        }
        map.serialize_entry("period_start", &time::format(self.period_start))?;
        put!(period_ms);
        match self.kind {
            Kind::Partition => {
                put_string!(retained_byte_ms, fresh_byte_ms);
                put!(bytes_in, partition_ms, compacted, retained_bytes, appended_bytes);
            }
            Kind::Replica | Kind::Broker => {
                put_string!(local_byte_ms, remote_byte_ms);
                put!(requests, local_bytes, remote_bytes);
                match self.kind {
                    Kind::Broker => put!(node_ms),
                    _ => put!(bytes_out, cold_bytes_out),
                }
                if self.aged_bytes_out.is_some() {
                    put!(aged_bytes_out);
                }
                if self.oldest_read_ms > 0 {
                    put!(oldest_read_ms);
                }
                if self.queue_requests > 0 {
                    put!(queue_requests);
                }
            }
            Kind::Account => put!(capacity_unit_ms),
        }
        map.end()
    }
}
