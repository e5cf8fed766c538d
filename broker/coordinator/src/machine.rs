//! The contract between a coordinator's logic and the runtime that drives it.

use std::time::Duration;

use tierlog_protocol::batch::{Outcome, ProducerId};
use tierlog_protocol::{Moment, TopicId};

use crate::{FormatError, Step};

/// The state kept in one partition of an internal topic.
///
/// State is of two kinds. *Durable* state changes only in [`apply`](Self::apply), so replaying the
/// log rebuilds it exactly. *Soft* state, such as sessions and parked requests, changes freely and
/// is derived afresh in [`resume`](Self::resume).
///
/// Requests are a machine's own methods, each taking a [`Step`]. After every step the runtime
/// appends the step's records, applies them, and releases its replies once the log is durable. If
/// the append fails, it discards the machine and replays the log into a new one.
///
/// A crash may keep any prefix of a step's records, so every prefix must leave a valid state.
pub trait Machine: Send + 'static {
    type Record: Record;

    /// Takes in a record that is in the log, whether just appended or replayed.
    fn apply(&mut self, record: Self::Record);

    /// As [`apply`](Self::apply), for a record that counts only if its transaction commits. This
    /// and the next are for a machine whose topic takes part in transactions.
    fn apply_in_transaction(&mut self, _: ProducerId, _: Self::Record) {}

    /// Takes in the marker that ends a producer's transaction. It may have written nothing here.
    fn apply_marker(&mut self, _: ProducerId, _: Outcome) {}

    /// Starts serving. Called once, when the replay is over.
    fn resume(&mut self, step: &mut Step<Self::Record>);

    /// When the runtime should next call [`expire`](Self::expire).
    fn next_deadline(&self) -> Option<Moment>;

    /// Acts on the deadlines that have passed.
    fn expire(&mut self, step: &mut Step<Self::Record>);

    /// Drops whatever refers to a topic that no longer exists.
    fn forget_deleted_topics(&mut self, step: &mut Step<Self::Record>);
}

/// An entry of a compacted topic: the last one with a key supersedes all before it.
pub trait Record: Sized + Send {
    fn key(&self) -> Vec<u8>;

    /// `None` is a tombstone.
    fn value(&self) -> Option<Vec<u8>>;

    fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Self, FormatError>;
}

/// The topics that exist and the groups' settings, as of one version of the cluster's metadata.
pub trait Topics: Send + Sync {
    fn find(&self, name: &str) -> Option<Topic>;

    fn names(&self) -> Box<dyn Iterator<Item = &str> + '_>;

    fn pace_of(&self, _group: &str) -> Pace {
        Pace::default()
    }

    /// As [`Self::pace_of`], for a share group.
    fn share_pace_of(&self, _group: &str) -> Pace {
        Pace::default()
    }
}

/// What an operator has set on one group, in place of the broker's settings.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    pub session_timeout: Option<Duration>,
    pub heartbeat_interval: Option<Duration>,
}

/// What a coordinator needs to know of a topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Topic {
    pub id: TopicId,
    pub partitions: u32,
}

impl Topic {
    /// FNV-1a. It is stored, so it must be the same in every release.
    pub(crate) fn hash_of<'a>(topics: impl Iterator<Item = &'a Self>) -> i64 {
        let bytes = topics
            .flat_map(|it| it.id.0.into_bytes().into_iter().chain(it.partitions.to_be_bytes()));
        let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        bytes.fold(0xcbf2_9ce4_8422_2325, mix).cast_signed()
    }

    pub fn has_partition(self, index: i32) -> bool {
        u32::try_from(index).is_ok_and(|index| index < self.partitions)
    }
}
