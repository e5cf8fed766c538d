//! Logins, quotas and caps in a running broker. The rules themselves are in `tierlog-access`.

mod caps;
mod changes;
mod issuer;
mod logins;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use tierlog_access::Secret;
use tierlog_access::quota::Allowances;
use tierlog_settings::Settings;
use tokio::sync::Semaphore;

use crate::broker::Broker;
use crate::lane::Lane;
pub use caps::Caps;
pub use changes::{
    add_acls, change, create_first_user, remove_acls, require_authorizer, set_password,
};
pub use logins::{Login, Method, Proven};

const LOOK_INTERVAL: Duration = Duration::from_secs(1);
const TENANT_REPORTS: usize = 2;
const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Debug)]
pub struct Access {
    /// For each listener, the ways to log in there.
    pub logins: Vec<Vec<Login>>,
    pub allowances: Mutex<Allowances>,
    /// Taken in turn by clients that have a quota on partitions.
    pub mutating: tokio::sync::Mutex<()>,
    pub caps: Caps,
    /// A report may read millions of rows, so those of tenants take turns.
    pub reports: Arc<Semaphore>,
    hashing: Lane,
}

impl Access {
    pub async fn open(settings: &Settings) -> Result<Self> {
        let mut logins = Vec::new();
        for listener in &settings.listeners {
            let ways = futures::future::try_join_all(listener.sasl.iter().map(Login::open)).await;
            logins
                .push(ways.with_context(|| format!("cannot set up logins on {}", listener.name))?);
        }
        Ok(Self {
            logins,
            allowances: Mutex::default(),
            caps: Caps::default(),
            mutating: Default::default(),
            reports: Arc::new(Semaphore::new(TENANT_REPORTS)),
            hashing: Lane::default(),
        })
    }

    /// Enforces the limits that no single request can see.
    pub async fn run(broker: Arc<Broker>) {
        let mut changes = broker.metadata.subscribe();
        loop {
            broker.access.caps.reckon(&broker).await;
            let limit = broker.settings.max_producers;
            let producers = broker.storage.limit_producers(limit);
            broker.metrics.producers.set(producers as i64);
            if producers > limit {
                tracing::warn!(
                    "forgetting the oldest of {producers} producers (producer.id.max.count)"
                );
            }
            tokio::time::sleep(LOOK_INTERVAL / 10).await;
            tokio::time::timeout(LOOK_INTERVAL, changes.changed()).await.ok();
        }
    }
}

/// Unpredictable, for a salt or a nonce.
pub fn entropy() -> [u8; 16] {
    uuid::Uuid::new_v4().into_bytes()
}

/// A key, a certificate or a key set, however an editor saved it.
pub fn read_text(path: &Path) -> Result<String> {
    use std::io::Read;

    let mut bytes = Vec::new();
    let read = std::fs::File::open(path)
        .and_then(|it| it.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    let size = read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(size as u64 <= MAX_FILE_BYTES, "{} has over {MAX_FILE_BYTES} bytes", path.display());
    Ok(tierlog_settings::read_text(&bytes).to_string())
}

/// A file of one line. The spaces around it are not part of the secret.
pub fn read_secret(path: &Path) -> Result<Secret> {
    let text = read_text(path)?;
    ensure!(text.trim().lines().count() == 1, "{} must have exactly one line", path.display());
    Ok(Secret(text.trim().into()))
}
