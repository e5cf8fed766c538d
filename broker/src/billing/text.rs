//! How quantities and times are spelled in JSON.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serializer};
use tierlog_protocol::Moment;

/// Text that is borrowed from the input where it can be.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Byte-milliseconds outgrow the numbers of most JSON readers, so they travel as decimal strings.
pub mod decimal {
    use super::*;

    pub fn serialize<S: Serializer>(quantity: &u128, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(quantity)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u128, D::Error> {
        Text::deserialize(deserializer)?.0.parse().map_err(D::Error::custom)
    }
}

/// RFC 3339, in UTC and to the millisecond.
pub mod time {
    use super::*;

    pub fn timestamp(moment: Moment) -> Timestamp {
        let nearest = if moment < Moment::ZERO { Timestamp::MIN } else { Timestamp::MAX };
        Timestamp::from_millisecond(moment.millis()).unwrap_or(nearest)
    }

    pub fn format(moment: Moment) -> String {
        format!("{:.3}", timestamp(moment))
    }

    pub fn serialize<S: Serializer>(moment: &Moment, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&format(*moment))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Moment, D::Error> {
        Ok(Moment::from_millis(Timestamp::deserialize(deserializer)?.as_millisecond()))
    }
}
