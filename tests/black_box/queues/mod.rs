//! Share groups, where Tierlog promises more than the differential test can compare.

mod deliveries;
mod letters;
mod redrives;
mod tenants;

use serde_json::{Value, json};
use tierlog_tests::prelude::Verdict::*;
use tierlog_tests::prelude::*;

use crate::daily::{ask, call, refuses, shown};

const SHORT_LOCKS: Settings = &[("group.share.record.lock.duration.ms", "1s")];

/// The group `g`, at the start of a partition that has one batch of so many records.
fn queue(broker: &Broker, records: usize, topic: Settings) -> (Group, Partition) {
    let mut client = broker.connect();
    let (partition, mut group) = (client.new_partition(topic), Group::named(text("g"), &client));
    if records > 0 {
        let values = Vec::from_iter((0..records).map(|it| it.to_string()));
        client.append(&partition, Batch::of(&Vec::from_iter(values.iter().map(String::as_str))));
    }
    group.share_from(&partition, 0);
    (group, partition)
}

fn figures<const N: usize>(broker: &Broker, names: [&str; N]) -> [u64; N] {
    let queue = ask(broker, "queue describe g");
    names.map(|name| queue[name].as_u64().unwrap())
}

/// Each offset at this delivery.
fn each(offsets: impl IntoIterator<Item = i64>, delivery: i16) -> Vec<(i64, i16)> {
    offsets.into_iter().map(|offset| (offset, delivery)).collect()
}

fn redrive(broker: &Broker, flags: &str) -> [u64; 4] {
    let done = ask(broker, format!("queue redrive g {flags}").trim());
    ["revived", "republished", "lost", "discarded"].map(|it| done[it].as_u64().unwrap())
}

/// A worker that has rejected so many records, once their letters are written.
fn after_rejecting(broker: &Broker, records: usize, flags: &str) -> Worker {
    let (group, partition) = queue(broker, records, &[]);
    shown(broker, format!("queue alter g --dead-letters dlq.g {flags}").trim());
    let mut worker = group.worker(&partition);
    worker.take();
    worker.answer(0..=records as i64 - 1, Reject).unwrap();
    eventually(|| figures(broker, ["dead_letters"]), [records as u64]);
    worker
}
