//! DeleteGroups removes groups that have no members, together with their offsets.

use kafka_protocol::messages::delete_groups_response::DeletableGroupResult;
use kafka_protocol::messages::{DeleteGroupsRequest, DeleteGroupsResponse};

use super::{Call, wire};
use crate::queues;

pub async fn handle(call: &Call<'_>, request: DeleteGroupsRequest) -> DeleteGroupsResponse {
    let mut results = Vec::new();
    for group in wire::distinct(&request.groups_names, |group| group) {
        let outcome = queues::delete_group(call.broker, group).await.map_err(|it| it.code);
        results.push(
            DeletableGroupResult::default()
                .with_group_id(group.clone())
                .with_error_code(wire::code(outcome)),
        );
    }
    DeleteGroupsResponse::default().with_results(results)
}
