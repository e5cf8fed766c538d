//! A runtime in miniature: a clock, a log and a marker writer around one [`Transactions`].

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tierlog_protocol::batch::{Outcome, ProducerId};
use tierlog_protocol::{ErrorCode, Moment};

use crate::groups::tests::stage::Catalog;
use crate::transactions::*;
use crate::{Machine, Record, Reply, Waiter};

pub const ID: &str = "t";
pub const TIMEOUT: Duration = Duration::from_secs(60);
pub const INSTANT: Duration = Duration::from_millis(1);
pub const CONFIG: TransactionConfig = TransactionConfig {
    max_timeout: Duration::from_secs(900),
    id_expiration: Duration::from_secs(7 * 24 * 3600),
    max_ids: 2,
};

/// Whether an ending raises the epoch.
pub const CLASSIC: bool = false;
pub const BUMPING: bool = true;

pub type Answer = Result<Producer, ErrorCode>;

pub struct Stage {
    pub machine: Transactions,
    /// Compacted at every write.
    pub log: BTreeMap<Vec<u8>, Vec<u8>>,
    pub now: Moment,
    issued: i64,
}

impl Stage {
    /// A stage, and the first producer of [`ID`].
    pub fn new() -> (Self, Producer) {
        let (machine, now) = (Transactions::new(CONFIG), Moment::from_millis(1_800_000_000_000));
        let mut stage = Self { machine, log: BTreeMap::new(), now, issued: 0 };
        let producer = stage.init(None).unwrap();
        (stage, producer)
    }

    /// As [`Self::new`], with a transaction open on partition 0 of `orders`.
    pub fn open() -> (Self, Producer) {
        let (mut stage, producer) = Self::new();
        stage.add(producer, 0).unwrap();
        (stage, producer)
    }

    pub fn step<T>(&mut self, act: impl FnOnce(&mut Transactions, &mut Step) -> T) -> T {
        let mut step = Step::new(self.now, Arc::new(Catalog::default()));
        let outcome = act(&mut self.machine, &mut step);
        let effects = step.finish();
        for record in effects.records {
            match record.value() {
                Some(value) => self.log.insert(record.key(), value),
                None => self.log.remove(&record.key()),
            };
            self.machine.apply(record);
        }
        effects.replies.into_iter().for_each(Reply::send);
        outcome
    }

    pub fn restart(&mut self) {
        self.machine = Transactions::new(CONFIG);
        for (key, value) in &self.log {
            self.machine.apply(TransactionRecord::decode(key, Some(value)).unwrap());
        }
        self.step(Transactions::resume);
    }

    /// Lets time pass, waking the machine only if it asked to be woken.
    pub fn wait(&mut self, span: Duration) {
        self.now = self.now + span;
        if self.machine.next_deadline().is_some_and(|due| due <= self.now) {
            self.step(Transactions::expire);
        }
    }

    pub fn init(&mut self, current: Option<Producer>) -> Answer {
        self.init_as(ID, current)
    }

    pub fn init_as(&mut self, id: &str, current: Option<Producer>) -> Answer {
        let request = InitRequest { id, timeout: TIMEOUT, current, spare: self.issue() };
        self.step(|machine, step| machine.init(step, request))
    }

    pub fn add(&mut self, producer: Producer, partition: i32) -> Result<(), ErrorCode> {
        self.enlist(producer, &[("orders", partition)], false).map(drop)
    }

    pub fn enlist(
        &mut self,
        producer: Producer,
        partitions: &[(&str, i32)],
        verify_only: bool,
    ) -> Result<Vec<bool>, ErrorCode> {
        let request = Enlistment { id: ID, producer, partitions, verify_only };
        self.step(|machine, step| machine.enlist(step, request))
    }

    pub fn end(&mut self, producer: Producer, outcome: Outcome, bumps_epoch: bool) -> Answer {
        let successor = (bumps_epoch && producer.is_exhausted()).then(|| self.issue());
        let request = EndRequest { id: ID, producer, outcome, bumps_epoch, successor };
        self.step(|machine, step| machine.end(step, request))
    }

    /// Plays the marker writer, and returns the decisions that it carried out.
    pub fn mark(&mut self) -> Vec<Decision> {
        let (sender, receiver) = mpsc::channel();
        let collector = Waiter::new(move |answer| _ = sender.send(answer));
        self.step(|machine, step| machine.collect_decisions(step, collector));
        self.machine.collector = None;
        let decisions = receiver.try_recv().map_or(Vec::new(), Result::unwrap);
        decisions.iter().for_each(|it| self.step(|machine, step| machine.complete(step, it)));
        decisions
    }

    pub fn held(&self) -> Transaction {
        self.machine.describe(ID).unwrap()
    }

    /// Puts the producer in its last epoch, as 32,766 transactions would.
    pub fn exhaust(&mut self) -> Producer {
        let producer = Producer { epoch: Producer::LAST_EPOCH, ..self.held().producer };
        let worn = Transaction { producer, ..self.held() };
        self.step(|_, step| store(step, &TransactionalId::clipped(ID), worn));
        producer
    }

    fn issue(&mut self) -> ProducerId {
        self.issued += 1;
        ProducerId(self.issued)
    }
}
