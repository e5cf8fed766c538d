//! What overtaken consumers asked for. A commit says only where a consumer was some seconds ago.
//!
//! A consumer learns that it is overtaken from a fetch, which names the very offset that it lacks.
//! It then asks for the log's start or, by Kafka's default, for its end. A fetch names no group, and
//! many clients have the same id, so a [`Track`](super::track::Track) decides whose a reset was.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tierlog_protocol::{Moment, Offset, PartitionId};

const MAX_CLIENTS: usize = 100_000;
/// For one partition and client id.
pub const MAX_RESETS: usize = 16;
const MAX_CLIENT_ID_BYTES: usize = 256;
/// Longer than the time between two looks at the groups.
const MEMORY: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reset {
    pub at: Moment,
    pub connection: SocketAddr,
    pub wanted: Offset,
    /// Where the log began.
    pub start: Offset,
    /// What it was then told to go on from.
    pub resumed: Option<Offset>,
}

/// A partition and a client id, with their resets.
pub type Listed = ((PartitionId, Vec<u8>), Vec<Reset>);

#[derive(Clone, Debug, Default)]
pub struct Resets(HashMap<(PartitionId, Vec<u8>), Vec<Reset>>);

impl Reset {
    /// A client may repeat a fetch that was refused.
    pub fn is_same(&self, other: &Self) -> bool {
        (self.connection, self.wanted) == (other.connection, other.wanted)
    }
}

impl Resets {
    pub fn overtaken(&mut self, partition: PartitionId, client_id: &[u8], reset: Reset) {
        if self.0.len() < MAX_CLIENTS {
            let resets = self.0.entry(key(partition, client_id)).or_default();
            resets.retain(|old| !old.is_same(&reset));
            resets.insert(0, reset);
            resets.truncate(MAX_RESETS);
        }
    }

    /// Only the first answer after the fetch counts: clients also look offsets up for their metrics.
    pub fn told(
        &mut self,
        partition: PartitionId,
        client_id: &[u8],
        connection: SocketAddr,
        offset: Offset,
    ) {
        if !self.is_empty()
            && let Some(resets) = self.0.get_mut(&key(partition, client_id))
            && let Some(last) = resets.iter_mut().find(|it| it.connection == connection)
        {
            last.resumed.get_or_insert(offset);
        }
    }

    /// The latest first.
    pub fn of(&self, partition: PartitionId, client_id: &str) -> &[Reset] {
        let found = (!self.is_empty()).then(|| self.0.get(&key(partition, client_id.as_bytes())));
        found.flatten().map_or(&[], Vec::as_slice)
    }

    pub fn list(&self) -> Vec<Listed> {
        self.0.clone().into_iter().collect()
    }

    pub fn extend(&mut self, others: Vec<Listed>) {
        self.0.extend(others);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn expire(&mut self, now: Moment) {
        self.0.retain(|_, resets| {
            resets.retain(|it| now.since(it.at) < MEMORY);
            !resets.is_empty()
        });
    }
}

fn key(partition: PartitionId, client_id: &[u8]) -> (PartitionId, Vec<u8>) {
    (partition, client_id[..client_id.len().min(MAX_CLIENT_ID_BYTES)].into())
}
