//! A Kafka client inside the broker.
//!
//! What the HTTP API does to topics and groups it does through this, so that guards, quotas, meters
//! and the audit trail exist once.

use std::net::SocketAddr;
use std::sync::Arc;

use bytes::{Buf, Bytes, BytesMut};
use kafka_protocol::messages::ResponseHeader;
use kafka_protocol::protocol::{Decodable, HeaderVersion, Request};
use tierlog_access::Principal;
use tierlog_protocol::ErrorCode;
use tierlog_protocol::outbox::Outbox;

use super::{Call, Flow, Peer, Producing, ROUTES};
use crate::broker::Broker;
use crate::refusal::Refusal;

#[derive(Clone, Debug)]
pub struct Local {
    pub broker: Arc<Broker>,
    pub principal: Principal,
    pub address: SocketAddr,
    pub client_id: Bytes,
}

impl Local {
    pub async fn ask<R: Request>(&self, request: &R) -> Result<R::Response, Refusal> {
        self.ask_in(R::VERSIONS.max, request).await
    }

    pub async fn ask_in<R: Request>(
        &self,
        version: i16,
        request: &R,
    ) -> Result<R::Response, Refusal> {
        let exchanged = self.exchange(version, request).await;
        exchanged.map_err(|error| Refusal::new(ErrorCode::InvalidRequest, error))
    }

    /// Each request is a new connection, and so first waits for what its user owes a quota.
    pub fn peer(&self) -> Peer {
        let peer = Peer::new(&self.broker, self.address, self.broker.settings.http.clone());
        if !self.principal.is_anonymous() {
            peer.log_in(&self.broker, &self.principal);
        }
        peer
    }

    async fn exchange<R: Request>(&self, version: i16, request: &R) -> anyhow::Result<R::Response> {
        let (peer, mut body, mut outbox) = (self.peer(), BytesMut::new(), Outbox::default());
        request.encode(&mut body, version)?;
        let route = ROUTES.iter().find(|route| route.key == R::KEY);
        let route = route.ok_or(ErrorCode::UnsupportedVersion)?;
        let call = Call::new(&self.broker, &peer, route, version, 0, self.client_id.clone());
        match route.flow {
            Flow::Serial(answer) | Flow::Parked(answer) => {
                answer(&call, body.freeze(), &mut outbox).await?;
            }
            Flow::Produce => {
                let begun = Producing::begin(&call, body.freeze()).await?;
                let mut producing = begun.ok_or(ErrorCode::InvalidRequiredAcks)?;
                producing.settle().await;
                producing.answer(&self.broker, &mut outbox)?;
            }
            Flow::Login => Err(ErrorCode::IllegalSaslState)?,
        }
        let length = outbox.try_get_u32()? as usize;
        let mut frame = outbox.copy_to_bytes(length);
        ResponseHeader::decode(&mut frame, R::Response::header_version(version))?;
        R::Response::decode(&mut frame, version)
    }
}
