//! What operators ask of transactions: to list, describe and count them.

use std::collections::BTreeSet;

use tierlog_protocol::batch::ProducerId;
use tierlog_protocol::{ErrorCode, Moment};

use super::{Phase, Transaction, TransactionalId, Transactions};

/// Which transactional ids to list. `None` lets everything through.
#[derive(Debug, Default)]
pub struct ListFilter {
    pub phases: Option<Vec<Phase>>,
    pub producers: Option<BTreeSet<ProducerId>>,
    pub started_before: Option<Moment>,
}

impl ListFilter {
    fn admits(&self, it: &Transaction) -> bool {
        self.phases.as_ref().is_none_or(|phases| phases.contains(&it.phase))
            && self.producers.as_ref().is_none_or(|ids| ids.contains(&it.producer.id))
            && self.started_before.is_none_or(|limit| it.started < Some(limit))
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Listing {
    pub id: TransactionalId,
    pub producer: ProducerId,
    pub phase: Phase,
}

/// Totals for metrics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    /// Transactional ids in each phase, in the order of [`Phase::ALL`].
    pub ids: [usize; Phase::ALL.len()],
    /// When the oldest transaction that is not complete began.
    pub oldest: Option<Moment>,
    /// Transactions that timed out since the ids were loaded.
    pub timeouts: u64,
}

impl Transactions {
    pub fn list(&self, filter: &ListFilter) -> Vec<Listing> {
        (self.by_id.iter().filter(|(_, it)| filter.admits(it)))
            .map(|(id, it)| Listing { id: id.clone(), producer: it.producer.id, phase: it.phase })
            .collect()
    }

    pub fn describe(&self, id: &str) -> Result<Transaction, ErrorCode> {
        if id.is_empty() {
            return Err(ErrorCode::InvalidRequest);
        }
        self.by_id.get(id).cloned().ok_or(ErrorCode::TransactionalIdNotFound)
    }

    /// Adds these ids to `census`.
    pub fn count(&self, census: &mut Census) {
        census.timeouts += self.timeouts;
        for transaction in self.by_id.values() {
            census.ids[transaction.phase.number()] += 1;
            if matches!(transaction.phase, Phase::Ongoing | Phase::Prepare(_)) {
                census.oldest = census.oldest.into_iter().chain(transaction.started).min();
            }
        }
    }
}
