//! Topics whose `compression.type` is not the producer's.

use tierlog_tests::prelude::*;

#[test]
fn a_topic_stores_every_batch_in_its_own_codec() {
    let mut client = Target::connect();
    let producer = client.new_producer();
    // More than one block of snappy and of lz4.
    let batch = Batch::of(&["a", &"x".repeat(70_000), "b"]);
    for (name, stored) in [
        ("uncompressed", Codec::None),
        ("gzip", Codec::Gzip),
        ("snappy", Codec::XerialSnappy),
        ("lz4", Codec::Lz4),
        ("zstd", Codec::Zstd),
    ] {
        let partition = client.new_partition(&[("compression.type", name)]);
        let codecs = Codec::ALL.into_iter().filter(|&codec| codec != Codec::Snappy);
        for (sequence, codec) in (0..).step_by(3).zip(codecs) {
            let sent = batch.clone().by(producer, sequence).compressed(codec);
            let expected = client.append(&partition, sent.clone()).compressed(stored);
            assert_eq!(client.produce(&partition, &sent), Ok(expected.base_offset), "a retry");
            let found = only(client.fetch(&partition, expected.base_offset).unwrap());
            assert!(found == expected, "{codec:?} on a topic that is {name}");
        }
    }
}

#[test]
fn a_batch_must_fit_the_limit_both_as_sent_and_as_stored() {
    let mut client = Target::connect();
    for (name, sent) in [("uncompressed", Codec::Gzip), ("gzip", Codec::None)] {
        let settings = [("compression.type", name), ("max.message.bytes", "1000")];
        let partition = client.new_partition(&settings);
        let batch = |bytes| Batch::of(&[&"x".repeat(bytes)]).compressed(sent);
        assert_eq!(client.produce(&partition, &batch(1000)), Err(MessageTooLarge), "{name}");
        assert_eq!(client.produce(&partition, &batch(900)), Ok(0), "{name}");
    }
}
