use std::io::Write;

use bytes::Bytes;

use super::header::at;
use super::*;
use crate::{LeaderEpoch, Offset};

const CREATED: Moment = Moment::from_millis(5000);

fn sample() -> ValidBatch {
    let mut builder = BatchBuilder::new(CREATED);
    builder.push(Some(b"key"), Some(b"first"), &[(b"h", Some(b"1")), (b"h", None)]);
    builder.push(None, None, &[]);
    builder.finish().unwrap()
}

/// What a client would send: `batch`, with a length and a checksum that fit whatever was done to it.
fn sent(mut batch: ValidBatch) -> Bytes {
    batch.set(at::LENGTH, &(49 + batch.body.len() as u32).to_be_bytes());
    batch.update_checksum();
    batch.parts().concat().into()
}

fn with_field(at: usize, field: &[u8]) -> Bytes {
    let mut batch = sample();
    batch.set(at, field);
    sent(batch)
}

fn with_body(codec: Codec, body: Vec<u8>) -> Bytes {
    let mut batch = ValidBatch { body: body.into(), ..sample() };
    batch.set(at::ATTRIBUTES, &[0, codec as u8]);
    sent(batch)
}

fn compressed_forms(plain: &[u8]) -> Vec<(Codec, Vec<u8>)> {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(plain).unwrap();
    let mut lz4 = lz4_flex::frame::FrameEncoder::new(Vec::new());
    lz4.write_all(plain).unwrap();
    let snappy = |plain| snap::raw::Encoder::new().compress_vec(plain).unwrap();
    let mut xerial = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01".to_vec();
    for block in plain.chunks(10).map(snappy) {
        xerial.extend((block.len() as u32).to_be_bytes());
        xerial.extend(block);
    }
    vec![
        (Codec::None, plain.to_vec()),
        (Codec::Gzip, gzip.finish().unwrap()),
        (Codec::Snappy, snappy(plain)),
        (Codec::Snappy, xerial),
        (Codec::Lz4, lz4.finish().unwrap()),
        (Codec::Zstd, zstd::bulk::compress(plain, 1).unwrap()),
    ]
}

fn check(records: &Bytes) -> Result<ValidBatch, BatchError> {
    ValidBatch::check(records, &Rules::ANYTHING)
}

#[test]
fn a_good_batch_keeps_its_bytes_and_its_records_in_every_codec() {
    for (codec, body) in compressed_forms(&sample().body) {
        let records = with_body(codec, body);
        let mut valid = check(&records).unwrap();
        assert_eq!(valid.parts().concat(), records, "{codec:?}");

        valid.stamp(Offset::ZERO + 40, LeaderEpoch::FIRST.next());
        valid.batch().verify().unwrap();
        let mut seen = Vec::new();
        let note = |r: Record<'_>| {
            seen.push((r.offset.get(), r.value.map(<[u8]>::to_vec), r.headers().count()))
        };
        valid.batch().for_each(note).unwrap();
        assert_eq!(seen, [(40, Some(b"first".to_vec()), 2), (41, None, 0)], "{codec:?}");
    }
}

#[test]
fn recompression_changes_only_the_codec() {
    let rules = Rules { log_append_time: Some(CREATED), ..Rules::ANYTHING };
    let plain = ValidBatch::check(&sent(sample()), &rules).unwrap();
    for (from, body) in compressed_forms(&plain.body) {
        let original = ValidBatch::check(&with_body(from, body), &rules).unwrap();
        for to in [Codec::None, Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::Zstd] {
            let changed = original.clone().recompress(to, usize::MAX).unwrap();
            assert_eq!(check(&changed.parts().concat().into()).unwrap().header().codec(), Ok(to));
            assert_eq!(changed.parts() == original.parts(), from == to);
            assert_eq!(changed.recompress(Codec::None, usize::MAX).unwrap().parts(), plain.parts());
        }
    }
}

#[test]
fn a_bad_batch_gets_kafkas_error_code() {
    let good = sent(sample());
    let mut flipped = good.to_vec();
    flipped[70] ^= 1;
    let mut overcounted = sample();
    overcounted.set(at::RECORD_COUNT, &3_i32.to_be_bytes());
    overcounted.set(at::LAST_OFFSET_DELTA, &2_i32.to_be_bytes());

    let cases = [
        ("a flipped bit", flipped.into(), ErrorCode::CorruptMessage),
        ("no batch", Bytes::new(), ErrorCode::InvalidRecord),
        ("two batches", good.repeat(2).into(), ErrorCode::InvalidRecord),
        ("a base offset", with_field(at::BASE_OFFSET, &[1]), ErrorCode::InvalidRecord),
        ("an old format", with_field(at::MAGIC, &[1]), ErrorCode::InvalidRecord),
        ("a control batch", with_field(at::ATTRIBUTES, &[0, 0x20]), ErrorCode::InvalidRecord),
        (
            "a count beside the range",
            with_field(at::RECORD_COUNT, &[0, 0, 0, 1]),
            ErrorCode::InvalidRecord,
        ),
        ("fewer records than counted", sent(overcounted), ErrorCode::InvalidRecord),
        (
            "a producer without a sequence",
            with_field(at::PRODUCER_ID, &[0; 8]),
            ErrorCode::InvalidRecord,
        ),
    ];
    for (case, records, code) in cases {
        assert_eq!(check(&records).unwrap_err().code(), code, "{case}");
    }
}

