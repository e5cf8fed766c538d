//! One record, borrowed from a batch's decompressed body.

use super::Header;
use crate::{Moment, Offset, varint};

/// A header's name and value.
pub type RecordHeader<'a> = (&'a [u8], Option<&'a [u8]>);

#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub offset: Offset,
    pub timestamp: Moment,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    headers: &'a [u8],
    /// The encoded fields from the offset on.
    pub(super) after_timestamp: &'a [u8],
}

impl<'a> Record<'a> {
    /// Takes a record off the front of `body`; `None` if any length in it is wrong.
    #[inline]
    pub(super) fn take(body: &mut &'a [u8], batch: Header<'_>) -> Option<Self> {
        let mut rest = take_bytes(body)??;
        let _attributes = rest.split_off_first()?;
        let created = batch.base_timestamp().wrapping_add(varint::take_i64(&mut rest)?);
        let after_timestamp = rest;
        let offset = batch.base_offset() + take_count(&mut rest)?;
        let (key, value) = (take_bytes(&mut rest)?, take_bytes(&mut rest)?);

        let header_count = take_count(&mut rest)?;
        let headers = rest;
        for _ in 0..header_count {
            take_header(&mut rest)?;
        }
        let timestamp = batch.log_append_time().unwrap_or(Moment::from_millis(created));
        rest.is_empty().then_some(Self { offset, timestamp, key, value, headers, after_timestamp })
    }

    /// About what it takes in a batch.
    pub fn size(&self) -> usize {
        self.after_timestamp.len()
    }

    pub fn headers(&self) -> impl Iterator<Item = RecordHeader<'a>> + use<'a> {
        let mut rest = self.headers;
        std::iter::from_fn(move || take_header(&mut rest))
    }
}

#[inline]
fn take_header<'a>(input: &mut &'a [u8]) -> Option<RecordHeader<'a>> {
    Some((take_bytes(input)??, take_bytes(input)?))
}

#[inline]
fn take_count(input: &mut &[u8]) -> Option<u32> {
    varint::take_i32(input)?.try_into().ok()
}

/// The outer `None` is malformed input; the inner one is Kafka's null.
#[inline]
fn take_bytes<'a>(input: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match usize::try_from(varint::take_i32(input)?) {
        Ok(length) => input.split_off(..length).map(Some),
        Err(_) => Some(None),
    }
}
