//! Every meter that still has something to report, those of deleted topics too.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tierlog_billing::{Account, Row, Terms};
use tierlog_protocol::{Moment, NodeId, PartitionId, TopicId};
use tierlog_storage::meter::{Meter, Period};
use tierlog_storage::{Log, Storage};

use crate::internal;

/// What a meter measures.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Subject {
    Partition {
        id: PartitionId,
        topic: Arc<str>,
    },
    /// In a cluster's books, what one node has of a partition. The partition's own meter has the rest.
    Replica {
        id: PartitionId,
        topic: Arc<str>,
        node: NodeId,
    },
    /// In a cluster's books, what [`Self::Broker`] is to the node itself.
    Member(NodeId),
    /// The node's time, and the storage and requests that belong to no topic.
    Broker(NodeId),
}

impl Subject {
    /// The broker's own topics have no owner.
    pub fn owner(&self, terms: &Terms, period_start: Moment) -> Option<Account> {
        let (Self::Partition { id, topic } | Self::Replica { id, topic, .. }) = self else {
            return None;
        };
        (!internal::is_internal(topic)).then(|| terms.owner(id.topic, topic, period_start))
    }

    /// The rows in which `node` reports one period, of this `length`.
    pub fn rows(
        &self,
        node: NodeId,
        terms: &Terms,
        length: Duration,
        period: Period,
    ) -> impl Iterator<Item = Row> + use<> {
        let node =
            if let &(Self::Replica { node, .. } | Self::Member(node)) = self { node } else { node };
        let blank = Row::blank(node, period.start, length);
        let (of_accounts, own) = match self {
            Self::Member(_) => (Vec::new(), Row { member: true, ..blank }),
            Self::Partition { id, topic } | Self::Replica { id, topic, .. } => {
                (Vec::new(), blank.about(*id, topic.clone(), self.owner(terms, period.start)))
            }
            Self::Broker(_) => (blank.of_accounts(terms), blank),
        };
        of_accounts.into_iter().chain(own.fill(period))
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Partition { id, .. } => write!(f, "partition/{id}"),
            Self::Replica { id, node, .. } => write!(f, "replica/{id}/{}", node.0),
            Self::Member(node) => write!(f, "member/{}", node.0),
            Self::Broker(node) => write!(f, "broker/{}", node.0),
        }
    }
}

#[derive(Debug)]
pub struct Meters {
    pub node: NodeId,
    own: Meter,
    all: Mutex<BTreeMap<Subject, Meter>>,
    /// In a cluster: the number of the last time that they were read out.
    pub(super) read_out: Mutex<Option<u64>>,
}

impl Meters {
    pub fn new(node: NodeId, storage: &Storage) -> Self {
        let own = storage.new_meter(storage.time().now());
        Self {
            node,
            all: Mutex::new([(Subject::Broker(node), own.clone())].into()),
            own,
            read_out: Mutex::new(None),
        }
    }

    /// The broker's own meter.
    pub fn own(&self) -> &Meter {
        &self.own
    }

    pub fn track_log(&self, log: &Log, topic: &Arc<str>) {
        if self.read_out.lock().is_some() {
            log.begin_readings();
        }
        self.track(Subject::Partition { id: log.id(), topic: topic.clone() }, log.meter());
    }

    pub(super) fn track(&self, subject: Subject, meter: &Meter) {
        self.all.lock().insert(subject, meter.clone());
    }

    pub(super) fn get_or_insert(&self, subject: Subject, new: impl FnOnce() -> Meter) -> Meter {
        self.all.lock().entry(subject).or_insert_with(new).clone()
    }

    /// From now on they are read out to whichever broker keeps the cluster's books.
    pub fn begin_readings(&self, storage: &Storage) {
        *self.read_out.lock() = Some(fastrand::u64(..));
        self.own.begin_readings(storage.time().now());
        storage.logs().iter().for_each(|log| log.begin_readings());
    }

    /// A deleted topic's objects are gone.
    pub fn note_purged(&self, topic: TopicId, now: Moment) {
        let all = self.all.lock();
        let own = all.iter().filter(
            |(subject, _)| matches!(subject, Subject::Partition { id, .. } if id.topic == topic),
        );
        own.for_each(|(_, meter)| meter.update(now, |levels| levels.remote = 0));
    }

    /// The bytes in the bucket that belong to none of `partitions`, which are in order.
    pub fn remote_beside(&self, partitions: &[PartitionId]) -> u64 {
        let is_listed = |subject: &Subject| matches!(subject, Subject::Partition { id, .. } if partitions.binary_search(id).is_ok());
        let all = self.all.lock();
        all.iter().filter(|(it, _)| !is_listed(it)).map(|(_, meter)| meter.levels().remote).sum()
    }

    pub fn forget(&self, subject: &Subject) {
        self.all.lock().remove(subject);
    }

    /// The broker's own comes last.
    pub fn all(&self) -> Vec<(Subject, Meter)> {
        self.all.lock().iter().map(|(subject, meter)| (subject.clone(), meter.clone())).collect()
    }
}
