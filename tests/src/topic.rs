//! Names for topics and partitions.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use kafka_protocol::messages::TopicName;
use kafka_protocol::protocol::StrBytes;
use uuid::Uuid;

/// A name that no other test or run uses, so that all can share one outside broker.
pub fn unique(prefix: &str) -> StrBytes {
    format!("{prefix}-{}", Uuid::new_v4().simple()).into()
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topic {
    pub name: TopicName,
    pub id: Uuid,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    pub topic: Topic,
    pub index: i32,
}

impl Topic {
    /// A topic that no broker has, by name or by id.
    pub fn absent() -> Self {
        Self { name: unique("topic").into(), id: Uuid::new_v4() }
    }

    pub fn partition(&self, index: i32) -> Partition {
        Partition { topic: self.clone(), index }
    }

    /// The id as Kafka's tools print it.
    pub fn printed_id(&self) -> String {
        URL_SAFE_NO_PAD.encode(self.id)
    }
}
