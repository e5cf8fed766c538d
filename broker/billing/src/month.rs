//! A calendar month in UTC.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use std::time::Duration;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tierlog_protocol::Moment;

use crate::Invalid;
use crate::text::{DAY, string, time};

/// Written as `2026-11`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, JsonSchema)]
#[schemars(with = "String")]
pub struct Month {
    start: Moment,
}

impl Month {
    pub fn of(moment: Moment) -> Self {
        let earlier_days = date(moment).day().unsigned_abs() - 1;
        Self { start: moment.floor(DAY) - DAY * earlier_days.into() }
    }

    /// As [`Self::from_str`], but also `this` and `last`.
    pub fn parse(text: &str, now: Moment) -> Result<Self, Invalid> {
        match text.trim().to_ascii_lowercase().as_str() {
            "this" => Ok(Self::of(now)),
            "last" => Ok(Self::of(Self::of(now).start - DAY)),
            _ => text.parse(),
        }
    }

    pub fn start(self) -> Moment {
        self.start
    }

    pub fn end(self) -> Moment {
        self.start + self.length()
    }

    pub fn range(self) -> Range<Moment> {
        self.start..self.end()
    }

    pub fn length(self) -> Duration {
        DAY * date(self.start).days_in_month().unsigned_abs().into()
    }

    #[must_use]
    pub fn next(self) -> Self {
        Self { start: self.end() }
    }
}

fn date(moment: Moment) -> Date {
    TimeZone::UTC.to_datetime(time::timestamp(moment)).date()
}

impl FromStr for Month {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let refusal = || Invalid(format!("{text:?} is not a month such as 2026-11, this or last"));
        time::parse(&format!("{}-01", text.trim())).map(Self::of).ok_or_else(refusal)
    }
}

impl fmt::Display for Month {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        date(self.start).strftime("%Y-%m").fmt(f)
    }
}

impl Serialize for Month {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        string::serialize(self, to)
    }
}

impl<'de> Deserialize<'de> for Month {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        string::deserialize(from)
    }
}
