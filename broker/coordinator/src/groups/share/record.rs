//! The two records that hold a share group, as version 0 of Kafka's `ShareGroupMetadataValue` and
//! `ShareGroupMemberMetadataValue`.

use std::collections::BTreeSet;

use bytes::BufMut;

use crate::groups::{GroupId, MemberId};
use crate::wire::{Reader, Writer};
use crate::{FormatError, Text};

const MEMBER_KEY: i16 = 10;
const GROUP_KEY: i16 = 11;
const VERSION: i16 = 0;

/// A part of a group and its new value. `None` deletes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ShareChange {
    /// Its tombstone ends the group.
    Group(Option<Era>),
    Member(MemberId, Option<Worker>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Era {
    pub epoch: i32,
    pub topics_hash: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Worker {
    pub rack: Option<Text>,
    pub client_id: Text,
    pub client_host: Text,
    pub topics: BTreeSet<Text>,
}

impl ShareChange {
    pub(crate) const KEYS: [i16; 2] = [MEMBER_KEY, GROUP_KEY];

    pub(crate) fn put_key(&self, out: &mut Vec<u8>, group: &GroupId) {
        out.put_i16(if let Self::Group(_) = self { GROUP_KEY } else { MEMBER_KEY });
        out.put_text(group);
        if let Self::Member(member, _) = self {
            out.put_text(member);
        }
    }

    pub(crate) fn value(&self) -> Option<Vec<u8>> {
        let mut out = VERSION.to_be_bytes().to_vec();
        match self {
            Self::Group(era) => {
                out.put_i32(era.as_ref()?.epoch);
                out.put_i64(era.as_ref()?.topics_hash);
            }
            Self::Member(_, worker) => {
                let Worker { rack, client_id, client_host, topics } = worker.as_ref()?;
                out.put_compact_nullable_text(rack.as_ref());
                out.put_compact_text(client_id);
                out.put_compact_text(client_host);
                out.put_compact_array(topics.iter(), Writer::put_compact_text);
            }
        }
        out.put_first_tag(None);
        Some(out)
    }

    /// `key` is what follows the key's version, `kind`, which is one of [`Self::KEYS`].
    pub(crate) fn decode(
        kind: i16,
        mut key: Reader,
        value: Option<&[u8]>,
    ) -> Result<(GroupId, Self), FormatError> {
        let (group, mut value) = (key.text()?, value.map(Reader::new));
        value.iter_mut().try_for_each(|it| it.version("a share group", VERSION))?;
        let change = match kind {
            GROUP_KEY => Self::Group(value.map(era).transpose()?),
            _ => Self::Member(key.text()?, value.map(worker).transpose()?),
        };
        Ok((group, change))
    }
}

fn era(mut value: Reader) -> Result<Era, FormatError> {
    Ok(Era { epoch: value.i32()?, topics_hash: value.i64()? })
}

fn worker(mut value: Reader) -> Result<Worker, FormatError> {
    Ok(Worker {
        rack: value.compact_nullable_text()?,
        client_id: value.compact_text()?,
        client_host: value.compact_text()?,
        topics: value.compact_array(Reader::compact_text)?.into_iter().collect(),
    })
}
