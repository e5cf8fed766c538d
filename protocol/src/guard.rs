//! Decodes untrusted messages with `kafka-protocol`, which would otherwise allocate whatever an
//! array's count asks for and so abort the process.
//!
//! The decoder reads through a buffer that cannot tell a count from any other number. So it hands
//! out a small stand-in for each number that is too large to be a true count, and then watches:
//!
//! - If the decoder next asks for bytes, the number was a length, and it gets the true length.
//! - If it was an `i32` count, the stand-in still exceeds what the message holds: decoding fails.
//! - If it was an `i32` value, decoding succeeds. That proves all counts true, so the message is
//!   decoded again without the guard.
//! - A large varint that is not a length is refused.

use std::ops::Range;

use bytes::{Buf, Bytes, TryGetError};
use kafka_protocol::protocol::buf::{ByteBuf, NotEnoughBytesError};
use kafka_protocol::protocol::{Decodable, Request};

use crate::varint;

/// The most fields that one message may have. A fetch of 100,000 partitions has about 700,000.
pub const MAX_FIELDS: usize = 1 << 20;

/// Varints up to this pass whatever the message's size, since they may be the tags of fields.
const MAX_TAG: usize = 1024;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the message has more than {MAX_FIELDS} fields")]
    TooManyFields,
    #[error("a count in the message is larger than the message")]
    FalseCount,
    #[error("the message is malformed: {0}")]
    Malformed(String),
}

/// Decodes a request's body. Bytes after its last field are ignored, as Kafka ignores them.
pub fn decode_request<R: Request>(body: Bytes, version: i16) -> Result<R, DecodeError> {
    // Flexible versions count in varints alone, which spares them the second pass.
    let i32_counts = R::header_version(version) < 2;
    decode_guarded(body, version, i32_counts)
}

/// Decodes any message, such as a peer's response or data that a client embedded in a request.
pub fn decode<M: Decodable>(body: Bytes, version: i16) -> Result<M, DecodeError> {
    decode_guarded(body, version, true)
}

fn decode_guarded<M: Decodable>(
    mut body: Bytes,
    version: i16,
    i32_counts: bool,
) -> Result<M, DecodeError> {
    let malformed = |error| DecodeError::Malformed(format!("{error:#}").trim().to_owned());
    let mut guard = Guard::new(body.clone(), i32_counts);
    let decoded = M::decode(&mut guard, version);
    guard.settle();
    match decoded {
        _ if guard.false_count => Err(DecodeError::FalseCount),
        Err(_) if guard.fields_left == 0 => Err(DecodeError::TooManyFields),
        Ok(_) if guard.altered_value => M::decode(&mut body, version).map_err(malformed),
        decoded => decoded.map_err(malformed),
    }
}

struct Guard {
    input: Bytes,
    i32_counts: bool,
    fields_left: usize,
    /// Set from handing out a stand-in until the next read shows what the number was.
    stand_in: Option<StandIn>,
    altered_value: bool,
    false_count: bool,
}

/// A number that was replaced, with how much larger the true one is.
enum StandIn {
    Fixed(usize),
    Varint(usize),
}

impl Guard {
    fn new(input: Bytes, i32_counts: bool) -> Self {
        let fields_left = MAX_FIELDS;
        Self {
            input,
            i32_counts,
            fields_left,
            stand_in: None,
            altered_value: false,
            false_count: false,
        }
    }

    /// The smallest count that cannot be true: each element takes a byte and a field.
    fn impossible_count(&self) -> usize {
        self.input.len().min(MAX_FIELDS) + 1
    }

    /// Concludes that the last stand-in, if any, was not a length.
    fn settle(&mut self) {
        match self.stand_in.take() {
            Some(StandIn::Fixed(_)) => self.altered_value = true,
            Some(StandIn::Varint(_)) => (self.false_count, self.fields_left) = (true, 0),
            None => {}
        }
    }

    fn count_field(&mut self) {
        self.settle();
        self.fields_left = self.fields_left.saturating_sub(1);
    }

    fn require(&self, requested: usize) -> Result<(), TryGetError> {
        let available = self.remaining();
        if available < requested { Err(TryGetError { requested, available }) } else { Ok(()) }
    }
}

impl Buf for Guard {
    fn remaining(&self) -> usize {
        self.chunk().len()
    }

    fn chunk(&self) -> &[u8] {
        if self.fields_left == 0 { &[] } else { &self.input }
    }

    fn advance(&mut self, count: usize) {
        self.count_field();
        self.input.advance(count);
    }

