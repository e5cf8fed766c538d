//! Opens listening sockets, and takes their connections.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result};
use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};
use tierlog_settings::Address;
use tokio::net::{TcpListener, TcpStream};

const BACKLOG: i32 = 4096;
/// Shorter than the four minutes after which some clouds drop a silent connection.
const KEEPALIVE: Duration = Duration::from_secs(60);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// The next client, with its address in IPv4's form if it has one.
pub async fn accept(socket: &TcpListener) -> (TcpStream, SocketAddr) {
    let mut is_failing = false;
    loop {
        match socket.accept().await {
            Ok((stream, client)) => {
                let keepalive = TcpKeepalive::new().with_time(KEEPALIVE);
                // These fail only for a client that has already gone.
                if stream
                    .set_nodelay(true)
                    .and(SockRef::from(&stream).set_tcp_keepalive(&keepalive))
                    .is_ok()
                {
                    return (stream, SocketAddr::new(client.ip().to_canonical(), client.port()));
                }
            }
            Err(error) => {
                if !std::mem::replace(&mut is_failing, true) {
                    tracing::warn!("cannot accept connections: {error}");
                }
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
        }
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

/// As in Kafka, this stands in for an address that binds every interface and advertises none.
pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}
