//! A Kafka client inside the broker.
//!
//! What the HTTP API does to topics and groups it does through this, so that guards, quotas, meters
//! and the audit trail exist once.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use futures::future::try_join_all;
use kafka_protocol::messages::ResponseHeader;
use kafka_protocol::protocol::{Decodable, HeaderVersion, Request};
use serde::{Deserialize, Serialize};
use tierlog_access::Principal;
use tierlog_protocol::outbox::Outbox;
use tierlog_protocol::{ErrorCode, NodeId};

use super::{Call, Flow, Peer, Producing, ROUTES};
use crate::broker::Broker;
use crate::peers::{Blob, Question};
use crate::refusal::Refusal;

#[derive(Clone, Debug)]
pub struct Local {
    pub broker: Arc<Broker>,
    pub principal: Principal,
    pub address: SocketAddr,
    pub client_id: Bytes,
}

/// A request for another broker, on behalf of a client that has logged in here.
#[derive(Debug, Serialize, Deserialize)]
pub struct Relayed {
    principal: String,
    address: SocketAddr,
    client_id: Blob,
    key: i16,
    version: i16,
    body: Blob,
}

impl Local {
    pub async fn ask<R: Request>(&self, request: &R) -> Result<R::Response, Refusal> {
        self.ask_at(self.broker.node, R::VERSIONS.max, request).await
    }

    pub async fn ask_coordinator<R: Request>(
        &self,
        group: &str,
        request: &R,
    ) -> Result<R::Response, Refusal> {
        self.ask_at(self.broker.groups.find(&self.broker, group)?, R::VERSIONS.max, request).await
    }

    /// Splits `items` by the leaders of their partitions, and asks each what `request` makes of its own.
    pub async fn ask_leaders<T, R: Request>(
        &self,
        (topic, version): (&str, i16),
        items: impl IntoIterator<Item = (u32, T)>,
        request: impl Fn(Vec<T>, usize) -> R,
    ) -> Result<Vec<R::Response>, Refusal> {
        let mut shares = BTreeMap::<_, Vec<T>>::new();
        for (partition, item) in items {
            // This broker can say as well as any that there is no leader.
            let leader =
                self.broker.leader_of(topic, partition.cast_signed()).unwrap_or(self.broker.node);
            shares.entry(leader).or_default().push(item);
        }
        let leaders = shares.len();
        let requests =
            Vec::from_iter(shares.into_iter().map(|(node, items)| (node, request(items, leaders))));
        try_join_all(requests.iter().map(|(node, request)| self.ask_at(*node, version, request)))
            .await
    }

    pub fn peer(&self) -> Peer {
        peer(&self.broker, &self.principal, self.address)
    }

    async fn ask_at<R: Request>(
        &self,
        node: NodeId,
        version: i16,
        request: &R,
    ) -> Result<R::Response, Refusal> {
        let mut body = BytesMut::new();
        request.encode(&mut body, version).map_err(invalid)?;
        let (principal, client_id) = (self.principal.to_string(), Blob(self.client_id.clone()));
        let relayed = Relayed {
            principal,
            address: self.address,
            client_id,
            key: R::KEY,
            version,
            body: Blob(body.freeze()),
        };
        let Blob(mut frame) = self.broker.ask(node, relayed).await?;
        ResponseHeader::decode(&mut frame, R::Response::header_version(version))
            .map_err(invalid)?;
        R::Response::decode(&mut frame, version).map_err(invalid)
    }
}

impl Question for Relayed {
    const NAME: &str = "kafka";
    const PATIENCE: Duration = Duration::from_mins(2);
    type Answer = Blob;

    async fn answer(self, broker: &Broker) -> Result<Blob, Refusal> {
        self.exchange(broker).await.map(Blob).map_err(invalid)
    }
}

impl Relayed {
    async fn exchange(self, broker: &Broker) -> anyhow::Result<Bytes> {
        let principal = Principal::parse(&self.principal).ok_or(ErrorCode::InvalidPrincipalType)?;
        let (peer, mut outbox) = (peer(broker, &principal, self.address), Outbox::default());
        let route = ROUTES
            .iter()
            .find(|route| route.key == self.key)
            .ok_or(ErrorCode::UnsupportedVersion)?;
        let call = Call::new(broker, &peer, route, self.version, 0, self.client_id.0);
        match route.flow {
            Flow::Serial(answer) | Flow::Parked(answer) => {
                answer(&call, self.body.0, &mut outbox).await?
            }
            Flow::Produce => {
                let begun = Producing::begin(&call, self.body.0).await?;
                let mut producing = begun.ok_or(ErrorCode::InvalidRequiredAcks)?;
                producing.settle().await;
                producing.answer(broker, &mut outbox)?;
            }
            Flow::Login => Err(ErrorCode::IllegalSaslState)?,
        }
        let length = outbox.try_get_u32()? as usize;
        Ok(outbox.copy_to_bytes(length))
    }
}

/// Each request is a new connection, and so first waits for what its user owes a quota.
fn peer(broker: &Broker, principal: &Principal, address: SocketAddr) -> Peer {
    let peer = Peer::new(broker, address, ("HTTP".into(), broker.settings.http.clone()));
    if !principal.is_anonymous() {
        peer.log_in(broker, principal);
    }
    peer
}

fn invalid(error: impl ToString) -> Refusal {
    Refusal::new(ErrorCode::InvalidRequest, error)
}
