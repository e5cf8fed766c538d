//! Listens for Kafka clients, and gives each connection a task.

mod connection;
mod inbox;
mod seats;
pub mod socket;
pub mod tls;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use rustix::process::{Resource, getrlimit};
use tierlog_settings::Address;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::api::Peer;
use crate::audit::Audit;
use crate::broker::Broker;
pub use seats::Seats;
use tls::{Tls, Unwelcome};

/// What all connections share.
#[derive(Debug)]
pub struct Gate {
    broker: Arc<Broker>,
    seats: Seats,
    stopping: CancellationToken,
    connections: TaskTracker,
}

impl Gate {
    pub fn new(broker: Arc<Broker>, stopping: CancellationToken, connections: TaskTracker) -> Self {
        // Segments may take half of the descriptors, and the rest of the broker needs a few.
        let descriptors =
            getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize / 8 * 3);
        let settings = &broker.settings;
        let seats =
            Seats::new(settings.max_connections.min(descriptors), settings.max_connections_per_ip);
        Self { broker, seats, stopping, connections }
    }
}

#[derive(Debug)]
pub struct Listener {
    name: Arc<str>,
    socket: TcpListener,
    address: SocketAddr,
    /// `None` tells each client the address that it connected to.
    advertised: Option<Address>,
    tls: Option<Arc<Tls>>,
}

impl Listener {
    pub async fn bind(listener: &tierlog_settings::Listener) -> Result<Self> {
        let tls = listener.tls.as_ref().map(|tls| Tls::open(&listener.name, tls)).transpose()?;
        let socket = socket::bind(&listener.bind, "Kafka").await?;
        let address = socket.local_addr()?;
        let advertised = listener
            .advertised
            .clone()
            .or(Some(listener.bind.clone()).filter(|bind| !bind.is_wildcard()));
        let with_port = |Address { host, port }| Address {
            host,
            port: if port == 0 { address.port() } else { port },
        };
        Ok(Self {
            name: listener.name.as_str().into(),
            socket,
            address,
            advertised: advertised.map(with_port),
            tls,
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Its name, and where other brokers tell clients to find it.
    pub fn published(&self) -> (String, Address) {
        let anywhere = || Address { host: socket::host_name(), port: self.address.port() };
        (self.name.to_string(), self.advertised.clone().unwrap_or_else(anywhere))
    }

    /// `place` is the listener's among those in the settings.
    pub async fn accept(self, gate: Arc<Gate>, place: usize) {
        let accepting = async {
            loop {
                let (stream, client) = socket::accept(&self.socket).await;
                let (Some(seat), Ok(local)) =
                    (gate.seats.take(client.ip()).await, stream.local_addr())
                else {
                    gate.broker.metrics.refused_connections.inc();
                    continue;
                };
                let reached =
                    || Address { host: local.ip().to_canonical().to_string(), port: local.port() };
                let peer = Peer::new(
                    &gate.broker,
                    client,
                    (self.name.clone(), self.advertised.clone().unwrap_or_else(reached)),
                );
                let (shared, tls) = (gate.clone(), self.tls.clone());
                gate.connections.spawn(async move {
                    let (_seat, logins) = (seat, &shared.broker.access.logins[place]);
                    match tls {
                        Some(tls) => Box::pin(serve_tls(&shared, &tls, stream, &peer, place)).await,
                        None => {
                            connection::serve(&shared, stream.into_split(), &peer, logins).await
                        }
                    }
                });
            }
        };
        gate.stopping.run_until_cancelled(accepting).await;
    }
}

async fn serve_tls(gate: &Gate, tls: &Tls, stream: TcpStream, peer: &Peer, place: usize) {
    let (broker, logins) = (&gate.broker, &gate.broker.access.logins[place]);
    let accepting = timeout(broker.settings.connections_max_stall, tls.accept(stream));
    match gate.stopping.run_until_cancelled(accepting).await {
        Some(Ok(Ok((stream, certified)))) => {
            // Where there is SASL too, that is what names the client.
            if let Some(principal) = certified.filter(|_| logins.is_empty()) {
                peer.log_in(broker, &principal);
            }
            connection::serve(gate, tokio::io::split(stream), peer, logins).await;
        }
        Some(Ok(Err(Unwelcome::Certificate(refused)))) => {
            Audit::refuse_login(broker, &peer.actor(b""), "SSL", &refused);
        }
        Some(Ok(Err(Unwelcome::Handshake(error))))
            if error.kind() == std::io::ErrorKind::InvalidData =>
        {
            broker.metrics.refused_connections.inc();
            tracing::info!(client = %peer.address, "closing the connection: TLS failed: {error}");
        }
        // A probe of the port, or a client that gave up.
        _ => {}
    }
}
