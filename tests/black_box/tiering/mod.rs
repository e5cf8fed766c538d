//! Segments that move to the bucket, which here is a folder.

mod deletion;
mod faults;
mod reads;
mod uploads;

use std::path::PathBuf;

use tierlog_tests::files;
use tierlog_tests::prelude::*;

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

fn local_start(client: &mut Client, partition: &Partition) -> i64 {
    client.search(partition, request::EARLIEST_LOCAL).0
}

fn last_tiered(client: &mut Client, partition: &Partition) -> i64 {
    client.search(partition, request::LATEST_TIERED).0
}

/// The partition's segment objects, oldest first.
fn objects(broker: &Broker, partition: &Partition) -> Vec<PathBuf> {
    files::below(&broker.prefix(&partition.topic).join(format!("{}/segments", partition.index)))
}
