//! Guards for the requests of share groups.

use std::collections::HashSet;
use std::sync::Arc;

use kafka_protocol::messages::alter_share_group_offsets_response::{
    AlterShareGroupOffsetsResponsePartition, AlterShareGroupOffsetsResponseTopic,
};
use kafka_protocol::messages::delete_share_group_offsets_response::DeleteShareGroupOffsetsResponseTopic;
use kafka_protocol::messages::share_group_describe_response::DescribedGroup;
use kafka_protocol::messages::{
    AlterShareGroupOffsetsRequest, AlterShareGroupOffsetsResponse, DeleteShareGroupOffsetsRequest,
    DeleteShareGroupOffsetsResponse, GroupId, ShareGroupDescribeRequest,
    ShareGroupDescribeResponse, ShareGroupHeartbeatRequest, ShareGroupHeartbeatResponse,
};
use kafka_protocol::protocol::StrBytes;
use tierlog_access::acl::Operation::*;
use tierlog_access::acl::Resource;
use tierlog_protocol::share::*;
use tierlog_protocol::{ErrorCode, TopicId};
use tierlog_settings::DEAD_LETTER_TOPIC_KEY;

use super::{Call, Guard, Verdict, Warden};
use crate::partitions::{Catalog, Hosted};

/// A worker names most of its topics through its session, so it asks this for each.
pub fn shareable<'a>(
    call: &Call<'_>,
    catalog: &'a Catalog,
    group: &str,
    topic: TopicId,
) -> Result<&'a Arc<Hosted>, ErrorCode> {
    let hosted = catalog.by_id(topic)?;
    let Some(warden) = Warden::as_of(call, catalog) else { return Ok(hosted) };
    // The group was checked on arrival. If that leave has ended since, the next request is told so.
    let needs = warden.require(Read, Resource::group(group));
    let needs = needs.and_then(|()| warden.require(Read, Resource::topic(&hosted.topic.name)));
    needs.map(|()| hosted).or(Err(ErrorCode::TopicAuthorizationFailed))
}

impl Warden<'_> {
    /// The broker writes a group's dead letters on behalf of whoever names their topic.
    pub(super) fn require_to_direct_letters(
        self,
        key: &str,
        value: &Option<StrBytes>,
    ) -> Result<(), i16> {
        match value.as_deref().map(str::trim) {
            Some(topic) if key == DEAD_LETTER_TOPIC_KEY && !topic.is_empty() => {
                self.require(Write, Resource::topic(topic))
            }
            _ => Ok(()),
        }
    }
}

/// For their topics, see [`shareable`].
macro_rules! of_workers {
    ($($request:ident: $response:ident),+) => {$(
        impl Guard for $request {
            fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, $response> {
                let group = Resource::group(self.group_id.as_deref().unwrap_or_default());
                let refusal = |error_code| $response { error_code, ..Default::default() };
                Verdict::unless(warden.require(Read, group), refusal)
            }
        }
    )+};
}

of_workers!(ShareFetchRequest: ShareFetchResponse, ShareAcknowledgeRequest: ShareAcknowledgeResponse);

impl Guard for ShareGroupHeartbeatRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, ShareGroupHeartbeatResponse> {
        let needs = warden.require_to_subscribe(&self.group_id, &self.subscribed_topic_names);
        Verdict::unless(needs, |code| ShareGroupHeartbeatResponse::default().with_error_code(code))
    }
}

impl Guard for ShareGroupDescribeRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, ShareGroupDescribeResponse> {
        let refused = |id: &GroupId, code| {
            DescribedGroup::default().with_group_id(id.clone()).with_error_code(code)
        };
        let needs = |id: &GroupId| warden.require(Describe, Resource::group(id));
        let answers = Warden::strip(&mut self.group_ids, needs, refused);
        Verdict::amend(move |response: &mut ShareGroupDescribeResponse| {
            for group in &mut response.groups {
                warden.narrow(&mut group.authorized_operations, Resource::group(&group.group_id));
                let mut topics =
                    group.members.iter().flat_map(|it| &it.assignment.topic_partitions);
                if !topics.all(|it| warden.allows(Describe, Resource::topic(&it.topic_name))) {
                    *group = refused(&group.group_id, ErrorCode::TopicAuthorizationFailed.code());
                }
            }
            response.groups.extend(answers);
        })
    }
}

impl Guard for DescribeShareGroupOffsetsRequest {
    /// It changes nothing, so the offsets of other topics are blanked out after they are read.
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, DescribeShareGroupOffsetsResponse> {
        let answers = Warden::strip(
            &mut self.groups,
            |it| warden.require(Describe, Resource::group(&it.group_id)),
            |it, error_code| GroupOffsets {
                group_id: it.group_id.clone(),
                error_code,
                ..Default::default()
            },
        );
        let lists_all = self.groups.iter().filter(|it| it.topics.is_none());
        let lists_all = HashSet::<_>::from_iter(lists_all.map(|it| it.group_id.clone()));
        let is_hidden =
            move |it: &TopicOffsets| !warden.allows(Describe, Resource::topic(&it.topic_name));
        Verdict::amend(move |response: &mut DescribeShareGroupOffsetsResponse| {
            for group in &mut response.groups {
                group.topics.retain(|it| !(lists_all.contains(&group.group_id) && is_hidden(it)));
                group.topics.iter_mut().filter(|it| is_hidden(it)).for_each(blank_out);
            }
            response.groups.extend(answers);
        })
    }
}

fn blank_out(topic: &mut TopicOffsets) {
    let error_code = ErrorCode::TopicAuthorizationFailed.code();
    topic.topic_id = Default::default();
    for it in &mut topic.partitions {
        let partition_index = it.partition_index;
        *it = PartitionOffset {
            partition_index,
            start_offset: -1,
            lag: -1,
            error_code,
            ..Default::default()
        };
    }
}

impl Guard for AlterShareGroupOffsetsRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, AlterShareGroupOffsetsResponse> {
        if let Err(code) = warden.require(Read, Resource::group(&self.group_id)) {
            return Verdict::Refuse(
                AlterShareGroupOffsetsResponse::default().with_error_code(code),
            );
        }
        let answers = Warden::strip(
            &mut self.topics,
            |it| warden.require(Read, Resource::topic(&it.topic_name)),
            |topic, code| {
                let refused =
                    AlterShareGroupOffsetsResponsePartition::default().with_error_code(code);
                let partitions = topic.partitions.iter();
                let partitions =
                    partitions.map(|it| refused.clone().with_partition_index(it.partition_index));
                let answer = AlterShareGroupOffsetsResponseTopic::default();
                answer
                    .with_topic_name(topic.topic_name.clone())
                    .with_partitions(partitions.collect())
            },
        );
        Verdict::adding(answers, |it| &mut it.responses)
    }
}

impl Guard for DeleteShareGroupOffsetsRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, DeleteShareGroupOffsetsResponse> {
        if let Err(code) = warden.require(Delete, Resource::group(&self.group_id)) {
            return Verdict::Refuse(
                DeleteShareGroupOffsetsResponse::default().with_error_code(code),
            );
        }
        let answers = Warden::strip(
            &mut self.topics,
            |it| warden.require(Read, Resource::topic(&it.topic_name)),
            |topic, code| {
                let answer = DeleteShareGroupOffsetsResponseTopic::default();
                answer.with_topic_name(topic.topic_name.clone()).with_error_code(code)
            },
        );
        Verdict::adding(answers, |it| &mut it.responses)
    }
}
