//! ListGroups lists the groups on this broker. v4 shows and filters by state, and v5 by type.

use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::{ListGroupsRequest, ListGroupsResponse};
use kafka_protocol::protocol::StrBytes;
use tierlog_coordinator::groups::{ListFilter, Listing};

use super::{Call, wire};

pub async fn handle(call: &Call<'_>, request: ListGroupsRequest) -> ListGroupsResponse {
    let filter = ListFilter::new(&names(&request.states_filter), &names(&request.types_filter));
    match call.broker.groups.ask_all(|groups| groups.list(&filter)).await {
        Ok(shards) => {
            ListGroupsResponse::default().with_groups(shards.iter().flatten().map(listed).collect())
        }
        Err(error) => ListGroupsResponse::default().with_error_code(error.code()),
    }
}

fn names(filter: &[StrBytes]) -> Vec<&str> {
    filter.iter().map(StrBytes::as_str).collect()
}

fn listed(listing: &Listing) -> ListedGroup {
    ListedGroup::default()
        .with_group_id(wire::text(&listing.group).into())
        .with_protocol_type(wire::text(&listing.protocol_type))
        .with_group_state(StrBytes::from_static_str(listing.state.name()))
        .with_group_type(StrBytes::from_static_str(listing.group_type))
}
