//! Batches that a broker must not store.

use tierlog_tests::batch::{CONTROL, HEADER_BYTES};
use tierlog_tests::prelude::*;

fn valid() -> Batch {
    Batch::of(&["a", "b", "c"])
}

/// Each case gets its error, and leaves the log as it was.
fn assert_refused(cases: &[(&str, Bytes, ResponseError)]) {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    let wrong: Vec<_> = (cases.iter())
        .map(|(case, bytes, error)| (case, client.produce_bytes(&partition, bytes.clone()), error))
        .filter(|(_, answer, error)| *answer != Err(**error))
        .collect();
    assert!(wrong.is_empty(), "(case, answer, expected): {wrong:?}");
    assert_eq!(client.produce(&partition, &valid()), Ok(0));
}

#[test]
fn the_size_limit_counts_the_whole_batch_as_sent() {
    let mut client = Target::connect();
    let fitting = Batch::of(&[&"x".repeat(1000)]);
    let limit = fitting.encode().len().to_string();
    let partition = client.new_partition(&[("max.message.bytes", &limit)]);
    let larger = Batch::of(&[&"x".repeat(1001)]);

    assert_eq!(client.produce(&partition, &larger), Err(MessageTooLarge));
    assert_eq!(client.produce(&partition, &fitting), Ok(0));
    assert_eq!(client.produce(&partition, &larger.compressed(Codec::Gzip)), Ok(1));
}

#[test]
fn a_batch_that_fails_its_crc_is_refused() {
    let flipped = |position: usize| {
        let mut bytes = valid().encode().to_vec();
        bytes[position] ^= 1;
        Bytes::from(bytes)
    };
    assert_refused(&[
        ("in the CRC", flipped(17), CorruptMessage),
        ("in the header", flipped(30), CorruptMessage),
        ("in a value", flipped(HEADER_BYTES + 6), CorruptMessage),
    ]);
}

#[test]
fn a_count_that_disagrees_with_the_records_is_refused() {
    for codec in [Codec::None, Codec::Gzip] {
        let claiming = |record_count, last_offset_delta| {
            Batch { record_count, last_offset_delta, ..valid() }.compressed(codec).encode()
        };
        println!("{codec:?}");
        assert_refused(&[
            ("a wider offset range", claiming(3, 5), InvalidRecord),
            ("a narrower offset range", claiming(3, 1), InvalidRecord),
            ("a negative offset range", claiming(3, -2), InvalidRecord),
            ("fewer records than it holds", claiming(2, 1), InvalidRecord),
            ("more records than it holds", claiming(4, 3), InvalidRecord),
            ("no records", Batch::new([]).compressed(codec).encode(), InvalidRecord),
        ]);
    }
}

#[test]
fn a_header_that_no_client_may_send_is_refused() {
    let producer = Producer { id: 1, epoch: 0 };
    assert_refused(&[
        ("a control batch", Batch { flags: CONTROL, ..valid() }.encode(), InvalidRecord),
        ("a negative sequence", valid().by(producer, -1).encode(), InvalidRecord),
        ("a base offset", Batch { base_offset: 7, ..valid() }.encode(), InvalidRecord),
        ("an older format", Batch { magic: 1, ..valid() }.encode(), InvalidRecord),
    ]);
}

#[test]
fn anything_but_exactly_one_batch_is_refused() {
    let batch = valid().encode();
    assert_refused(&[
        ("nothing", Bytes::new(), InvalidRecord),
        ("two batches", batch.repeat(2).into(), InvalidRecord),
        ("most of a batch", batch.slice(..batch.len() - 1), InvalidRecord),
        ("part of a header", batch.slice(..20), InvalidRecord),
    ]);
}

#[test]
fn records_that_do_not_decompress_are_refused() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    for codec in Codec::ALL {
        // Kafka's code depends on the exception that each codec's library throws.
        let garbage = valid().compressed(codec).encode_around(&[0x55; 40]);
        assert!(client.produce_bytes(&partition, garbage).is_err(), "{codec:?}");
    }
    assert_eq!(client.end_offset(&partition), 0);
}

#[test]
fn zstd_needs_produce_v7() {
    let mut client = Target::connect();
    let partition = client.new_partition(&[]);
    client.at_each_version::<ProduceRequest>(|client, version| {
        let error = client.produce(&partition, &valid().compressed(Codec::Zstd)).err();
        assert_eq!(error, (version < 7).then_some(UnsupportedCompressionType));
    });
}
