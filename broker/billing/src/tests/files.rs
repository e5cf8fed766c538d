//! Plans and price sheets, as people write them.

use super::*;
use crate::plan::EXAMPLE;

#[test]
fn a_plan_reads_the_same_however_it_was_saved() {
    let utf16: Vec<_> =
        format!("\u{feff}{EXAMPLE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved = [
        format!("\u{feff}{}", EXAMPLE.replace('\n', " \r\n")).into_bytes(),
        EXAMPLE.to_uppercase().replace("EXAMPLE STREAMS", "Example Streams").into_bytes(),
        EXAMPLE
            .replace("\"USD\"", "' usd '")
            .replace("0.08", "\"0.080\"")
            .replace("\"730h\"", "730")
            .into_bytes(),
        EXAMPLE.replace('\n', "\r").replace(" = ", "\u{a0}=\u{a0}").into_bytes(),
        utf16,
    ];
    for file in saved {
        assert_eq!(Plan::parse(&file).unwrap(), Plan::parse(EXAMPLE.as_bytes()).unwrap());
    }
}

#[test]
fn a_time_may_be_a_toml_date_or_a_string_but_needs_its_zone() {
    let effective = |value: &str| {
        Plan::parse(format!("effective = {value}\n{EXAMPLE}").as_bytes()).map(|it| it.1.unwrap())
    };
    for value in ["2026-11-01", "'2026-11-01'", "2026-11-01T01:00:00+01:00", "2026-11-01 00:00:00Z"]
    {
        assert_eq!(effective(value), Ok(november().start()), "{value}");
    }
    for value in ["2026-11-01T00:00:00", "'01/11/2026'", "'26-11-01'", "20261101"] {
        assert!(effective(value).unwrap_err().0.starts_with("line 1: effective is"), "{value}");
    }
}

#[test]
fn a_mistake_in_a_plan_is_named() {
    let cases = [
        ("floor = 5.00", "floor = 5,00", "line 8 is not TOML"),
        ("floor = 5.00", "floor = '5,00'", "floor is \"5,00\", which is not a number"),
        ("floor = 5.00", "floor = -5", "floor is \"-5\""),
        ("floor = 5.00", "floor = nan", "floor is \"NaN\""),
        ("floor = 5.00", "floor = 5\nFLOOR = 6", "line 9: floor is given twice"),
        ("floor =", "flor =", "line 8: flor means nothing here: is it floor?"),
        ("currency =", "curency =", "curency means nothing here: is it currency?"),
        ("\"USD\"", "\"$\"", "currency is \"$\""),
        ("\"730h\"  ", "\"730h 30m\"", "month is"),
        ("\"24h\"", "24", "stream.retained_gb_hours.window is \"24\""),
        ("up_to = 1_000,", "", "stream.retained_gb_hours.tiers must have rising up_to"),
        (
            "{ price = 0.05 }",
            "{ prize = 0.05 }",
            "stream.retained_gb_hours.tiers[2].prize means nothing",
        ),
        ("free = 10", "price = 1", "stream.retained_gb_hours.price cannot stand beside tiers"),
        ("per = \"hour\"", "", "line 27: stream.partition_seconds.per is missing"),
        (
            "throughput_bytes.out]",
            "throughput_bytes.egress]",
            "stream.throughput_bytes.egress means nothing here: the keys are in, out",
        ),
    ];
    for (good, bad, start) in cases {
        let error = Plan::parse(EXAMPLE.replacen(good, bad, 1).as_bytes()).unwrap_err();
        assert!(error.0.starts_with("line ") && error.0.contains(start), "{bad}: {error}");
    }
}

#[test]
fn every_built_in_sheet_reads() {
    for (name, file) in Sheet::all_built_in() {
        let sheet = Sheet::parse(file.as_bytes()).unwrap();
        assert!(sheet.get < sheet.put && sheet.delete.is_zero(), "{name}");
    }
}
