//! DescribeCluster lists the brokers. v1 adds the kind of endpoint, and v2 fenced brokers.

use kafka_protocol::messages::describe_cluster_response::DescribeClusterBroker;
use kafka_protocol::messages::{BrokerId, DescribeClusterRequest, DescribeClusterResponse};
use tierlog_protocol::ErrorCode;

use super::Call;
use super::wire::{self, ALL_CLUSTER_OPERATIONS};

const BROKERS: i8 = 1;
const CONTROLLERS: i8 = 2;

pub async fn handle(call: &Call<'_>, request: DescribeClusterRequest) -> DescribeClusterResponse {
    let Call { broker, peer, .. } = call;
    if request.endpoint_type != BROKERS {
        let known = request.endpoint_type == CONTROLLERS;
        let code = if known {
            ErrorCode::MismatchedEndpointType
        } else {
            ErrorCode::UnsupportedEndpointType
        };
        let message = wire::text(format!(
            "This is a broker's endpoint, and not one of type {}.",
            request.endpoint_type
        ));
        return DescribeClusterResponse::default()
            .with_error_code(code.code())
            .with_error_message(Some(message));
    }
    let own = DescribeClusterBroker::default()
        .with_broker_id(BrokerId(broker.node.0))
        .with_host(wire::text(&peer.advertised.host))
        .with_port(peer.advertised.port.into())
        .with_rack(broker.settings.rack.as_ref().map(wire::text));
    DescribeClusterResponse::default()
        .with_cluster_id(wire::text(broker.cluster.id))
        .with_controller_id(BrokerId(broker.node.0))
        .with_brokers(vec![own])
        .with_cluster_authorized_operations(wire::operations(
            request.include_cluster_authorized_operations,
            ALL_CLUSTER_OPERATIONS,
        ))
}
