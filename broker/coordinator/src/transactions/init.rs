//! InitProducerId: taking over a transactional id, which fences whoever held it.

use std::time::Duration;

use tierlog_protocol::batch::ProducerId;
use tierlog_protocol::{ErrorCode, Generation};

use super::{Partitions, Phase, Producer, Step, Transaction, TransactionalId, Transactions, store};
use crate::Text;

#[derive(Clone, Copy, Debug)]
pub struct InitRequest<'a> {
    pub id: &'a str,
    pub timeout: Duration,
    /// Who the caller has been, if it is recovering from an error and not starting afresh.
    pub current: Option<Producer>,
    /// An id that nobody has, for a new transactional id or one whose epochs have run out.
    pub spare: ProducerId,
}

impl Transactions {
    /// An open transaction is aborted first, and the caller is told to ask again.
    pub fn init(&mut self, step: &mut Step, request: InitRequest) -> Result<Producer, ErrorCode> {
        let InitRequest { id, timeout, current, spare } = request;
        let id = Text::new(id).filter(|id| !id.is_empty()).ok_or(ErrorCode::InvalidRequest)?;
        if timeout.is_zero() || self.config.max_timeout < timeout {
            return Err(ErrorCode::InvalidTransactionTimeout);
        }
        let next = match self.by_id.contains_key(&id) {
            true => Some(self.take_over(step, &id, current)?),
            false if self.by_id.len() < self.config.max_ids => None,
            false => return Err(ErrorCode::PolicyViolation),
        };
        // After a restore, partitions may know an id at a higher epoch than the one stored here.
        let is_current = |next: &Producer| Generation::of(next.id) == Generation::of(spare);
        let usable = next.filter(|next| next.epoch <= Producer::LAST_EPOCH && is_current(next));
        let producer = usable.unwrap_or(Producer::first(spare));
        let fresh = Transaction {
            producer,
            former: current,
            successor: None,
            timeout,
            phase: Phase::Empty,
            bumped: false,
            partitions: Partitions::new(),
            started: None,
            updated: step.now(),
        };
        store(step, &id, fresh);
        Ok(producer)
    }

    /// The epoch that follows for a known id, which may be past the last one.
    fn take_over(
        &mut self,
        step: &mut Step,
        id: &TransactionalId,
        current: Option<Producer>,
    ) -> Result<Producer, ErrorCode> {
        let (_, held) = self.find(id)?;
        let is_retry = current.is_some() && current == held.former;
        let is_holder = current.is_none_or(|current| current == held.next_producer());
        match held.phase {
            Phase::Prepare(_) if is_holder || is_retry => Err(ErrorCode::ConcurrentTransactions),
            Phase::Ongoing if is_holder => {
                // Only the caller may pick up the new epoch, and not a producer that it displaces.
                self.decide(step, id, Transaction { former: current, ..held.fenced() });
                Err(ErrorCode::ConcurrentTransactions)
            }
            Phase::Empty | Phase::Complete(_) if is_retry => Ok(held.producer),
            Phase::Empty | Phase::Complete(_) if is_holder => Ok(held.producer.bumped()),
            _ => Err(ErrorCode::ProducerFenced),
        }
    }
}
