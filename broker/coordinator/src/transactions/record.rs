//! The records of `__transaction_state`: Kafka's `TransactionLogKey`, and version 1 of its value.

use std::time::Duration;

use bytes::BufMut;
use tierlog_protocol::Moment;
use tierlog_protocol::batch::ProducerId;

use super::{Partitions, Phase, Producer, Transaction, TransactionalId};
use crate::wire::{Reader, Writer};
use crate::{FormatError, Record};

const KEY_VERSION: i16 = 0;
const VALUE_VERSION: i16 = 1;

const SUCCESSOR_TAG: u32 = 1;
const PROTOCOL_TAG: u32 = 2;
/// Tierlog's own, which Kafka's readers skip. Kafka keeps the former epoch only in memory.
const FORMER_TAG: u32 = 10_000;
/// The `transaction.version` from which each decision raises the epoch.
const BUMPING_PROTOCOL: i16 = 2;

/// A transactional id and its new state. `None` deletes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TransactionRecord {
    pub id: TransactionalId,
    pub state: Option<Transaction>,
}

impl Record for TransactionRecord {
    fn key(&self) -> Vec<u8> {
        let mut out = KEY_VERSION.to_be_bytes().to_vec();
        out.put_text(&self.id);
        out
    }

    fn value(&self) -> Option<Vec<u8>> {
        self.state.as_ref().map(encode)
    }

    fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Self, FormatError> {
        let mut key = Reader::new(key);
        key.version("a key", KEY_VERSION)?;
        Ok(Self { id: key.text()?, state: value.map(decode).transpose()? })
    }
}

fn encode(it: &Transaction) -> Vec<u8> {
    let mut out = VALUE_VERSION.to_be_bytes().to_vec();
    out.put_slice(&encode_producer(it.producer));
    out.put_i32(it.timeout.as_millis().try_into().unwrap_or(i32::MAX));
    out.put_u8(it.phase.number() as u8);
    out.put_varint(if it.phase == Phase::Empty { 0 } else { it.partitions.len() + 1 });
    for (topic, indexes) in &it.partitions {
        out.put_compact_text(topic);
        out.put_varint(indexes.len() + 1);
        indexes.iter().for_each(|&index| out.put_i32(index));
        out.put_varint(0);
    }
    out.put_i64(it.updated.millis());
    out.put_i64(it.started.map_or(-1, Moment::millis));

    let tagged = [
        it.successor.map(|id| (SUCCESSOR_TAG, id.0.to_be_bytes().to_vec())),
        it.bumped.then(|| (PROTOCOL_TAG, BUMPING_PROTOCOL.to_be_bytes().to_vec())),
        it.former.map(|former| (FORMER_TAG, encode_producer(former))),
    ];
    out.put_varint(tagged.iter().flatten().count());
    tagged.iter().flatten().for_each(|(tag, field)| out.put_tagged_field(*tag, field));
    out
}

fn decode(bytes: &[u8]) -> Result<Transaction, FormatError> {
    let mut value = Reader::new(bytes);
    value.version("a transaction", VALUE_VERSION)?;
    let mut it = Transaction {
        producer: decode_producer(&mut value)?,
        timeout: Duration::from_millis(value.count()?.into()),
        phase: *Phase::ALL
            .get(usize::from(value.array::<1>()?[0]))
            .ok_or(FormatError::Malformed)?,
        partitions: decode_partitions(&mut value)?,
        updated: Moment::from_millis(value.i64()?),
        started: Some(value.i64()?).filter(|&millis| millis != -1).map(Moment::from_millis),
        former: None,
        successor: None,
        bumped: false,
    };
    for _ in 0..value.varint()? {
        match value.tagged_field()? {
            (SUCCESSOR_TAG, mut field) => it.successor = Some(ProducerId(field.i64()?)),
            (PROTOCOL_TAG, mut field) => it.bumped = BUMPING_PROTOCOL <= field.i16()?,
            (FORMER_TAG, mut field) => it.former = Some(decode_producer(&mut field)?),
            _ => {}
        }
    }
    Ok(it)
}

fn encode_producer(producer: Producer) -> Vec<u8> {
    [&producer.id.0.to_be_bytes()[..], &producer.epoch.to_be_bytes()].concat()
}

fn decode_producer(value: &mut Reader) -> Result<Producer, FormatError> {
    Ok(Producer { id: ProducerId(value.i64()?), epoch: value.i16()? })
}

/// An array's length is stored plus one, and zero is a null array.
fn decode_partitions(value: &mut Reader) -> Result<Partitions, FormatError> {
    let mut partitions = Partitions::new();
    for _ in 1..value.varint()? {
        let indexes = partitions.entry(value.compact_text()?).or_default();
        for _ in 1..value.varint()? {
            indexes.insert(value.i32()?);
        }
        for _ in 0..value.varint()? {
            value.tagged_field()?;
        }
    }
    Ok(partitions)
}
