//! Segments that move to the bucket, which here is a folder.

mod budget;
mod clouds;
mod commands;
mod deletion;
mod faults;
mod reads;
mod restore;
mod uploads;

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use tierlog_tests::files;
use tierlog_tests::prelude::*;
use tierlog_tests::tiering::{last_tiered, local_start, pending, tier};

/// Four of the batches that [`Client::fill`] makes fit in such a segment.
const SMALL_SEGMENTS: (&str, &str) = ("segment.bytes", "16384");
const EVICT_AT_ONCE: (&str, &str) = ("local.retention.ms", "1");

/// A partition with offsets 0 to 15 only in the bucket, in four segments, and 16 and 17 on disk.
fn tiered_partition(broker: &Broker) -> (Partition, Vec<Batch>) {
    let mut client = broker.connect();
    let partition = client.new_partition(&[SMALL_SEGMENTS, EVICT_AT_ONCE]);
    let stored = client.fill(&partition, 18);
    eventually(|| local_start(&mut client, &partition), 16);
    (partition, stored)
}

/// Returns once tiering has had its turn, which a new partition's eviction shows.
fn await_tiering(broker: &Broker) {
    tiered_partition(broker);
}

/// The partition's segment objects, oldest first.
fn objects(broker: &Broker, partition: &Partition) -> Vec<PathBuf> {
    files::below(&broker.prefix(&partition.topic).join(format!("{}/segments", partition.index)))
}

/// Makes every request to the bucket fail during `check`, by putting a file in the folder's place.
fn during_outage(broker: &mut Broker, check: impl FnOnce(&mut Broker)) {
    let (bucket, aside) = (broker.bucket(), broker.path("aside"));
    fs::rename(&bucket, &aside).unwrap();
    fs::write(&bucket, "").unwrap();
    check(broker);
    fs::remove_file(&bucket).unwrap();
    fs::rename(&aside, &bucket).unwrap();
}
