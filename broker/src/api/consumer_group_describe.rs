//! ConsumerGroupDescribe shows consumer groups and their members. v1 says which protocol each member
//! speaks. A classic group is not found, which sends clients on to DescribeGroups.
//!
//! A group is described once, however often it is named.

use std::collections::HashSet;

use kafka_protocol::messages::consumer_group_describe_response::{
    Assignment, DescribedGroup, Member, TopicPartitions,
};
use kafka_protocol::messages::{ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse};
use kafka_protocol::protocol::StrBytes;
use tierlog_coordinator::groups::{ConsumerDescription, Partitions};
use tierlog_protocol::ErrorCode;

use super::{Call, wire};
use crate::partitions::Catalog;

pub async fn handle(
    call: &Call<'_>,
    request: ConsumerGroupDescribeRequest,
) -> ConsumerGroupDescribeResponse {
    let (mut groups, mut seen) = (Vec::new(), HashSet::new());
    for group in request.group_ids {
        if seen.insert(group.clone()) {
            let answer = answer(call, &group).await;
            let with_operations = request.include_authorized_operations && answer.error_code == 0;
            let operations = wire::operations(with_operations, wire::ALL_GROUP_OPERATIONS);
            groups.push(answer.with_group_id(group).with_authorized_operations(operations));
        }
    }
    ConsumerGroupDescribeResponse::default().with_groups(groups)
}

async fn answer(call: &Call<'_>, group: &str) -> DescribedGroup {
    match call.broker.groups.ask(group, |groups, _| groups.describe_consumers(group)).await {
        Ok(description) => described(description, &call.broker.partitions.catalog()),
        Err(error) => {
            let message = (error == ErrorCode::GroupIdNotFound)
                .then(|| wire::text(format_args!("There is no consumer group {group:.255}.")));
            DescribedGroup::default().with_error_code(error.code()).with_error_message(message)
        }
    }
}

fn described(group: ConsumerDescription, catalog: &Catalog) -> DescribedGroup {
    let members = group.members.into_iter().map(|member| {
        Member::default()
            .with_member_id(wire::text(member.member))
            .with_instance_id(member.instance.map(wire::text))
            .with_rack_id(member.rack.map(wire::text))
            .with_member_epoch(member.epoch)
            .with_client_id(wire::text(member.client_id))
            .with_client_host(wire::text(member.client_host))
            .with_subscribed_topic_names(
                member.topics.iter().map(|it| wire::text(it).into()).collect(),
            )
            .with_subscribed_topic_regex(Some(wire::text(member.pattern)))
            .with_assignment(assignment(&member.assignment, catalog))
            .with_target_assignment(assignment(&member.target, catalog))
            .with_member_type(if member.is_classic { 0 } else { 1 })
    });
    DescribedGroup::default()
        .with_group_state(StrBytes::from_static_str(group.state.name()))
        .with_group_epoch(group.epoch)
        .with_assignment_epoch(group.target_epoch)
        .with_assignor_name(StrBytes::from_static_str(group.assignor.name()))
        .with_members(members.collect())
}

/// Leaves out the topics that have been deleted.
fn assignment(partitions: &Partitions, catalog: &Catalog) -> Assignment {
    let topics = wire::by_topic(partitions).filter_map(|(id, indexes)| {
        let name = wire::text(&catalog.by_id(id).ok()?.topic.name);
        let topic = TopicPartitions::default().with_topic_id(id.0).with_topic_name(name.into());
        Some(topic.with_partitions(indexes))
    });
    Assignment::default().with_topic_partitions(topics.collect())
}
