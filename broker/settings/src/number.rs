//! Counts, sizes and durations, read as people type them and kept in bytes or milliseconds.

use std::time::Duration;

use bytesize::ByteSize;

use crate::shape::{Kind, Shape};

pub const KIB: i64 = 1 << 10;
pub const MIB: i64 = 1 << 20;
pub const GIB: i64 = 1 << 30;

pub const SECOND: i64 = 1000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// A whole number in a range, or one of a few negative ones that each have a meaning.
pub struct Number {
    kind: Kind,
    pub default: i64,
    min: i64,
    max: i64,
    sentinels: &'static [(i64, &'static str)],
}

impl Number {
    pub const fn int(default: i64) -> Self {
        Self { kind: Kind::Int, default, min: 0, max: i32::MAX as i64, sentinels: &[] }
    }

    pub const fn long(default: i64) -> Self {
        Self { kind: Kind::Long, default, min: 0, max: i64::MAX, sentinels: &[] }
    }

    pub const fn min(self, min: i64) -> Self {
        Self { min, ..self }
    }

    pub const fn max(self, max: i64) -> Self {
        Self { max, ..self }
    }

    pub const fn or(self, sentinels: &'static [(i64, &'static str)]) -> Self {
        Self { sentinels, ..self }
    }

    fn allows(&self, number: i64) -> bool {
        (self.min..=self.max).contains(&number)
            || self.sentinels.iter().any(|&(sentinel, _)| sentinel == number)
    }
}

impl Shape for Number {
    fn kind(&self, key: &str) -> Kind {
        if Unit::of(key).scale() < MINUTE { self.kind } else { Kind::Int }
    }

    fn default(&self) -> Option<String> {
        Some(self.default.to_string())
    }

    fn canonical(&self, key: &str, text: &str) -> Option<String> {
        Unit::of(key).read(text).filter(|&number| self.allows(number)).map(|n| n.to_string())
    }

    fn expected(&self, key: &str) -> String {
        let unit = Unit::of(key);
        let (noun, min) = (unit.noun(), unit.spell(self.min));
        let mut expected = match self.max {
            i64::MAX => format!("{noun}, at least {min}"),
            max => format!("{noun} from {min} to {}", unit.spell(max)),
        };
        for (sentinel, meaning) in self.sentinels {
            expected += &format!(", or {sentinel} for {meaning}");
        }
        expected
    }

    fn print(&self, key: &str, canonical: &str) -> Option<String> {
        Unit::of(key).express(canonical.parse().ok()?).map(|number| number.to_string())
    }
}

/// What a bare number means. Every key says so in its last words.
#[derive(Clone, Copy)]
pub enum Unit {
    Count,
    Bytes,
    Milliseconds,
    Seconds,
    Minutes,
    Hours,
}

impl Unit {
    pub fn of(key: &str) -> Self {
        match key.rsplit('.').next() {
            Some("bytes") => Self::Bytes,
            Some("size") if key.ends_with(".buffer.size") || key.ends_with(".receive.size") => {
                Self::Bytes
            }
            Some("ms") => Self::Milliseconds,
            Some("seconds") => Self::Seconds,
            Some("minutes") => Self::Minutes,
            Some("hours") => Self::Hours,
            _ => Self::Count,
        }
    }

    /// A kept number as a person would type it, exactly: `128MiB`, `7d`, `1048588`.
    pub fn spell(self, number: i64) -> String {
        let steps: &[_] = match self {
            Self::Count => &[],
            Self::Bytes => &[(GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")],
            _ => &[(DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s"), (1, "ms")],
        };
        match steps.iter().find(|(step, _)| 0 < number && number % step == 0) {
            Some((step, suffix)) => format!("{}{suffix}", number / step),
            None => number.to_string(),
        }
    }

    fn read(self, text: &str) -> Option<i64> {
        match (text.parse::<i64>(), self) {
            (Ok(sentinel @ ..0), _) => Some(sentinel),
            (Ok(number), _) => number.checked_mul(self.scale()),
            (Err(_), Self::Count) => None,
            (Err(_), Self::Bytes) => text.parse::<ByteSize>().ok()?.as_u64().try_into().ok(),
            (Err(_), _) => {
                let kept = parse_duration(text)?.as_millis().try_into().ok()?;
                self.express(kept).map(|_| kept)
            }
        }
    }

    /// A kept number in this unit, if it is whole there.
    fn express(self, number: i64) -> Option<i64> {
        match number {
            ..0 => Some(number),
            _ => (number % self.scale() == 0).then(|| number / self.scale()),
        }
    }

    fn scale(self) -> i64 {
        match self {
            Self::Count | Self::Bytes | Self::Milliseconds => 1,
            Self::Seconds => SECOND,
            Self::Minutes => MINUTE,
            Self::Hours => HOUR,
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Count => "a whole number",
            Self::Bytes => "bytes or a size (10MiB)",
            Self::Milliseconds => "milliseconds or a duration (30s)",
            Self::Seconds => "whole seconds or a duration (5m)",
            Self::Minutes => "whole minutes or a duration (7d)",
            Self::Hours => "whole hours or a duration (7d)",
        }
    }
}

/// A setting's value as a person would type it: `7d` for `retention.ms=604800000`.
pub fn spell(key: &str, value: &str) -> String {
    let (unit, number) = (Unit::of(key), value.parse().ok());
    // A duration with too many digits is read only as a bare number.
    let spelled = number.map(|number| unit.spell(number)).filter(|text| unit.read(text) == number);
    spelled.unwrap_or_else(|| value.to_owned())
}

/// Reads a duration such as `7d` or `1h 30min`, in either letter case and whole milliseconds.
pub fn parse_duration(text: &str) -> Option<Duration> {
    // A lone `M` is minutes to some and months to others, and a wrong guess deletes data.
    if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
        return None;
    }
    // `humantime` panics on a sum that just overflows. Even in years, this many digits cannot.
    const MAX_DIGITS: usize = 11;
    if MAX_DIGITS < text.bytes().filter(u8::is_ascii_digit).count() {
        return None;
    }
    let duration = humantime::parse_duration(&text.to_lowercase()).ok()?;
    (duration.subsec_nanos() % 1_000_000 == 0).then_some(duration)
}
