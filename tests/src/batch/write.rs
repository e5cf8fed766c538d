//! Encodes a batch exactly as described, valid or not.

use bytes::{BufMut, Bytes};

use super::{Batch, CRC_END, LENGTH_END, Record};

impl Batch {
    pub fn encode(&self) -> Bytes {
        self.encode_around(&self.codec.compress(&self.plain_records()))
    }

    /// The records before compression.
    pub fn plain_records(&self) -> Vec<u8> {
        let mut plain = vec![];
        for record in &self.records {
            put_bytes(&mut plain, Some(&record.body(self.base_timestamp())));
        }
        plain
    }

    /// This batch's header before any `payload`, with a true length and CRC.
    pub fn encode_around(&self, payload: &[u8]) -> Bytes {
        let mut bytes = vec![];
        bytes.put_i64(self.base_offset);
        bytes.put_i32(0);
        bytes.put_i32(self.leader_epoch);
        bytes.put_i8(self.magic);
        bytes.put_u32(0);
        bytes.put_i16(self.flags | self.codec.id());
        bytes.put_i32(self.last_offset_delta);
        bytes.put_i64(self.base_timestamp());
        bytes.put_i64(self.max_timestamp);
        bytes.put_i64(self.producer.id);
        bytes.put_i16(self.producer.epoch);
        bytes.put_i32(self.base_sequence);
        bytes.put_i32(self.record_count);
        bytes.put_slice(payload);
        seal(&mut bytes);
        bytes.into()
    }

    fn base_timestamp(&self) -> i64 {
        self.records.first().map_or(-1, |record| record.timestamp)
    }
}

/// Makes the length and CRC of an encoded batch true, whatever else is wrong with it.
pub fn seal(batch: &mut [u8]) {
    let length = (batch.len() - LENGTH_END) as u32;
    let crc = crc32c::crc32c(&batch[CRC_END..]);
    batch[LENGTH_END - 4..LENGTH_END].copy_from_slice(&length.to_be_bytes());
    batch[CRC_END - 4..CRC_END].copy_from_slice(&crc.to_be_bytes());
}

impl Record {
    fn body(&self, base_timestamp: i64) -> Vec<u8> {
        let mut body = vec![0]; // A record's attributes are unused.
        put_varint(&mut body, self.timestamp - base_timestamp);
        put_varint(&mut body, self.offset_delta.into());
        put_bytes(&mut body, self.key.as_deref());
        put_bytes(&mut body, self.value.as_deref());
        put_varint(&mut body, self.headers.len() as i64);
        for (key, value) in &self.headers {
            put_bytes(&mut body, Some(key));
            put_bytes(&mut body, value.as_deref());
        }
        body
    }
}

fn put_bytes(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    put_varint(out, bytes.map_or(-1, |bytes| bytes.len() as i64));
    out.put_slice(bytes.unwrap_or_default());
}

fn put_varint(out: &mut Vec<u8>, value: i64) {
    let mut zigzag = ((value << 1) ^ (value >> 63)) as u64;
    while 0x80 <= zigzag {
        out.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
}
