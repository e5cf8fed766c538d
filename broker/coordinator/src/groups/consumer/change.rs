//! The five records that hold a group, as version 0 of Kafka's `ConsumerGroup*Value`s.

use std::time::Duration;

use bytes::{BufMut, Bytes};
use tierlog_protocol::{Moment, PartitionId, TopicId};
use uuid::Uuid;

use super::Partitions;
use super::member::{Guest, Holding, Profile, Progress, Tenures};
use crate::FormatError;
use crate::groups::classic::Protocol;
use crate::groups::{GroupId, MemberId};
use crate::wire::{Reader, Writer};

const GROUP_KEY: i16 = 3;
const PROFILE_KEY: i16 = 5;
const TARGET_EPOCH_KEY: i16 = 6;
const TARGET_KEY: i16 = 7;
const HOLDING_KEY: i16 = 8;
const VERSION: i16 = 0;

/// A part of a group and its new value. `None` deletes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Its tombstone follows all the others, and ends the group.
    Group(Option<GroupEpoch>),
    Profile(MemberId, Option<Profile>),
    TargetEpoch(Option<TargetEpoch>),
    Target(MemberId, Option<Partitions>),
    Holding(MemberId, Option<Holding>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GroupEpoch {
    pub epoch: i32,
    pub topics_hash: i64,
}

/// The group epoch that the members' targets belong to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TargetEpoch {
    pub epoch: i32,
    pub drawn_at: Moment,
}

impl Change {
    pub(super) fn member_tombstones(id: &MemberId) -> [Self; 3] {
        [
            Self::Holding(id.clone(), None),
            Self::Target(id.clone(), None),
            Self::Profile(id.clone(), None),
        ]
    }

    pub(crate) fn is_tombstone(&self) -> bool {
        matches!(
            self,
            Self::Group(None)
                | Self::Profile(_, None)
                | Self::TargetEpoch(None)
                | Self::Target(_, None)
                | Self::Holding(_, None)
        )
    }

    pub(crate) fn put_key(&self, out: &mut Vec<u8>, group: &GroupId) {
        let (kind, member) = match self {
            Self::Group(_) => (GROUP_KEY, None),
            Self::Profile(member, _) => (PROFILE_KEY, Some(member)),
            Self::TargetEpoch(_) => (TARGET_EPOCH_KEY, None),
            Self::Target(member, _) => (TARGET_KEY, Some(member)),
            Self::Holding(member, _) => (HOLDING_KEY, Some(member)),
        };
        out.put_i16(kind);
        [group].into_iter().chain(member).for_each(|name| out.put_text(name));
    }

    pub(crate) fn value(&self) -> Option<Vec<u8>> {
        let mut out = VERSION.to_be_bytes().to_vec();
        match self {
            Self::Group(it) => it.map(|it| put_epoch(&mut out, it.epoch, it.topics_hash)),
            Self::Profile(_, it) => it.as_ref().map(|it| put_profile(&mut out, it)),
            Self::TargetEpoch(it) => {
                it.map(|it| put_epoch(&mut out, it.epoch, it.drawn_at.millis()))
            }
            Self::Target(_, it) => it.as_ref().map(|it| put_target(&mut out, it)),
            Self::Holding(_, it) => it.as_ref().map(|it| put_holding(&mut out, it)),
        }?;
        Some(out)
    }

    /// `key` is what follows the key's version, `kind`.
    pub(crate) fn decode(
        kind: i16,
        mut key: Reader,
        value: Option<&[u8]>,
    ) -> Result<(GroupId, Self), FormatError> {
        let group_epoch = |(epoch, topics_hash)| GroupEpoch { epoch, topics_hash };
        let target_epoch = |(epoch, at)| TargetEpoch { epoch, drawn_at: Moment::from_millis(at) };
        Ok(match kind {
            GROUP_KEY => (key.text()?, Self::Group(read(value, epoch)?.map(group_epoch))),
            PROFILE_KEY => (key.text()?, Self::Profile(key.text()?, read(value, profile)?)),
            TARGET_EPOCH_KEY => {
                (key.text()?, Self::TargetEpoch(read(value, epoch)?.map(target_epoch)))
            }
            TARGET_KEY => (key.text()?, Self::Target(key.text()?, read(value, target)?)),
            HOLDING_KEY => (key.text()?, Self::Holding(key.text()?, read(value, holding)?)),
            version => return Err(FormatError::UnknownVersion { what: "a key", version }),
        })
    }
}

fn read<T>(
    value: Option<&[u8]>,
    fields: fn(&mut Reader) -> Result<T, FormatError>,
) -> Result<Option<T>, FormatError> {
    let Some(mut value) = value.map(Reader::new) else { return Ok(None) };
    value.version("a consumer group", VERSION)?;
    fields(&mut value).map(Some)
}

/// Both epochs have one more number, in a tagged field.
fn put_epoch(out: &mut Vec<u8>, epoch: i32, extra: i64) {
    out.put_i32(epoch);
    out.put_first_tag((extra != 0).then_some(&extra.to_be_bytes()));
}

fn epoch(value: &mut Reader) -> Result<(i32, i64), FormatError> {
    Ok((value.i32()?, value.first_tag()?.map_or(Ok(0), |mut field| field.i64())?))
}

