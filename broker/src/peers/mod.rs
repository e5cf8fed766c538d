//! Traffic between the brokers of a cluster, on a port of its own.
//!
//! A connection proves that both ends know the cluster's secret, and then serves one purpose:
//! replication, questions, or an HTTP request that another broker has passed on.

mod answers;
mod frames;
mod handshake;
mod questions;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;

use crate::broker::Broker;
use crate::http::Relay;
use crate::net::{Seats, socket};
use crate::replication;
pub use frames::{Frames, send};
pub use handshake::{Keys, connect, new_secret};
pub use questions::{Blob, Lines, Question};

const MAX_CONNECTIONS: usize = 4096;
const MAX_CONNECTIONS_PER_IP: usize = 512;
/// A connection that should be busy, and carries nothing for this long, is given up.
pub const SILENCE: Duration = Duration::from_secs(5);

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}
pub type Stream = Box<dyn Duplex>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Purpose {
    Follow,
    Ask,
    /// On behalf of a client that has logged in at the broker which connects.
    Http {
        principal: String,
        address: SocketAddr,
    },
}

/// Serves other brokers until it is dropped.
pub async fn serve(broker: Arc<Broker>, listener: TcpListener, relay: Relay) {
    let seats = Seats::new(MAX_CONNECTIONS, MAX_CONNECTIONS_PER_IP);
    loop {
        let (stream, address) = socket::accept(&listener).await;
        let Some(seat) = seats.take(address.ip()).await else { continue };
        let (broker, relay) = (broker.clone(), relay.clone());
        tokio::spawn(async move {
            let (stream, hello) = match handshake::accept(&broker, stream).await {
                Ok(accepted) => accepted,
                Err(error) => {
                    broker.metrics.refused_connections.inc();
                    return tracing::debug!(%address, "refused a connection as a broker's: {error:#}");
                }
            };
            let ended = match hello.purpose {
                Purpose::Follow => replication::lead(&broker, hello.from, hello.run, stream).await,
                Purpose::Ask => answers::serve(&broker, stream).await,
                Purpose::Http { principal, address } => {
                    relay.serve(stream, &principal, address).await
                }
            };
            if let Err(error) = ended {
                tracing::debug!(node = hello.from.0, "a broker's connection ended: {error:#}");
            }
            drop(seat);
        });
    }
}
