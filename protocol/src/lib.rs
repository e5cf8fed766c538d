//! Kafka's frames and record batches, without I/O.

mod ids;
mod moment;

pub use ids::{ClusterId, LeaderEpoch, NodeId, Offset, PartitionId, TopicId};
pub use kafka_protocol::ResponseError as ErrorCode;
pub use moment::Moment;