fn put_profile(out: &mut Vec<u8>, profile: &Profile) {
    out.put_compact_nullable_text(profile.instance.as_ref());
    out.put_compact_nullable_text(profile.rack.as_ref());
    out.put_compact_text(&profile.client_id);
    out.put_compact_text(&profile.client_host);
    out.put_compact_array(profile.topics.iter(), Writer::put_compact_text);
    out.put_compact_text(&profile.pattern);
    put_timeout(out, profile.rebalance_timeout);
    out.put_compact_nullable_text(profile.assignor.as_ref());
    out.put_first_tag(profile.guest.as_ref().map(encode_guest).as_deref());
}

fn profile(value: &mut Reader) -> Result<Profile, FormatError> {
    Ok(Profile {
        instance: value.compact_nullable_text()?,
        rack: value.compact_nullable_text()?,
        client_id: value.compact_text()?,
        client_host: value.compact_text()?,
        topics: value.compact_array(Reader::compact_text)?.into_iter().collect(),
        pattern: value.compact_nullable_text()?.unwrap_or_default(),
        rebalance_timeout: timeout(value)?,
        assignor: value.compact_nullable_text()?,
        guest: value.first_tag()?.map_or(Ok(None), guest)?,
    })
}

/// A struct that may be null opens with a one if it is not.
fn encode_guest(guest: &Guest) -> Vec<u8> {
    let mut out = vec![1];
    put_timeout(&mut out, guest.session_timeout);
    out.put_compact_array(guest.protocols.iter(), |out, protocol| {
        out.put_compact_text(&protocol.name);
        out.put_varint(protocol.metadata.len() + 1);
        out.put_slice(&protocol.metadata);
        out.put_first_tag(None);
    });
    out.put_first_tag(None);
    out
}

fn guest(mut field: Reader) -> Result<Option<Guest>, FormatError> {
    if field.varint()? == 0 {
        return Ok(None);
    }
    let session_timeout = timeout(&mut field)?;
    let protocols = field.compact_array(|field| {
        let (name, metadata) = (field.compact_text()?, field.compact_bytes()?);
        field.first_tag()?;
        Ok(Protocol { name, metadata: Bytes::copy_from_slice(metadata) })
    })?;
    Ok(Some(Guest { session_timeout, protocols }))
}

fn put_target(out: &mut Vec<u8>, target: &Partitions) {
    put_by_topic(out, target.iter().map(|&partition| (partition, None)));
    out.put_first_tag(None);
}

fn target(value: &mut Reader) -> Result<Partitions, FormatError> {
    Ok(by_topic(value, 0)?.into_keys().collect())
}

fn put_holding(out: &mut Vec<u8>, holding: &Holding) {
    out.put_i32(holding.epoch);
    out.put_i32(holding.previous_epoch);
    out.put_u8(holding.progress as u8);
    for tenures in [&holding.assigned, &holding.revoking] {
        put_by_topic(out, tenures.iter().map(|(&partition, &since)| (partition, Some(since))));
    }
    out.put_first_tag(None);
}

fn holding(value: &mut Reader) -> Result<Holding, FormatError> {
    let (epoch, previous_epoch) = (value.i32()?, value.i32()?);
    let progress = match value.array()? {
        [0] => Progress::Settled,
        [1] => Progress::Revoking,
        [2] => Progress::Waiting,
        _ => return Err(FormatError::Malformed),
    };
    let (assigned, revoking) = (by_topic(value, epoch)?, by_topic(value, epoch)?);
    Ok(Holding { epoch, previous_epoch, progress, assigned, revoking })
}

/// Each topic has its partitions, and then in a tagged field their epochs, if they have any.
fn put_by_topic(out: &mut Vec<u8>, partitions: impl Iterator<Item = (PartitionId, Option<i32>)>) {
    let partitions = Vec::from_iter(partitions);
    let topics = Vec::from_iter(partitions.chunk_by(|(a, _), (b, _)| a.topic == b.topic));
    out.put_compact_array(topics.into_iter(), |out, partitions| {
        out.put_slice(partitions[0].0.topic.0.as_bytes());
        out.put_compact_array(partitions.iter(), |out, (it, _)| out.put_u32(it.index));
        let epochs: Option<Vec<i32>> = partitions.iter().map(|&(_, since)| since).collect();
        let field = epochs.map(|epochs| {
            let mut field = Vec::new();
            field.put_compact_array(epochs.into_iter(), BufMut::put_i32);
            field
        });
        out.put_first_tag(field.as_deref());
    });
}

/// A partition without an epoch of its own gets `epoch`.
fn by_topic(value: &mut Reader, epoch: i32) -> Result<Tenures, FormatError> {
    let mut tenures = Tenures::new();
    value.compact_array(|value| {
        let topic = TopicId(Uuid::from_bytes(value.array()?));
        let indexes = value.compact_array(Reader::count)?;
        let epochs = value.first_tag()?.map(|mut field| field.compact_array(Reader::i32));
        let epochs = epochs.transpose()?.into_iter().flatten().chain(std::iter::repeat(epoch));
        tenures.extend(indexes.into_iter().map(|index| PartitionId { topic, index }).zip(epochs));
        Ok(())
    })?;
    Ok(tenures)
}

fn put_timeout(out: &mut Vec<u8>, timeout: Duration) {
    out.put_i32(timeout.as_millis().try_into().unwrap_or(i32::MAX));
}

fn timeout(value: &mut Reader) -> Result<Duration, FormatError> {
    Ok(Duration::from_millis(value.count()?.into()))
}
