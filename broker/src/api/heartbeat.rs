//! Heartbeat keeps a classic group's member alive. v3 adds static members.

use kafka_protocol::messages::{HeartbeatRequest, HeartbeatResponse};
use tierlog_protocol::ErrorCode;

use super::{Call, wire};

pub async fn handle(call: &Call<'_>, request: HeartbeatRequest) -> HeartbeatResponse {
    let (group, generation) = (&request.group_id, request.generation_id);
    let caller = wire::caller(&request.member_id, &request.group_instance_id);
    let groups = &call.broker.groups;
    match groups.ask(group, |groups, step| groups.heartbeat(step, group, caller, generation)).await
    {
        // Loading ends with a fresh session for every member, so none needs to be alarmed.
        Ok(()) | Err(ErrorCode::CoordinatorLoadInProgress) => HeartbeatResponse::default(),
        Err(error) => HeartbeatResponse::default().with_error_code(error.code()),
    }
}