    /// Reads a boolean or one byte of a varint. The tail of a small varint is smaller still, so
    /// only a first byte is ever replaced.
    fn try_get_u8(&mut self) -> Result<u8, TryGetError> {
        let mut rest = self.chunk();
        let unfinished = TryGetError { requested: rest.len() + 1, available: rest.len() };
        let value = varint::take_unsigned::<5>(&mut rest).ok_or(unfinished)?;
        let value = usize::try_from(value).unwrap_or(usize::MAX);
        if value <= self.impossible_count().max(MAX_TAG) {
            let byte = self.input[0];
            self.advance(1);
            return Ok(byte);
        }
        self.advance(self.input.len() - rest.len());
        self.stand_in = Some(StandIn::Varint(value - 1));
        Ok(1)
    }

    fn try_get_i32(&mut self) -> Result<i32, TryGetError> {
        self.require(4)?;
        self.count_field();
        let value = self.input.get_i32();
        let ceiling = self.impossible_count();
        match usize::try_from(value) {
            Ok(value) if self.i32_counts && ceiling < value => {
                self.stand_in = Some(StandIn::Fixed(value - ceiling));
                Ok(ceiling as i32)
            }
            _ => Ok(value),
        }
    }
}

impl ByteBuf for Guard {
    fn peek_bytes(&mut self, range: Range<usize>) -> Bytes {
        self.input.slice(range)
    }

    fn get_bytes(&mut self, size: usize) -> Bytes {
        self.count_field();
        self.input.split_to(size)
    }

    fn try_get_bytes(&mut self, size: usize) -> Result<Bytes, NotEnoughBytesError> {
        let size = match self.stand_in.take() {
            Some(StandIn::Fixed(excess) | StandIn::Varint(excess)) => size.saturating_add(excess),
            None => size,
        };
        self.require(size).map_err(|_| NotEnoughBytesError)?;
        Ok(self.get_bytes(size))
    }
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
    use kafka_protocol::messages::{DeleteGroupsRequest, GroupId, MetadataRequest, ProduceRequest};
    use kafka_protocol::protocol::Encodable;

    use super::*;

    fn encode(message: &impl Encodable, version: i16) -> Bytes {
        let mut body = Vec::new();
        message.encode(&mut body, version).unwrap();
        body.into()
    }

    fn produce(record_bytes: usize) -> ProduceRequest {
        let records =
            PartitionProduceData::default().with_records(Some(vec![7; record_bytes].into()));
        let topic = TopicProduceData::default().with_partition_data(vec![records; 2]);
        ProduceRequest::default().with_timeout_ms(i32::MAX).with_topic_data(vec![topic])
    }

    #[test]
    fn large_values_and_long_byte_fields_come_through_unchanged() {
        for version in 3..=13 {
            for record_bytes in [0, 200, 3 * MAX_FIELDS] {
                let request = produce(record_bytes);
                let decoded = decode_request::<ProduceRequest>(encode(&request, version), version);
                assert!(decoded == Ok(request), "v{version} with {record_bytes} bytes");
            }
        }
    }

    #[test]
    fn a_count_of_billions_is_refused() {
        let classic = decode_request::<MetadataRequest>(Bytes::from_static(b"\x7f\xff\xff\xff"), 1);
        assert!(matches!(classic, Err(DecodeError::Malformed(_))), "{classic:?}");

        let flexible = Bytes::from_static(b"\xff\xff\xff\xff\x07\0\0\0");
        assert_eq!(decode_request::<MetadataRequest>(flexible, 12), Err(DecodeError::FalseCount));
    }

    #[test]
    fn a_true_count_above_the_limit_is_refused() {
        let groups = vec![GroupId::default(); MAX_FIELDS + 2];
        let body = encode(&DeleteGroupsRequest::default().with_groups_names(groups), 0);
        assert_eq!(decode_request::<DeleteGroupsRequest>(body, 0), Err(DecodeError::TooManyFields));
    }

    #[test]
    fn whatever_the_guard_accepts_the_plain_decoder_reads_alike() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut accepted = 0;
        for _ in 0..20_000 {
            let version = random.i16(3..=13);
            let mut body = encode(&produce(5), version).to_vec();
            let start = random.usize(..body.len());
            for byte in body.iter_mut().skip(start).take(random.usize(1..6)) {
                *byte = random.choice([0, 1, 0x7f, 0x80, 0xff]).unwrap();
            }
            let mut body = Bytes::from(body);
            if let Ok(request) = decode_request::<ProduceRequest>(body.clone(), version) {
                assert_eq!(request, ProduceRequest::decode(&mut body, version).unwrap());
                accepted += 1;
            }
        }
        assert!((1000..19_000).contains(&accepted), "{accepted} accepted");
    }
}
