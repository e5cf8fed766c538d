//! A dead letter's headers, which are Kafka's (KIP-1191).

use tierlog_coordinator::queues::{Doomed, Reason};
use tierlog_protocol::Offset;
use tierlog_protocol::batch::{BatchBuilder, Record};

use crate::records::{self, Data, NewRecord};

const PREFIX: &str = "__dlq.errors.";
const TOPIC: &str = "__dlq.errors.topic";
const PARTITION: &str = "__dlq.errors.partition";
const OFFSET: &str = "__dlq.errors.offset";
const GROUP: &str = "__dlq.errors.group";
const DELIVERY_COUNT: &str = "__dlq.errors.delivery.count";
const MESSAGE: &str = "__dlq.errors.message";

/// The queue that a letter is from.
#[derive(Clone, Copy, Debug)]
pub struct Sender<'a> {
    pub group: &'a str,
    pub topic: &'a str,
    pub partition: u32,
}

impl Sender<'_> {
    /// A record that was a dead letter before keeps only its new address.
    pub fn write(self, batch: &mut BatchBuilder, doomed: Doomed, copy: Option<Record<'_>>) {
        let message = match doomed.reason {
            Reason::Rejected => "Offset rejected by client.",
            Reason::Exhausted => "Offset delivery count exceeded the threshold.",
        };
        let address = [
            (TOPIC, self.topic),
            (PARTITION, &self.partition.to_string()),
            (OFFSET, &doomed.offset.to_string()),
            (GROUP, self.group),
            (DELIVERY_COUNT, &doomed.deliveries.to_string()),
            (MESSAGE, message),
        ];
        let own = copy.iter().flat_map(Record::headers);
        let own = own.filter(|(name, _)| !name.starts_with(PREFIX.as_bytes()));
        let address = address.map(|(name, value)| (name.as_bytes(), Some(value.as_bytes())));
        let (key, value) = copy.map_or((None, None), |it| (it.key, it.value));
        batch.push(key, value, &Vec::from_iter(own.chain(address)));
    }

    /// The offset that `letter` stands for, if it is from this queue.
    pub fn source_of(self, letter: &records::Record) -> Option<Offset> {
        let header = |name: &str| match &letter.headers.iter().rfind(|it| it.key == name)?.value {
            Some(Data::Text(text)) => Some(text.as_str()),
            _ => None,
        };
        let from = (header(GROUP)?, header(TOPIC)?, header(PARTITION)?.parse().ok()?);
        (from == (self.group, self.topic, self.partition)).then_some(())?;
        Offset::new(header(OFFSET)?.parse().ok()?)
    }

    /// The record as it was, if `letter` has a copy of it.
    pub fn copy_in(self, letter: records::Record) -> Option<NewRecord> {
        let records::Record { key, value, mut headers, .. } = letter;
        headers.retain(|it| !it.key.starts_with(PREFIX));
        let is_copy = key.is_some() || value.is_some() || !headers.is_empty();
        is_copy.then_some(NewRecord { key, value, headers, partition: Some(self.partition) })
    }
}
