//! JoinGroup enters a classic group, and waits for its next generation. v1 adds the rebalance
//! timeout, v4 makes a newcomer ask for an id first, v5 adds static members, and v9 lets a
//! returning leader skip the assignment.

use std::time::Duration;

use kafka_protocol::messages::join_group_response::JoinGroupResponseMember;
use kafka_protocol::messages::{JoinGroupRequest, JoinGroupResponse};
use kafka_protocol::protocol::StrBytes;
use tierlog_coordinator::groups::{JoinOutcome, JoinRequest, Joined};
use tierlog_protocol::ErrorCode;

use super::{Call, wire};

pub async fn handle(call: &Call<'_>, request: JoinGroupRequest) -> JoinGroupResponse {
    let (error, member) = match join(call, &request).await {
        Ok(JoinOutcome::Joined(joined)) => return welcome(joined),
        Ok(JoinOutcome::Invited(member)) => (ErrorCode::MemberIdRequired, wire::text(member)),
        Err(error @ ErrorCode::GroupMaxSizeReached) => (error, StrBytes::default()),
        Err(error) => (error, request.member_id),
    };
    JoinGroupResponse::default()
        .with_error_code(error.code())
        .with_generation_id(-1)
        .with_protocol_name((call.version < 7).then(StrBytes::default))
        .with_member_id(member)
}

async fn join(call: &Call<'_>, request: &JoinGroupRequest) -> Result<JoinOutcome, ErrorCode> {
    let timeout = |millis| u64::try_from(millis).map(Duration::from_millis);
    let session_timeout =
        timeout(request.session_timeout_ms).map_err(|_| ErrorCode::InvalidSessionTimeout)?;
    let client_id = String::from_utf8_lossy(&call.client_id);
    let client_host = wire::host(call.peer);
    let join = JoinRequest {
        group: &request.group_id,
        caller: wire::caller(&request.member_id, &request.group_instance_id),
        client_id: &client_id,
        client_host: &client_host,
        session_timeout,
        rebalance_timeout: timeout(request.rebalance_timeout_ms).unwrap_or(session_timeout),
        protocol_type: &request.protocol_type,
        protocols: request.protocols.iter().map(|it| (&*it.name, &*it.metadata)).collect(),
        accepts_invitation: call.version >= 4,
        can_skip_assignment: call.version >= 9,
    };
    call.broker
        .groups
        .park(join.group, |groups, step, waiter| groups.join(step, &join, waiter))
        .await
}

fn welcome(joined: Joined) -> JoinGroupResponse {
    let members = joined.peers.into_iter().map(|peer| {
        JoinGroupResponseMember::default()
            .with_member_id(wire::text(peer.member))
            .with_group_instance_id(peer.instance.map(wire::text))
            .with_metadata(peer.metadata)
    });
    JoinGroupResponse::default()
        .with_generation_id(joined.generation)
        .with_protocol_type(Some(wire::text(joined.protocol_type)))
        .with_protocol_name(Some(wire::text(joined.protocol)))
        .with_leader(wire::text(joined.leader))
        .with_skip_assignment(joined.skip_assignment)
        .with_member_id(wire::text(joined.member))
        .with_members(members.collect())
}
