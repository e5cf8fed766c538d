//! What is stored for a transactional id.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tierlog_protocol::batch::{Outcome, ProducerId, ProducerStamp};
use tierlog_protocol::{ErrorCode, Moment};

use crate::Text;

/// Partition indexes by topic name.
pub type Partitions = BTreeMap<Text, BTreeSet<i32>>;

/// One incarnation of a producer. A higher epoch fences all lower ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Producer {
    pub id: ProducerId,
    pub epoch: i16,
}

impl Producer {
    /// No client is given a higher epoch, so that one is always left to fence it with.
    pub const LAST_EPOCH: i16 = i16::MAX - 1;

    pub fn is_exhausted(self) -> bool {
        Self::LAST_EPOCH <= self.epoch
    }

    pub(super) fn first(id: ProducerId) -> Self {
        Self { id, epoch: 0 }
    }

    pub(super) fn bumped(self) -> Self {
        Self { epoch: self.epoch.saturating_add(1), ..self }
    }
}

impl From<ProducerStamp> for Producer {
    fn from(stamp: ProducerStamp) -> Self {
        Self { id: stamp.id, epoch: stamp.epoch }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The producer has begun nothing since it was given its epoch.
    Empty,
    Ongoing,
    /// The outcome is final, and the markers are being written.
    Prepare(Outcome),
    Complete(Outcome),
}

impl Phase {
    /// In the order of Kafka's numbers for them.
    pub const ALL: [Self; 6] = [
        Self::Empty,
        Self::Ongoing,
        Self::Prepare(Outcome::Commit),
        Self::Prepare(Outcome::Abort),
        Self::Complete(Outcome::Commit),
        Self::Complete(Outcome::Abort),
    ];

    pub fn name(self) -> &'static str {
        ["Empty", "Ongoing", "PrepareCommit", "PrepareAbort", "CompleteCommit", "CompleteAbort"]
            [self.number()]
    }

    pub(super) fn number(self) -> usize {
        match self {
            Self::Empty => 0,
            Self::Ongoing => 1,
            Self::Prepare(Outcome::Commit) => 2,
            Self::Prepare(Outcome::Abort) => 3,
            Self::Complete(Outcome::Commit) => 4,
            Self::Complete(Outcome::Abort) => 5,
        }
    }
}

/// A transactional id's producer, and its latest transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transaction {
    pub producer: Producer,
    /// Who the producer was before its own request or a timeout moved it on. It may not have heard.
    pub(super) former: Option<Producer>,
    /// The id that takes over at completion, when the decision used up the last epoch.
    pub(super) successor: Option<ProducerId>,
    pub timeout: Duration,
    pub phase: Phase,
    /// Whether the latest decision raised the epoch.
    pub(super) bumped: bool,
    /// Empty unless the phase is `Ongoing` or `Prepare`.
    pub partitions: Partitions,
    pub started: Option<Moment>,
    pub(super) updated: Moment,
}

impl Transaction {
    pub(super) fn require_owner(&self, claimant: Producer) -> Result<(), ErrorCode> {
        let owner = self.next_producer();
        if claimant.id != owner.id {
            Err(ErrorCode::InvalidProducerIdMapping)
        } else if claimant.epoch != owner.epoch || Producer::LAST_EPOCH < claimant.epoch {
            Err(ErrorCode::ProducerFenced)
        } else {
            Ok(())
        }
    }

    pub(super) fn includes(&self, topic: &str, partition: i32) -> bool {
        self.partitions.get(topic).is_some_and(|indexes| indexes.contains(&partition))
    }

    /// When the transaction times out, or else when the id expires.
    pub(super) fn deadline(&self, id_expiration: Duration) -> Option<Moment> {
        match self.phase {
            Phase::Ongoing => Some(self.started.unwrap_or(self.updated) + self.timeout),
            Phase::Prepare(_) => None,
            Phase::Empty | Phase::Complete(_) => Some(self.updated + id_expiration),
        }
    }

    /// Decided within the epoch, which is all that a client from before KIP-890 can follow.
    pub(super) fn decided(&self, outcome: Outcome) -> Self {
        Self { phase: Phase::Prepare(outcome), bumped: false, former: None, ..self.clone() }
    }

    /// Decided under the next epoch, so that nothing sent in this one is accepted afterwards.
    pub(super) fn decided_and_bumped(&self, outcome: Outcome) -> Self {
        let (producer, former) = (self.producer.bumped(), Some(self.producer));
        Self { producer, former, bumped: true, ..self.decided(outcome) }
    }

    /// Aborted against the producer's will.
    pub(super) fn fenced(&self) -> Self {
        self.decided_and_bumped(Outcome::Abort)
    }

    /// Who begins the next transaction.
    pub(super) fn next_producer(&self) -> Producer {
        self.successor.map_or(self.producer, Producer::first)
    }
}
