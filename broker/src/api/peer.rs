//! The other end of a connection.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use tierlog_access::Principal;
use tierlog_settings::Address;

use crate::audit::Actor;
use crate::broker::Broker;
use crate::memory::{Owner, Purse};

#[derive(Debug)]
pub struct Peer {
    /// No other in this run has the same.
    pub connection: u64,
    pub address: SocketAddr,
    /// The name of the listener that it came to. It is told of the same one on other brokers.
    pub listener: Arc<str>,
    /// Where this client is told to find the broker.
    pub advertised: Address,
    /// A bit for each kind of quota for which the connection has been told all that its holder owes.
    pub(super) paced: AtomicU8,
    user: OnceLock<(Principal, Arc<Purse>)>,
    purse_of_address: Arc<Purse>,
}

impl Peer {
    pub fn new(
        broker: &Broker,
        address: SocketAddr,
        (listener, advertised): (Arc<str>, Address),
    ) -> Self {
        let purse_of_address = broker.memory.purse(Owner::Address(address.ip()));
        static CONNECTIONS: AtomicU64 = AtomicU64::new(0);
        Self {
            connection: CONNECTIONS.fetch_add(1, Ordering::Relaxed),
            address,
            listener,
            advertised,
            paced: 0.into(),
            user: OnceLock::new(),
            purse_of_address,
        }
    }

    /// Returns `false` if the connection is someone else's already.
    pub fn log_in(&self, broker: &Broker, principal: &Principal) -> bool {
        let new = || (principal.clone(), broker.memory.purse(Owner::User(principal.clone())));
        self.user.get_or_init(new).0 == *principal
    }

    pub fn principal(&self) -> &Principal {
        self.user.get().map_or(Principal::anonymous(), |(principal, _)| principal)
    }

    pub fn purse(&self) -> &Purse {
        self.user.get().map_or(&self.purse_of_address, |(_, purse)| purse)
    }

    pub fn actor(&self, client_id: &[u8]) -> Actor {
        Actor::client(self.principal(), self.address, client_id)
    }
}
