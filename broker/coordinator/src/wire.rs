//! Kafka's primitive encodings, as the coordinators' records use them.

use bytes::BufMut;

use crate::Text;

/// Why bytes could not be read as a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error("the record is malformed")]
    Malformed,

    #[error("{what} has version {version}, which this release of Tierlog cannot read")]
    UnknownVersion { what: &'static str, version: i16 },
}

use FormatError::Malformed;

/// Reads untrusted bytes. No length is believed before the bytes are seen to be there.
pub struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], FormatError> {
        self.take(N)?.try_into().map_err(|_| Malformed)
    }

    pub fn i16(&mut self) -> Result<i16, FormatError> {
        self.array().map(i16::from_be_bytes)
    }

    pub fn i32(&mut self) -> Result<i32, FormatError> {
        self.array().map(i32::from_be_bytes)
    }

    pub fn i64(&mut self) -> Result<i64, FormatError> {
        self.array().map(i64::from_be_bytes)
    }

    /// An array's length or a duration: an `i32` that is not negative.
    pub fn count(&mut self) -> Result<u32, FormatError> {
        self.i32()?.try_into().map_err(|_| Malformed)
    }

    pub fn varint(&mut self) -> Result<u32, FormatError> {
        let mut value = 0_u64;
        for shift in [0, 7, 14, 21, 28] {
            let [byte] = self.array()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return value.try_into().map_err(|_| Malformed);
            }
        }
        Err(Malformed)
    }

    /// Reads a version, which must be `known`.
    pub fn version(&mut self, what: &'static str, known: i16) -> Result<(), FormatError> {
        match self.i16()? {
            version if version == known => Ok(()),
            version => Err(FormatError::UnknownVersion { what, version }),
        }
    }

    pub fn bytes(&mut self) -> Result<&'a [u8], FormatError> {
        let length = self.i32()?;
        self.take(length)
    }

    pub fn str(&mut self) -> Result<&'a str, FormatError> {
        let length = self.i16()?;
        self.utf8(length)
    }

    pub fn text(&mut self) -> Result<Text, FormatError> {
        self.nullable_text()?.ok_or(Malformed)
    }

    pub fn nullable_text(&mut self) -> Result<Option<Text>, FormatError> {
        match self.i16()? {
            -1 => Ok(None),
            length => self.utf8(length).map(Text::new),
        }
    }

    pub fn compact_text(&mut self) -> Result<Text, FormatError> {
        let length = self.varint()?.checked_sub(1).ok_or(Malformed)?;
        Text::new(self.utf8(length)?).ok_or(Malformed)
    }

    pub fn compact_nullable_text(&mut self) -> Result<Option<Text>, FormatError> {
        let Some(length) = self.varint()?.checked_sub(1) else { return Ok(None) };
        Text::new(self.utf8(length)?).ok_or(Malformed).map(Some)
    }

    pub fn nullable_bytes(&mut self) -> Result<Option<&'a [u8]>, FormatError> {
        match self.i32()? {
            -1 => Ok(None),
            length => self.take(length).map(Some),
        }
    }

    pub fn compact_bytes(&mut self) -> Result<&'a [u8], FormatError> {
        let length = self.varint()?.checked_sub(1).ok_or(Malformed)?;
        self.take(length)
    }

    /// A null array reads as an empty one.
    pub fn compact_array<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T, FormatError>,
    ) -> Result<Vec<T>, FormatError> {
        (1..self.varint()?).map(|_| item(self)).collect()
    }

    /// Reads all of a struct's tagged fields, and returns the one with tag 0.
    pub fn first_tag(&mut self) -> Result<Option<Self>, FormatError> {
        let mut first = None;
        for _ in 0..self.varint()? {
            if let (0, field) = self.tagged_field()? {
                first = Some(field);
            }
        }
        Ok(first)
    }

    /// A tag, and a reader of that field alone.
    pub fn tagged_field(&mut self) -> Result<(u32, Self), FormatError> {
        let (tag, length) = (self.varint()?, self.varint()?);
        Ok((tag, Self(self.take(length)?)))
    }

    fn utf8(&mut self, length: impl TryInto<usize>) -> Result<&'a str, FormatError> {
        str::from_utf8(self.take(length)?).map_err(|_| Malformed)
    }

    fn take(&mut self, length: impl TryInto<usize>) -> Result<&'a [u8], FormatError> {
        let length = length.try_into().map_err(|_| Malformed)?;
        self.0.split_off(..length).ok_or(Malformed)
    }
}

/// The writing half of [`Reader`]. Lengths fit their fields: a [`Text`] by construction, the rest
/// because machines limit the size of a record before they write it.
pub trait Writer: BufMut {
    fn put_count(&mut self, count: usize) {
        self.put_i32(count.try_into().unwrap_or(i32::MAX));
    }

    fn put_varint(&mut self, mut value: usize) {
        while value >= 0x80 {
            self.put_u8(value as u8 | 0x80);
            value >>= 7;
        }
        self.put_u8(value as u8);
    }

    fn put_sized(&mut self, bytes: &[u8]) {
        self.put_count(bytes.len());
        self.put_slice(bytes);
    }

    fn put_text(&mut self, text: &Text) {
        self.put_i16(text.len() as i16);
        self.put_slice(text.as_bytes());
    }

    fn put_nullable_text(&mut self, text: Option<&Text>) {
        match text {
            Some(text) => self.put_text(text),
            None => self.put_i16(-1),
        }
    }

    fn put_compact_text(&mut self, text: &Text) {
        self.put_varint(text.len() + 1);
        self.put_slice(text.as_bytes());
    }

    fn put_compact_nullable_text(&mut self, text: Option<&Text>) {
        match text {
            Some(text) => self.put_compact_text(text),
            None => self.put_varint(0),
        }
    }

    fn put_compact_array<T>(
        &mut self,
        items: impl ExactSizeIterator<Item = T>,
        mut put: impl FnMut(&mut Self, T),
    ) {
        self.put_varint(items.len() + 1);
        items.for_each(|item| put(self, item));
    }

    /// Ends a struct whose only tagged field, if it has one, has tag 0.
    fn put_first_tag(&mut self, field: Option<&[u8]>) {
        self.put_varint(field.iter().len());
        field.into_iter().for_each(|field| self.put_tagged_field(0, field));
    }

    fn put_tagged_field(&mut self, tag: u32, bytes: &[u8]) {
        self.put_varint(tag as usize);
        self.put_varint(bytes.len());
        self.put_slice(bytes);
    }
}

impl Writer for Vec<u8> {}