#[test]
fn the_maximum_timestamp_comes_from_the_records() {
    let valid = check(&with_field(at::MAX_TIMESTAMP, &[0xff; 8])).unwrap();
    assert_eq!(valid.header().max_timestamp(), CREATED);
    valid.batch().verify().unwrap();
}

#[test]
fn timestamps_are_limited_unless_the_brokers_time_replaces_them() {
    let now = Moment::from_millis(9000);
    let strict = Rules { timestamps: now..=now, ..Rules::ANYTHING };
    let refused = ValidBatch::check(&sent(sample()), &strict).unwrap_err();
    assert_eq!((refused.code(), refused.record_index()), (ErrorCode::InvalidTimestamp, Some(0)));

    let stamped =
        ValidBatch::check(&sent(sample()), &Rules { log_append_time: Some(now), ..strict })
            .unwrap();
    stamped.batch().verify().unwrap();
    assert_eq!(stamped.batch().find_map(|record| Some(record.timestamp)), Ok(Some(now)));
}

#[test]
fn decompression_stops_at_its_limit() {
    let frame = zstd::bulk::compress(&vec![0; 1 << 20], 1).unwrap();
    let bomb = with_body(Codec::Zstd, frame.repeat(4096));
    assert_eq!(check(&bomb).unwrap_err(), BatchError::TooLargeDecompressed);

    let liar = with_body(Codec::Snappy, vec![0xff, 0xff, 0xff, 0x1f, 0]);
    assert!(matches!(check(&liar), Err(BatchError::Decompression(_))));
}

#[test]
fn a_damaged_body_is_refused_or_reads_whole() {
    let mut random = fastrand::Rng::with_seed(2);
    let forms = compressed_forms(&sample().body);
    let mut refused = 0;
    for _ in 0..5000 {
        let (codec, mut body) = random.choice(&forms).unwrap().clone();
        let position = random.usize(..body.len());
        body[position] = random.u8(..);
        match check(&with_body(codec, body)) {
            Ok(valid) => valid.batch().for_each(|_| ()).unwrap(),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 2000, "{refused} refused");
}

#[test]
fn sequences_wrap_to_zero() {
    assert_eq!(Sequence(i32::MAX).after(1), Sequence(0));
    assert_eq!(Sequence(i32::MAX - 1).after(5), Sequence(3));
}

#[test]
fn a_marker_has_kafkas_bytes_and_no_client_may_send_one() {
    let marker = Marker {
        producer: ProducerId(7),
        epoch: 2,
        outcome: Outcome::Commit,
        coordinator_epoch: 9,
    };
    let batch = marker.to_batch(CREATED);
    assert_eq!(batch.body[..], [32, 0, 0, 0, 8, 0, 0, 0, 1, 12, 0, 0, 0, 0, 0, 9, 0]);
    assert_eq!((batch.batch().marker(), sample().batch().marker()), (Some(marker), None));
    assert_eq!(check(&sent(batch)).unwrap_err().code(), ErrorCode::InvalidRecord);
}

#[test]
fn a_batch_that_loses_records_keeps_its_range_its_codec_and_the_others_as_they_were() {
    let horizon = Some(Moment::from_millis(99_000));
    for (codec, body) in compressed_forms(&sample().body) {
        let original = check(&with_body(codec, body)).unwrap();
        let kept = original.batch().retain(horizon, |record| record.key.is_some()).unwrap();
        kept.batch().verify().unwrap();
        let mut seen = Vec::new();
        kept.batch()
            .for_each(|r| seen.push((r.offset.get(), r.timestamp, r.headers().count())))
            .unwrap();
        assert_eq!(seen, [(0, CREATED, 2)]);
        assert_eq!((kept.header().codec(), kept.header().delete_horizon()), (Ok(codec), horizon));

        let empty = kept.batch().retain(None, |_| false).unwrap();
        assert_eq!(
            (empty.header().size(), empty.header().end_offset()),
            (HEADER_BYTES, Offset::ZERO + 2)
        );
    }
}
