//! The meter of a live broker, and its reports.

mod observed;
mod quantities;
mod reports;

use jiff::Timestamp;
use serde_json::Value;
use tierlog_tests::prelude::*;

const PERIOD_MS: i64 = 200;
const SHORT_PERIODS: Settings = &[("meter.period.ms", "200")];
const HOUR_MS: i64 = 3_600_000;

fn rfc3339(moment_ms: i64) -> String {
    format!("{:.3}", Timestamp::from_millisecond(moment_ms).unwrap())
}

/// The start of the next short period.
fn next_boundary() -> i64 {
    (now_ms() / PERIOD_MS + 1) * PERIOD_MS
}

fn range(from_ms: i64, to_ms: i64) -> String {
    format!("from={}&to={}", rfc3339(from_ms), rfc3339(to_ms))
}

/// A range that holds all that a test did, even at the turn of a month.
fn so_far() -> String {
    format!("from={}", rfc3339(now_ms() - HOUR_MS))
}

/// The topic's row of `GET /v1/usage`.
fn usage(broker: &Broker, topic: &Topic, query: &str) -> Value {
    let response = broker.get(&format!("/v1/usage?by=topic&{query}"));
    assert_eq!(response.status, 200, "{}", response.body);
    row_of(topic, &response.body)
}

fn row_of(topic: &Topic, json: &str) -> Value {
    let mut rows: Vec<Value> = serde_json::from_str(json).unwrap();
    rows.retain(|row| row["topic"] == topic.name.as_str());
    only(rows)
}

fn byte_ms(row: &Value, field: &str) -> i64 {
    row[field].as_str().expect("a decimal string").parse().unwrap()
}

/// Appends about 100 KB, and returns the partition and the exact size.
fn known_size(client: &mut Client) -> (Partition, i64) {
    let partition = client.new_partition(&[]);
    let batch = client.append(&partition, Batch::random(&mut Rng::with_seed(5), 100_000));
    (partition, batch.encode().len() as i64)
}
