//! The compression of a batch's records.

use std::io::{Read, Write};

use bytes::{Buf, BufMut};

/// Opens a stream of the JVM's snappy library. Its version and the oldest compatible one follow.
const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";
const XERIAL_VERSION: i32 = 1;
const XERIAL_BLOCK_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    None,
    Gzip,
    /// One raw block, as librdkafka sends it.
    Snappy,
    /// Framed blocks, as the Java client sends them.
    XerialSnappy,
    Lz4,
    Zstd,
}

impl Codec {
    pub const ALL: [Self; 6] =
        [Self::None, Self::Gzip, Self::Snappy, Self::XerialSnappy, Self::Lz4, Self::Zstd];

    pub(super) fn id(self) -> i16 {
        match self {
            Self::None => 0,
            Self::Gzip => 1,
            Self::Snappy | Self::XerialSnappy => 2,
            Self::Lz4 => 3,
            Self::Zstd => 4,
        }
    }

    pub(super) fn detect(id: i16, payload: &[u8]) -> Self {
        match Self::ALL.into_iter().find(|codec| codec.id() == id).expect("a known codec") {
            Self::Snappy if payload.starts_with(XERIAL_MAGIC) => Self::XerialSnappy,
            codec => codec,
        }
    }

    pub fn compress(self, plain: &[u8]) -> Vec<u8> {
        match self {
            Self::None => plain.to_vec(),
            Self::Gzip => {
                let mut gzip = flate2::write::GzEncoder::new(vec![], flate2::Compression::fast());
                gzip.write_all(plain).unwrap();
                gzip.finish().unwrap()
            }
            Self::Snappy => snap::raw::Encoder::new().compress_vec(plain).unwrap(),
            Self::XerialSnappy => {
                let mut framed = XERIAL_MAGIC.to_vec();
                framed.extend(XERIAL_VERSION.to_be_bytes().repeat(2));
                for block in plain.chunks(XERIAL_BLOCK_BYTES) {
                    let block = Self::Snappy.compress(block);
                    framed.put_u32(block.len() as u32);
                    framed.extend(block);
                }
                framed
            }
            Self::Lz4 => {
                let mut lz4 = lz4_flex::frame::FrameEncoder::new(vec![]);
                lz4.write_all(plain).unwrap();
                lz4.finish().unwrap()
            }
            Self::Zstd => zstd::encode_all(plain, 1).unwrap(),
        }
    }

    pub(super) fn decompress(self, payload: &[u8]) -> Vec<u8> {
        match self {
            Self::None => payload.to_vec(),
            Self::Gzip => drain(flate2::read::GzDecoder::new(payload)),
            Self::Snappy => snap::raw::Decoder::new().decompress_vec(payload).unwrap(),
            Self::XerialSnappy => {
                let (mut blocks, mut plain) = (&payload[XERIAL_MAGIC.len()..], vec![]);
                let _versions = blocks.get_u64();
                while blocks.has_remaining() {
                    let length = blocks.get_u32() as usize;
                    plain.extend(Self::Snappy.decompress(&blocks.copy_to_bytes(length)));
                }
                plain
            }
            Self::Lz4 => drain(lz4_flex::frame::FrameDecoder::new(payload)),
            Self::Zstd => zstd::decode_all(payload).unwrap(),
        }
    }
}

fn drain(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = vec![];
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}
