//! Ending a transaction: the decision, its way to the marker writer, and the completion.

use std::mem;

use tierlog_protocol::ErrorCode;
use tierlog_protocol::batch::{Outcome, ProducerId};

use super::{Partitions, Phase, Producer, Step, Transaction, TransactionalId, Transactions, store};
use crate::Waiter;

#[derive(Clone, Copy, Debug)]
pub struct EndRequest<'a> {
    pub id: &'a str,
    pub producer: Producer,
    pub outcome: Outcome,
    /// Whether the client takes a new epoch from the answer (KIP-890).
    pub bumps_epoch: bool,
    /// An id that nobody has. It must be given if, and only if, this bumps an exhausted epoch.
    pub successor: Option<ProducerId>,
}

/// The markers that a decided transaction needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub id: TransactionalId,
    pub producer: Producer,
    pub outcome: Outcome,
    /// Whether the epoch is above the one in which the transaction wrote.
    pub bumps_epoch: bool,
    pub partitions: Partitions,
}

impl Decision {
    pub(super) fn of(id: &TransactionalId, transaction: &Transaction) -> Option<Self> {
        let Phase::Prepare(outcome) = transaction.phase else { return None };
        Some(Self {
            id: id.clone(),
            producer: transaction.producer,
            outcome,
            bumps_epoch: transaction.bumped,
            partitions: transaction.partitions.clone(),
        })
    }
}

impl Transactions {
    /// EndTxn. Returns who the producer is from now on.
    pub fn end(&mut self, step: &mut Step, request: EndRequest) -> Result<Producer, ErrorCode> {
        let EndRequest { id, producer, outcome, bumps_epoch, successor } = request;
        let (id, held) = self.find(id)?;
        let is_decided = matches!(held.phase, Phase::Prepare(_) | Phase::Complete(_));
        let is_retry = is_decided
            && held.next_producer().epoch <= Producer::LAST_EPOCH
            && Some(producer) == if bumps_epoch { held.former } else { Some(held.producer) };
        if is_retry {
            return match held.phase {
                phase if phase == Phase::Complete(outcome) => Ok(held.producer),
                phase if phase == Phase::Prepare(outcome) => Err(ErrorCode::ConcurrentTransactions),
                _ => Err(ErrorCode::InvalidTxnState),
            };
        }

        held.require_owner(producer)?;
        let decided = match held.phase {
            Phase::Prepare(_) => return Err(ErrorCode::ConcurrentTransactions),
            Phase::Ongoing if bumps_epoch => held.decided_and_bumped(outcome),
            Phase::Ongoing => held.decided(outcome),
            // The client cannot know whether a write of its own is about to open a transaction.
            _ if bumps_epoch && outcome == Outcome::Abort => {
                Transaction { started: Some(step.now()), ..held.fenced() }
            }
            _ => return Err(ErrorCode::InvalidTxnState),
        };
        let (id, decided) = (id.clone(), Transaction { successor, ..decided });
        let next = decided.next_producer();
        self.decide(step, &id, decided);
        Ok(next)
    }

    /// After a restore, which never brings back an open transaction's records. Returns how many.
    pub fn abort_all(&mut self, step: &mut Step) -> usize {
        let open = self.by_id.iter().filter(|(_, held)| held.phase == Phase::Ongoing);
        let aborts: Vec<_> = open.map(|(id, held)| (id.clone(), held.fenced())).collect();
        let count = aborts.len();
        aborts.into_iter().for_each(|(id, aborted)| self.decide(step, &id, aborted));
        count
    }

    pub(super) fn decide(&mut self, step: &mut Step, id: &TransactionalId, decided: Transaction) {
        self.uncollected.extend(Decision::of(id, &decided));
        store(step, id, decided);
        if let Some(collector) = self.collector.take() {
            self.collect_decisions(step, collector);
        }
    }

    /// Answers as soon as there are decisions, and gives each out once.
    pub fn collect_decisions(&mut self, step: &mut Step, collector: Waiter<Vec<Decision>>) {
        if self.uncollected.is_empty() {
            self.collector = Some(collector);
        } else {
            step.reply(collector, Ok(mem::take(&mut self.uncollected)));
        }
    }

    /// Notes that every marker of `decision` is durable.
    pub fn complete(&mut self, step: &mut Step, decision: &Decision) {
        let Decision { id, producer, outcome, .. } = decision;
        let Some(held) = self.by_id.get(id) else { return };
        if (held.producer, held.phase) != (*producer, Phase::Prepare(*outcome)) {
            return;
        }
        let completed = Transaction {
            producer: held.next_producer(),
            successor: None,
            phase: Phase::Complete(*outcome),
            partitions: Partitions::new(),
            ..*held
        };
        store(step, id, completed);
        if let Some(watcher) = self.watchers.remove(id) {
            step.reply(watcher, Ok(()));
        }
    }

    /// Answers once `id` has no markers outstanding.
    pub fn await_markers(&mut self, step: &mut Step, id: &str, watcher: Waiter<()>) {
        match self.by_id.get_key_value(id) {
            Some((id, Transaction { phase: Phase::Prepare(_), .. })) => {
                self.watchers.insert(id.clone(), watcher);
            }
            _ => step.reply(watcher, Ok(())),
        }
    }
}
