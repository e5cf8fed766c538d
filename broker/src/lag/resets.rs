//! What overtaken consumers asked for. A commit says only where a consumer was some seconds ago.
//!
//! A consumer learns that it is overtaken from a fetch, which names the very offset that it lacks.
//! It then asks for the log's start or, by Kafka's default, for its end.

use std::collections::HashMap;
use std::time::Duration;

use tierlog_protocol::{Moment, Offset, PartitionId};

const MAX_RESETS: usize = 100_000;
const MAX_CLIENT_ID_BYTES: usize = 256;
/// Longer than the time between two looks at the groups.
const MEMORY: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reset {
    pub at: Moment,
    pub wanted: Offset,
    /// Where the log began.
    pub start: Offset,
    /// What it was then told to go on from.
    pub resumed: Option<Offset>,
}

#[derive(Clone, Debug, Default)]
pub struct Resets(HashMap<(PartitionId, Vec<u8>), Reset>);

impl Resets {
    pub fn overtaken(&mut self, partition: PartitionId, client_id: &[u8], reset: Reset) {
        if self.0.len() < MAX_RESETS {
            self.0.insert(key(partition, client_id), reset);
        }
    }

    /// Only the first answer after the fetch counts: clients also look offsets up for their metrics.
    pub fn told(&mut self, partition: PartitionId, client_id: &[u8], offset: Offset) {
        if !self.0.is_empty()
            && let Some(reset) = self.0.get_mut(&key(partition, client_id))
        {
            reset.resumed.get_or_insert(offset);
        }
    }

    pub fn of(&self, partition: PartitionId, client_id: &str) -> Option<Reset> {
        (!self.0.is_empty()).then(|| self.0.get(&key(partition, client_id.as_bytes())))?.copied()
    }

    pub fn expire(&mut self, now: Moment) {
        self.0.retain(|_, reset| now.since(reset.at) < MEMORY);
    }
}

fn key(partition: PartitionId, client_id: &[u8]) -> (PartitionId, Vec<u8>) {
    (partition, client_id[..client_id.len().min(MAX_CLIENT_ID_BYTES)].into())
}
