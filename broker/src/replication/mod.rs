//! Copies records from leaders to followers, over one connection for each pair of brokers.
//!
//! A follower asks once for each partition, saying where its log ends. The leader then sends each
//! batch as it is appended, and the follower reports what has become durable. Neither looks at a
//! partition that is idle. What is sent, and what it does to a log, is decided in `tierlog-storage`.

mod follower;
mod leader;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tierlog_protocol::{LeaderEpoch, PartitionId};
use tierlog_storage::{Position, Progress, Shipment};

pub use follower::follow;
pub use leader::lead;

/// Each side says something at least this often.
const HEARTBEAT: Duration = Duration::from_millis(500);

/// A follower numbers its requests, so that nothing meant for an earlier one is taken for a later.
type Number = u64;

/// A follower's message is a list of these.
#[derive(Debug, Serialize, Deserialize)]
enum Request {
    Follow(Number, Box<Wanted>),
    Progress(Number, Progress),
    Leave(Number),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Wanted {
    partition: PartitionId,
    epoch: LeaderEpoch,
    position: Position,
}

/// A leader's message is a list of these, and then the bytes of each.
#[derive(Debug, Serialize, Deserialize)]
struct Parcel {
    number: Number,
    /// `None` ends the request, which the follower may repeat later.
    shipment: Option<Shipment>,
    bytes: usize,
}
