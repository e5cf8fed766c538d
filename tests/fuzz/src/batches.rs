//! The gate for produced batches, with each codec behind it.

use tierlog_protocol::batch::{
    self, BatchBuilder, Codec, Marker, Outcome, ProducerId, Rules, Sequence, ValidBatch,
};
use tierlog_protocol::{LeaderEpoch, Moment, Offset, crc};

const CODECS: [Codec; 5] = [Codec::None, Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::Zstd];
const RULES: Rules = Rules { max_decompressed_bytes: 1 << 20, ..Rules::ANYTHING };
const CHECKSUM: std::ops::Range<usize> = 17..21;

/// A batch that passes must pass unchanged from then on, and under another codec too.
pub fn run(input: &[u8]) -> bool {
    let check = |bytes: Vec<u8>| ValidBatch::check(&bytes.into(), &RULES);
    let Ok(batch) = check(with_true_checksums(input)) else { return false };
    assert_eq!(check(batch.parts().concat()).expect("it passed before").parts(), batch.parts());

    let in_codec = |batch: ValidBatch, codec| batch.recompress(codec, usize::MAX).expect("it fits");
    let other = in_codec(batch.clone(), CODECS[input.len() % CODECS.len()]);
    let other = check(other.parts().concat()).expect("a codec changes no record");
    assert_eq!(in_codec(other, Codec::None).parts(), in_codec(batch, Codec::None).parts());
    true
}

pub fn seeds() -> Vec<Vec<u8>> {
    let seed = |codec| sample(0).recompress(codec, usize::MAX).expect("it fits").parts().concat();
    CODECS.map(seed).into()
}

/// A segment with two epochs, and a transaction that is aborted.
pub fn segment() -> Vec<u8> {
    let outcome = Outcome::Abort;
    let marker = Marker { producer: ProducerId(1), epoch: 0, outcome, coordinator_epoch: 0 };
    let batches = [sample(0), sample(2), marker.to_batch(Moment::ZERO)];
    let (mut end, mut file) = (Offset::ZERO, Vec::new());
    for (mut batch, epoch) in batches.into_iter().zip([0, 0, 1]) {
        batch.stamp(end, LeaderEpoch::new(epoch).expect("it is not negative"));
        end = batch.header().end_offset();
        file.extend(batch.parts().concat());
    }
    file
}

/// Otherwise hardly any input would get past its first checksum.
pub fn with_true_checksums(input: &[u8]) -> Vec<u8> {
    let (mut output, mut start) = (input.to_vec(), 0);
    for batch in batch::split(input).flatten() {
        let bytes = &mut output[start..][..batch.header.size()];
        let checksum = crc::of(&bytes[CHECKSUM.end..]);
        bytes[CHECKSUM].copy_from_slice(&checksum.to_be_bytes());
        start += bytes.len();
    }
    output
}

fn sample(first: i32) -> ValidBatch {
    let builder = BatchBuilder::new(Moment::ZERO).with_producer(ProducerId(1), 0, Sequence(first));
    let mut builder = builder.transactional();
    builder.push(Some(b"key"), Some(&[7; 40]), &[]);
    builder.push(None, None, &[]);
    builder.finish().expect("it has records")
}
