//! The quantities in a scenario, as people type them. Each has its bounds and a phrase for errors.

use std::ops::RangeInclusive;
use std::time::Duration;

use tierlog_billing::Invalid;
use tierlog_billing::fields::Fields;
use tierlog_billing::text::{self, DAY};
use tierlog_settings::parse_duration;

use crate::{MONTH, spell};

pub const MAX_SPAN: Duration = Duration::from_hours(24 * 3660);
const MAX_BYTES_PER_SECOND: f64 = (1u64 << 40) as f64;
const RATE: &str = "a rate of up to 1 TiB/s, such as 10 MiB/s, 500 GB/day or 2000 records/s";

/// A duration from `least` to ten years. A month is 730 hours and a year 12 of those, as in bills.
pub fn span(
    fields: &mut Fields,
    key: &'static str,
    least: Duration,
) -> Result<Option<Duration>, Invalid> {
    let form = format!("a duration from {} to 10 years, such as 90d or 12h", spell::span(least));
    fields.get(key, &form, |text| parse_span(text).filter(|it| (least..=MAX_SPAN).contains(it)))
}

pub fn need_span(
    fields: &mut Fields,
    key: &'static str,
    least: Duration,
) -> Result<Duration, Invalid> {
    let found = span(fields, key, least)?;
    fields.require(key, found, "a duration, such as 90d or 12h")
}

fn parse_span(text: &str) -> Option<Duration> {
    let lower = text.to_lowercase();
    let count = |units: [&str; 2]| {
        units.iter().find_map(|unit| lower.strip_suffix(unit)?.trim().parse::<u16>().ok())
    };
    let months = count(["months", "month"]).map(u32::from);
    let months = months.or_else(|| Some(12 * u32::from(count(["years", "year"])?)));
    months.map(|months| MONTH * months).or_else(|| parse_duration(text))
}

pub fn count(
    fields: &mut Fields,
    key: &'static str,
    range: RangeInclusive<u64>,
) -> Result<Option<u64>, Invalid> {
    let (min, max) = (spell::number(*range.start()), spell::number(*range.end()));
    let form = format!("a whole number from {min} to {max}, without separators");
    fields.get(key, &form, |text| text.parse().ok().filter(|it| range.contains(it)))
}

pub fn size(
    fields: &mut Fields,
    key: &'static str,
    range: RangeInclusive<u64>,
) -> Result<Option<u64>, Invalid> {
    let (min, max) = (spell::bytes(*range.start()), spell::bytes(*range.end()));
    let form = format!("a size from {min} to {max}, such as 16KiB");
    fields.get(key, &form, |text| text::size(text).filter(|it| range.contains(it)))
}

pub fn factor(fields: &mut Fields, key: &'static str, max: f64) -> Result<Option<f64>, Invalid> {
    fields
        .get(key, &format!("a number from 0 to {max}"), |text| weight(text).filter(|&it| it <= max))
}

pub fn weight(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number| (0.0..=1e18).contains(number))
}

/// The sign is required, since 5 and 0.05 could each mean either.
pub fn percentage(
    fields: &mut Fields,
    key: &'static str,
    range: RangeInclusive<f64>,
) -> Result<f64, Invalid> {
    let form = format!("a percentage from {}% to {}%, such as \"20%\"", range.start(), range.end());
    let parse =
        |text: &str| text.strip_suffix('%')?.trim().parse().ok().filter(|it| range.contains(it));
    Ok(fields.get(key, &form, parse)?.unwrap_or(0.0) / 100.0)
}

/// In bytes a second.
pub fn rate(
    fields: &mut Fields,
    key: &'static str,
    record_bytes: u64,
) -> Result<Option<f64>, Invalid> {
    fields.get(key, RATE, |text| parse_rate(text, record_bytes))
}

pub fn need_rate(
    fields: &mut Fields,
    key: &'static str,
    record_bytes: u64,
) -> Result<f64, Invalid> {
    fields.need(key, RATE, |text| parse_rate(text, record_bytes))
}

fn parse_rate(text: &str, record_bytes: u64) -> Option<f64> {
    let Some((amount, per)) = text.split_once('/') else { return (text == "0").then_some(0.0) };
    let unit_at = amount.find(char::is_alphabetic)?;
    let (number, unit) = (weight(amount[..unit_at].trim())?, amount[unit_at..].trim());
    let unit_bytes = match unit.to_lowercase().trim_end_matches('s') {
        "record" | "message" | "event" => record_bytes,
        // Mb is a megabit to some and a megabyte to others.
        lower if unit.ends_with('b') && !(unit == lower && lower.ends_with("ib")) => return None,
        _ => text::size(&format!("1{unit}"))?,
    };
    let per = match per.trim().to_lowercase().as_str() {
        "day" => DAY,
        unit => {
            parse_span(&format!("1{unit}")).filter(|_| unit.chars().all(char::is_alphabetic))?
        }
    };
    Some(number * unit_bytes as f64 / per.as_secs_f64()).filter(|&it| it <= MAX_BYTES_PER_SECOND)
}
