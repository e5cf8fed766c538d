//! Declares messages in Kafka's flexible encoding.

use anyhow::{Context, Result};
use bytes::Bytes;
use kafka_protocol::protocol::StrBytes;
use kafka_protocol::protocol::buf::{ByteBuf, ByteBufMut};
use uuid::Uuid;

/// Anything that a message holds. Nothing is allocated for a count before its items are read.
pub trait Field: Sized {
    fn take(from: &mut impl ByteBuf, version: i16) -> Result<Self>;

    /// Hands its bytes to `put`, in order.
    fn give(&self, version: i16, put: &mut impl FnMut(&[u8]));
}

macro_rules! integers {
    ($($integer:ty: $take:ident),+) => {$(
        impl Field for $integer {
            fn take(from: &mut impl ByteBuf, _: i16) -> Result<Self> {
                Ok(from.$take()?)
            }

            fn give(&self, _: i16, put: &mut impl FnMut(&[u8])) {
                put(&self.to_be_bytes());
            }
        }
    )+};
}

integers!(i8: try_get_i8, i16: try_get_i16, i32: try_get_i32, i64: try_get_i64);

impl Field for bool {
    fn take(from: &mut impl ByteBuf, version: i16) -> Result<Self> {
        Ok(i8::take(from, version)? != 0)
    }

    fn give(&self, _: i16, put: &mut impl FnMut(&[u8])) {
        put(&[u8::from(*self)]);
    }
}

impl Field for Uuid {
    fn take(from: &mut impl ByteBuf, _: i16) -> Result<Self> {
        Ok(Self::from_u128(from.try_get_u128()?))
    }

    fn give(&self, _: i16, put: &mut impl FnMut(&[u8])) {
        put(self.as_bytes());
    }
}

/// What follows its own length, and so can be null.
pub trait Counted: Sized {
    fn count(&self) -> usize;

    fn take_counted(from: &mut impl ByteBuf, count: usize, version: i16) -> Result<Self>;

    fn give_counted(&self, version: i16, put: &mut impl FnMut(&[u8]));
}

impl Counted for Bytes {
    fn count(&self) -> usize {
        self.len()
    }

    fn take_counted(from: &mut impl ByteBuf, count: usize, _: i16) -> Result<Self> {
        Ok(from.try_get_bytes(count)?)
    }

    fn give_counted(&self, _: i16, put: &mut impl FnMut(&[u8])) {
        put(self);
    }
}

impl Counted for StrBytes {
    fn count(&self) -> usize {
        self.len()
    }

    fn take_counted(from: &mut impl ByteBuf, count: usize, _: i16) -> Result<Self> {
        Ok(Self::from_utf8(from.try_get_bytes(count)?)?)
    }

    fn give_counted(&self, _: i16, put: &mut impl FnMut(&[u8])) {
        put(self.as_bytes());
    }
}

impl<T: Field> Counted for Vec<T> {
    fn count(&self) -> usize {
        self.len()
    }

    fn take_counted(from: &mut impl ByteBuf, count: usize, version: i16) -> Result<Self> {
        (0..count).map(|_| T::take(from, version)).collect()
    }

    fn give_counted(&self, version: i16, put: &mut impl FnMut(&[u8])) {
        self.iter().for_each(|item| item.give(version, put));
    }
}

impl<T: Counted> Field for Option<T> {
    fn take(from: &mut impl ByteBuf, version: i16) -> Result<Self> {
        let count = take_varint(from)?.checked_sub(1);
        count.map(|count| T::take_counted(from, count, version)).transpose()
    }

    fn give(&self, version: i16, put: &mut impl FnMut(&[u8])) {
        give_varint(self.as_ref().map_or(0, |it| it.count() + 1), put);
        self.iter().for_each(|it| it.give_counted(version, put));
    }
}

impl<T: Counted> Field for T {
    fn take(from: &mut impl ByteBuf, version: i16) -> Result<Self> {
        <Option<T> as Field>::take(from, version)?.context("a field that cannot be null is null")
    }

    fn give(&self, version: i16, put: &mut impl FnMut(&[u8])) {
        give_varint(self.count() + 1, put);
        self.give_counted(version, put);
    }
}

fn take_varint(from: &mut impl ByteBuf) -> Result<usize> {
    let mut value = 0;
    for shift in [0, 7, 14, 21, 28] {
        let byte = from.try_get_u8()?;
        value |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    anyhow::bail!("a varint has over five bytes")
}

fn give_varint(mut value: usize, put: &mut impl FnMut(&[u8])) {
    while value >= 0x80 {
        put(&[value as u8 | 0x80]);
        value >>= 7;
    }
    put(&[value as u8]);
}

pub fn skip_tagged_fields(from: &mut impl ByteBuf) -> Result<()> {
    for _ in 0..take_varint(from)? {
        let (_tag, length) = (take_varint(from)?, take_varint(from)?);
        from.try_get_bytes(length)?;
    }
    Ok(())
}

pub fn encode(message: &impl Field, version: i16, to: &mut impl ByteBufMut) {
    message.give(version, &mut |bytes| to.put_slice(bytes));
}

pub fn size(message: &impl Field, version: i16) -> usize {
    let mut size = 0;
    message.give(version, &mut |bytes| size += bytes.len());
    size
}

/// A field that ends in `=> N` is there from version N on.
macro_rules! structs {
    ($(
        $(#[$meta:meta])*
        $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty $(=> $since:literal)?,)+ }
    )+) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name {
            $($(#[$doc])* pub $field: $type,)+
        }

        impl schema::Field for $name {
            fn take(from: &mut impl ByteBuf, version: i16) -> Result<Self> {
                let mut it = Self::default();
                $(if true $(&& version >= $since)? {
                    it.$field = schema::Field::take(from, version)?;
                })+
                schema::skip_tagged_fields(from).map(|()| it)
            }

            fn give(&self, version: i16, put: &mut impl FnMut(&[u8])) {
                $(if true $(&& version >= $since)? {
                    self.$field.give(version, put);
                })+
                put(&[0]);
            }
        }
    )+};
}

/// Makes declared structs the request and the response of an API.
macro_rules! apis {
    ($($key:ident $min:literal..=$max:literal: $request:ty => $response:ty;)+) => {$(
        apis!(@message $request, 2, $min, $max);
        apis!(@message $response, 1, $min, $max);

        impl Request for $request {
            const KEY: i16 = ApiKey::$key as i16;
            type Response = $response;
        }
    )+};
    (@message $message:ty, $header:literal, $min:literal, $max:literal) => {
        impl Message for $message {
            const VERSIONS: VersionRange = VersionRange { min: $min, max: $max };
            const DEPRECATED_VERSIONS: Option<VersionRange> = None;
        }

        impl HeaderVersion for $message {
            fn header_version(_: i16) -> i16 {
                $header
            }
        }

        impl Decodable for $message {
            fn decode<B: ByteBuf>(from: &mut B, version: i16) -> Result<Self> {
                schema::Field::take(from, version)
            }
        }

        impl Encodable for $message {
            fn encode<B: ByteBufMut>(&self, to: &mut B, version: i16) -> Result<()> {
                schema::encode(self, version, to);
                Ok(())
            }

            fn compute_size(&self, version: i16) -> Result<usize> {
                Ok(schema::size(self, version))
            }
        }
    };
}

pub(super) use {apis, structs};
