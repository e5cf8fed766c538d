//! LeaveGroup removes a member from a classic group. From v3 it names several, each by its member
//! id or its instance id.

use kafka_protocol::messages::leave_group_response::MemberResponse;
use kafka_protocol::messages::{LeaveGroupRequest, LeaveGroupResponse};

use super::{Call, wire};

pub async fn handle(call: &Call<'_>, request: LeaveGroupRequest) -> LeaveGroupResponse {
    let (group, members) = (&request.group_id, &request.members);
    let leavers = match call.version {
        ..3 => vec![wire::caller(&request.member_id, &None)],
        3.. => {
            members.iter().map(|it| wire::caller(&it.member_id, &it.group_instance_id)).collect()
        }
    };
    let response = LeaveGroupResponse::default();
    match call.broker.groups.ask(group, |groups, step| groups.leave(step, group, &leavers)).await {
        Err(error) => response.with_error_code(error.code()),
        Ok(outcomes) if call.version < 3 => {
            response.with_error_code(wire::code(outcomes.into_iter().collect()))
        }
        Ok(outcomes) => {
            let answers = request.members.into_iter().zip(outcomes).map(|(member, outcome)| {
                MemberResponse::default()
                    .with_member_id(member.member_id)
                    .with_group_instance_id(member.group_instance_id)
                    .with_error_code(wire::code(outcome))
            });
            response.with_members(answers.collect())
        }
    }
}
