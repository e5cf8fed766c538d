//! Compacted topics.

use tierlog_tests::prelude::*;

/// The attribute bit that says that a batch's first timestamp is when its tombstones may go.
const DELETE_HORIZON: i16 = 1 << 6;

fn compacted(client: &mut Client, more: Settings) -> Partition {
    let eager = [
        ("cleanup.policy", "compact"),
        ("segment.bytes", "1048576"),
        ("min.cleanable.dirty.ratio", "0"),
    ];
    client.new_partition(&[&eager, more].concat())
}

fn keyed(records: &[(&str, Option<&str>)]) -> Batch {
    Batch::new(records.iter().map(|&(key, value)| Record::keyed(key, value)))
}

/// Appends two records that cannot share a segment, so that all before them can be compacted.
fn seal(client: &mut Client, partition: &Partition) {
    for _ in 0..2 {
        client.append(partition, keyed(&[("filler", Some(&"x".repeat(600_000)))]));
    }
}

/// The batches that begin before `end`.
fn batches_before(client: &mut Client, partition: &Partition, end: i64) -> Vec<Batch> {
    let mut batches = client.read_from(partition, 0);
    batches.retain(|batch| batch.base_offset < end);
    batches
}

fn offsets_before(client: &mut Client, partition: &Partition, end: i64) -> Vec<i64> {
    let offsets = |batch: Batch| {
        let deltas = batch.records.into_iter().map(|record| record.offset_delta);
        deltas.map(move |delta| batch.base_offset + i64::from(delta))
    };
    batches_before(client, partition, end).into_iter().flat_map(offsets).collect()
}

#[test]
fn survivors_keep_their_offsets_timestamps_headers_and_codec() {
    let mut client = Target::connect();
    let partition = compacted(&mut client, &[]);
    let mut expected = vec![];
    for codec in [Codec::None, Codec::Gzip, Codec::XerialSnappy, Codec::Lz4, Codec::Zstd] {
        let key = format!("{codec:?}");
        let mut batch = keyed(&[(&key, Some("old")), (&key, Some("new"))]).compressed(codec);
        batch.records[0].timestamp -= 5000;
        batch.records[1].headers = vec![("name".into(), None)];
        let stored = client.append(&partition, batch);
        expected.push(Batch { record_count: 1, records: stored.records[1..].into(), ..stored });
    }
    seal(&mut client, &partition);
    eventually(|| batches_before(&mut client, &partition, 10), expected);
}

#[test]
fn a_fetch_from_a_removed_offset_gets_the_next_batch() {
    let mut client = Target::connect();
    let partition = compacted(&mut client, &[]);
    for value in ["1", "2", "3"] {
        client.append(&partition, keyed(&[("a", Some(value))]));
    }
    seal(&mut client, &partition);
    eventually(|| client.fetch(&partition, 1).unwrap()[0].base_offset, 2);
    assert_eq!(client.start_offset(&partition), 0);
    assert_eq!(client.search(&partition, 1).0, 2);
}

#[test]
fn a_fetch_from_the_removed_end_of_a_segment_gets_the_next_segments_records() {
    let mut client = Target::connect();
    let partition = compacted(&mut client, &[]);
    let large = "x".repeat(600_000);
    for (key, value) in [("b", &*large), ("a", "1"), ("c", &*large), ("a", "2")] {
        client.append(&partition, keyed(&[(key, Some(value))]));
    }
    seal(&mut client, &partition);
    eventually(|| client.fetch(&partition, 1).unwrap()[0].base_offset, 2);
}

#[test]
fn a_tombstone_gets_a_horizon_and_goes_after_it_but_an_empty_value_stays() {
    let mut client = Target::connect();
    for (retention, left) in [("3600000", vec![2, 3]), ("0", vec![3])] {
        let partition = compacted(&mut client, &[("delete.retention.ms", retention)]);
        client.append(&partition, keyed(&[("gone", Some("1")), ("empty", Some("1"))]));
        client.append(&partition, keyed(&[("gone", None), ("empty", Some(""))]));
        seal(&mut client, &partition);
        wait_for("a first round", || !offsets_before(&mut client, &partition, 4).contains(&0));
        // Kafka looks at a horizon only when new data calls for another round.
        seal(&mut client, &partition);
        eventually(|| offsets_before(&mut client, &partition, 4), left.clone());
        if left.contains(&2) {
            assert_eq!(batches_before(&mut client, &partition, 4)[0].flags, DELETE_HORIZON);
        }
    }
}

#[test]
fn a_producers_last_batch_stays_as_an_empty_one() {
    let mut client = Target::connect();
    let (partition, producer) = (compacted(&mut client, &[]), client.new_producer());
    client.append(&partition, keyed(&[("a", Some("1")), ("a", Some("2"))]).by(producer, 0));
    client.append(&partition, keyed(&[("a", Some("3"))]));
    seal(&mut client, &partition);
    eventually(|| offsets_before(&mut client, &partition, 3), vec![2]);

    let empty = only(batches_before(&mut client, &partition, 2));
    assert_eq!((empty.end_offset(), empty.producer, empty.base_sequence), (2, producer, 0));
}

#[test]
fn a_record_without_a_key_is_refused() {
    let mut client = Target::connect();
    let partition = compacted(&mut client, &[]);
    for codec in [Codec::None, Codec::Zstd] {
        let batch = Batch::new([Record::keyed("a", None), Record::new("b")]).compressed(codec);
        assert_eq!(client.produce(&partition, &batch), Err(InvalidRecord));
    }
}

#[test]
fn records_expire_or_can_be_deleted_only_if_the_policy_has_delete() {
    let mut client = Target::connect();
    let [kept, expiring] = ["compact", "compact,delete"].map(|policy| {
        let partition = client.new_partition(&[("cleanup.policy", policy), ("retention.ms", "1")]);
        client.append(&partition, keyed(&[("a", Some("1"))]));
        partition
    });
    eventually(|| client.start_offset(&expiring), 1);
    assert_eq!(client.trim(&expiring, 1), Ok(1));
    assert_eq!((client.trim(&kept, 1), client.start_offset(&kept)), (Err(PolicyViolation), 0));
}
