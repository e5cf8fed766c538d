//! A committed offset, stored as version 4 of Kafka's `OffsetCommitValue`.

use bytes::BufMut;
use tierlog_protocol::{LeaderEpoch, Moment, TopicId};
use uuid::Uuid;

use crate::wire::{Reader, Writer};
use crate::{FormatError, Text, Topic};

const VERSION: i16 = 4;
const TOPIC_ID_TAG: u32 = 0;
/// Tierlog's own, far above Kafka's tags and skipped by its readers. Kafka stores an expiry by
/// falling back to version 1, which has no room for the topic id.
const EXPIRY_TAG: u32 = 10_000;

/// How far a group has read in one partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Committed {
    /// Whatever the client sent, negative or not.
    pub offset: i64,
    pub leader_epoch: Option<LeaderEpoch>,
    pub metadata: Text,
    pub topic_id: TopicId,
    pub committed_at: Moment,
    /// Set when the client chose its own retention.
    pub expires_at: Option<Moment>,
}

impl Committed {
    /// Whether this was committed for `topic`, and not for an earlier one of the same name.
    pub(super) fn belongs_to(&self, topic: Option<Topic>) -> bool {
        topic.is_some_and(|topic| topic.id == self.topic_id)
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(64 + self.metadata.len());
        out.put_i16(VERSION);
        out.put_i64(self.offset);
        out.put_i32(self.leader_epoch.map_or(-1, LeaderEpoch::get));
        out.put_compact_text(&self.metadata);
        out.put_i64(self.committed_at.millis());
        out.put_varint(1 + usize::from(self.expires_at.is_some()));
        out.put_tagged_field(TOPIC_ID_TAG, self.topic_id.0.as_bytes());
        if let Some(expiry) = self.expires_at {
            out.put_tagged_field(EXPIRY_TAG, &expiry.millis().to_be_bytes());
        }
        out
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let mut value = Reader::new(bytes);
        value.version("an offset", VERSION)?;
        let offset = value.i64()?;
        let leader_epoch = LeaderEpoch::new(value.i32()?);
        let metadata = value.compact_text()?;
        let committed_at = Moment::from_millis(value.i64()?);

        let (mut topic_id, mut expires_at) = (None, None);
        for _ in 0..value.varint()? {
            match value.tagged_field()? {
                (TOPIC_ID_TAG, mut id) => topic_id = Some(TopicId(Uuid::from_bytes(id.array()?))),
                (EXPIRY_TAG, mut expiry) => expires_at = Some(Moment::from_millis(expiry.i64()?)),
                _ => {}
            }
        }
        let topic_id = topic_id.ok_or(FormatError::Malformed)?;
        Ok(Self { offset, leader_epoch, metadata, topic_id, committed_at, expires_at })
    }
}
