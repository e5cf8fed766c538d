//! Accounts, plans, invoices, exports and the audit topic, through the command line.

mod audit;
mod commands;
mod webhook;

use serde_json::{Value, json};
use tierlog_tests::prelude::*;
use tierlog_tests::process::{self, Exit};
use tierlog_tests::tiering::tier;

const SHORT_PERIODS: Settings = &[
    ("meter.period.ms", "200"),
    ("offsets.topic.num.partitions", "1"),
    ("transaction.state.log.num.partitions", "1"),
];

/// A dollar for each KiB that comes in.
const PLAN: &str = "name = 'default'\ncurrency = 'USD'\nstream.throughput_bytes.in.price = 1048576";

/// Words are split at spaces, and `~` stands for a space within one.
fn run(broker: &Broker, line: &str) -> Exit {
    let words = line.split(' ').map(|word| word.replace('~', " "));
    let mut command = process::tierlog();
    command.current_dir(broker.path("")).env("TIERLOG_URL", broker.http_address());
    process::run(command.args(words))
}

#[track_caller]
fn print(broker: &Broker, line: &str) -> String {
    let exit = run(broker, line);
    assert_eq!(exit.code, Some(0), "{line}: {exit:?}");
    exit.stdout
}

#[track_caller]
fn ask(broker: &Broker, line: &str) -> Value {
    serde_json::from_str(&print(broker, &format!("{line} --format json"))).unwrap()
}

fn apply(broker: &Broker, plan: &str) -> String {
    std::fs::write(broker.path("plan.toml"), plan).unwrap();
    print(broker, "plan apply plan.toml")
}

/// A topic of one partition that holds exactly `kib` KiB.
fn topic_of(client: &mut Client, name: &str, settings: Settings, kib: usize) -> Partition {
    let name = TopicName(text(name));
    client.create_topic(request::creatable(&name, 1, settings)).unwrap();
    let partition = client.await_topic(&name, 1).partition(0);
    let mut batches = (kib * 1024 - 80..).map(|size| Batch::of(&[&"x".repeat(size)]));
    client.append(&partition, batches.find(|batch| batch.encode().len() == kib * 1024).unwrap());
    partition
}

/// Returns once the period that is open now is in the bucket.
fn complete(broker: &Broker) {
    wait_until(now_ms() + 200);
    tier(broker, "flush").unwrap();
}

fn column<'a>(rows: &'a Value, field: &str) -> Vec<&'a Value> {
    rows.as_array().unwrap().iter().map(|row| &row[field]).collect()
}
