//! SyncGroup carries the leader's assignment to each member of a classic group. v3 adds static
//! members, and v5 has both sides name the protocol.

use kafka_protocol::messages::{SyncGroupRequest, SyncGroupResponse};
use tierlog_coordinator::groups::SyncRequest;
use tierlog_protocol::ErrorCode;

use super::{Call, wire};

pub async fn handle(call: &Call<'_>, request: SyncGroupRequest) -> SyncGroupResponse {
    if call.version >= 5 && (request.protocol_type.is_none() || request.protocol_name.is_none()) {
        let error = ErrorCode::InconsistentGroupProtocol;
        return SyncGroupResponse::default().with_error_code(error.code());
    }
    let sync = SyncRequest {
        group: &request.group_id,
        caller: wire::caller(&request.member_id, &request.group_instance_id),
        generation: request.generation_id,
        protocol_type: request.protocol_type.as_deref(),
        protocol: request.protocol_name.as_deref(),
        assignments: request
            .assignments
            .iter()
            .map(|it| (&*it.member_id, &*it.assignment))
            .collect(),
    };
    let groups = &call.broker.groups;
    match groups.park(sync.group, |groups, step, waiter| groups.sync(step, &sync, waiter)).await {
        Ok(synced) => SyncGroupResponse::default()
            .with_protocol_type(Some(wire::text(synced.protocol_type)))
            .with_protocol_name(Some(wire::text(synced.protocol)))
            .with_assignment(synced.assignment),
        Err(error) => SyncGroupResponse::default().with_error_code(error.code()),
    }
}
