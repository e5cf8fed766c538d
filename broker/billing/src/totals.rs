//! The sum of any number of rows.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_storage::meter::Requests;

use crate::Entry;
use crate::plan::Meter;
use crate::text::string;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Totals {
    #[serde(with = "string")]
    #[schemars(with = "String")]
    pub retained_byte_ms: u128,
    #[serde(with = "string")]
    #[schemars(with = "String")]
    pub billable_byte_ms: u128,
    pub bytes_in: u64,
    pub bytes_out: u64,
    pub cold_bytes_out: u64,
    #[serde(with = "string")]
    #[schemars(with = "String")]
    pub local_byte_ms: u128,
    #[serde(with = "string")]
    #[schemars(with = "String")]
    pub remote_byte_ms: u128,
    pub partition_ms: u64,
    pub requests: Requests,
    pub node_ms: u64,
    pub capacity_unit_ms: u64,
    pub queue_requests: u64,
}

impl Totals {
    /// In the meter's smallest unit.
    pub fn of(&self, meter: Meter) -> u128 {
        match meter {
            Meter::Retention => self.billable_byte_ms,
            Meter::BytesIn => self.bytes_in.into(),
            Meter::BytesOut => self.bytes_out.into(),
            Meter::Partitions => self.partition_ms.into(),
            Meter::Capacity => self.capacity_unit_ms.into(),
            Meter::Nodes => self.node_ms.into(),
            Meter::QueueRequests => self.queue_requests.into(),
        }
    }
}

impl From<&Entry> for Totals {
    fn from(entry: &Entry) -> Self {
        let row = &entry.row;
        Self {
            retained_byte_ms: row.retained_byte_ms,
            billable_byte_ms: entry.billable_byte_ms(),
            bytes_in: row.bytes_in,
            bytes_out: row.bytes_out,
            cold_bytes_out: row.cold_bytes_out,
            local_byte_ms: row.local_byte_ms,
            remote_byte_ms: row.remote_byte_ms,
            partition_ms: row.partition_ms,
            requests: row.requests,
            node_ms: row.node_ms,
            capacity_unit_ms: row.capacity_unit_ms,
            queue_requests: row.queue_requests,
        }
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.retained_byte_ms += other.retained_byte_ms;
        self.billable_byte_ms += other.billable_byte_ms;
        self.bytes_in += other.bytes_in;
        self.bytes_out += other.bytes_out;
        self.cold_bytes_out += other.cold_bytes_out;
        self.local_byte_ms += other.local_byte_ms;
        self.remote_byte_ms += other.remote_byte_ms;
        self.partition_ms += other.partition_ms;
        self.requests += other.requests;
        self.node_ms += other.node_ms;
        self.capacity_unit_ms += other.capacity_unit_ms;
        self.queue_requests += other.queue_requests;
    }
}

impl<'a> std::iter::Sum<&'a Self> for Totals {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += *part);
        sum
    }
}
