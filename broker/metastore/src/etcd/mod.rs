//! The store as a prefix in etcd, through the JSON gateway, which needs no build tool.
//!
//! etcd counts the transactions of all its users. So each of ours also puts the prefix itself as a
//! key, whose revision is one that a watch of the prefix is sure to reach.

mod gateway;
mod watch;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::Url;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tierlog_access::Secret;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::{Lease, MetadataStore, Outcome, Revision, StoreError, Transaction, Write};
use gateway::{Failure, Gateway, Repeat};
use wire::{Granted, Range, Streamed, Txn, bytes};

const MAX_PREFIX_BYTES: usize = 100;

#[derive(Clone, Debug)]
pub struct Options {
    pub endpoints: Vec<Url>,
    /// It ends in `/`, so that no cluster's is the start of another's by accident.
    pub prefix: String,
    /// The user and the password.
    pub login: Option<(String, Secret)>,
    /// In PEM: the authorities to trust in place of the system's.
    pub authorities: Option<String>,
    /// In PEM: this client's key and certificate.
    pub identity: Option<Secret>,
    /// How long one member of etcd has to answer.
    pub patience: Duration,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidOptions(String);

#[derive(Debug)]
pub struct Etcd {
    gateway: Arc<Gateway>,
    prefix: String,
}

impl Etcd {
    /// Sends nothing.
    pub fn new(options: Options) -> Result<Self, InvalidOptions> {
        let prefix = options.prefix.clone();
        if !prefix.ends_with('/') || prefix.len() > MAX_PREFIX_BYTES {
            let rule = format!("must end in / and have at most {MAX_PREFIX_BYTES} bytes");
            return Err(InvalidOptions(format!("the prefix in etcd {rule}")));
        }
        Ok(Self { gateway: Arc::new(Gateway::new(options)?), prefix })
    }

    fn request(&self, transaction: &Transaction) -> Value {
        let key = |key: &str| bytes([&self.prefix, key].concat());
        let compare = transaction.conditions().map(|(name, Revision(expected))| {
            json!({ "key": key(name), "target": "MOD", "result": "EQUAL", "mod_revision": expected.to_string() })
        });
        let lease = transaction.lease.map_or(0, |it| it.0).to_string();
        let changes = transaction.writes.iter().map(|Write { key: name, value, .. }| match value {
            Some(value) => json!({ "request_put": { "key": key(name), "value": bytes(value), "lease": lease } }),
            None => json!({ "request_delete_range": { "key": key(name) } }),
        });
        json!({
            "compare": Value::from_iter(compare),
            "success": Value::from_iter(changes.chain([json!({ "request_put": { "key": key("") } })])),
            "failure": [{ "request_range": { "key": key("") } }],
        })
    }
}

#[async_trait]
impl MetadataStore for Etcd {
    async fn watch(&self) -> Result<UnboundedReceiver<crate::Update>, StoreError> {
        Ok(watch::begin(self.gateway.clone(), self.prefix.clone()).await?)
    }

    async fn commit(&self, transaction: Transaction) -> Result<Outcome, StoreError> {
        transaction.require_within_limits()?;
        let request = self.request(&transaction);
        let answer: Txn = self.gateway.call("kv/txn", &request, Repeat::IfUnsent).await?;
        let ranges = answer.responses.iter().filter_map(|it| it.response_range.as_ref());
        let last = ranges.flat_map(|it| &it.kvs).map(|it| it.mod_revision.revision()).next();
        let revision =
            if answer.succeeded { Some(answer.header.revision.revision()) } else { last };
        Ok(Outcome { applied: answer.succeeded, revision: revision.unwrap_or_default() })
    }

    async fn revision(&self) -> Result<Revision, StoreError> {
        let request = json!({ "key": bytes(&self.prefix) });
        let range: Range = self.gateway.call("kv/range", &request, Repeat::Always).await?;
        Ok(range.kvs.first().map(|it| it.mod_revision.revision()).unwrap_or_default())
    }

    async fn compact(&self, Revision(revision): Revision) -> Result<(), StoreError> {
        let request = json!({ "revision": revision.to_string() });
        match self.gateway.call::<IgnoredAny>("kv/compaction", &request, Repeat::Always).await {
            Err(failure) if !failure.says("has been compacted") => Err(failure.into()),
            _ => Ok(()),
        }
    }

    async fn grant(&self, term: Duration) -> Result<Lease, StoreError> {
        let request = json!({ "TTL": term.as_millis().div_ceil(1000).to_string() });
        let granted: Granted = self.gateway.call("lease/grant", &request, Repeat::Always).await?;
        Ok(Lease(granted.id.0))
    }

    async fn renew(&self, Lease(id): Lease) -> Result<(), StoreError> {
        let request = json!({ "ID": id.to_string() });
        let answer: Streamed<Granted> =
            self.gateway.call("lease/keepalive", &request, Repeat::Always).await?;
        (answer.result.seconds.0 > 0).then_some(()).ok_or(StoreError::LeaseEnded)
    }

    async fn revoke(&self, Lease(id): Lease) -> Result<(), StoreError> {
        let request = json!({ "ID": id.to_string() });
        match self.gateway.call::<IgnoredAny>("lease/revoke", &request, Repeat::Always).await {
            Err(failure) if !failure.says(Failure::NO_LEASE) => Err(failure.into()),
            _ => Ok(()),
        }
    }
}
