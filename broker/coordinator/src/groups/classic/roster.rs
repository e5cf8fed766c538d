//! What outlives a coordinator: a group at rest, stored as version 3 of Kafka's
//! `GroupMetadataValue`.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::{BufMut, Bytes};
use tierlog_protocol::Moment;

use super::members::{Member, Profile, Protocol};
use super::{Classic, Phase};
use crate::groups::config::MAX_WRITE_BYTES;
use crate::groups::{MemberId, Step};
use crate::wire::{Reader, Writer};
use crate::{FormatError, Text};

const VERSION: i16 = 3;
/// The lengths and timeouts of a seat.
const SEAT_OVERHEAD_BYTES: usize = 24;

/// A generation with its assignment. Without seats, an empty group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Roster {
    pub(super) protocol_type: Text,
    generation: i32,
    pub(super) protocol: Option<Text>,
    leader: Option<MemberId>,
    written_at: Moment,
    seats: BTreeMap<MemberId, Seat>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Seat {
    profile: Profile,
    /// The member's metadata for the generation's protocol.
    subscription: Bytes,
    assignment: Bytes,
}

impl Classic {
    pub fn apply(&mut self, roster: Roster) {
        self.roster = Some(roster);
    }

    /// Derives the soft state from the roster. Every member gets a fresh session.
    pub fn resume(&mut self, step: &mut Step, max_size: usize) {
        let Some(roster) = &self.roster else { return };
        self.phase = if roster.seats.is_empty() { Phase::Empty } else { Phase::Stable };
        self.generation = roster.generation;
        self.protocol_type = roster.protocol_type.clone();
        self.protocol = roster.protocol.clone();
        self.leader = roster.leader.clone();
        for (id, Seat { profile, subscription, .. }) in &roster.seats {
            let name = roster.protocol.clone().unwrap_or_default();
            let protocols = vec![Protocol { name, metadata: subscription.clone() }];
            self.members.insert(id.clone(), Member { profile: profile.clone(), protocols });
            self.sessions.set(id, step.now() + profile.session_timeout);
        }
        if self.members.len() > max_size {
            self.prepare_rebalance(step, "the group is larger than group.max.size");
        } else if self.leader.is_none() {
            self.prepare_rebalance(step, "the group has come back from the consumer protocol");
        }
    }

    /// When the last member went. `None` if there are members, or never were.
    pub fn empty_since(&self) -> Option<Moment> {
        let roster = self.roster.as_ref().filter(|_| self.phase == Phase::Empty)?;
        Some(roster.written_at)
    }

    pub(super) fn draw_up_roster(
        &self,
        now: Moment,
        assignment: impl Fn(&str) -> Option<Bytes>,
    ) -> Roster {
        let seat = |id, member: &Member| Seat {
            profile: member.profile.clone(),
            subscription: member.metadata(self.protocol.as_ref()).clone(),
            assignment: assignment(id).unwrap_or_default(),
        };
        Roster {
            protocol_type: self.protocol_type.clone(),
            generation: self.generation,
            protocol: self.protocol.clone(),
            leader: self.leader.clone(),
            written_at: now,
            seats: self.members.iter().map(|(id, it)| (id.clone(), seat(&**id, it))).collect(),
        }
    }

    #[cfg(test)]
    pub fn roster(&self) -> Option<&Roster> {
        self.roster.as_ref()
    }
}

impl Roster {
    pub(super) fn assignment(&self, member: &str) -> Option<Bytes> {
        self.seats.get(member).map(|seat| seat.assignment.clone())
    }

    pub(super) fn fits_in_a_record(&self) -> bool {
        self.seats.iter().map(|(id, seat)| id.len() + seat.bytes()).sum::<usize>()
            <= MAX_WRITE_BYTES
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        out.put_i16(VERSION);
        out.put_text(&self.protocol_type);
        out.put_i32(self.generation);
        out.put_nullable_text(self.protocol.as_ref());
        out.put_nullable_text(self.leader.as_ref());
        out.put_i64(self.written_at.millis());
        out.put_count(self.seats.len());
        for (id, seat) in &self.seats {
            out.put_text(id);
            seat.encode(&mut out);
        }
        out
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let mut value = Reader::new(bytes);
        value.version("a group", VERSION)?;
        Ok(Self {
            protocol_type: value.text()?,
            generation: value.i32()?,
            protocol: value.nullable_text()?,
            leader: value.nullable_text()?,
            written_at: Moment::from_millis(value.i64()?),
            seats: (0..value.count()?)
                .map(|_| Ok((value.text()?, Seat::decode(&mut value)?)))
                .collect::<Result<_, _>>()?,
        })
    }
}

impl Seat {
    fn bytes(&self) -> usize {
        let Profile { instance, client_id, client_host, .. } = &self.profile;
        let names = instance.as_deref().map_or(0, str::len) + client_id.len() + client_host.len();
        SEAT_OVERHEAD_BYTES + names + self.subscription.len() + self.assignment.len()
    }

    fn encode(&self, out: &mut Vec<u8>) {
        out.put_nullable_text(self.profile.instance.as_ref());
        out.put_text(&self.profile.client_id);
        out.put_text(&self.profile.client_host);
        for timeout in [self.profile.rebalance_timeout, self.profile.session_timeout] {
            out.put_i32(timeout.as_millis().try_into().unwrap_or(i32::MAX));
        }
        out.put_sized(&self.subscription);
        out.put_sized(&self.assignment);
    }

    fn decode(value: &mut Reader) -> Result<Self, FormatError> {
        Ok(Self {
            profile: Profile {
                instance: value.nullable_text()?,
                client_id: value.text()?,
                client_host: value.text()?,
                rebalance_timeout: Duration::from_millis(value.count()?.into()),
                session_timeout: Duration::from_millis(value.count()?.into()),
            },
            subscription: Bytes::copy_from_slice(value.bytes()?),
            assignment: Bytes::copy_from_slice(value.bytes()?),
        })
    }
}
