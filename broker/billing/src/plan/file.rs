//! A plan's TOML file, whose tables are named after the meters.

use std::collections::BTreeMap;

use tierlog_protocol::Moment;
use tierlog_settings::parse_duration;

use super::{Meter, Per, Plan, Tariff, Units};
use crate::fields::Fields;
use crate::text::{self, DAY, time};
use crate::{Decimal, Invalid};

const MAX_WINDOW_DAYS: u32 = 366;
const SPAN: &str = "second, hour or month";

impl Plan {
    /// Also returns when the file wants the plan to take effect.
    pub fn parse(bytes: &[u8]) -> Result<(Self, Option<Moment>), Invalid> {
        let mut file = Fields::parse(bytes)?;
        let label = |text: &str| text::label("", text, 128).ok().map(str::to_owned);
        let name = file.need("name", "a name of up to 128 characters", label)?;
        let effective = file.get("effective", time::FORM, time::parse)?;
        let mut plan = Self {
            name: Self::canonical_name(&name),
            issuer: file.get("issuer", "a name", label)?.unwrap_or("Tierlog".into()),
            units: Units::read(&mut file)?,
            floor: file.number("floor")?.unwrap_or(Decimal::ZERO),
            window_ms: 0,
            compacted_window_ms: 0,
            meters: BTreeMap::new(),
        };
        within(&mut file, "stream", |stream| plan.read_stream(stream))?;
        within(&mut file, "broker", |it| plan.read_timed(it, "node_seconds", Meter::Nodes))?;
        within(&mut file, "queue", |queue| {
            within(queue, "requests", |fields| {
                let count = |text: &str| text.parse().ok().filter(|&count| count > 0);
                let per = fields.need("per", "a number of requests, such as 1000000", count)?;
                plan.read_tariff(fields, Meter::QueueRequests, Per::Count(per))
            })
        })?;
        file.finish().map(|()| (plan, effective))
    }

    /// Plans' names are the same in any letter case.
    pub fn canonical_name(name: &str) -> String {
        name.trim().to_lowercase()
    }

    fn read_stream(&mut self, stream: &mut Fields) -> Result<(), Invalid> {
        within(stream, "retained_gb_hours", |fields| {
            self.window_ms = window(fields, "window")?;
            self.compacted_window_ms = window(fields, "compacted_window")?;
            let per = fields.get("per", SPAN, Per::parse_span)?;
            self.read_tariff(fields, Meter::Retention, per.unwrap_or(Per::Month))
        })?;
        within(stream, "throughput_bytes", |both| {
            within(both, "in", |it| self.read_tariff(it, Meter::BytesIn, Per::Count(1)))?;
            within(both, "out", |it| self.read_tariff(it, Meter::BytesOut, Per::Count(1)))
        })?;
        self.read_timed(stream, "partition_seconds", Meter::Partitions)?;
        self.read_timed(stream, "capacity_unit_seconds", Meter::Capacity)
    }

    /// These meters are named in seconds and usually priced by the hour, so `per` has no default.
    fn read_timed(
        &mut self,
        of: &mut Fields,
        key: &'static str,
        meter: Meter,
    ) -> Result<(), Invalid> {
        within(of, key, |fields| {
            let per = fields.need("per", SPAN, Per::parse_span)?;
            self.read_tariff(fields, meter, per)
        })
    }

    fn read_tariff(&mut self, fields: &mut Fields, meter: Meter, per: Per) -> Result<(), Invalid> {
        self.meters.insert(meter, Tariff::read(fields, per)?);
        Ok(())
    }
}

/// Reads the whole of the table at `key`, if there is one.
fn within(
    parent: &mut Fields,
    key: &'static str,
    read: impl FnOnce(&mut Fields) -> Result<(), Invalid>,
) -> Result<(), Invalid> {
    let Some(mut fields) = parent.table(key)? else { return Ok(()) };
    read(&mut fields)?;
    fields.finish()
}

fn window(fields: &mut Fields, key: &'static str) -> Result<u64, Invalid> {
    let form = format!("a duration of up to {MAX_WINDOW_DAYS} days, such as 24h");
    let parse = |text: &str| parse_duration(text).filter(|&it| it <= MAX_WINDOW_DAYS * DAY);
    Ok(fields.get(key, &form, parse)?.unwrap_or_default().as_millis() as u64)
}
