//! ShareGroupDescribe shows share groups and their members. A group is described once, however often
//! it is named.

use kafka_protocol::messages::share_group_describe_response::{
    Assignment, DescribedGroup, Member, TopicPartitions,
};
use kafka_protocol::messages::{ShareGroupDescribeRequest, ShareGroupDescribeResponse};
use tierlog_coordinator::groups::{ShareDescription, ShareMember};

use super::{Call, wire};
use crate::refusal::Refusal;

pub async fn handle(
    call: &Call<'_>,
    request: ShareGroupDescribeRequest,
) -> ShareGroupDescribeResponse {
    let mut groups = Vec::new();
    for group in wire::distinct(&request.group_ids, |group| group) {
        let outcome = describe(call, group).await;
        let (code, message) = wire::error(&outcome);
        let asked = request.include_authorized_operations && outcome.is_ok();
        let answer = outcome.as_ref().map(described).unwrap_or_default();
        let answer =
            answer.with_group_id(group.clone()).with_error_code(code).with_error_message(message);
        groups.push(
            answer.with_authorized_operations(wire::operations(asked, wire::ALL_GROUP_OPERATIONS)),
        );
    }
    ShareGroupDescribeResponse::default().with_groups(groups)
}

pub async fn describe(call: &Call<'_>, group: &str) -> Result<ShareDescription, Refusal> {
    Ok(call
        .broker
        .groups
        .ask(group, |groups, step| Ok(groups.describe_share(step, group)))
        .await??)
}

fn described(group: &ShareDescription) -> DescribedGroup {
    DescribedGroup::default()
        .with_group_state(group.state.name().into())
        .with_group_epoch(group.epoch)
        .with_assignment_epoch(group.epoch)
        .with_assignor_name("simple".into())
        .with_members(group.members.iter().map(|it| member(group, it)).collect())
}

fn member(
    group: &ShareDescription,
    ShareMember { id, worker, assignment }: &ShareMember,
) -> Member {
    let topics = wire::by_topic(assignment).filter_map(|(id, indexes)| {
        let (name, _) = group.topics.iter().find(|(_, topic)| topic.id == id)?;
        let topic = TopicPartitions::default().with_topic_id(id.0).with_partitions(indexes);
        Some(topic.with_topic_name(wire::text(name).into()))
    });
    Member::default()
        .with_member_id(wire::text(id))
        .with_rack_id(worker.rack.as_ref().map(wire::text))
        .with_member_epoch(group.epoch)
        .with_client_id(wire::text(&worker.client_id))
        .with_client_host(wire::text(&worker.client_host))
        .with_subscribed_topic_names(worker.topics.iter().map(|it| wire::text(it).into()).collect())
        .with_assignment(Assignment::default().with_topic_partitions(topics.collect()))
}
