//! Guards for the requests about groups and their offsets.

use std::collections::HashSet;

use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::offset_commit_response::{
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use kafka_protocol::messages::offset_delete_response::{
    OffsetDeleteResponsePartition, OffsetDeleteResponseTopic,
};
use kafka_protocol::messages::offset_fetch_response::{
    OffsetFetchResponseGroup, OffsetFetchResponseTopics,
};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::StrBytes;
use tierlog_access::acl::Operation::*;
use tierlog_access::acl::Resource;
use tierlog_coordinator::groups::Sight;
use tierlog_protocol::ErrorCode;

use super::{Call, Guard, Verdict, Warden, simply};
use crate::api::{find_coordinator, offset_fetch};

simply! {
    HeartbeatRequest: Read on group(group_id);
    LeaveGroupRequest: Read on group(group_id);
    SyncGroupRequest: Read on group(group_id);
}

/// The topics that the client may describe, now and as the ACLs change.
pub fn sight(call: &Call<'_>) -> Sight {
    let Some(_) = Warden::of(call) else { return Sight::default() };
    let (settings, image) = (call.broker.settings.clone(), call.broker.metadata.subscribe());
    let (principal, host) = (call.peer.principal().clone(), call.peer.address.ip());
    Sight::limited_to(move |topic| {
        let (authorizer, acls) = (&settings.access.authorizer, &image.borrow().access.acls);
        let permissions = authorizer.as_ref().and_then(|it| it.permissions(acls, &principal, host));
        permissions.is_none_or(|it| it.allow(Describe, Resource::topic(topic)))
    })
}

impl Warden<'_> {
    pub(super) fn require_to_subscribe(
        self,
        group: &str,
        topics: &Option<Vec<TopicName>>,
    ) -> Result<(), i16> {
        self.require(Read, Resource::group(group))?;
        topics.iter().flatten().try_for_each(|it| self.require(Describe, Resource::topic(it)))
    }
}

impl Guard for FindCoordinatorRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, FindCoordinatorResponse> {
        let (kind, nobody) = (self.key_type, BrokerId(-1));
        let needs = |key: &StrBytes| match kind {
            find_coordinator::GROUP => warden.require(Describe, Resource::group(key)),
            find_coordinator::TRANSACTION => warden.require(Describe, Resource::transaction(key)),
            _ => warden.require(ClusterAction, Resource::CLUSTER),
        };
        if warden.call.version < 4 {
            let response = FindCoordinatorResponse::default().with_node_id(nobody).with_port(-1);
            return Verdict::unless(needs(&self.key), |code| response.with_error_code(code));
        }
        let answers = Warden::strip(&mut self.coordinator_keys, needs, |key, code| {
            Coordinator::default()
                .with_key(key.clone())
                .with_error_code(code)
                .with_node_id(nobody)
                .with_port(-1)
        });
        Verdict::adding(answers, |it| &mut it.coordinators)
    }
}

impl Guard for JoinGroupRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, JoinGroupResponse> {
        Verdict::unless(warden.require(Read, Resource::group(&self.group_id)), |code| {
            let protocol = (warden.call.version < 7).then(StrBytes::default);
            JoinGroupResponse::default().with_error_code(code).with_protocol_name(protocol)
        })
    }
}

impl Guard for ConsumerGroupHeartbeatRequest {
    /// A pattern is held to [`sight`].
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, ConsumerGroupHeartbeatResponse> {
        let needs = warden.require_to_subscribe(&self.group_id, &self.subscribed_topic_names);
        Verdict::unless(needs, |code| {
            ConsumerGroupHeartbeatResponse::default().with_error_code(code)
        })
    }
}

impl Guard for ListGroupsRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, ListGroupsResponse> {
        if warden.allows(Describe, Resource::CLUSTER) {
            return Verdict::Admit;
        }
        Verdict::amend(move |response: &mut ListGroupsResponse| {
            response.groups.retain(|it| warden.allows(Describe, Resource::group(&it.group_id)));
        })
    }
}

impl Guard for DescribeGroupsRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, DescribeGroupsResponse> {
        let answers = Warden::strip(
            &mut self.groups,
            |it| warden.require(Describe, Resource::group(it)),
            |id, code| {
                describe_groups_response::DescribedGroup::default()
                    .with_group_id(id.clone())
                    .with_error_code(code)
            },
        );
        Verdict::amend(move |response: &mut DescribeGroupsResponse| {
            for group in &mut response.groups {
                warden.narrow(&mut group.authorized_operations, Resource::group(&group.group_id));
            }
            response.groups.extend(answers);
        })
    }
}

impl Guard for ConsumerGroupDescribeRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, ConsumerGroupDescribeResponse> {
        use consumer_group_describe_response::DescribedGroup;

