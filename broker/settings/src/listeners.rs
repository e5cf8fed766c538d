//! Kafka's four listener settings, resolved into the sockets to open.

use std::collections::{BTreeMap, BTreeSet};

use crate::access::HTTP;
use crate::address::Address;
use crate::error::{Excerpt, SettingsError};
use crate::given::Values;
use crate::sasl::{self, Sasl};
use crate::shape::{Text, items};
use crate::sources::Entry;
use crate::table::{
    ADVERTISED_LISTENERS, CONTROLLER_LISTENERS, LISTENER, LISTENERS, MECHANISMS, PROTOCOL_MAP,
    Setting,
};
use crate::tls::{Certificates, Tls};

const PROTOCOLS: &[&str] = &["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"];

/// A socket for Kafka clients.
#[derive(Clone, Debug)]
pub struct Listener {
    /// In upper case, and unique.
    pub name: String,
    pub bind: Address,
    /// Never a wildcard. As in Kafka, port 0 stands for the port that was bound.
    pub advertised: Option<Address>,
    pub tls: Option<Tls>,
    /// Empty if clients do not log in by SASL.
    pub sasl: Vec<Sasl>,
}

impl Listener {
    /// Whether a client can be anyone other than anonymous.
    pub fn has_logins(&self) -> bool {
        !self.sasl.is_empty() || self.tls.as_ref().is_some_and(|tls| tls.clients.is_some())
    }
}

/// The prefix of the keys that concern one listener.
pub fn scope(name: &str) -> String {
    format!("listener.name.{}.", name.to_ascii_lowercase())
}

/// The keys that have a meaning under the name of a listener, or of one of its mechanisms.
pub fn scoped_keys(listeners: &[Listener], http_has_tls: bool) -> BTreeSet<String> {
    let (for_tls, for_sasl): (Vec<_>, Vec<_>) =
        LISTENER.iter().map(|setting| setting.name).partition(|name| name.starts_with("ssl."));
    let with_tls = listeners.iter().filter(|it| it.tls.is_some()).map(|it| &*it.name);
    let mut keys = BTreeSet::new();
    for name in with_tls.chain(http_has_tls.then_some(HTTP)) {
        keys.extend(for_tls.iter().map(|key| scope(name) + key));
    }
    for Listener { name, .. } in listeners.iter().filter(|it| !it.sasl.is_empty()) {
        keys.extend(for_sasl.iter().map(|key| scope(name) + key));
        for key in for_sasl.iter().filter(|&&key| key != MECHANISMS.name) {
            keys.extend(sasl::scopes(name).map(|scope| scope + key));
        }
    }
    keys
}

/// Returns at least one listener.
pub fn resolve(values: Values<'_>, entries: &[Entry]) -> Result<Vec<Listener>, SettingsError> {
    let protocols = protocol_map(values)?;
    let mut listeners = Vec::new();
    for (name, bind) in endpoints(values, LISTENERS)? {
        let protocol = protocol(&name, &protocols).map_err(|it| values.refuse(LISTENERS, it))?;
        let (given, has_sasl) =
            (values.given.within(&scope(&name), entries)?, protocol.starts_with("SASL"));
        let certificates = if has_sasl { Certificates::IfScoped } else { Certificates::AsSet };
        let tls = protocol.ends_with("SSL").then(|| Tls::read(given.for_broker(), certificates));
        let sasl = if has_sasl { Sasl::read_all(&given, &name, entries)? } else { Vec::new() };
        listeners.push(Listener { name, bind, advertised: None, tls: tls.transpose()?, sasl });
    }
    if listeners.is_empty() {
        let reason = "expected a listener that controller.listener.names does not name";
        return Err(values.refuse(LISTENERS, reason));
    }
    for (name, address) in endpoints(values, ADVERTISED_LISTENERS)? {
        advertise(&mut listeners, &name, address)
            .map_err(|reason| values.refuse(ADVERTISED_LISTENERS, reason))?;
    }
    Ok(listeners)
}

/// The names and addresses in a list of listeners, less the controller's.
fn endpoints(
    values: Values<'_>,
    setting: &Setting<Text>,
) -> Result<Vec<(String, Address)>, SettingsError> {
    let controllers = values.text(CONTROLLER_LISTENERS);
    let mut endpoints = Vec::new();
    for item in items(&values.text(setting)) {
        let (name, address) = endpoint(item).ok_or_else(|| {
            let example = "such as PLAINTEXT://localhost:9092";
            let reason = format!("expected NAME://HOST:PORT, {example}, not {}", Excerpt(item));
            values.refuse(setting, reason)
        })?;
        if endpoints.iter().any(|(earlier, _)| *earlier == name) {
            return Err(values.refuse(setting, format!("expected {name} only once")));
        }
        if !items(&controllers).any(|controller| controller.eq_ignore_ascii_case(&name)) {
            endpoints.push((name, address));
        }
    }
    Ok(endpoints)
}

fn endpoint(text: &str) -> Option<(String, Address)> {
    let (name, address) = text.split_once("://")?;
    let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    (is_name && !name.is_empty()).then_some((name.to_ascii_uppercase(), Address::parse(address)?))
}

fn protocol_map(values: Values<'_>) -> Result<BTreeMap<String, String>, SettingsError> {
    let pair = |item: &str| {
        let (name, protocol) = item.split_once(':').map(|(a, b)| (a.trim(), b.trim()))?;
        PROTOCOLS.contains(&protocol).then(|| (name.to_owned(), protocol.to_owned()))
    };
    let map: Option<_> = items(&values.text(PROTOCOL_MAP).to_ascii_uppercase()).map(pair).collect();
    map.ok_or_else(|| {
        let protocols = PROTOCOLS.join(", ");
        values.refuse(PROTOCOL_MAP, format!("expected a list of NAME:PROTOCOL, of {protocols}"))
    })
}

fn protocol(name: &str, protocols: &BTreeMap<String, String>) -> Result<&'static str, String> {
    let named = protocols.get(name).map_or(name, String::as_str);
    PROTOCOLS.iter().copied().find(|protocol| *protocol == named).ok_or_else(|| {
        format!("listener {name} has no protocol; add {name}:PLAINTEXT to {}", PROTOCOL_MAP.name)
    })
}

fn advertise(listeners: &mut [Listener], name: &str, address: Address) -> Result<(), String> {
    let listener = (listeners.iter_mut().find(|listener| listener.name == name))
        .ok_or_else(|| format!("expected only names that are in listeners, and {name} is not"))?;
    if !address.is_wildcard() {
        listener.advertised = Some(address);
    } else if !address.host.is_empty() || address.port != listener.bind.port {
        return Err(format!("expected a host that clients can connect to, not {address}"));
    }
    // What is left is `NAME://:PORT` with the bound port, which says no more than its absence.
    Ok(())
}
