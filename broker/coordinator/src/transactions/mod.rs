//! The transaction coordinator: which producer owns each transactional id, and what it has open.
//!
//! A transaction ends in three stored steps: the decision here, a marker in each of its
//! partitions, and the completion here. Once the first is durable the other two are repeated,
//! across any number of crashes, until they are too.

mod add;
mod admin;
mod end;
mod init;
mod record;
mod state;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use tierlog_protocol::{ErrorCode, Moment};

pub use self::add::Enlistment;
pub use self::admin::{Census, ListFilter, Listing};
pub use self::end::{Decision, EndRequest};
pub use self::init::InitRequest;
pub use self::record::TransactionRecord;
pub use self::state::{Partitions, Phase, Producer, Transaction};
use crate::timetable::Timetable;
use crate::{Machine, Text, Waiter};

pub type TransactionalId = Text;

type Step = crate::Step<TransactionRecord>;

/// The broker settings that govern transactions.
#[derive(Clone, Copy, Debug)]
pub struct TransactionConfig {
    /// `transaction.max.timeout.ms`
    pub max_timeout: Duration,
    /// `transactional.id.expiration.ms`
    pub id_expiration: Duration,
    /// The most ids that one partition of `__transaction_state` holds.
    pub max_ids: usize,
}

/// The transactional ids of one partition of `__transaction_state`.
pub struct Transactions {
    config: TransactionConfig,
    by_id: BTreeMap<TransactionalId, Transaction>,
    /// When each open transaction times out, and when each idle id expires.
    timers: Timetable,
    /// Decisions that the marker writer has yet to collect.
    uncollected: Vec<Decision>,
    /// The marker writer, while there is nothing for it to collect.
    collector: Option<Waiter<Vec<Decision>>>,
    /// For each id, the latest request that waits for its markers.
    watchers: BTreeMap<TransactionalId, Waiter<()>>,
    timeouts: u64,
}

impl Transactions {
    pub fn new(config: TransactionConfig) -> Self {
        Self {
            config,
            by_id: BTreeMap::new(),
            timers: Timetable::default(),
            uncollected: Vec::new(),
            collector: None,
            watchers: BTreeMap::new(),
            timeouts: 0,
        }
    }

    fn find(&self, id: &str) -> Result<(&TransactionalId, &Transaction), ErrorCode> {
        if id.is_empty() {
            return Err(ErrorCode::InvalidRequest);
        }
        self.by_id.get_key_value(id).ok_or(ErrorCode::InvalidProducerIdMapping)
    }
}

/// Stores `transaction` as the new state of `id`.
fn store(step: &mut Step, id: &TransactionalId, transaction: Transaction) {
    let state = Some(Transaction { updated: step.now(), ..transaction });
    step.write(TransactionRecord { id: id.clone(), state });
}

impl Machine for Transactions {
    type Record = TransactionRecord;

    fn apply(&mut self, TransactionRecord { id, state }: TransactionRecord) {
        match state.as_ref().and_then(|state| state.deadline(self.config.id_expiration)) {
            Some(deadline) => self.timers.set(&id, deadline),
            None => _ = self.timers.cancel(&id),
        }
        match state {
            Some(state) => self.by_id.insert(id, state),
            None => self.by_id.remove(&id),
        };
    }

    fn resume(&mut self, step: &mut Step) {
        for (id, transaction) in &self.by_id {
            self.uncollected.extend(Decision::of(id, transaction));
            // A clock that was set back since the start must not lengthen the timeout.
            if transaction.phase == Phase::Ongoing && Some(step.now()) < transaction.started {
                self.timers.set(id, step.now() + transaction.timeout);
            }
        }
    }

    fn next_deadline(&self) -> Option<Moment> {
        self.timers.earliest()
    }

    fn expire(&mut self, step: &mut Step) {
        for id in self.timers.take_due(step.now()) {
            match self.by_id.get(&id).filter(|it| it.phase == Phase::Ongoing) {
                Some(overdue) => {
                    tracing::info!(transactional_id = ?id, "aborting a transaction that timed out");
                    self.timeouts += 1;
                    self.decide(step, &id, overdue.fenced());
                }
                None => step.write(TransactionRecord { id, state: None }),
            }
        }
    }

    /// The marker writer passes over a partition that is gone.
    fn forget_deleted_topics(&mut self, _: &mut Step) {}
}
