//! The envelope of a request: its length prefix and its header.

use bytes::{Buf, Bytes};

use crate::varint;

/// The bytes of the length that precedes every frame.
pub const PREFIX_BYTES: usize = 4;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    #[error(
        "a request of {length} bytes is outside the limit of {limit} (socket.request.max.bytes, \
         or before a login sasl.server.max.receive.size)"
    )]
    Length { length: i32, limit: usize },
    #[error("the client speaks {0}, and this port speaks plain Kafka")]
    Foreign(&'static str),
    #[error("the request header is cut short")]
    Header,
}

/// The length of the frame that `buffered` starts with, or `None` until its prefix has arrived.
pub fn length(buffered: &[u8], limit: usize) -> Result<Option<usize>, FrameError> {
    let Some(&prefix) = buffered.first_chunk::<PREFIX_BYTES>() else { return Ok(None) };
    let length = i32::from_be_bytes(prefix);
    match usize::try_from(length) {
        Ok(bytes) if bytes <= limit => Ok(Some(bytes)),
        _ if matches!(&prefix, b"GET " | b"POST" | b"HEAD") => Err(FrameError::Foreign("HTTP")),
        _ if prefix.starts_with(&[0x16, 3]) => Err(FrameError::Foreign("TLS")),
        _ => Err(FrameError::Length { length, limit }),
    }
}

/// The part of a request header that all versions share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Heading {
    pub api_key: i16,
    pub version: i16,
    pub correlation_id: i32,
}

impl Heading {
    pub fn take(frame: &mut Bytes) -> Result<Self, FrameError> {
        if frame.len() < 8 {
            return Err(FrameError::Header);
        }
        Ok(Self {
            api_key: frame.get_i16(),
            version: frame.get_i16(),
            correlation_id: frame.get_i32(),
        })
    }
}

/// Takes the rest of the header, which follows the [`Heading`], and returns the client id in it.
pub fn take_client_id(frame: &mut Bytes, flexible: bool) -> Result<Bytes, FrameError> {
    let length = frame.try_get_i16().map_err(|_| FrameError::Header)?;
    let length = usize::try_from(length).unwrap_or(0);
    if frame.len() < length {
        return Err(FrameError::Header);
    }
    let client_id = frame.split_to(length);
    if flexible {
        let body = skip_tagged_fields(frame).ok_or(FrameError::Header)?;
        frame.advance(frame.len() - body.len());
    }
    Ok(client_id)
}

fn skip_tagged_fields(mut input: &[u8]) -> Option<&[u8]> {
    for _ in 0..varint::take_unsigned::<5>(&mut input)? {
        let _tag = varint::take_unsigned::<5>(&mut input)?;
        let size = varint::take_unsigned::<5>(&mut input)?;
        input = input.get(usize::try_from(size).ok()?..)?;
    }
    Some(input)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_is_checked_before_it_is_believed() {
        assert_eq!(length(&[0, 0, 0], 9), Ok(None));
        assert_eq!(length(&[0, 0, 0, 9], 9), Ok(Some(9)));
        assert_eq!(length(&[0, 0, 0, 10], 9), Err(FrameError::Length { length: 10, limit: 9 }));
        assert_eq!(length(&[0xff; 4], 9), Err(FrameError::Length { length: -1, limit: 9 }));
    }

    #[test]
    fn a_header_parses_whole_or_not_at_all() {
        let whole = Bytes::from_static(b"\0\x03\0\x0c\0\0\0\x07\0\x02me\x01\x09\x02xy");
        let parse = |mut frame: Bytes| {
            let heading = Heading::take(&mut frame)?;
            Ok((heading, take_client_id(&mut frame, true)?, frame.len()))
        };

        let heading = Heading { api_key: 3, version: 12, correlation_id: 7 };
        assert_eq!(parse(whole.clone()), Ok((heading, Bytes::from("me"), 0)));
        for cut in 0..whole.len() {
            assert_eq!(parse(whole.slice(..cut)), Err(FrameError::Header), "cut at {cut}");
        }
    }
}
