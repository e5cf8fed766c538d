//! Kafka's frames and record batches, without I/O.
//!
//! Everything that a client sends passes one of two gates here: [`guard`] for messages, and
//! [`batch::ValidBatch`] for records. Neither panics, and neither allocates from an unchecked length.
//!
//! This crate is internal to Tierlog and has no stable API.

#![deny(clippy::unwrap_used, clippy::panic)]

pub mod batch;
pub mod crc;
pub mod frame;
pub mod guard;
mod ids;
mod moment;
pub mod outbox;
pub mod share;
mod varint;

pub use ids::{ClusterId, Generation, LeaderEpoch, NodeId, Offset, PartitionId, TopicId};
pub use kafka_protocol::ResponseError as ErrorCode;
pub use moment::Moment;
