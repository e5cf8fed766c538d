//! Decodes batches, and panics on one that is not sound.

use std::iter;

use bytes::{Buf, Bytes};

use super::{Batch, CODEC_MASK, Codec, LENGTH_END, Producer, Record};

/// The whole batches in `bytes`. A fetch may end in part of one, which clients discard.
pub fn read_all(mut bytes: Bytes) -> Vec<Batch> {
    let next = || {
        let length = LENGTH_END + bytes.get(LENGTH_END - 4..LENGTH_END)?.get_u32() as usize;
        (length <= bytes.len()).then(|| read_batch(bytes.split_to(length)))
    };
    iter::from_fn(next).collect()
}

fn read_batch(mut bytes: Bytes) -> Batch {
    let base_offset = bytes.get_i64();
    let _length = bytes.get_i32();
    let leader_epoch = bytes.get_i32();
    let magic = bytes.get_i8();
    assert_eq!(bytes.get_u32(), crc32c::crc32c(&bytes), "the CRC of batch {base_offset}");
    let attributes = bytes.get_i16();
    let last_offset_delta = bytes.get_i32();
    let base_timestamp = bytes.get_i64();
    let max_timestamp = bytes.get_i64();
    let producer = Producer { id: bytes.get_i64(), epoch: bytes.get_i16() };
    let base_sequence = bytes.get_i32();
    let record_count = bytes.get_i32();

    let codec = Codec::detect(attributes & CODEC_MASK, &bytes);
    let mut plain = Bytes::from(codec.decompress(&bytes));
    let records = (0..record_count).map(|_| read_record(&mut plain, base_timestamp)).collect();
    assert!(plain.is_empty(), "batch {base_offset} has bytes after its last record");
    Batch {
        base_offset,
        leader_epoch,
        magic,
        codec,
        flags: attributes & !CODEC_MASK,
        last_offset_delta,
        max_timestamp,
        producer,
        base_sequence,
        record_count,
        records,
    }
}

fn read_record(plain: &mut Bytes, base_timestamp: i64) -> Record {
    let body = &mut get_bytes(plain).expect("a record");
    let _attributes = body.get_i8();
    let record = Record {
        timestamp: base_timestamp.wrapping_add(get_varint(body)),
        offset_delta: get_varint(body) as i32,
        key: get_bytes(body),
        value: get_bytes(body),
        headers: (0..get_varint(body))
            .map(|_| (get_bytes(body).expect("a header key"), get_bytes(body)))
            .collect(),
    };
    assert!(body.is_empty(), "a record has bytes after its last header");
    record
}

fn get_bytes(bytes: &mut Bytes) -> Option<Bytes> {
    usize::try_from(get_varint(bytes)).ok().map(|length| bytes.split_to(length))
}

fn get_varint(bytes: &mut Bytes) -> i64 {
    let mut zigzag = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = bytes.get_u8();
        zigzag |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
    }
    (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)
}
