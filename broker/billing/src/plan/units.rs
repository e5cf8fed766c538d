//! What prices are given in: a currency, a gigabyte and a month.

use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::exact::Exact;
use crate::fields::Fields;
use crate::text::{GIB, HOUR};
use crate::{Decimal, Invalid, Month};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Units {
    pub currency: Currency,
    pub unit: Unit,
    pub month: MonthRule,
}

impl Units {
    pub fn read(fields: &mut Fields) -> Result<Self, Invalid> {
        let unit = fields.get("unit", "GiB (2^30 bytes) or GB (10^9)", Unit::parse)?;
        let month = fields.get("month", "730h, 720h or calendar", MonthRule::parse)?;
        let currency = fields.need("currency", "a code such as USD or EUR", Currency::parse)?;
        Ok(Self { currency, unit: unit.unwrap_or_default(), month: month.unwrap_or_default() })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Currency(#[schemars(with = "String")] iso_currency::Currency);

impl Currency {
    fn parse(code: &str) -> Option<Self> {
        iso_currency::Currency::from_code(&code.to_ascii_uppercase()).map(Self)
    }

    /// The decimal places of its smallest coin.
    pub fn places(self) -> u32 {
        self.0.exponent().map_or(2, u32::from)
    }

    pub fn round(self, amount: impl Into<Exact>) -> Decimal {
        amount.into().round(self.places())
    }
}

impl fmt::Display for Currency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.code())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Unit {
    #[default]
    #[serde(rename = "GiB")]
    Binary,
    #[serde(rename = "GB")]
    Decimal,
}

impl Unit {
    fn parse(text: &str) -> Option<Self> {
        [Self::Binary, Self::Decimal].into_iter().find(|it| it.name().eq_ignore_ascii_case(text))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Binary => "GiB",
            Self::Decimal => "GB",
        }
    }

    pub fn bytes(self) -> u128 {
        match self {
            Self::Binary => GIB,
            Self::Decimal => 1_000_000_000,
        }
    }
}

/// How long the month in "per GiB-month" is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum MonthRule {
    #[default]
    #[serde(rename = "730h")]
    Average,
    #[serde(rename = "720h")]
    ThirtyDays,
    #[serde(rename = "calendar")]
    Calendar,
}

impl MonthRule {
    fn parse(text: &str) -> Option<Self> {
        let hours = text.parse().ok().map(|hours: u32| hours * HOUR);
        match hours.or_else(|| tierlog_settings::parse_duration(text)) {
            Some(length) if length == 730 * HOUR => Some(Self::Average),
            Some(length) if length == 720 * HOUR => Some(Self::ThirtyDays),
            _ => text.eq_ignore_ascii_case("calendar").then_some(Self::Calendar),
        }
    }

    pub fn length(self, month: Month) -> Duration {
        match self {
            Self::Average => 730 * HOUR,
            Self::ThirtyDays => 720 * HOUR,
            Self::Calendar => month.length(),
        }
    }
}

/// The span of time, or the number of things, that a price is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Per {
    Second,
    Hour,
    Month,
    #[serde(untagged)]
    Count(u64),
}

impl Per {
    pub(crate) fn parse_span(text: &str) -> Option<Self> {
        match text.to_ascii_lowercase().as_str() {
            "second" => Some(Self::Second),
            "hour" => Some(Self::Hour),
            "month" => Some(Self::Month),
            _ => None,
        }
    }

    /// In milliseconds or things, with its name.
    pub(crate) fn measure(self, rule: MonthRule, month: Month) -> (u128, String) {
        match self {
            Self::Second => (1000, "second".into()),
            Self::Hour => (HOUR.as_millis(), "hour".into()),
            Self::Month => (rule.length(month).as_millis(), "month".into()),
            Self::Count(1000) => (1000, "thousand".into()),
            Self::Count(1_000_000) => (1_000_000, "million".into()),
            Self::Count(count) => (count.into(), format!("× {count}")),
        }
    }
}
