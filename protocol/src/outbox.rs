//! Responses on their way to a socket: encoded fields, around records that are never copied.

use std::collections::VecDeque;
use std::io::IoSlice;
use std::ops::Range;

use bytes::buf::UninitSlice;
use bytes::{Buf, BufMut, Bytes, BytesMut};
use kafka_protocol::protocol::buf::ByteBufMut;
use kafka_protocol::protocol::{Encodable, HeaderVersion};

#[derive(Debug, thiserror::Error)]
#[error("cannot encode the response: {0}")]
pub struct EncodeError(String);

/// Whole frames, as pieces for a vectored write. Drain it through [`Buf`].
#[derive(Debug, Default)]
pub struct Outbox {
    pieces: VecDeque<Bytes>,
    /// Encoded bytes that follow the last piece.
    tail: BytesMut,
    piece_bytes: usize,
    /// The encoded bytes that have become pieces.
    spliced_bytes: usize,
}

impl Outbox {
    /// Adds one frame. `shared` lists, in the message's order, the byte fields to send from where
    /// they are. After an error the outbox may end in a partial frame, and must not be sent.
    pub fn push<M: Encodable + HeaderVersion>(
        &mut self,
        correlation_id: i32,
        message: &M,
        version: i16,
        shared: &[Bytes],
    ) -> Result<(), EncodeError> {
        let failed = |error| EncodeError(format!("{error:#}"));
        let no_tagged_fields: &[u8] = if M::header_version(version) == 0 { &[] } else { &[0] };
        let length = 4 + no_tagged_fields.len() + message.compute_size(version).map_err(failed)?;
        let prefix = i32::try_from(length).map_err(|_| EncodeError(format!("{length} bytes")))?;

        self.tail.reserve((4 + length).saturating_sub(shared.iter().map(Bytes::len).sum()));
        self.tail.put_i32(prefix);
        self.tail.put_i32(correlation_id);
        self.tail.put_slice(no_tagged_fields);
        message.encode(&mut Splicer { outbox: self, shared }, version).map_err(failed)
    }

    /// Adds a frame without a header, as SASL's first version sends its tokens.
    pub fn push_bare(&mut self, token: &[u8]) {
        self.tail.put_u32(token.len() as u32);
        self.tail.put_slice(token);
    }

    /// How much was encoded, and not shared, since the outbox was last empty.
    pub fn encoded_bytes(&self) -> usize {
        self.spliced_bytes + self.tail.len()
    }

    fn splice(&mut self, piece: Bytes) {
        self.piece_bytes += self.tail.len() + piece.len();
        self.spliced_bytes += self.tail.len();
        if !self.tail.is_empty() {
            self.pieces.push_back(self.tail.split().freeze());
        }
        self.pieces.push_back(piece);
    }
}

impl Buf for Outbox {
    fn remaining(&self) -> usize {
        self.piece_bytes + self.tail.len()
    }

    fn chunk(&self) -> &[u8] {
        self.pieces.front().map_or(&self.tail, |piece| piece)
    }

    fn chunks_vectored<'a>(&'a self, slots: &mut [IoSlice<'a>]) -> usize {
        let tail = Some(&self.tail[..]).filter(|tail| !tail.is_empty());
        let chunks = self.pieces.iter().map(|piece| &piece[..]).chain(tail);
        slots.iter_mut().zip(chunks).map(|(slot, chunk)| *slot = IoSlice::new(chunk)).count()
    }

    fn advance(&mut self, mut count: usize) {
        while let Some(piece) = self.pieces.front_mut() {
            let sent = count.min(piece.len());
            piece.advance(sent);
            self.piece_bytes -= sent;
            count -= sent;
            if !piece.is_empty() {
                return;
            }
            self.pieces.pop_front();
        }
        self.spliced_bytes = 0;
        self.tail.advance(count);
    }
}

/// The encoder's target. It knows a shared field by its address, and keeps it instead of copying it.
struct Splicer<'a> {
    outbox: &'a mut Outbox,
    shared: &'a [Bytes],
}

#[expect(unsafe_code, reason = "`BufMut` is an unsafe trait")]
// SAFETY: the three methods that expose spare capacity pass straight to a `BytesMut`.
unsafe impl BufMut for Splicer<'_> {
    fn remaining_mut(&self) -> usize {
        self.outbox.tail.remaining_mut()
    }

    unsafe fn advance_mut(&mut self, count: usize) {
        // SAFETY: the caller has initialised `count` bytes of what `chunk_mut` returned.
        unsafe { self.outbox.tail.advance_mut(count) }
    }

    fn chunk_mut(&mut self) -> &mut UninitSlice {
        self.outbox.tail.chunk_mut()
    }

    fn put_slice(&mut self, source: &[u8]) {
        match self.shared.split_first() {
            Some((next, rest)) if !source.is_empty() && std::ptr::eq(source, &next[..]) => {
                self.outbox.splice(next.clone());
                self.shared = rest;
            }
            _ => self.outbox.tail.put_slice(source),
        }
    }
}

/// Only the record-batch encoder seeks, and no message uses it.
impl ByteBufMut for Splicer<'_> {
    fn offset(&self) -> usize {
        self.outbox.tail.offset()
    }

    fn seek(&mut self, offset: usize) {
        self.outbox.tail.seek(offset);
    }

    fn range(&mut self, range: Range<usize>) -> &mut [u8] {
        self.outbox.tail.range(range)
    }
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::fetch_response::{FetchableTopicResponse, PartitionData};
    use kafka_protocol::messages::{FetchResponse, ResponseHeader};
    use kafka_protocol::protocol::Message;

    use super::*;

    #[test]
    fn a_fetch_response_equals_the_plain_encoding_and_copies_no_records() {
        let shared = [Bytes::from(vec![1; 300]), Bytes::from(vec![2; 5])];
        let partitions = [shared[0].clone(), Bytes::new(), shared[1].clone()]
            .map(|records| PartitionData::default().with_records(Some(records)));
        let topic = FetchableTopicResponse::default().with_partitions(partitions.to_vec());
        let response = FetchResponse::default().with_responses(vec![topic]);

        for version in FetchResponse::VERSIONS.min..=FetchResponse::VERSIONS.max {
            let mut body = Vec::new();
            let header = ResponseHeader::default().with_correlation_id(9);
            header.encode(&mut body, FetchResponse::header_version(version)).unwrap();
            response.encode(&mut body, version).unwrap();
            let plain = [&(body.len() as i32).to_be_bytes()[..], &body].concat();

            let mut outbox = Outbox::default();
            outbox.push(9, &response, version, &shared).unwrap();
            outbox.push(9, &response, version, &shared).unwrap();

            let in_place = |piece: &&Bytes| shared.iter().any(|s| s.as_ptr() == piece.as_ptr());
            assert_eq!(outbox.pieces.iter().filter(in_place).count(), 4, "v{version}");
            assert_eq!(outbox.copy_to_bytes(outbox.remaining()), plain.repeat(2), "v{version}");
        }
    }
}
