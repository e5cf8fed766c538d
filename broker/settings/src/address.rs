//! A host and a port.

use serde::{Deserialize, Serialize};
use std::fmt::{self, Display};
use std::net::{IpAddr, Ipv6Addr};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    /// A name or an IP address, IPv6 without brackets. Empty means every interface.
    pub host: String,
    /// Zero asks for any free port.
    pub port: u16,
}

impl Address {
    /// Reads `HOST:PORT`, `[IPV6]:PORT` or `:PORT`.
    pub fn parse(text: &str) -> Option<Self> {
        let (host, port) = text.rsplit_once(':')?;
        let host = match host.strip_prefix('[') {
            Some(rest) => rest.strip_suffix(']').filter(|host| is_ipv6(host))?,
            None => Some(host).filter(|host| is_host_name(host))?,
        };
        Some(Self { host: host.to_owned(), port: port.parse().ok()? })
    }

    /// Whether this stands for every interface, and so cannot be connected to.
    pub fn is_wildcard(&self) -> bool {
        self.host.is_empty() || self.host.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified())
    }
}

fn is_ipv6(host: &str) -> bool {
    host.split_once('%').map_or(host, |(address, _zone)| address).parse::<Ipv6Addr>().is_ok()
}

fn is_host_name(host: &str) -> bool {
    const MAX_BYTES: usize = 253;
    host.len() <= MAX_BYTES && host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c))
}

impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}