        let refused = |id: &GroupId, code| {
            DescribedGroup::default().with_group_id(id.clone()).with_error_code(code)
        };
        let answers = Warden::strip(
            &mut self.group_ids,
            |it| warden.require(Describe, Resource::group(it)),
            refused,
        );
        Verdict::amend(move |response: &mut ConsumerGroupDescribeResponse| {
            for group in &mut response.groups {
                warden.narrow(&mut group.authorized_operations, Resource::group(&group.group_id));
                let assignments =
                    group.members.iter().flat_map(|it| [&it.assignment, &it.target_assignment]);
                let is_visible = (assignments.flat_map(|it| &it.topic_partitions))
                    .all(|it| warden.allows(Describe, Resource::topic(&it.topic_name)));
                if !is_visible {
                    *group = refused(&group.group_id, ErrorCode::TopicAuthorizationFailed.code());
                }
            }
            response.groups.extend(answers);
        })
    }
}

impl Guard for DeleteGroupsRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, DeleteGroupsResponse> {
        let answers = Warden::strip(
            &mut self.groups_names,
            |it| warden.require(Delete, Resource::group(it)),
            |id, code| {
                delete_groups_response::DeletableGroupResult::default()
                    .with_group_id(id.clone())
                    .with_error_code(code)
            },
        );
        Verdict::adding(answers, |it| &mut it.results)
    }
}

impl Guard for OffsetCommitRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, OffsetCommitResponse> {
        let whole = warden.require(Read, Resource::group(&self.group_id));
        let answers = Warden::strip(
            &mut self.topics,
            |it| whole.and_then(|()| warden.require(Read, Resource::topic(&it.name))),
            |topic, code| {
                let refused = |index| {
                    OffsetCommitResponsePartition::default()
                        .with_partition_index(index)
                        .with_error_code(code)
                };
                OffsetCommitResponseTopic::default().with_name(topic.name.clone()).with_partitions(
                    topic.partitions.iter().map(|it| refused(it.partition_index)).collect(),
                )
            },
        );
        match whole {
            Ok(()) => Verdict::adding(answers, |it| &mut it.topics),
            Err(_) => Verdict::Refuse(OffsetCommitResponse::default().with_topics(answers)),
        }
    }
}

impl Guard for OffsetDeleteRequest {
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, OffsetDeleteResponse> {
        if let Err(code) = warden.require(Delete, Resource::group(&self.group_id)) {
            return Verdict::Refuse(OffsetDeleteResponse::default().with_error_code(code));
        }
        let answers = Warden::strip(
            &mut self.topics,
            |it| warden.require(Read, Resource::topic(&it.name)),
            |topic, code| {
                let refused = |index| {
                    OffsetDeleteResponsePartition::default()
                        .with_partition_index(index)
                        .with_error_code(code)
                };
                OffsetDeleteResponseTopic::default().with_name(topic.name.clone()).with_partitions(
                    topic.partitions.iter().map(|it| refused(it.partition_index)).collect(),
                )
            },
        );
        Verdict::adding(answers, |it| &mut it.topics)
    }
}

impl Guard for OffsetFetchRequest {
    /// It changes nothing, so the offsets of other topics are blanked out after they are read.
    fn screen<'a>(&mut self, warden: Warden<'a>) -> Verdict<'a, OffsetFetchResponse> {
        let needs = |group: &str| warden.require(Describe, Resource::group(group));
        if warden.call.version < 8
            && let Err(code) = needs(&self.group_id)
        {
            return Verdict::Refuse(offset_fetch::refuse(self, code, warden.call.version));
        }
        let answers = Warden::strip(
            &mut self.groups,
            |it| needs(&it.group_id),
            |it, code| {
                OffsetFetchResponseGroup::default()
                    .with_group_id(it.group_id.clone())
                    .with_error_code(code)
            },
        );
        let names_topics = self.topics.is_some();
        let lists_all: HashSet<_> = self
            .groups
            .iter()
            .filter(|it| it.topics.is_none())
            .map(|it| it.group_id.clone())
            .collect();
        let is_hidden = move |topic: &str| !warden.allows(Describe, Resource::topic(topic));
        let blank = |name: &TopicName, indexes: Vec<i32>| -> OffsetFetchResponseTopics {
            offset_fetch::refused_topic(
                name.clone(),
                indexes,
                ErrorCode::TopicAuthorizationFailed.code(),
            )
        };
        Verdict::amend(move |response: &mut OffsetFetchResponse| {
            response.topics.retain(|it| names_topics || !is_hidden(&it.name));
            for topic in response.topics.iter_mut().filter(|it| is_hidden(&it.name)) {
                let indexes = topic.partitions.iter().map(|it| it.partition_index).collect();
                *topic = offset_fetch::in_old_layout(blank(&topic.name, indexes));
            }
            for group in &mut response.groups {
                group
                    .topics
                    .retain(|it| !(lists_all.contains(&group.group_id) && is_hidden(&it.name)));
                for topic in group.topics.iter_mut().filter(|it| is_hidden(&it.name)) {
                    *topic = blank(
                        &topic.name,
                        topic.partitions.iter().map(|it| it.partition_index).collect(),
                    );
                }
            }
            response.groups.extend(answers);
        })
    }
}
