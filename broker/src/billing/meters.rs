//! Every meter that still has something to report, those of deleted topics too.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tierlog_billing::{Account, Row, Terms};
use tierlog_protocol::{Moment, NodeId, PartitionId, TopicId};
use tierlog_storage::Storage;
use tierlog_storage::meter::{Meter, Period};

use crate::internal;

/// What a meter measures.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Subject {
    Partition {
        id: PartitionId,
        topic: Arc<str>,
    },
    /// The node's time, and the storage and requests that belong to no topic.
    Broker(NodeId),
}

impl Subject {
    /// The broker's own topics have no owner.
    pub fn owner(&self, terms: &Terms, period_start: Moment) -> Option<Account> {
        let Self::Partition { id, topic } = self else { return None };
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
        let blank = Row::blank(node, period.start, length);
        let (of_accounts, own) = match self {
            Self::Partition { id, topic } => {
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
            Self::Broker(node) => write!(f, "broker/{}", node.0),
        }
    }
}

#[derive(Debug)]
pub struct Meters {
    pub node: NodeId,
    own: Meter,
    all: Mutex<BTreeMap<Subject, Meter>>,
}

impl Meters {
    pub fn new(node: NodeId, storage: &Storage) -> Self {
        let own = storage.new_meter(storage.time().now());
        Self { node, all: Mutex::new([(Subject::Broker(node), own.clone())].into()), own }
    }

    /// The broker's own meter.
    pub fn own(&self) -> &Meter {
        &self.own
    }

    pub fn track(&self, id: PartitionId, topic: &Arc<str>, meter: &Meter) {
        self.all.lock().insert(Subject::Partition { id, topic: topic.clone() }, meter.clone());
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
