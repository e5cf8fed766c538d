//! Tiering against MinIO, behind a proxy that adds delay and faults. See `README.md`.

mod budget;
mod calibration;
mod compaction;
mod damage;
mod faults;
mod gauge;
mod kills;
mod ledger;
mod proxy;
mod reads;
mod restore;
mod work;

use std::{env, thread};

use tierlog_tests::prelude::*;
use tierlog_tests::proxy::{Counts, Fault, Kind, Moment};
use tierlog_tests::s3::Bucket;
use tierlog_tests::tiering::{folder, local_start, pending, tier};

const MIB: usize = 1 << 20;
const ROUND_TRIP: Duration = Duration::from_millis(50);
/// All but the hang, which costs a test the 20 seconds of a deadline.
const BRIEF_FAULTS: [Fault; 4] = [Fault::Error, Fault::Throttle, Fault::LostReply, Fault::CutBody];

/// Each batch that [`append_segments`] makes fills such a segment.
const SMALL_SEGMENTS: (&str, &str) = ("segment.bytes", "16384");
const EVICT_AT_ONCE: (&str, &str) = ("local.retention.ms", "1");

/// The disk budget, of which the tests with much data write multiples.
fn budget() -> usize {
    match env::var("TIERLOG_TEST_BUDGET_MIB") {
        Ok(mib) => mib.parse::<usize>().expect("a number of MiB") * MIB,
        Err(_) => 16 * MIB,
    }
}

/// Delays every request, and spoils one in `odds`.
fn make_unreliable(bucket: &Bucket, odds: usize) {
    let mut fault = brief_faults(odds);
    bucket.proxy.delay(ROUND_TRIP);
    bucket.proxy.spoil(move |_| fault());
}

fn brief_faults(odds: usize) -> impl FnMut() -> Option<Fault> + Send {
    let mut rng = Rng::with_seed(1);
    move || BRIEF_FAULTS.get(rng.usize(..odds * BRIEF_FAULTS.len())).copied()
}

/// Appends `count` batches, each of which seals the segment of the one before.
fn append_segments(client: &mut Client, partition: &Partition, count: usize) -> Vec<Batch> {
    let mut rng = Rng::new();
    (0..count).map(|_| client.append(partition, Batch::random(&mut rng, 9000))).collect()
}

/// Tries again for as long as the disk is full, as producers do. Returns the base offset.
fn produce_patiently(client: &mut Client, partition: &Partition, batch: &Batch) -> i64 {
    let (records, mut answer) = (batch.encode(), Err(KafkaStorageError));
    wait_for("room on the disk", || {
        answer = client.produce_bytes(partition, records.clone());
        answer != Err(KafkaStorageError)
    });
    answer.unwrap()
}

/// The batches from `offset` to the present end. As a consumer does, it tries again after
/// `KAFKA_STORAGE_ERROR`. Any other error, "out of range" above all, fails the test.
fn replay(
    client: &mut Client,
    partition: &Partition,
    mut offset: i64,
) -> impl Iterator<Item = Batch> {
    let end = client.end_offset(partition);
    let next_fetch = move || {
        let (request, mut batches) = (request::long_poll(partition, offset), vec![]);
        let request = request.with_max_wait_ms(500);
        (offset < end).then_some(())?;
        wait_for("the next batch", || {
            let data = client.fetch_one(&request);
            batches = match outcome(data.error_code) {
                Err(KafkaStorageError) => vec![],
                _ => batches_of(&data).unwrap(),
            };
            !batches.is_empty()
        });
        offset = batches.last()?.end_offset();
        Some(batches)
    };
    std::iter::from_fn(next_fetch).flatten()
}

#[track_caller]
fn assert_replays(client: &mut Client, partition: &Partition, stored: &[Batch]) {
    let start = stored[0].base_offset;
    assert_eq!(client.start_offset(partition), start);
    assert!(replay(client, partition, start).eq(stored.iter().cloned()), "other records came back");
}

/// The keys of the partition's segment objects, oldest first.
fn segment_keys(bucket: &Bucket, partition: &Partition) -> Vec<String> {
    bucket.list(&format!("{}/segments", folder(partition))).into_keys().collect()
}

/// Values that differ from each other and need not be remembered: each is a window of the noise.
struct Noise(Bytes);

impl Noise {
    fn new() -> Self {
        let mut bytes = vec![0; 2 * MIB];
        Rng::with_seed(1).fill(&mut bytes);
        Self(bytes.into())
    }

    fn value(&self, number: usize, bytes: usize) -> Bytes {
        self.0.slice(number..number + bytes)
    }
}
