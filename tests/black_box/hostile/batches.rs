//! Batches whose checksum is right and whose content is not.

use std::io::Write;

use tierlog_tests::batch::{HEADER_BYTES, seal};
use tierlog_tests::prelude::*;

use super::Confined;
use super::mutation::mutated;

const MUTANTS_PER_CODEC: usize = 600;
const MIB: usize = 1 << 20;

/// A batch spoiled in its header, in its compressed bytes, or in the records beneath them.
fn mutant(rng: &mut Rng, codec: Codec) -> Bytes {
    let headers = vec![("h".into(), Some("1".into())), ("null".into(), None)];
    let record = Record { key: Some("key".into()), headers, ..Record::new("value") };
    let batch = Batch::new(vec![record; 3]).stamped(1_700_000_000_000).compressed(codec);
    if rng.bool() {
        return batch.encode_around(&codec.compress(&mutated(rng, &batch.plain_records(), 0)));
    }
    let mut bytes = mutated(rng, &batch.encode(), 0);
    bytes.resize(bytes.len().max(HEADER_BYTES), 0);
    seal(&mut bytes);
    bytes.into()
}

#[test]
fn a_mutated_batch_is_refused_unless_a_consumer_can_read_it() {
    let mut confined = Confined::start();
    let (mut client, mut rng) = (confined.broker.connect(), Rng::with_seed(12));
    for codec in Codec::ALL {
        let partition = client.new_partition(&[("retention.ms", "-1")]);
        let mut end = 0;
        for _ in 0..MUTANTS_PER_CODEC {
            let mutant = mutant(&mut rng, codec);
            if client.produce_bytes(&partition, mutant.clone()) == Ok(end) {
                println!("{codec:?} accepted {mutant:x}");
                let stored = only(client.fetch(&partition, end).unwrap());
                let deltas = stored.records.iter().map(|record| record.offset_delta);
                assert!(deltas.eq(0..=stored.last_offset_delta));
                end = stored.end_offset();
            }
        }
        assert!(0 < end, "no mutant was harmless");
        assert_eq!(client.end_offset(&partition), end);
        assert_eq!(client.search(&partition, i64::MAX), (-1, -1));
        confined.assert_still_serving();
    }
    confined.assert_restarts();
}

/// A stream that expands to a record of 2 GiB, made by repeating the block for one MiB of zeros.
fn bomb<W: Write>(mut encoder: W, output: fn(&W) -> &Vec<u8>) -> Vec<u8> {
    // The record's length, its attributes and two deltas, a null key, and the value's length.
    let opening = b"\xfe\xff\xff\xff\x0f\0\0\0\x01\xea\xff\xff\xff\x0f";
    let zeros = vec![0; MIB];
    let [.., before, after] = [opening, &zeros[..], &zeros[..]].map(|plain| {
        encoder.write_all(plain).unwrap();
        encoder.flush().unwrap();
        output(&encoder).len()
    });
    let stream = output(&encoder);
    [&stream[..before], &stream[before..after].repeat(2048)].concat()
}

#[test]
fn a_decompression_bomb_is_refused() {
    let gzip = flate2::write::GzEncoder::new(vec![], flate2::Compression::default());
    let lz4 = lz4_flex::frame::FrameEncoder::new(vec![]);
    let zstd = zstd::Encoder::new(vec![], 1).unwrap();
    // Snappy cannot expand so far, but a block states its size, and can claim to.
    let snappy = b"\xff\xff\xff\xff\x0f\0a".to_vec();
    let xerial = [Codec::XerialSnappy.compress(&[]), vec![0, 0, 0, 7], snappy.clone()].concat();
    // So can a zstd frame, of the window that its decoder must keep: here 2 GiB.
    let wide_window = b"\x28\xb5\x2f\xfd\0\xa8\x09\0\0a".to_vec();

    let mut confined = Confined::start();
    let mut client = confined.broker.connect();
    let partition = client.new_partition(&[("max.message.bytes", "16777216")]);
    for (codec, payload) in [
        (Codec::Gzip, bomb(gzip, |it| it.get_ref())),
        (Codec::Lz4, bomb(lz4, |it| it.get_ref())),
        (Codec::Zstd, bomb(zstd, |it| it.get_ref())),
        (Codec::Zstd, wide_window),
        (Codec::Snappy, snappy),
        (Codec::XerialSnappy, xerial),
    ] {
        assert!(payload.len() < 15 * MIB, "{codec:?} would be refused for its size alone");
        let batch = Batch::of(&["a"]).compressed(codec).encode_around(&payload);
        assert!(client.produce_bytes(&partition, batch).is_err(), "{codec:?}");
        confined.assert_still_serving();
    }
}
