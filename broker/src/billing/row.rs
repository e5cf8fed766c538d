//! A row of the ledger: one subject's facts for one period, as a CloudEvent in Kafka's binary mode.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tierlog_protocol::{ClusterId, Moment, NodeId};
use tierlog_storage::meter::{Requests, Usage};

use super::meters::Subject;
use super::text::{decimal, time};

pub const VERSION: u16 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// What a tenant retained, from the partition's leader.
    #[default]
    Partition,
    /// What one node stored, served and requested for a partition.
    Replica,
    Broker,
}

/// Every kind has every quantity, zero where it is another kind's to report, so rows simply add up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row<'a> {
    pub version: u16,
    pub kind: Kind,
    pub node: i32,
    #[serde(borrow)]
    pub topic: Option<Cow<'a, str>>,
    pub topic_id: Option<String>,
    pub partition: Option<u32>,
    #[serde(with = "time")]
    pub period_start: Moment,
    pub period_ms: u64,

    #[serde(with = "decimal")]
    pub retained_byte_ms: u128,
    pub bytes_in: u64,
    #[serde(with = "decimal")]
    pub fresh_byte_ms: u128,
    pub partition_ms: u64,

    #[serde(with = "decimal")]
    pub local_byte_ms: u128,
    #[serde(with = "decimal")]
    pub remote_byte_ms: u128,
    pub bytes_out: u64,
    pub cold_bytes_out: u64,
    pub requests: Requests,
    pub node_ms: u64,
}

impl<'a> Row<'a> {
    /// The rows that report `usage`. One that would hold only zeros is left out.
    pub fn of(
        subject: &'a Subject,
        node: NodeId,
        start: Moment,
        period: Duration,
        usage: Usage,
    ) -> Vec<Self> {
        let Usage { retained_byte_ms, bytes_in, fresh_byte_ms, partition_ms, .. } = usage;
        let Usage { local_byte_ms, remote_byte_ms, bytes_out, cold_bytes_out, requests, .. } =
            usage;
        let period_ms = period.as_millis() as u64;
        let mut blank = Self {
            version: VERSION,
            node: node.0,
            period_start: start,
            period_ms,
            ..Self::default()
        };
        let stored = |blank| Self {
            local_byte_ms,
            remote_byte_ms,
            bytes_out,
            cold_bytes_out,
            requests,
            ..blank
        };

        let Subject::Partition { id, topic } = subject else {
            return vec![stored(Self { kind: Kind::Broker, node_ms: partition_ms, ..blank })];
        };
        (blank.topic, blank.topic_id, blank.partition) =
            (Some((**topic).into()), Some(id.topic.to_string()), Some(id.index));
        let retained =
            Self { retained_byte_ms, bytes_in, fresh_byte_ms, partition_ms, ..blank.clone() };
        let rows = [(Kind::Partition, retained), (Kind::Replica, stored(blank.clone()))];
        rows.into_iter()
            .filter(|(_, row)| *row != blank)
            .map(|(kind, row)| Self { kind, ..row })
            .collect()
    }

    /// The record's key: the kind and the subject. With the cluster and the period it is the id.
    pub fn key(&self) -> String {
        let (topic, partition) =
            (self.topic_id.as_deref().unwrap_or_default(), self.partition.unwrap_or_default());
        match self.kind {
            Kind::Partition => format!("partition/{topic}/{partition}"),
            Kind::Replica => format!("replica/{topic}/{partition}/{}", self.node),
            Kind::Broker => format!("broker/{}", self.node),
        }
    }

    pub fn headers(&self, cluster: ClusterId) -> [(&'static str, String); 7] {
        let key = self.key();
        let (kind, subject) = key.split_once('/').unwrap_or_default();
        [
            ("ce_specversion", "1.0".into()),
            ("ce_id", format!("{cluster}/{key}/{}", self.period_start.millis())),
            ("ce_source", format!("urn:tierlog:{cluster}")),
            ("ce_type", format!("tierlog.usage.{kind}")),
            ("ce_subject", subject.into()),
            // The start, or else a month's last period would land in the next month.
            ("ce_time", time::format(self.period_start)),
            ("content-type", "application/json".into()),
        ]
    }
}
