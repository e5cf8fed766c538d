//! Valid requests, for tests to send as they are or to spoil.
//!
//! A builder takes a version only where the request's shape depends on it.

mod access;
mod admin;
mod group;
mod log;
mod share;
mod transaction;

use kafka_protocol::protocol::StrBytes;

pub use self::access::*;
pub use self::admin::*;
pub use self::group::*;
pub use self::log::*;
pub use self::share::*;
pub use self::transaction::*;

/// Keys and values, of a broker or a topic.
pub type Settings<'a> = &'a [(&'a str, &'a str)];

const TIMEOUT_MS: i32 = 20_000;

/// Any of the protocol's string types.
pub fn text<T: From<StrBytes>>(text: &str) -> T {
    StrBytes::from_string(text.into()).into()
}
