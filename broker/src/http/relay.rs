//! Passes a request about the books on to the broker that keeps them, and streams its answer back.

use std::net::SocketAddr;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::Response;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tierlog_access::Principal;
use tierlog_protocol::NodeId;

use super::Failure;
use crate::broker::Broker;
use crate::internal::USAGE;
use crate::peers::{self, Purpose};

const AT_THE_BOOKS: [&str; 7] = [
    "/v1/usage",
    "/v1/plans",
    "/v1/accounts",
    "/v1/invoices",
    "/v1/adjustments",
    "/v1/cost",
    "/v1/audit",
];

/// The other broker that must answer for `path`, if there is one.
pub(super) fn destination(broker: &Broker, path: &str) -> Option<NodeId> {
    let is_for_books = AT_THE_BOOKS.iter().any(|start| path.starts_with(start));
    broker.leader_of(USAGE, 0).ok().filter(|keeper| is_for_books && *keeper != broker.node)
}

pub(super) async fn pass_on(
    broker: &Broker,
    node: NodeId,
    (principal, address): (&Principal, SocketAddr),
    mut request: Request,
) -> Result<Response, Failure> {
    request.headers_mut().remove(header::AUTHORIZATION);
    let passing = async {
        let stream = peers::connect(
            broker,
            node,
            Purpose::Http { principal: principal.to_string(), address },
        )
        .await?;
        let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        anyhow::Ok(sender.send_request(request).await?.map(Body::new))
    };
    let mut images = broker.metadata.subscribe();
    let passed = tokio::select! {
        passed = passing => passed,
        _ = images.wait_for(|image| !image.is_up(node)) => Err(anyhow::anyhow!("it is down")),
    };
    let unavailable =
        |error| format!("broker {} keeps the books, and does not answer: {error:#}", node.0);
    passed.map_err(|error| Failure(StatusCode::SERVICE_UNAVAILABLE, unavailable(error)))
}
