//! OffsetCommit: storing how far a group has read.

use std::time::Duration;

use tierlog_protocol::{ErrorCode, LeaderEpoch, TopicId};

use super::Committed;
use crate::Text;
use crate::groups::config::MAX_WRITE_BYTES;
use crate::groups::record::OffsetKey;
use crate::groups::{Caller, GroupId, GroupRecord, Groups, Step};

/// More than an offset's record takes beside its strings.
const RECORD_OVERHEAD_BYTES: usize = 80;

#[derive(Clone, Debug)]
pub struct CommitRequest<'a> {
    pub group: &'a str,
    pub caller: Caller<'a>,
    /// Negative for a client that commits without being a member.
    pub generation: i32,
    /// The client understands STALE_MEMBER_EPOCH, as a member of a consumer group must.
    pub knows_member_epochs: bool,
    /// Replaces the broker's retention for these offsets.
    pub retention: Option<Duration>,
    pub partitions: Vec<PartitionCommit<'a>>,
}

#[derive(Clone, Copy, Debug)]
pub struct PartitionCommit<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub offset: i64,
    pub leader_epoch: Option<LeaderEpoch>,
    pub metadata: &'a str,
}

impl CommitRequest<'_> {
    /// Every record repeats the group id, so a small request can ask for a huge write.
    fn require_storable(&self) -> Result<(), ErrorCode> {
        let shared = RECORD_OVERHEAD_BYTES + self.group.len();
        let sizes = self.partitions.iter().map(|it| shared + it.topic.len() + it.metadata.len());
        let fits = sizes.sum::<usize>() <= MAX_WRITE_BYTES;
        fits.then_some(()).ok_or(ErrorCode::InvalidCommitOffsetSize)
    }
}

impl Groups {
    /// Returns an outcome for each partition, in the request's order.
    pub fn commit(
        &mut self,
        step: &mut Step,
        request: &CommitRequest,
    ) -> Vec<Result<(), ErrorCode>> {
        let admitted = self.admit_commit(step, request);
        self.write_offsets(step, request, admitted)
    }

    /// As [`Self::commit`], in a step whose records belong to a transaction. A producer that names
    /// no member may always commit, and one that does need not wait for the group's assignment.
    pub fn commit_in_transaction(
        &mut self,
        step: &mut Step,
        request: &CommitRequest,
    ) -> Vec<Result<(), ErrorCode>> {
        let &CommitRequest { group, caller, generation, .. } = request;
        let is_anonymous = generation < 0 && caller.member.is_empty() && caller.instance.is_none();
        let id = || Text::new(group).ok_or(ErrorCode::InvalidGroupId);
        let admitted = match (!is_anonymous).then(|| self.admit_commit(step, request)) {
            None | Some(Err(ErrorCode::RebalanceInProgress)) => id(),
            Some(admitted) => admitted,
        };
        self.write_offsets(step, request, admitted)
    }

    fn write_offsets(
        &self,
        step: &mut Step,
        request: &CommitRequest,
        admitted: Result<GroupId, ErrorCode>,
    ) -> Vec<Result<(), ErrorCode>> {
        let fits = request.require_storable().and(self.require_room_for(request.group));
        let admitted =
            self.require_no_share(request.group, ErrorCode::GroupIdNotFound).and(admitted);
        let admitted = admitted.and_then(|id| fits.map(|()| id));
        let outcomes = request.partitions.iter().map(|commit| {
            // An unknown partition is reported as such, whatever else is wrong.
            let topic_id = topic_id(step, commit)?;
            let key = OffsetKey {
                group: admitted.clone()?,
                topic: Text::new(commit.topic).ok_or(ErrorCode::UnknownTopicOrPartition)?,
                partition: commit.partition,
            };
            let committed = Committed {
                offset: commit.offset,
                leader_epoch: commit.leader_epoch,
                metadata: self.vet_metadata(commit.metadata)?,
                topic_id,
                committed_at: step.now(),
                expires_at: request.retention.map(|retention| step.now() + retention),
            };
            step.write(GroupRecord::Offset(key, Some(committed)));
            Ok(())
        });
        outcomes.collect()
    }

    fn admit_commit(&mut self, step: &Step, request: &CommitRequest) -> Result<GroupId, ErrorCode> {
        let &CommitRequest { group, caller, generation, .. } = request;
        self.consumer(group).map_or(Ok(()), |consumer| consumer.admit_commit(step, request))?;
        let id = match self.with_classic(group, |classic| {
            classic.admit_commit(step.now(), caller, generation).map(|()| classic.id().clone())
        }) {
            Some(admitted) => admitted?,
            None if self.consumer(group).is_some() => Text::clipped(group),
            // Applying the first offset creates the group.
            None if generation < 0 => Text::new(group).ok_or(ErrorCode::InvalidGroupId)?,
            None => return Err(ErrorCode::GroupIdNotFound),
        };
        Ok(id)
    }

    /// Despite the setting's name, Kafka counts UTF-16 units.
    fn vet_metadata(&self, metadata: &str) -> Result<Text, ErrorCode> {
        Text::new(metadata)
            .filter(|text| text.encode_utf16().count() <= self.config.max_offset_metadata)
            .ok_or(ErrorCode::OffsetMetadataTooLarge)
    }
}

fn topic_id(step: &Step, commit: &PartitionCommit) -> Result<TopicId, ErrorCode> {
    let topic = step.topic(commit.topic).filter(|topic| topic.has_partition(commit.partition));
    topic.map(|topic| topic.id).ok_or(ErrorCode::UnknownTopicOrPartition)
}
