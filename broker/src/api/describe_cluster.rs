//! DescribeCluster lists the brokers. v1 adds the kind of endpoint, and v2 fenced brokers.

use kafka_protocol::messages::describe_cluster_response::DescribeClusterBroker;
use kafka_protocol::messages::{DescribeClusterRequest, DescribeClusterResponse};
use tierlog_protocol::ErrorCode;

use super::wire::{self, ALL_CLUSTER_OPERATIONS};
use super::{Call, brokers};

const BROKERS: i8 = 1;
const CONTROLLERS: i8 = 2;

pub async fn handle(call: &Call<'_>, request: DescribeClusterRequest) -> DescribeClusterResponse {
    let (broker, image) = (call.broker, &call.catalog.image);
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
    let listed = brokers::all(call, image)
        .filter(|it| it.is_up || request.include_fenced_brokers)
        .map(|it| {
            let broker = DescribeClusterBroker::default().with_broker_id(it.id).with_host(it.host);
            broker.with_port(it.port).with_rack(it.rack).with_is_fenced(!it.is_up)
        });
    DescribeClusterResponse::default()
        .with_cluster_id(wire::text(broker.cluster.id))
        .with_controller_id(brokers::controller(call, image))
        .with_brokers(listed.collect())
        .with_cluster_authorized_operations(wire::operations(
            request.include_cluster_authorized_operations,
            ALL_CLUSTER_OPERATIONS,
        ))
}
