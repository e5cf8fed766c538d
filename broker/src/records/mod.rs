//! Reads and writes single records, for callers that have no Kafka client.

mod cursor;
mod data;
mod page;
mod position;
mod reader;
mod writer;

use kafka_protocol::messages::TopicName;
use kafka_protocol::protocol::StrBytes;
use tierlog_protocol::ErrorCode;

use crate::refusal::Refusal;
pub use cursor::{Cursor, parse_partitions};
pub use data::{Data, Header, Record};
pub use page::{Gap, Page};
pub use position::{Position, find_offsets};
pub use reader::{Reader, Reading};
pub use writer::{NewRecord, Receipt, write};

/// A cursor names them all, and has to fit in a URL or a header.
pub const MAX_PARTITIONS_READ: usize = 4000;

pub fn topic_name(name: &str) -> TopicName {
    TopicName(StrBytes::from_string(name.into()))
}

/// Puts words to a response's code for `topic`, on which the request `needs` an operation.
pub fn outcome(
    topic: &str,
    needs: &str,
    code: i16,
    message: &Option<StrBytes>,
) -> Result<(), Refusal> {
    let Some(code) = ErrorCode::try_from_code(code) else { return Ok(()) };
    Err(match code {
        ErrorCode::TopicAuthorizationFailed => {
            Refusal::new(code, format!("you need {needs} on the topic {topic:?}"))
        }
        ErrorCode::UnknownTopicOrPartition => no_topic(topic),
        _ => Refusal { code, message: message.as_ref().map(ToString::to_string) },
    })
}

pub fn no_topic(topic: &str) -> Refusal {
    Refusal::new(ErrorCode::UnknownTopicOrPartition, format!("there is no topic {topic:?}"))
}

pub fn require_partition(topic: &str, count: usize, partition: u32) -> Result<(), Refusal> {
    let lacks = || format!("{topic} has the partitions 0 to {}, and not {partition}", count - 1);
    ((partition as usize) < count).then_some(()).ok_or_else(|| invalid(lacks()))
}

fn invalid(message: impl ToString) -> Refusal {
    Refusal::new(ErrorCode::InvalidRequest, message)
}
