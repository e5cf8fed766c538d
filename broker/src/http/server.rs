//! Takes HTTP connections, within limits, with or without TLS.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use arc_swap::ArcSwapOption;
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tierlog_access::Principal;
use tierlog_settings::Settings;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio::time::timeout;
use tower::Layer;

use super::guard::Visitor;
use super::{Source, routes};
use crate::audit::{Actor, Audit};
use crate::broker::Broker;
use crate::net::tls::{Tls, Unwelcome};
use crate::net::{Seats, socket};
use crate::peers::Stream;

const MAX_CONNECTIONS: usize = 512;
const MAX_CONNECTIONS_PER_IP: usize = 128;
const MAX_HEAD_BYTES: usize = 64 << 10;

pub struct Http {
    pub address: SocketAddr,
    site: Arc<Site>,
}

/// Serves the requests that other brokers pass on.
#[derive(Clone)]
pub struct Relay {
    site: Arc<Site>,
    runtime: Handle,
}

impl Relay {
    pub async fn serve(
        self,
        stream: Stream,
        principal: &str,
        address: SocketAddr,
    ) -> anyhow::Result<()> {
        let certified = Some(Principal::parse(principal).context("that is no principal")?);
        let visitor = Visitor { address, certified, is_relayed: true };
        Ok(self.runtime.spawn(async move { self.site.converse(stream, visitor).await }).await?)
    }
}

struct Site {
    router: Router,
    tls: Option<Arc<Tls>>,
    patience: Duration,
    slot: Arc<ArcSwapOption<Broker>>,
}

impl Http {
    /// Serves on the current runtime, for as long as that lives.
    pub async fn serve(settings: &Settings) -> anyhow::Result<Self> {
        let tls =
            settings.access.http_tls.as_ref().map(|tls| Tls::open("HTTP", tls)).transpose()?;
        let listener = socket::bind(&settings.http, "HTTP").await?;
        let (address, slot) = (listener.local_addr()?, Arc::<ArcSwapOption<Broker>>::default());
        warn_if_exposed(settings, address);
        let (router, patience) =
            (routes::router(Source::Broker(slot.clone())), settings.connections_max_stall);
        let site = Arc::new(Site { router, tls, patience, slot });
        let http = Self { address, site: site.clone() };
        tokio::spawn(async move {
            let seats = Seats::new(MAX_CONNECTIONS, MAX_CONNECTIONS_PER_IP);
            loop {
                let (stream, client) = socket::accept(&listener).await;
                let (site, Some(seat)) = (site.clone(), seats.take(client.ip()).await) else {
                    continue;
                };
                tokio::spawn(async move { (site.greet(stream, client).await, drop(seat)) });
            }
        });
        Ok(http)
    }

    pub fn set_ready(&self, broker: Option<Arc<Broker>>) {
        self.site.slot.store(broker);
    }

    pub fn relay(&self, runtime: &Handle) -> Relay {
        Relay { site: self.site.clone(), runtime: runtime.clone() }
    }
}

impl Site {
    async fn greet(&self, stream: TcpStream, address: SocketAddr) {
        // Ends a connection whose client takes none of a response.
        #[cfg(target_os = "linux")]
        socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(self.patience)).ok();
        let Some(tls) = &self.tls else {
            return self
                .converse(stream, Visitor { address, certified: None, is_relayed: false })
                .await;
        };
        match (timeout(self.patience, tls.accept(stream)).await, self.slot.load_full()) {
            (Ok(Ok((stream, certified))), broker) => {
                drop(broker);
                self.converse(stream, Visitor { address, certified, is_relayed: false }).await;
            }
            (Ok(Err(Unwelcome::Certificate(refused))), Some(broker)) => {
                Audit::refuse_login(
                    &broker,
                    &Actor::client(Principal::anonymous(), address, b""),
                    "SSL",
                    &refused,
                );
            }
            _ => {}
        }
    }

    async fn converse(&self, stream: impl AsyncRead + AsyncWrite + Unpin, visitor: Visitor) {
        let service = TowerToHyperService::new(Extension(visitor).layer(self.router.clone()));
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(self.patience)
            .max_buf_size(MAX_HEAD_BYTES);
        if let Err(error) = http.serve_connection(TokioIo::new(stream), service).await {
            tracing::debug!("an HTTP connection ended: {error}");
        }
    }
}

fn warn_if_exposed(settings: &Settings, address: SocketAddr) {
    let has_logins = super::has_logins(settings);
    if address.ip().is_loopback() {
        return;
    }
    if !has_logins && settings.access.authorizer.is_none() {
        tracing::warn!("HTTP on {address} has no logins: anyone who reaches it can do anything");
    } else if has_logins && settings.access.http_tls.is_none() {
        tracing::warn!("HTTP on {address} takes passwords in the clear: set http.ssl.enable");
    }
}
