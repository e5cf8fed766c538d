//! How quantities, times and names are spelled.

use std::cell::RefCell;
use std::convert::Infallible;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serializer};
use tierlog_protocol::Moment;

use crate::{Invalid, invalid};

pub const GIB: u128 = 1 << 30;
pub const HOUR: Duration = Duration::from_hours(1);
pub const DAY: Duration = Duration::from_hours(24);
pub const GIB_HOUR: u128 = GIB * HOUR.as_millis();

/// A value that JSON carries as a string: byte-milliseconds, which outgrow the numbers of most
/// readers, and ids.
pub mod string {
    use std::fmt::{self, Display};
    use std::marker::PhantomData;

    use super::*;

    pub fn serialize<S: Serializer>(value: &impl Display, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(value)
    }

    pub fn deserialize<'de, D, T>(from: D) -> Result<T, D::Error>
    where
        D: Deserializer<'de>,
        T: FromStr<Err: Display>,
    {
        from.deserialize_str(Parser(PhantomData))
    }

    struct Parser<T>(PhantomData<T>);

    impl<T: FromStr<Err: Display>> Visitor<'_> for Parser<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
            text.parse().map_err(E::custom)
        }
    }
}

/// A name that is read again and again. A topic's rows come together, so they share one copy of it.
pub(crate) struct Name(pub Arc<str>);

impl FromStr for Name {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        thread_local!(static RECENT: RefCell<[Arc<str>; 2]> = RefCell::default());
        Ok(Self(RECENT.with_borrow_mut(|recent| {
            // An account and a topic take turns, so the older of the two is the one to compare.
            recent.swap(0, 1);
            if *recent[0] != *text {
                recent[0] = text.into();
            }
            recent[0].clone()
        })))
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        string::deserialize(from)
    }
}

/// RFC 3339, in UTC and to the millisecond.
pub mod time {
    use super::*;

    pub const FORM: &str =
        "a time with its zone, such as 2026-11-01T08:00:00Z, or a date such as 2026-11-01";

    pub fn timestamp(moment: Moment) -> Timestamp {
        let nearest = if moment < Moment::ZERO { Timestamp::MIN } else { Timestamp::MAX };
        Timestamp::from_millisecond(moment.millis()).unwrap_or(nearest)
    }

    pub fn format(moment: Moment) -> String {
        format!("{:.3}", timestamp(moment))
    }

    /// Without a fraction of a second, unless it has one.
    pub fn brief(moment: Moment) -> String {
        timestamp(moment).to_string()
    }

    /// A date means its start in UTC. A time of day without a zone is ambiguous, and is refused.
    pub fn parse(text: &str) -> Option<Moment> {
        let date = || TimeZone::UTC.to_timestamp(Date::strptime("%F", text).ok()?.into()).ok();
        // In a query string, a `+` that was not escaped arrives as a space.
        let unescaped =
            || text.rsplit_once(' ').and_then(|(time, zone)| format!("{time}+{zone}").parse().ok());
        let time: Timestamp = text.parse().ok().or_else(unescaped).or_else(date)?;
        // A year of two digits would otherwise be taken at its word.
        (Timestamp::UNIX_EPOCH <= time).then(|| Moment::from_millis(time.as_millisecond()))
    }

    pub fn serialize<S: Serializer>(moment: &Moment, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&format(*moment))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Moment, D::Error> {
        Ok(Moment::from_millis(Timestamp::deserialize(from)?.as_millisecond()))
    }

    /// The same for a time that may be absent.
    pub mod option {
        use super::*;

        pub fn serialize<S: Serializer>(at: &Option<Moment>, to: S) -> Result<S::Ok, S::Error> {
            serde::Serialize::serialize(&at.map(format), to)
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Moment>, D::Error> {
            let time = Option::<Timestamp>::deserialize(from)?;
            Ok(time.map(|time| Moment::from_millis(time.as_millisecond())))
        }
    }
}

/// To six places, rounded half up. Only nothing at all shows as zero.
pub fn gib_hours(byte_ms: u128) -> String {
    match byte_ms.saturating_mul(1_000_000).saturating_add(GIB_HOUR / 2) / GIB_HOUR {
        0 if byte_ms > 0 => "<0.000001".into(),
        millionths => format!("{}.{:06}", millionths / 1_000_000, millionths % 1_000_000),
    }
}

/// A name or a sentence that a person typed, trimmed. It may hold anything that prints.
pub fn label<'a>(what: &str, text: &'a str, max_chars: usize) -> Result<&'a str, Invalid> {
    let text = text.trim();
    if !(1..=max_chars).contains(&text.chars().count()) || text.contains(char::is_control) {
        invalid!("{what} must have 1 to {max_chars} characters, on one line");
    }
    Ok(text)
}

/// Bytes, or a size such as `10GiB` or `1.5 MB`.
pub fn size(text: &str) -> Option<u64> {
    text.parse().ok().map(|bytesize::ByteSize(bytes)| bytes)
}
