//! Each group's offsets and who reads what, alike for both protocols. Lag is worked out from this.

use tierlog_protocol::{Moment, Offset, PartitionId};

use super::consumer::{PROTOCOL_TYPE, assigned_in};
use super::{Group, Groups, InstanceId, Listing, MemberId, Partitions, Step};
use crate::Text;

#[derive(Debug)]
pub struct Survey {
    pub listing: Listing,
    pub members: Vec<Reader>,
    /// Each offset, and when it was committed.
    pub offsets: Vec<(PartitionId, Offset, Moment)>,
}

#[derive(Debug)]
pub struct Reader {
    pub member: MemberId,
    pub instance: Option<InstanceId>,
    pub client_id: Text,
    pub client_host: Text,
    /// `None` if the member is not a consumer, or its assignment cannot be read.
    pub partitions: Option<Partitions>,
}

impl Groups {
    pub fn survey(&self, step: &Step) -> Vec<Survey> {
        self.groups.keys().filter_map(|id| self.survey_of(step, id)).collect()
    }

    pub fn survey_of(&self, step: &Step, id: &str) -> Option<Survey> {
        let group = self.groups.get(id)?;
        let offsets = self.offsets(step, id).iter().filter_map(|(_, index, committed)| {
            let partition =
                PartitionId { topic: committed.topic_id, index: index.try_into().ok()? };
            Some((partition, Offset::new(committed.offset)?, committed.committed_at))
        });
        let members = self.readers(step, group);
        Some(Survey { listing: group.listing(), members, offsets: offsets.collect() })
    }

    fn readers(&self, step: &Step, group: &Group) -> Vec<Reader> {
        if let Ok(consumers) = self.describe_consumers(group.classic.id()) {
            return Vec::from_iter(consumers.members.into_iter().map(|it| Reader {
                member: it.member,
                instance: it.instance,
                client_id: it.client_id,
                client_host: it.client_host,
                partitions: Some(it.assignment),
            }));
        }
        let classic = group.classic.describe();
        let are_consumers = *classic.protocol_type == *PROTOCOL_TYPE;
        Vec::from_iter(classic.members.into_iter().map(|it| Reader {
            partitions: are_consumers.then(|| assigned_in(step, &it.assignment)).flatten(),
            member: it.member,
            instance: it.instance,
            client_id: it.client_id,
            client_host: it.client_host,
        }))
    }
}
