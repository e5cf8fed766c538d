//! A managed service's prices and limits, as its data file gives them.

use std::time::Duration;

use tierlog_billing::fields::Fields;
use tierlog_billing::plan::Units;
use tierlog_billing::{Decimal, Invalid, text};

use crate::scenario::{each, units};

macro_rules! built_in {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../../services/", $name, ".toml")))),+] };
}

pub const BUILT_IN: [(&str, &str); 7] = built_in!(
    "msk-provisioned",
    "msk-serverless",
    "kinesis-provisioned",
    "kinesis-on-demand",
    "event-hubs-standard",
    "pubsub",
    "sqs-standard"
);

const MAX_SIZE: u64 = 1 << 50;

#[derive(Clone, Debug)]
pub struct Service {
    pub name: String,
    pub region: String,
    pub date: String,
    pub units: Units,
    pub max_retention: Option<Duration>,
    pub compacts: bool,
    /// The fewest brokers, and copies of the data, that it runs with.
    pub min_replicas: u64,
    pub capacity: Option<Capacity>,
    pub charges: Vec<Charge>,
    pub note: Option<String>,
}

/// What one shard or throughput unit carries in a second.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    pub bytes_in: f64,
    pub records_in: f64,
    pub bytes_out: f64,
    /// Whether each topic needs units of its own.
    pub per_topic: bool,
}

#[derive(Clone, Debug)]
pub struct Charge {
    pub name: String,
    pub meter: Meter,
    /// `None` if it is not known.
    pub price: Option<Decimal>,
    /// How many of the meter's units the price is for, and how many are free each month.
    pub per: u64,
    pub free: u64,
    /// It applies only to a longer retention than this.
    pub beyond: Option<Duration>,
}

#[derive(Clone, Copy, Debug)]
pub enum Meter {
    ClusterHours,
    BrokerHours,
    TopicHours,
    PartitionHours,
    UnitHours,
    /// Gigabyte-months of one copy, and of disks for the peak of all copies.
    Storage,
    Disks,
    /// Each record counts so many times when it is written, and when it is read.
    Gigabytes {
        written: u64,
        read: u64,
        min_bytes: u64,
    },
    Requests {
        written: u64,
        read: u64,
        max_bytes: u64,
    },
}

impl Service {
    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        let mut file = Fields::parse(bytes)?;
        let capacity = file.table("capacity")?.map(Capacity::read).transpose()?;
        let service = Self {
            name: file.need("name", "a name", label)?,
            region: file.need("region", "a name", label)?,
            date: file.need("date", "when the prices were current", label)?,
            units: Units::read(&mut file)?,
            max_retention: units::span(&mut file, "max_retention", Duration::ZERO)?,
            compacts: file.switch("compacts")?,
            min_replicas: units::count(&mut file, "min_replicas", 1..=10)?.unwrap_or(1),
            charges: each(&mut file, "charge", |fields| Charge::read(fields, capacity.is_some()))?,
            capacity,
            note: file.get("note", "a sentence", label)?,
        };
        file.require("charge", service.charges.first(), "at least one [[charge]]")?;
        file.finish().map(|()| service)
    }
}

impl Capacity {
    fn read(mut fields: Fields) -> Result<Self, Invalid> {
        let mut rate = |key| match units::need_rate(&mut fields, key, 1)? {
            0.0 => Err(fields.refuse(key, "is zero: give what one unit carries")),
            rate => Ok(rate),
        };
        let (bytes_in, records_in, bytes_out) = (rate("in")?, rate("records")?, rate("out")?);
        let capacity =
            Self { bytes_in, records_in, bytes_out, per_topic: fields.switch("per_topic")? };
        fields.finish().map(|()| capacity)
    }
}

impl Charge {
    fn read(fields: &mut Fields, has_capacity: bool) -> Result<Self, Invalid> {
        const METERS: &str = "cluster-hours, broker-hours, topic-hours, partition-hours, storage, disks, gigabytes, requests, or unit-hours beside a [capacity]";
        let name = fields.need("name", "a name", label)?;
        let meter = fields.need("meter", METERS, |text| Some(text.to_lowercase()))?;
        let times = |fields: &mut Fields, key| {
            units::count(fields, key, 0..=100).map(Option::unwrap_or_default)
        };
        let meter = match meter.as_str() {
            "cluster-hours" => Meter::ClusterHours,
            "broker-hours" => Meter::BrokerHours,
            "topic-hours" => Meter::TopicHours,
            "partition-hours" => Meter::PartitionHours,
            "unit-hours" if has_capacity => Meter::UnitHours,
            "storage" => Meter::Storage,
            "disks" => Meter::Disks,
            "gigabytes" => Meter::Gigabytes {
                written: times(fields, "written")?,
                read: times(fields, "read")?,
                min_bytes: units::size(fields, "min_size", 1..=1 << 20)?.unwrap_or(1),
            },
            "requests" => Meter::Requests {
                written: times(fields, "written")?,
                read: times(fields, "read")?,
                max_bytes: units::size(fields, "max_size", 1..=MAX_SIZE)?.unwrap_or(MAX_SIZE),
            },
            other => {
                return Err(
                    fields.refuse("meter", format!("is {other:.80?}, which is not {METERS}"))
                );
            }
        };
        if let Meter::Gigabytes { written: 0, read: 0, .. }
        | Meter::Requests { written: 0, read: 0, .. } = meter
        {
            return Err(
                fields.refuse("meter", "counts nothing: give written = 1, read = 1 or both")
            );
        }
        Ok(Self {
            name,
            meter,
            price: fields.number("price")?,
            per: units::count(fields, "per", 1..=MAX_SIZE)?.unwrap_or(1),
            free: units::count(fields, "free", 0..=MAX_SIZE)?.unwrap_or(0),
            beyond: units::span(fields, "beyond", Duration::ZERO)?,
        })
    }
}

fn label(text: &str) -> Option<String> {
    text::label("", text, 200).ok().map(str::to_owned)
}
