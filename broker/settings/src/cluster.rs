//! The settings of a broker that is a member of a cluster.

use std::path::PathBuf;
use std::time::Duration;

use crate::address::Address;
use crate::error::SettingsError;
use crate::given::Values;
use crate::listeners::Listener;
use crate::shape::{Text, items};
use crate::table::*;

const PORT: u16 = 9645;

#[derive(Clone, Debug)]
pub struct Cluster {
    /// Never empty.
    pub endpoints: Vec<String>,
    pub prefix: String,
    /// The user, and the file with its password.
    pub login: Option<(String, PathBuf)>,
    pub truststore: Option<PathBuf>,
    pub keystore: Option<PathBuf>,
    pub lease: Duration,
    pub compacts_etcd: bool,
    pub listen: Address,
    pub advertise: Option<Address>,
    pub has_tls: bool,
    pub max_lag: Duration,
    pub is_rack_aware: bool,
    /// `None` leaves leadership where it is.
    pub balance_interval: Option<Duration>,
    pub hands_over: bool,
}

impl Cluster {
    /// `None` for a lone broker.
    pub(crate) fn read(
        values: Values<'_>,
        listeners: &[Listener],
    ) -> Result<Option<Self>, SettingsError> {
        let endpoints = Vec::from_iter(items(&values.text(ETCD_ENDPOINTS)).map(with_scheme));
        if endpoints.is_empty() {
            return Ok(None);
        } else if values.optional_text(BUCKET_URL).is_none() {
            return Err(values
                .refuse(ETCD_ENDPOINTS, "a cluster also needs --bucket, which its members share"));
        }
        let selector = values.optional_text(REPLICA_SELECTOR);
        if selector.as_ref().is_some_and(|class| {
            !RACK_AWARE_SELECTOR.ends_with(&format!(".{class}")) && class != RACK_AWARE_SELECTOR
        }) {
            return Err(values.refuse(REPLICA_SELECTOR, format!("expected {RACK_AWARE_SELECTOR}")));
        }
        let path = |setting| values.optional_text(setting).map(PathBuf::from);
        let login = match (values.optional_text(ETCD_USER), path(ETCD_PASSWORD_FILE)) {
            (Some(_), None) => {
                return Err(values.refuse(ETCD_USER, "expected etcd.password.file as well"));
            }
            (None, Some(_)) => {
                return Err(values.refuse(ETCD_PASSWORD_FILE, "expected etcd.user as well"));
            }
            (user, file) => user.zip(file),
        };
        let advertise = address(values, CLUSTER_ADVERTISE)?;
        if advertise.as_ref().is_some_and(Address::is_wildcard) {
            return Err(values
                .refuse(CLUSTER_ADVERTISE, "expected an address that other brokers can reach"));
        }
        let host = listeners.first().map(|first| first.bind.host.clone()).unwrap_or_default();
        let balances = values.switch(AUTO_LEADER_REBALANCE);
        Ok(Some(Self {
            endpoints,
            prefix: values.text(ETCD_PREFIX),
            login,
            truststore: path(ETCD_TRUSTSTORE),
            keystore: path(ETCD_KEYSTORE),
            lease: values.duration(ETCD_LEASE),
            compacts_etcd: values.switch(ETCD_COMPACTION),
            listen: address(values, CLUSTER_LISTEN)?.unwrap_or(Address { host, port: PORT }),
            advertise,
            has_tls: values.switch(CLUSTER_TLS),
            max_lag: values.duration(REPLICA_MAX_LAG),
            is_rack_aware: selector.is_some(),
            balance_interval: balances.then(|| values.duration(LEADER_REBALANCE_INTERVAL)),
            hands_over: values.switch(CONTROLLED_SHUTDOWN),
        }))
    }
}

/// As in etcd's own tools, `HOST:PORT` will do.
fn with_scheme(endpoint: &str) -> String {
    if endpoint.contains("://") { endpoint.into() } else { format!("http://{endpoint}") }
}

fn address(values: Values<'_>, setting: &Setting<Text>) -> Result<Option<Address>, SettingsError> {
    let unfit = || values.refuse(setting, "expected HOST:PORT, such as 10.0.0.1:9645");
    values.optional_text(setting).map(|text| Address::parse(&text).ok_or_else(unfit)).transpose()
}
