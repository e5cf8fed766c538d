//! The store as a prefix in etcd, through the JSON gateway, which needs no build tool.
//!
//! etcd counts the transactions of all its users. So each of ours also puts the prefix itself as a
//! key, whose revision is one that a watch of the prefix is sure to reach. Should that revision ever
//! fall, etcd has lost data, and the store refuses all further use.

mod gateway;
mod watch;
mod wire;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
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
/// It follows the prefix and cannot be in one, so that no cluster's keys lie among another's.
const SEPARATOR: char = '@';

#[derive(Clone, Debug)]
pub struct Options {
    pub endpoints: Vec<Url>,
    /// It ends in `/`.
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
    /// The highest revision that the prefix's own key is known to have had.
    reached: AtomicI64,
    has_gone_back: AtomicBool,
}

impl Etcd {
    /// Sends nothing.
    pub fn new(options: Options) -> Result<Self, InvalidOptions> {
        let prefix = options.prefix.clone();
        if !prefix.ends_with('/') || prefix.contains(SEPARATOR) || prefix.len() > MAX_PREFIX_BYTES {
            let rule =
                format!("must end in /, with no {SEPARATOR} and at most {MAX_PREFIX_BYTES} bytes");
            return Err(InvalidOptions(format!("the prefix in etcd {rule}")));
        }
        let (gateway, (reached, has_gone_back)) =
            (Arc::new(Gateway::new(options)?), Default::default());
        Ok(Self { gateway, prefix: format!("{prefix}{SEPARATOR}/"), reached, has_gone_back })
    }

    fn reached(&self) -> Result<i64, StoreError> {
        let is_sound = !self.has_gone_back.load(Ordering::Relaxed);
        is_sound.then(|| self.reached.load(Ordering::Relaxed)).ok_or(StoreError::WentBack)
    }

    /// `found` is the answer to a request that was sent once the store had `reached` that revision.
    fn note(&self, reached: i64, found: Revision) -> Result<Revision, StoreError> {
        let number = found.0.cast_signed();
        self.has_gone_back.fetch_or(number < reached, Ordering::Relaxed);
        self.reached.fetch_max(number, Ordering::Relaxed);
        self.reached().map(|_| found)
    }

    fn request(&self, transaction: &Transaction, reached: i64) -> Value {
        let key = |key: &str| bytes([&self.prefix, key].concat());
        let compare = transaction.conditions().map(|(name, Revision(expected))| {
            json!({ "key": key(name), "target": "MOD", "result": "EQUAL", "mod_revision": expected.to_string() })
        });
        let has_kept_all = json!({ "key": key(""), "target": "MOD", "result": "GREATER", "mod_revision": (reached - 1).to_string() });
        let lease = transaction.lease.map_or(0, |it| it.0).to_string();
        let changes = transaction.writes.iter().map(|Write { key: name, value, .. }| match value {
            Some(value) => json!({ "request_put": { "key": key(name), "value": bytes(value), "lease": lease } }),
            None => json!({ "request_delete_range": { "key": key(name) } }),
        });
        json!({
            "compare": Value::from_iter(compare.chain([has_kept_all])),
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
        let reached = self.reached()?;
        let request = self.request(&transaction, reached);
        let answer: Txn = self.gateway.call("kv/txn", &request, Repeat::IfUnsent).await?;
        let ranges = answer.responses.iter().filter_map(|it| it.response_range.as_ref());
        let last = ranges.flat_map(|it| &it.kvs).map(|it| it.mod_revision.revision()).next();
        let revision =
            if answer.succeeded { Some(answer.header.revision.revision()) } else { last };
        Ok(Outcome {
            applied: answer.succeeded,
            revision: self.note(reached, revision.unwrap_or_default())?,
        })
    }

    async fn revision(&self) -> Result<Revision, StoreError> {
        let (request, reached) = (json!({ "key": bytes(&self.prefix) }), self.reached()?);
        let range: Range = self.gateway.call("kv/range", &request, Repeat::Always).await?;
        self.note(
            reached,
            range.kvs.first().map(|it| it.mod_revision.revision()).unwrap_or_default(),
        )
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
        self.reached()?;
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
