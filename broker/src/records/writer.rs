//! Packs records into batches, and produces them.

use std::collections::BTreeMap;

use kafka_protocol::messages::ProduceRequest;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tierlog_protocol::batch::{BatchBuilder, HEADER_BYTES};
use tierlog_protocol::{ErrorCode, Moment};

use super::*;
use crate::api::Local;
use crate::partitions::Hosted;

/// The last that names topics.
const PRODUCE_VERSION: i16 = 12;
const TIMEOUT_MS: i32 = 30_000;
/// The most that a record's lengths and deltas take, and then a header's.
const RECORD_OVERHEAD_BYTES: usize = 28;
const HEADER_OVERHEAD_BYTES: usize = 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRecord {
    pub key: Option<Data>,
    /// Null makes a tombstone.
    #[serde(deserialize_with = "Option::deserialize")]
    pub value: Option<Data>,
    #[serde(default)]
    pub headers: Vec<Header>,
    /// By default the key decides, as in Kafka's Java client. Records without one share a random one.
    pub partition: Option<u32>,
}

/// What became of one record.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    pub partition: u32,
    /// Null if there is an error.
    pub offset: Option<i64>,
    pub error: Option<String>,
}

/// A batch, with the places of its records in the request.
struct Parcel {
    batch: BatchBuilder,
    places: Vec<usize>,
}

/// Fails only if nothing was written. In each partition, nothing is written after a record that failed.
pub async fn write(
    client: &Local,
    topic: &Hosted,
    records: &[NewRecord],
) -> Result<Vec<Receipt>, Refusal> {
    let mut queues = pack(topic, records, client.broker.storage.time().wall())?;
    let (mut receipts, mut failure) = (BTreeMap::new(), None);
    while !queues.is_empty() {
        let (mut batches, mut places) = (Vec::new(), BTreeMap::new());
        for (&partition, queue) in &mut queues {
            let parcel = queue.remove(0);
            places.insert(partition, parcel.places);
            batches.extend(parcel.batch.finish().map(|it| (partition, it.parts().concat())));
        }
        for (partition, appended) in produce(client, &topic.topic.name, batches).await? {
            let mut places = places.remove(&partition).unwrap_or_default();
            if let Err(refusal) = &appended {
                let unsent = queues.remove(&partition).into_iter().flatten();
                places.extend(unsent.flat_map(|it| it.places));
                failure.get_or_insert(refusal.clone());
            }
            for (before, place) in (0..).zip(places) {
                let offset = appended.as_ref().ok().map(|base| base + before);
                let error = appended.as_ref().err().map(ToString::to_string);
                receipts.insert(place, Receipt { partition, offset, error });
            }
        }
        queues.retain(|_, queue| !queue.is_empty());
    }
    match failure.filter(|_| receipts.values().all(|it| it.offset.is_none())) {
        Some(refusal) => Err(refusal),
        None => Ok(receipts.into_values().collect()),
    }
}

/// Refuses here whatever is wrong with a single record, so that no others are written without it.
fn pack(
    Hosted { topic, settings, .. }: &Hosted,
    records: &[NewRecord],
    now: Moment,
) -> Result<BTreeMap<u32, Vec<Parcel>>, Refusal> {
    let (count, max_bytes) = (topic.partitions.len(), settings.max_message_bytes);
    let (mut queues, shared) = (BTreeMap::<_, Vec<Parcel>>::new(), fastrand::u32(..count as u32));
    for (place, record) in records.iter().enumerate() {
        let refuse = |code, flaw: &str| Refusal::new(code, format!("record {} {flaw}", place + 1));
        let bytes = |data: &Option<Data>| {
            let malformed = || refuse(ErrorCode::InvalidRecord, "has base64 that does not decode");
            data.as_ref().map(|it| it.bytes().ok_or_else(malformed)).transpose()
        };
        let (key, value) = (bytes(&record.key)?, bytes(&record.value)?);
        let values = record.headers.iter().map(|it| bytes(&it.value));
        let values = values.collect::<Result<Vec<_>, _>>()?;
        let names = record.headers.iter().map(|it| it.key.as_bytes());
        let headers = Vec::from_iter(names.zip(values.iter().map(Option::as_deref)));
        let size = RECORD_OVERHEAD_BYTES
            + [&key, &value].into_iter().chain(&values).flatten().map(Vec::len).sum::<usize>()
            + headers.iter().map(|(name, _)| name.len() + HEADER_OVERHEAD_BYTES).sum::<usize>();
        if HEADER_BYTES + size > max_bytes {
            let flaw =
                format!("needs {} bytes; max.message.bytes is {max_bytes}", HEADER_BYTES + size);
            return Err(refuse(ErrorCode::MessageTooLarge, &flaw));
        } else if settings.compacts && key.is_none() {
            return Err(refuse(
                ErrorCode::InvalidRecord,
                "has no key, which a compacted topic needs",
            ));
        }

        let by_key = key.as_deref().map(|key| partition_for(key, count as u32));
        let partition = record.partition.or(by_key).unwrap_or(shared);
        require_partition(&topic.name, count, partition)?;
        let queue = queues.entry(partition).or_default();
        let open = queue.pop_if(|last| last.batch.size() + size <= max_bytes);
        let mut parcel =
            open.unwrap_or(Parcel { batch: BatchBuilder::new(now), places: Vec::new() });
        parcel.batch.push(key.as_deref(), value.as_deref(), &headers);
        parcel.places.push(place);
        queue.push(parcel);
    }
    Ok(queues)
}

/// Returns each batch's base offset.
async fn produce(
    client: &Local,
    topic: &str,
    batches: Vec<(u32, Vec<u8>)>,
) -> Result<Vec<(u32, Result<i64, Refusal>)>, Refusal> {
    let data = Vec::from_iter(batches.into_iter().map(|(index, batch)| {
        let data = PartitionProduceData::default().with_index(index.cast_signed());
        (index, data.with_records(Some(batch.into())))
    }));
    let request = |data, _| {
        let named = TopicProduceData::default().with_name(topic_name(topic));
        let request = ProduceRequest::default().with_acks(-1).with_timeout_ms(TIMEOUT_MS);
        request.with_topic_data(vec![named.with_partition_data(data)])
    };
    let responses = client.ask_leaders((topic, PRODUCE_VERSION), data, request).await?;
    let answers =
        responses.into_iter().flat_map(|it| it.responses).flat_map(|it| it.partition_responses);
    Ok(Vec::from_iter(answers.map(|it| {
        let appended = outcome(topic, "Write", it.error_code, &it.error_message);
        (it.index.cast_unsigned(), appended.map(|()| it.base_offset))
    })))
}

fn partition_for(key: &[u8], partitions: u32) -> u32 {
    (murmur2::murmur2(key, murmur2::KAFKA_SEED) & i32::MAX as u32) % partitions
}
