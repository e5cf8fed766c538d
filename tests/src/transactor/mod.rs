//! A transactional producer, driven one request at a time.

mod requests;

use kafka_protocol::ResponseError::*;
use kafka_protocol::messages::describe_transactions_response::TransactionState;
use kafka_protocol::messages::*;

use crate::batch::Producer;
use crate::client::{Answer, Client, only, outcome, produced};
use crate::request;
use crate::time::{PATIENCE, eventually, poll};
use crate::topic::{Partition, unique};

/// Longer than any test, so that a timeout fires only where a test shortens it.
const TIMEOUT_MS: i32 = 300_000;

/// The two protocols that clients speak.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Partitions are added before use, and transactions share an epoch.
    Classic,
    /// A write adds its partition, and each transaction has its own epoch (KIP-890).
    Bumping,
}

impl Dialect {
    pub const BOTH: [Self; 2] = [Self::Classic, Self::Bumping];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Commit,
    Abort,
}

#[derive(Debug)]
pub struct Transactor {
    pub client: Client,
    pub id: TransactionalId,
    pub producer: Producer,
    pub timeout_ms: i32,
    dialect: Dialect,
    /// The partition of each record of this epoch, from which sequences are counted.
    written: Vec<Partition>,
}

impl Transactor {
    /// The first producer of a transactional id that nobody has used.
    pub fn new(client: &Client, dialect: Dialect) -> Self {
        let (id, producer) = (unique("transactor").into(), Producer::NONE);
        let (client, written) = (connect(client, dialect, &id), vec![]);
        let mut it = Self { client, id, producer, timeout_ms: TIMEOUT_MS, dialect, written };
        it.init().unwrap();
        it
    }

    /// A producer that believes all that this one does, on a connection of its own.
    pub fn twin(&self) -> Self {
        let (id, written) = (self.id.clone(), self.written.clone());
        Self { client: self.client.another(), id, written, ..*self }
    }

    /// Follows the id to a broker that has started again.
    pub fn reconnect(&mut self, client: &Client) {
        self.client = connect(client, self.dialect, &self.id);
    }

    /// Starts as a new instance, which fences the one before.
    pub fn init(&mut self) -> Answer {
        self.send_init(&self.init_request())
    }

    pub fn send_init(&mut self, request: &InitProducerIdRequest) -> Answer {
        let response = patiently(|| {
            let response = self.client.call(request);
            outcome(response.error_code).map(|()| response)
        })?;
        self.assume(response.producer_id, response.producer_epoch);
        Ok(())
    }

    /// The answer for each partition.
    pub fn add(&mut self, partitions: &[&Partition]) -> Vec<Answer> {
        let version = self.client.version::<AddPartitionsToTxnRequest>();
        let response = self.client.call(&self.add_request(partitions, version));
        let topics = match version {
            ..4 => response.results_by_topic_v3_and_below,
            4.. => only(response.results_by_transaction).topic_results,
        };
        let answer = |partition: &&Partition| {
            let topic = topics.iter().find(|it| it.name == partition.topic.name).unwrap();
            let mut results = topic.results_by_partition.iter();
            let result = results.find(|it| it.partition_index == partition.index).unwrap();
            outcome(result.partition_error_code)
        };
        partitions.iter().map(answer).collect()
    }

    /// Sends one record and nothing else, and returns its offset.
    pub fn produce(&mut self, partition: &Partition, value: &str) -> Answer<i64> {
        let request = self.produce_request(partition, value);
        let offset = patiently(|| produced(self.client.call(&request)))?;
        self.written.push(partition.clone());
        Ok(offset)
    }

    /// Writes one record as the dialect requires, and returns its offset.
    #[track_caller]
    pub fn write(&mut self, partition: &Partition, value: &str) -> i64 {
        if self.dialect == Dialect::Classic {
            patiently(|| only(self.add(&[partition]))).unwrap();
        }
        self.produce(partition, value).unwrap()
    }

    pub fn add_offsets(&mut self, group: &GroupId) -> Answer {
        patiently(|| outcome(self.client.call(&self.add_offsets_request(group)).error_code))
    }

    /// Commits an offset as the dialect requires.
    pub fn commit_offset(&mut self, group: &GroupId, partition: &Partition, offset: i64) -> Answer {
        if self.dialect == Dialect::Classic {
            self.add_offsets(group)?;
        }
        self.send_offset(&self.offset_request(group, partition, offset))
    }

    pub fn send_offset(&mut self, request: &TxnOffsetCommitRequest) -> Answer {
        patiently(|| outcome(only(only(self.client.call(request).topics).partitions).error_code))
    }

    /// Ends the transaction, and waits for its markers.
    pub fn end(&mut self, ending: Ending) -> Answer {
        let response = patiently(|| {
            let response = self.client.call(&self.end_request(ending));
            outcome(response.error_code).map(|()| response)
        })?;
        if self.client.version::<EndTxnRequest>() >= 5 {
            self.assume(response.producer_id, response.producer_epoch);
        }
        self.await_state(&format!("Complete{ending:?}"));
        Ok(())
    }

    pub fn describe(&mut self) -> Answer<TransactionState> {
        let request = request::describe_transaction(&self.id);
        patiently(|| {
            let state = only(self.client.call(&request).transaction_states);
            outcome(state.error_code).map(|()| state)
        })
    }

    #[track_caller]
    pub fn await_state(&mut self, state: &str) {
        eventually(|| self.describe().unwrap().transaction_state.to_string(), state);
    }

    fn assume(&mut self, id: ProducerId, epoch: i16) {
        (self.producer, self.written) = (Producer { id: id.0, epoch }, vec![]);
    }
}

fn connect(client: &Client, dialect: Dialect, id: &TransactionalId) -> Client {
    let mut client = client.another();
    let find = FindCoordinatorRequest::default().with_key(id.0.clone()).with_key_type(1);
    eventually(|| client.call_at(1, &find).error_code, 0);
    if dialect == Dialect::Classic {
        client.pin::<ProduceRequest>(10);
        client.pin::<AddPartitionsToTxnRequest>(3);
        client.pin::<TxnOffsetCommitRequest>(3);
        client.pin::<EndTxnRequest>(3);
    }
    client
}

/// Asks again while the coordinator is loading or writing markers, as every client does.
fn patiently<T>(mut ask: impl FnMut() -> Answer<T>) -> Answer<T> {
    let busy = [
        ConcurrentTransactions,
        CoordinatorLoadInProgress,
        CoordinatorNotAvailable,
        NotCoordinator,
    ];
    let settled = || Some(ask()).filter(|it| !it.as_ref().is_err_and(|it| busy.contains(it)));
    poll(PATIENCE, settled).expect("the coordinator stays busy")
}
