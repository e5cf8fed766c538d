//! A record in JSON.

use base64::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_billing::text::time;
use tierlog_protocol::{Moment, batch};

/// JSON can take six times as much.
const MAX_SHOWN_BYTES: usize = 16 << 20;

/// Bytes: a string if they are UTF-8, and otherwise `{"base64": "…"}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = r#"bytes are a string or {"base64": "…"}"#)]
pub enum Data {
    Text(String),
    Binary { base64: String },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Header {
    pub key: String,
    pub value: Option<Data>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    pub partition: u32,
    pub offset: i64,
    #[serde(with = "time")]
    #[schemars(with = "String")]
    pub timestamp: Moment,
    pub key: Option<Data>,
    pub value: Option<Data>,
    pub headers: Vec<Header>,
    /// The size of the key, the value and the headers.
    pub bytes: usize,
    /// Whether those are left out, for being over 16 MiB.
    pub omitted: bool,
}

impl Data {
    pub fn of(bytes: &[u8]) -> Self {
        match str::from_utf8(bytes) {
            Ok(text) => Self::Text(text.into()),
            Err(_) => Self::Binary { base64: BASE64_STANDARD.encode(bytes) },
        }
    }

    /// `None` if it is not base64 as it claims.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        match self {
            Self::Text(text) => Some(text.clone().into()),
            Self::Binary { base64 } => BASE64_STANDARD.decode(base64.trim()).ok(),
        }
    }
}

impl Record {
    /// What a header takes in memory beside its bytes, of which it may have none.
    const HEADER_BYTES: usize = 64;

    pub fn of(partition: u32, record: batch::Record<'_>) -> Self {
        let omitted = Self::weigh(record) > MAX_SHOWN_BYTES;
        let data = |bytes: Option<&[u8]>| bytes.filter(|_| !omitted).map(Data::of);
        let header =
            |(key, value)| Header { key: String::from_utf8_lossy(key).into(), value: data(value) };
        Self {
            partition,
            offset: record.offset.get(),
            timestamp: record.timestamp,
            key: data(record.key),
            value: data(record.value),
            headers: record.headers().take_while(|_| !omitted).map(header).collect(),
            bytes: size(record),
            omitted,
        }
    }

    /// About what it takes in memory.
    pub fn weigh(record: batch::Record<'_>) -> usize {
        size_of::<Self>() + size(record) + record.headers().count() * Self::HEADER_BYTES
    }
}

fn size(record: batch::Record<'_>) -> usize {
    let headers = record.headers().flat_map(|(key, value)| [Some(key), value]);
    headers.chain([record.key, record.value]).flatten().map(<[u8]>::len).sum()
}
