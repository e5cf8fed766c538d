//! A classic group on its way to the consumer protocol, or back from it.

use std::collections::BTreeMap;
use std::mem;

use bytes::Bytes;
use tierlog_protocol::{ErrorCode, Moment};

use super::{Classic, Member, Roster};
use crate::Text;
use crate::groups::{GroupId, GroupRecord, MemberId, Step};

/// All of a group that survives a change of protocol.
pub struct Handover {
    pub generation: i32,
    /// Each with its latest assignment.
    pub members: Vec<(MemberId, Member, Bytes)>,
}

impl Classic {
    pub fn handover(&self) -> Handover {
        let members = self.members.iter().map(|(id, member)| {
            let assignment = self.roster.as_ref().and_then(|roster| roster.assignment(id));
            (id.clone(), member.clone(), assignment.unwrap_or_default())
        });
        Handover { generation: self.generation, members: members.collect() }
    }

    /// Forgets everything. Parked members are told to join again.
    pub fn disband(&mut self, step: &mut Step) {
        self.refuse_syncs(step, ErrorCode::RebalanceInProgress);
        for waiter in mem::take(&mut self.joining).into_values() {
            step.reply(waiter, Err(ErrorCode::RebalanceInProgress));
        }
        if self.roster.is_some() {
            step.write(GroupRecord::Group(self.id.clone(), None));
        }
        *self = Self::new(self.id.clone());
    }

    /// A roster without a leader, which makes whoever resumes from it rebalance. `None` if it is too
    /// large to store.
    pub fn inherit(
        id: GroupId,
        now: Moment,
        protocol_type: Text,
        from: Handover,
    ) -> Option<Roster> {
        let mut heir = Self { protocol_type, generation: from.generation, ..Self::new(id) };
        let mut assignments = BTreeMap::new();
        for (id, member, assignment) in from.members {
            heir.members.insert(id.clone(), member);
            assignments.insert(id, assignment);
        }
        heir.protocol = assignments.keys().next().and_then(|any| heir.members.elect_protocol(any));
        Some(heir.draw_up_roster(now, |id| assignments.get(id).cloned()))
            .filter(Roster::fits_in_a_record)
    }
}
