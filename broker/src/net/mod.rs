//! Listens for Kafka clients, and gives each connection a task.

mod connection;
mod inbox;

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Resource, getrlimit};
use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};
use tierlog_settings::Address;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::api::Peer;
use crate::broker::Broker;

const BACKLOG: i32 = 4096;
/// Shorter than the four minutes after which some clouds drop a silent connection.
const KEEPALIVE: Duration = Duration::from_secs(60);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// What all connections share.
#[derive(Debug)]
pub struct Gate {
    broker: Arc<Broker>,
    /// A permit for each byte of the large requests in flight.
    memory: Arc<Semaphore>,
    seats: Arc<Semaphore>,
    stopping: CancellationToken,
    connections: TaskTracker,
}

impl Gate {
    pub fn new(broker: Arc<Broker>, stopping: CancellationToken, connections: TaskTracker) -> Self {
        let permits = |count: usize| Arc::new(Semaphore::new(count.min(Semaphore::MAX_PERMITS)));
        // Segments may take half of the descriptors, and the rest of the broker needs a few.
        let descriptors =
            getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize / 8 * 3);
        let (memory, seats) = (
            permits(broker.settings.request_memory_bytes),
            permits(broker.settings.max_connections.min(descriptors)),
        );
        Self { broker, memory, seats, stopping, connections }
    }
}

#[derive(Debug)]
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    /// `None` tells each client the address that it connected to.
    advertised: Option<Address>,
}

impl Listener {
    pub async fn bind(listener: &tierlog_settings::Listener) -> Result<Self> {
        let socket = bind(&listener.bind, "Kafka").await?;
        let address = socket.local_addr()?;
        let advertised = listener
            .advertised
            .clone()
            .or(Some(listener.bind.clone()).filter(|bind| !bind.is_wildcard()));
        let with_port = |Address { host, port }| Address {
            host,
            port: if port == 0 { address.port() } else { port },
        };
        Ok(Self { socket, address, advertised: advertised.map(with_port) })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub async fn accept(self, gate: Arc<Gate>) {
        let accepting = async {
            let mut failing = false;
            // As in Kafka, a client beyond `max.connections` waits for a seat.
            while let Ok(seat) = gate.seats.clone().acquire_owned().await {
                match self.socket.accept().await {
                    Ok((stream, client)) => {
                        failing = false;
                        // This fails only for a client that has already gone.
                        let Ok(peer) = self.greet(&stream, client) else { continue };
                        let served = connection::serve(gate.clone(), stream, peer);
                        gate.connections.spawn(async move { (served.await, drop(seat)) });
                    }
                    Err(error) => {
                        if !std::mem::replace(&mut failing, true) {
                            tracing::warn!(
                                "cannot accept connections on {}: {error}",
                                self.address
                            );
                        }
                        tokio::time::sleep(ACCEPT_RETRY).await;
                    }
                }
            }
        };
        gate.stopping.run_until_cancelled(accepting).await;
    }

    fn greet(&self, stream: &TcpStream, client: SocketAddr) -> io::Result<Peer> {
        stream.set_nodelay(true)?;
        SockRef::from(stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
        let local = stream.local_addr()?;
        let reached =
            || Address { host: local.ip().to_canonical().to_string(), port: local.port() };
        let address = SocketAddr::new(client.ip().to_canonical(), client.port());
        Ok(Peer { address, advertised: self.advertised.clone().unwrap_or_else(reached) })
    }
}

/// An empty host is every interface, in both families where the machine has both.
pub async fn bind(address: &Address, purpose: &str) -> Result<TcpListener> {
    let bound = async {
        let mut candidates: Vec<SocketAddr> = match address.host.as_str() {
            "" => vec![
                (Ipv6Addr::UNSPECIFIED, address.port).into(),
                (Ipv4Addr::UNSPECIFIED, address.port).into(),
            ],
            host => tokio::net::lookup_host((host, address.port)).await?.collect(),
        };
        // Of a name's addresses, IPv4 is the one that every client tries.
        candidates.sort_by_key(|candidate| candidate.is_ipv6() && !address.host.is_empty());
        let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
        for candidate in candidates {
            outcome = listen(candidate);
            if outcome.as_ref().err().is_none_or(|error| error.kind() == io::ErrorKind::AddrInUse) {
                break;
            }
        }
        outcome
    };
    bound.await.with_context(|| format!("cannot listen for {purpose} on {address}"))
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    socket.set_nonblocking(true)?;
    TcpListener::from_std(socket.into())
}
