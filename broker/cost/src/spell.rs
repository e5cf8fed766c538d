//! How figures are shown to people.

use std::time::Duration;

use bytesize::ByteSize;
use tierlog_billing::Decimal;

pub fn bytes(bytes: u64) -> String {
    ByteSize(bytes).display().iec().to_string()
}

/// In its largest unit and the next one: `7d`, `10m 1s`.
pub fn span(span: Duration) -> String {
    const UNITS: [(u128, &str); 5] =
        [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s"), (1, "ms")];
    let mut rest = span.as_millis();
    let largest = UNITS.iter().position(|&(size, _)| size <= rest).unwrap_or(3);
    let parts = UNITS[largest..].iter().take(2).enumerate().filter_map(|(place, (size, unit))| {
        let count = rest / size;
        rest %= size;
        (count > 0 || place == 0).then(|| format!("{count}{unit}"))
    });
    parts.collect::<Vec<_>>().join(" ")
}

pub fn millis(millis: u64) -> String {
    span(Duration::from_millis(millis))
}

/// With its thousands apart: `1,028.77`.
pub fn number(number: impl Into<Decimal>) -> String {
    let mut text = number.into().to_string();
    let (first, mut end) =
        (usize::from(text.starts_with('-')), text.find('.').unwrap_or(text.len()));
    while first + 3 < end {
        end -= 3;
        text.insert(end, ',');
    }
    text
}
