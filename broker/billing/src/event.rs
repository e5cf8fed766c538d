//! A row as other billing systems want it: a structured CloudEvent, or a line of CSV.

use serde::Serialize;
use tierlog_protocol::ClusterId;

use crate::csv::{Column, optional};
use crate::exact::Exact;
use crate::row::Kind;
use crate::text::{GIB_HOUR, time};
use crate::{Decimal, Entry, Row};

/// Enough that one byte held for an hour is not lost.
const PLACES: u32 = 15;

#[derive(Debug, Serialize)]
pub struct Event<'a> {
    specversion: &'static str,
    id: String,
    source: String,
    #[serde(rename = "type")]
    kind: &'static str,
    subject: String,
    /// The period's start, or else a month's last period would land in the next month.
    time: String,
    datacontenttype: &'static str,
    data: Data<'a>,
}

#[derive(Debug, Serialize)]
struct Data<'a> {
    #[serde(flatten)]
    row: &'a Row,
    #[serde(flatten)]
    retention: Option<Retention>,
}

/// Receivers add floats, in which byte-milliseconds would lose digits.
#[derive(Debug, Serialize)]
struct Retention {
    billable_byte_ms: String,
    retained_gib_hours: Decimal,
    billable_gib_hours: Decimal,
}

impl<'a> Event<'a> {
    pub const CSV: &'static [Column<Entry>] = &[
        ("period_start", |it| time::format(it.row.period_start)),
        ("period_end", |it| time::format(it.row.period_end())),
        ("kind", |it| format!("{:?}", it.row.kind).to_lowercase()),
        ("node", |it| it.row.node.to_string()),
        ("account", |it| optional(it.row.account.as_ref())),
        ("topic", |it| optional(it.row.topic.as_ref())),
        ("topic_id", |it| optional(it.row.topic_id)),
        ("partition", |it| optional(it.row.partition_id().map(|id| id.index))),
        ("retained_byte_ms", |it| it.row.retained_byte_ms.to_string()),
        ("billable_byte_ms", |it| it.billable_byte_ms().to_string()),
        ("billable_gib_hours", |it| gib_hours(it.billable_byte_ms()).to_string()),
        ("fresh_byte_ms", |it| it.row.fresh_byte_ms.to_string()),
        ("bytes_in", |it| it.row.bytes_in.to_string()),
        ("bytes_out", |it| it.row.bytes_out.to_string()),
        ("cold_bytes_out", |it| it.row.cold_bytes_out.to_string()),
        ("partition_ms", |it| it.row.partition_ms.to_string()),
        ("local_byte_ms", |it| it.row.local_byte_ms.to_string()),
        ("remote_byte_ms", |it| it.row.remote_byte_ms.to_string()),
        ("requests_put", |it| it.row.requests.put.to_string()),
        ("requests_get", |it| it.row.requests.get.to_string()),
        ("requests_list", |it| it.row.requests.list.to_string()),
        ("requests_delete", |it| it.row.requests.delete.to_string()),
        ("node_ms", |it| it.row.node_ms.to_string()),
        ("capacity_unit_ms", |it| it.row.capacity_unit_ms.to_string()),
        ("queue_requests", |it| it.row.queue_requests.to_string()),
    ];

    pub fn new(cluster: ClusterId, entry: &'a Entry) -> Self {
        let (row, billable) = (&entry.row, entry.billable_byte_ms());
        let retention = (row.kind == Kind::Partition).then(|| Retention {
            billable_byte_ms: billable.to_string(),
            retained_gib_hours: gib_hours(row.retained_byte_ms),
            billable_gib_hours: gib_hours(billable),
        });
        Self {
            specversion: "1.0",
            id: row.id(cluster),
            source: Self::source(cluster),
            kind: row.event_type(),
            subject: row.subject(),
            time: time::format(row.period_start),
            datacontenttype: "application/json",
            data: Data { row, retention },
        }
    }

    pub fn json(&self) -> Vec<u8> {
        // Strings and numbers always serialize.
        serde_json::to_vec(self).unwrap_or_default()
    }

    /// The source of every event of a cluster.
    pub fn source(cluster: ClusterId) -> String {
        format!("urn:tierlog:{cluster}")
    }
}

fn gib_hours(byte_ms: u128) -> Decimal {
    Exact::ratio(byte_ms, GIB_HOUR).round(PLACES).normalize()
}
