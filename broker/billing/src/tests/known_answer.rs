//! One partition's November at its true sizes, from a tally to the invoice.

use std::collections::VecDeque;

use tierlog_storage::meter::{Levels, Tally};

use super::*;
use crate::text::gib_hours;

/// An append, or else the removal of the oldest batch.
const EVENTS: &[(&str, Option<u64>)] = &[
    ("11-01T00:00:00", Some(107_374_182_400)),
    ("11-08T00:05:00", None),
    ("11-10T12:30:00", Some(53_687_091_200)),
    ("11-11T06:30:00", None),
    ("11-15T08:00:00.250", Some(150_000_000_000)),
    ("11-15T08:00:00.250", Some(50_000_000_000)),
    ("11-18T08:00:00", None),
    ("11-22T08:05:00", None),
    ("11-29T18:00:00", Some(429_496_729_600)),
    ("12-06T18:05:00", None),
];

fn rows() -> Vec<Row> {
    let (mut tally, mut batches) = (Tally::new(HOUR, november().start()), VecDeque::new());
    for &(time, append) in EVENTS {
        match append {
            Some(bytes) => batches.push_back(bytes),
            None => drop(batches.pop_front()),
        }
        let (appended, retained) =
            (tally.levels().appended + append.unwrap_or(0), batches.iter().sum());
        tally.set(
            time::parse(&format!("2026-{time}Z")).unwrap(),
            Levels { appended, retained, ..tally.levels() },
        );
    }
    let id = PartitionId { topic: TopicId::random(), index: 0 };
    let blank = |start| {
        Row::blank(NodeId(1), start, HOUR).about(id, "orders".into(), Some(account("acme")))
    };
    tally.closed().flat_map(|period| blank(period.start).fill(period)).collect()
}

#[test]
fn the_meter_gives_the_known_answer_to_the_byte_millisecond() {
    let terms = Terms::only(plan("stream.retained_gb_hours = { window = '24h', price = 0.08 }"));
    // A crash can repeat rows, and those must not count again.
    let rows = rows();
    let bill = bill(&terms, &[&rows[..300], &rows].concat(), &[]);
    let usage = &bill.invoices[0].topics[0];
    assert_eq!(usage.retained_byte_ms, 183_971_638_076_800_000_000);
    assert_eq!(usage.billable_byte_ms, 116_827_067_770_240_000_000);
    assert_eq!(
        [usage.retained_byte_ms, usage.billable_byte_ms].map(gib_hours),
        ["47593.594342", "30223.245983"]
    );
    assert_eq!([0, 1].map(gib_hours), ["0.000000", "<0.000001"]);
    assert_eq!(bill.seal.unwrap().rows, 720);
}

#[test]
fn the_known_answer_has_its_known_prices() {
    let cases = [
        ("", "24h", "3.31"),
        ("unit = 'GB'", "24h", "3.56"),
        ("month = 'calendar'", "24h", "3.36"),
        ("", "0s", "5.22"),
    ];
    for (rule, window, total) in cases {
        let plan = plan(&format!(
            "{rule}\nstream.retained_gb_hours = {{ window = '{window}', price = 0.08 }}"
        ));
        assert_eq!(
            bill(&Terms::only(plan), &rows(), &[]).invoices[0].total.to_string(),
            total,
            "{rule} {window}"
        );
    }
}

#[test]
fn an_explanation_shows_each_term_of_the_formula() {
    let terms =
        Arc::new(Terms::only(plan("stream.retained_gb_hours = { window = '24h', price = 0.08 }")));
    let hour = at("11-16T08:00");
    let mut counter = Counter::new(hour..hour + HOUR, Moment::MAX, Windows::ByPlan(terms.clone()));
    let mut entries = rows().into_iter().map(|row| Entry::new(row, None));
    let entry = entries.find_map(|mut entry| counter.count(&mut entry).then_some(entry)).unwrap();
    let steps = Explained::of(&entry, &terms, Moment::MAX).unwrap().steps();
    let steps: Vec<_> = steps.iter().map(|(_, step)| step.as_str()).collect();
    // The 200 GB are a day old a quarter of a second into this hour.
    assert_eq!(
        steps[3..],
        [
            "0 + 3600000 × 0 + (3600000 × 200000000000 − 719950000000000000) = 50000000000000 byte-ms",
            "max(0, 720000000000000000 − 50000000000000) = 719950000000000000 byte-ms = 186.251580 GiB-hours",
            "0.020411132042 USD, at 0.08 per GiB-month in the plan default",
        ]
    );
}
