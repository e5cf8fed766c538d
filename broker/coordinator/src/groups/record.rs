//! The records of `__consumer_offsets`, in Kafka's format. A key's version says what it names.

use bytes::BufMut;

use super::GroupId;
use super::classic::Roster;
use super::consumer::Change;
use super::offsets::Committed;
use super::share::ShareChange;
use crate::wire::{Reader, Writer};
use crate::{FormatError, Record, Text};

const OFFSET_KEY: i16 = 1;
const GROUP_KEY: i16 = 2;

/// A key and its new value. `None` deletes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GroupRecord {
    Offset(OffsetKey, Option<Committed>),
    /// A classic group. Its tombstone leaves the offsets, which a consumer group may inherit.
    Group(GroupId, Option<Roster>),
    Consumer(GroupId, Change),
    Share(GroupId, ShareChange),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OffsetKey {
    pub group: GroupId,
    pub topic: Text,
    pub partition: i32,
}

impl GroupRecord {
    pub(super) fn offset_tombstone(group: &GroupId, topic: &Text, partition: i32) -> Self {
        Self::Offset(OffsetKey { group: group.clone(), topic: topic.clone(), partition }, None)
    }
}

impl Record for GroupRecord {
    fn key(&self) -> Vec<u8> {
        let mut out = Vec::new();
        match self {
            Self::Offset(key, _) => {
                out.put_i16(OFFSET_KEY);
                out.put_text(&key.group);
                out.put_text(&key.topic);
                out.put_i32(key.partition);
            }
            Self::Group(group, _) => {
                out.put_i16(GROUP_KEY);
                out.put_text(group);
            }
            Self::Consumer(group, change) => change.put_key(&mut out, group),
            Self::Share(group, change) => change.put_key(&mut out, group),
        }
        out
    }

    fn value(&self) -> Option<Vec<u8>> {
        match self {
            Self::Offset(_, committed) => committed.as_ref().map(Committed::encode),
            Self::Group(_, roster) => roster.as_ref().map(Roster::encode),
            Self::Consumer(_, change) => change.value(),
            Self::Share(_, change) => change.value(),
        }
    }

    fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Self, FormatError> {
        let mut key = Reader::new(key);
        match key.i16()? {
            OFFSET_KEY => Ok(Self::Offset(
                OffsetKey { group: key.text()?, topic: key.text()?, partition: key.i32()? },
                value.map(Committed::decode).transpose()?,
            )),
            GROUP_KEY => Ok(Self::Group(key.text()?, value.map(Roster::decode).transpose()?)),
            kind if ShareChange::KEYS.contains(&kind) => {
                ShareChange::decode(kind, key, value).map(|(group, it)| Self::Share(group, it))
            }
            kind => Change::decode(kind, key, value).map(|(group, it)| Self::Consumer(group, it)),
        }
    }
}
