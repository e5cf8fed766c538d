//! DescribeGroups shows classic groups and their members. v3 adds authorized operations, v4 static
//! members, and v6 an error for a group that does not exist, which until then is just "Dead".
//!
//! A group is described once, however often it is named, since each description may be megabytes.

use std::collections::HashSet;

use kafka_protocol::messages::describe_groups_response::{DescribedGroup, DescribedGroupMember};
use kafka_protocol::messages::{DescribeGroupsRequest, DescribeGroupsResponse};
use kafka_protocol::protocol::StrBytes;
use tierlog_coordinator::groups::Description;
use tierlog_protocol::ErrorCode;

use super::{Call, wire};

pub async fn handle(call: &Call<'_>, request: DescribeGroupsRequest) -> DescribeGroupsResponse {
    let (mut groups, mut seen) = (Vec::new(), HashSet::new());
    for group in request.groups {
        if seen.insert(group.clone()) {
            let answer = answer(call, &group).await;
            let with_operations = request.include_authorized_operations && answer.error_code == 0;
            let operations = wire::operations(with_operations, wire::ALL_GROUP_OPERATIONS);
            groups.push(answer.with_group_id(group).with_authorized_operations(operations));
        }
    }
    DescribeGroupsResponse::default().with_groups(groups)
}

async fn answer(call: &Call<'_>, group: &str) -> DescribedGroup {
    let dead = DescribedGroup::default().with_group_state(StrBytes::from_static_str("Dead"));
    match call.broker.groups.ask(group, |groups, _| groups.describe(group)).await {
        Ok(description) => described(description),
        Err(ErrorCode::GroupIdNotFound) if call.version < 6 => dead,
        Err(error @ ErrorCode::GroupIdNotFound) => {
            let message = wire::text(format_args!("There is no classic group {group:.255}."));
            dead.with_error_code(error.code()).with_error_message(Some(message))
        }
        Err(error) => DescribedGroup::default().with_error_code(error.code()),
    }
}

fn described(group: Description) -> DescribedGroup {
    let members = group.members.into_iter().map(|member| {
        DescribedGroupMember::default()
            .with_member_id(wire::text(member.member))
            .with_group_instance_id(member.instance.map(wire::text))
            .with_client_id(wire::text(member.client_id))
            .with_client_host(wire::text(member.client_host))
            .with_member_metadata(member.metadata)
            .with_member_assignment(member.assignment)
    });
    DescribedGroup::default()
        .with_group_state(StrBytes::from_static_str(group.state.name()))
        .with_protocol_type(wire::text(group.protocol_type))
        .with_protocol_data(wire::text(group.protocol))
        .with_members(members.collect())
}
