//! Share groups, where Tierlog promises more than the differential test can compare.

mod deliveries;
mod letters;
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
