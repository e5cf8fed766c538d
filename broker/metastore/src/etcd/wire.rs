//! The gateway's JSON. Bytes are base64, large numbers are strings, and a zero is left out.

use base64::prelude::*;
use serde::Deserialize;

use crate::Revision;

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Number(pub i64);

#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Bytes(pub Vec<u8>);

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Header {
    pub revision: Number,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct KeyValue {
    pub key: Bytes,
    pub value: Bytes,
    pub mod_revision: Number,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Range {
    pub header: Header,
    pub kvs: Vec<KeyValue>,
    pub more: bool,
}

/// Its header must be there, so that no other JSON passes for a transaction that did not apply.
#[derive(Debug, Deserialize)]
pub struct Txn {
    pub header: Header,
    #[serde(default)]
    pub succeeded: bool,
    #[serde(default)]
    pub responses: Vec<TxnPart>,
}

#[derive(Debug, Deserialize)]
pub struct TxnPart {
    pub response_range: Option<Range>,
}

#[derive(Debug, Deserialize)]
pub struct Granted {
    #[serde(rename = "ID")]
    pub id: Number,
    #[serde(rename = "TTL", default)]
    pub seconds: Number,
}

#[derive(Deserialize)]
pub struct Token {
    pub token: String,
}

/// One line of a stream.
#[derive(Debug, Deserialize)]
pub struct Streamed<T> {
    pub result: T,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Watched {
    pub canceled: bool,
    pub cancel_reason: String,
    pub compact_revision: Number,
    pub events: Vec<WatchEvent>,
}

#[derive(Debug, Deserialize)]
pub struct WatchEvent {
    /// A put has none.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub kv: KeyValue,
}

pub fn bytes(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

impl Number {
    pub fn revision(self) -> Revision {
        Revision(self.0.unsigned_abs())
    }
}

impl TryFrom<String> for Number {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

impl TryFrom<String> for Bytes {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        BASE64_STANDARD.decode(text).map(Self)
    }
}
